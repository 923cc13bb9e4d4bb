//! What the spouts have agreed on, and each way in which that can change.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Plan;

/// The default stands for no checkpoint: the state before any input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckpointId {
    pub generation: u64,
    pub number: u64,
}

impl CheckpointId {
    pub fn is_none(self) -> bool {
        self == CheckpointId::default()
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.generation, self.number)
    }
}

impl std::str::FromStr for CheckpointId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<CheckpointId> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(CheckpointId::default());
        }
        let parse = |(generation, number): (&str, &str)| {
            Some(CheckpointId {
                generation: generation.parse().ok()?,
                number: number.parse().ok()?,
            })
        };
        let id = text.split_once('-').and_then(parse);
        id.with_context(|| format!("{text:?} is neither a checkpoint's id, such as 3-17, nor none"))
    }
}

/// So many earlier runs are remembered, to keep them from taking the store back.
const RETIRED_KEPT: usize = 20;
const NEVER: i64 = i64::MAX;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The run or submission that the store belongs to, and those before it.
    pub run: String,
    pub retired: Vec<String>,
    /// Rises at each failure. Every task then goes back to `complete`.
    pub generation: u64,
    pub complete: CheckpointId,
    /// The complete checkpoints that are kept, oldest first.
    pub kept: Vec<CheckpointId>,
    /// The size of `complete`, for `status`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The number of the last checkpoint that a task has declined in this generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declined: Option<u64>,
    /// When the next barrier is due: never, while nothing changes.
    pub due: i64,
    /// The process that runs each spout.
    pub spouts: BTreeMap<String, u64>,
    /// The spouts that have ended or stopped.
    pub halted: BTreeSet<String>,
    /// Every spout had halted before `complete` was taken.
    pub settled: bool,
    /// Spouts read nothing until then, because the application is being replaced.
    pub stop_until: i64,
    /// The checkpoint that its replacement is to start from, which is kept however old it gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wanted: Option<CheckpointId>,
}

/// What the parts of a checkpoint add up to.
#[derive(Clone, Copy, Debug)]
pub struct Completion {
    pub bytes: u64,
    /// Of the spouts, at their barriers: whether one had read since the last complete checkpoint,
    /// and whether all had ended or stopped.
    pub any_moved: bool,
    pub all_halted: bool,
}

impl Record {
    /// The checkpoint that a new run starts from.
    pub fn start_of(&self, plan: &Plan) -> Result<CheckpointId> {
        let id = plan.from.unwrap_or(self.complete);
        ensure!(
            id.is_none() || self.kept.contains(&id),
            "there is no checkpoint {id}; `stormcql checkpoints` lists those that are kept"
        );
        Ok(id)
    }

    /// A spout has started, or has failed.
    pub fn register(&mut self, plan: &Plan, spout: &str, attempt: u64, now: i64) -> Result<()> {
        let is_new_run = self.run != plan.run;
        if is_new_run {
            self.complete = self.start_of(plan)?;
            self.retired.push(std::mem::replace(&mut self.run, plan.run.clone()));
            self.retired.retain(|run| !run.is_empty());
            self.retired.drain(..self.retired.len().saturating_sub(RETIRED_KEPT));
            self.spouts.clear();
            (self.due, self.stop_until, self.wanted, self.bytes) = (NEVER, 0, None, None);
        }
        // One that starts for the first time has sent nothing, so the others need not go back.
        let had_started = self.spouts.insert(spout.into(), attempt).is_some();
        if is_new_run || had_started {
            self.generation += 1;
            self.halted.clear();
            (self.settled, self.declined) = (false, None);
            self.call_for(now.saturating_add(plan.interval));
        }
        Ok(())
    }

    /// The checkpoint that is under way or to come. No other can complete.
    pub fn next(&self) -> CheckpointId {
        let number = self.complete.number.max(self.declined.unwrap_or(0)) + 1;
        CheckpointId { generation: self.generation, number }
    }

    pub fn declined_in_a_row(&self) -> u64 {
        self.declined.unwrap_or(0).saturating_sub(self.complete.number)
    }

    /// Whether no checkpoint is to come, until a spout calls for one.
    pub fn is_resting(&self) -> bool {
        self.due == NEVER
    }

    /// Has the next barrier come no later than `due`.
    pub fn call_for(&mut self, due: i64) {
        self.due = self.due.min(due).min(NEVER - 1);
    }

    pub fn have_all_halted(&self, plan: &Plan) -> bool {
        self.halted.len() == plan.spout_tasks
    }

    /// Once all spouts have halted, there is no reason to wait for the last checkpoint.
    fn hurry(&mut self, plan: &Plan, now: i64) {
        if self.have_all_halted(plan) && !self.settled {
            self.call_for(now);
        }
    }

    /// Gives the next checkpoint up, for another at `due`.
    pub fn record_declined(&mut self, due: i64, plan: &Plan, now: i64) {
        (self.declined, self.due) = (Some(self.next().number), NEVER);
        self.call_for(due);
        self.hurry(plan, now);
    }

    /// The next checkpoint is complete. Another is to follow at `due`, if this one had anything new.
    pub fn record_complete(&mut self, taken: Completion, due: i64, plan: &Plan, now: i64) {
        let id = self.next();
        (self.complete, self.bytes) = (id, Some(taken.bytes));
        self.kept.push(id);
        let oldest = self.kept[self.kept.len().saturating_sub(plan.retain)];
        self.kept.retain(|kept| *kept >= oldest || Some(*kept) == self.wanted);
        (self.settled, self.due) = (taken.all_halted && self.have_all_halted(plan), NEVER);
        if taken.any_moved && !self.settled {
            self.call_for(due);
        }
        self.hurry(plan, now);
    }

    pub fn set_halted(&mut self, spout: &str, halted: bool, plan: &Plan, now: i64) {
        self.halted.remove(spout);
        self.halted.extend(halted.then(|| spout.to_owned()));
        self.settled = false;
        self.hurry(plan, now);
    }

    /// Whether a checkpoint's files can never be needed again.
    pub fn is_obsolete(&self, id: CheckpointId) -> bool {
        !self.may_complete(id) && !self.kept.contains(&id)
    }

    pub(super) fn may_complete(&self, id: CheckpointId) -> bool {
        id.generation >= self.generation && id > self.complete
    }
}
