//! What a spout needs of the store. Its background does one such errand at a time, and reports.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::SourceState;
use crate::checkpoint::{
    Background, CheckpointId, Completion, Head, Part, Plan, Record, Sealing, Store,
};

pub enum Errand {
    /// Reads the newest record, unless it still has this number.
    Look(Option<u64>),
    /// Writes the next record, if `after` is still the newest.
    Append {
        after: Box<(u64, Record)>,
        record: Box<Record>,
    },
    Restore(CheckpointId),
    StorePart(CheckpointId, Arc<SourceState>, AtBarrier),
    Seal {
        id: CheckpointId,
        started_at: i64,
        now: i64,
    },
    FindMissing(CheckpointId),
    Prune,
}

pub enum Report {
    /// The newest record, if that is news.
    Looked(Option<(u64, Record)>),
    Appended {
        won: bool,
        newest: (u64, Record),
    },
    Restored(SourceState),
    PartStored,
    /// None while parts are missing.
    Sealed(Option<Outcome>),
    Missing(CheckpointId, Vec<Part>),
    Pruned,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Complete(Completion),
    Declined,
}

/// What a spout's part says beside its state, for whoever completes the checkpoint.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct AtBarrier {
    /// It has read since the last complete checkpoint.
    pub moved: bool,
    pub halted: bool,
}

#[derive(Serialize)]
struct About<'a> {
    #[serde(flatten)]
    state: &'a SourceState,
    #[serde(flatten)]
    at_barrier: AtBarrier,
}

struct Clerk {
    store: Store,
    plan: Arc<Plan>,
    part: Part,
    report: Mutex<Option<Report>>,
}

pub struct Errands {
    clerk: Arc<Clerk>,
    background: Background,
    /// When the one that is under way was sent.
    sent_at: Option<i64>,
}

impl Errands {
    pub fn new(store: Store, plan: Arc<Plan>, part: Part, background: Background) -> Errands {
        let clerk = Arc::new(Clerk { store, plan, part, report: Mutex::default() });
        Errands { clerk, background, sent_at: None }
    }

    pub fn is_free(&self) -> bool {
        self.sent_at.is_none()
    }

    pub fn send(&mut self, errand: Errand, now: i64) -> Result<()> {
        self.sent_at = Some(now);
        let clerk = self.clerk.clone();
        self.background.run(0, move || {
            let report = clerk.run(errand)?;
            *clerk.report.lock().unwrap_or_else(PoisonError::into_inner) = Some(report);
            Ok(())
        })
    }

    /// The report, once it is there, and how long the errand took.
    pub fn report(&mut self, now: i64) -> Result<Option<(Report, i64)>> {
        let Some(sent_at) = self.sent_at else { return Ok(None) };
        self.background.check()?;
        let report = self.clerk.report.lock().unwrap_or_else(PoisonError::into_inner).take();
        if report.is_some() {
            self.sent_at = None;
        }
        Ok(report.map(|report| (report, now - sent_at)))
    }
}

impl Clerk {
    fn run(&self, errand: Errand) -> Result<Report> {
        let Clerk { store, plan, part, .. } = self;
        Ok(match errand {
            Errand::Look(known) => Report::Looked(store.newest_unless(known)?),
            Errand::Append { after, record } => self.append(*after, *record)?,
            Errand::Restore(id) => Report::Restored(self.restore(id)?),
            Errand::StorePart(id, state, at_barrier) => {
                let about = serde_json::to_value(About { state: &state, at_barrier })?;
                store.write_head(id, part, &Head { about, ..Head::default() })?;
                Report::PartStored
            }
            Errand::Seal { id, started_at, now } => Report::Sealed(self.seal(id, started_at, now)?),
            Errand::FindMissing(id) => Report::Missing(id, store.missing_parts(id, plan)?),
            Errand::Prune => store.prune().map(|()| Report::Pruned)?,
        })
    }

    fn append(&self, after: (u64, Record), record: Record) -> Result<Report> {
        let newest = self.store.newest()?;
        if newest != after {
            return Ok(Report::Appended { won: false, newest });
        }
        let number = newest.0 + 1;
        let won = self.store.append(number, &record)?;
        // Win or lose, only the newest record counts: this number may have been used and pruned.
        let newer = self.store.newest_unless(won.then_some(number))?;
        Ok(Report::Appended { won, newest: newer.unwrap_or((number, record)) })
    }

    fn seal(&self, id: CheckpointId, started_at: i64, now: i64) -> Result<Option<Outcome>> {
        let (bytes, abouts) = match self.store.seal(id, &self.plan, started_at, now)? {
            Sealing::Incomplete => return Ok(None),
            Sealing::Declined => return Ok(Some(Outcome::Declined)),
            Sealing::Sealed { bytes, abouts } => (bytes, abouts),
        };
        // A bolt's part has no such fields.
        let spouts = Vec::from_iter(abouts.iter().filter_map(|it| AtBarrier::deserialize(it).ok()));
        Ok(Some(Outcome::Complete(Completion {
            bytes,
            any_moved: spouts.iter().any(|it| it.moved),
            all_halted: spouts.iter().all(|it| it.halted),
        })))
    }

    /// The states of all the source's tasks together, however many there were.
    fn restore(&self, id: CheckpointId) -> Result<SourceState> {
        // The command checks this too, but may not see the store.
        self.store.refuse_stranded(id, &self.plan)?;
        let heads = self.store.heads(id, &self.part.component, &self.plan)?;
        let states = heads.into_iter().map(|(_, head)| serde_json::from_value(head.about));
        let mut states = states.collect::<Result<Vec<SourceState>, _>>()?;
        // What a task says of its own partitions comes last, and wins.
        states.sort_by_key(|state| !state.inherited);
        let mut all = SourceState { inherited: !states.is_empty(), ..SourceState::default() };
        for state in states {
            all.position.extend(state.position);
            all.times.extend(state.times);
        }
        Ok(all)
    }
}
