//! A spout's part in checkpoints. There is no coordinating process: spouts take turns at the
//! store's records. This only decides, and never waits for the store: that is for its errands.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::errands::{AtBarrier, Errand, Errands, Outcome, Report};
use super::message::{Barrier, Body, Mark};
use super::pace::Pace;
use super::question::Question;
use super::timeout::Timeout;
use super::{Metrics, Reached, SourceState, Task};
use crate::checkpoint::{Background, CheckpointId, Part, Plan, Record, Store};

/// How often a question about checkpoints is asked.
const QUESTION_MS: i64 = 500;

/// The error of a process that must not be started again, or it would take its place back.
#[derive(Debug)]
pub struct Replaced;

impl std::fmt::Display for Replaced {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("another process has taken this task's place")
    }
}

impl std::error::Error for Replaced {}

/// Where the spout stands.
#[derive(Clone, Copy)]
pub(super) struct Standing<'a> {
    pub failed: bool,
    pub opening: bool,
    /// It has ended or stopped.
    pub halted: bool,
    /// Rises whenever it has read something.
    pub reads: u64,
    pub state: &'a Arc<SourceState>,
    /// The start of this period of marks, unless one has been sent in it.
    pub instant: Option<i64>,
}

/// What the spout has to do next.
pub(super) enum Turn {
    Nothing,
    Rewind(Arc<SourceState>),
    /// Send a mark before any more rows: it has a barrier, or news of a checkpoint.
    Mark,
}

/// This spout's part of a checkpoint.
struct Taken {
    id: CheckpointId,
    at: i64,
    state: Arc<SourceState>,
    reads: u64,
    at_barrier: AtBarrier,
    is_stored: bool,
    /// What the leader has found, and has yet to record.
    outcome: Option<Outcome>,
}

pub struct Coordinator {
    errands: Errands,
    plan: Arc<Plan>,
    metrics: Metrics,
    location: String,
    name: String,
    attempt: u64,
    /// One spout watches for the parts, completes checkpoints and prunes, so the rest need not.
    is_leader: bool,
    registered: bool,
    /// The newest record that it has seen, and that one's number.
    record: Record,
    number: Option<u64>,
    generation: u64,
    complete: CheckpointId,
    barrier: Barrier,
    /// Its part of the checkpoint that is under way, and of the last complete one.
    pending: Option<Taken>,
    last: Option<Taken>,
    /// `Stored` while a checkpoint is under way, and `Unchanged` while none is to come.
    question: Option<(Body, Question)>,
    timeout: Timeout,
    /// The checkpoint that is under way has timed out, and only a new generation can help.
    gives_up: bool,
    prunes: bool,
    pace: Pace,
    looked_at: i64,
    sealed_at: i64,
    /// Since when it has been halted without being done.
    halted_at: Option<i64>,
}

impl Coordinator {
    pub fn new(
        task: Task,
        (store, plan): (Store, Arc<Plan>),
        background: Background,
        metrics: Metrics,
    ) -> Coordinator {
        let part = Part { component: task.component.id.clone(), index: task.index };
        let first_source = task.descriptor.components.iter().find(|it| it.is_source());
        Coordinator {
            metrics,
            location: store.location(),
            name: task.name(),
            attempt: task.attempt,
            is_leader: task.index == 0 && first_source.is_some_and(|it| it.id == part.component),
            registered: false,
            record: Record::default(),
            number: None,
            generation: 0,
            complete: CheckpointId::default(),
            barrier: Barrier::NONE,
            pending: None,
            last: None,
            question: None,
            timeout: Timeout::new(task),
            gives_up: false,
            prunes: false,
            pace: Pace::new(store.is_remote(), plan.spout_tasks),
            looked_at: i64::MIN,
            sealed_at: i64::MIN,
            halted_at: None,
            errands: Errands::new(store, plan.clone(), part, background),
            plan,
        }
    }

    /// When to poll again, if no report and no period of marks comes first.
    pub(super) fn due_at(&self, now: i64) -> Option<i64> {
        let errand = self.errands.is_free().then(|| self.look_at().min(self.seal_at()));
        errand.into_iter().chain(Some(self.record.due).filter(|due| *due > now)).min()
    }

    /// The application is about to be replaced.
    pub(super) fn says_stop(&self) -> bool {
        self.looked_at < self.record.stop_until
    }

    pub(super) fn question(&mut self) -> Option<&mut (Body, Question)> {
        self.question.as_mut()
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.question.as_ref().is_some_and(|(_, question)| question.is_out())
    }

    fn last_answer(&self) -> Option<bool> {
        self.question.as_ref()?.1.last_answer()
    }

    /// Fills in what a mark says of checkpoints, and what its ack will prove.
    pub(super) fn annotate(&self, reads: u64, mark: &mut Mark, reached: &mut Reached) {
        (mark.generation, mark.barrier, mark.complete) =
            (self.generation, self.barrier, self.complete);
        mark.due = Some(self.record.due).filter(|_| self.pending.is_none());
        reached.generation = self.generation;
        reached.commit = self.last.as_ref().map(|taken| taken.state.clone());
        reached.done &= self.has_settled(reads) && !self.prunes;
    }

    fn has_moved(&self, reads: u64) -> bool {
        self.last.as_ref().is_none_or(|taken| taken.reads != reads)
    }

    /// Whether the last complete checkpoint was taken after it had halted for the last time.
    fn has_settled(&self, reads: u64) -> bool {
        !self.has_moved(reads) && self.last.as_ref().is_some_and(|taken| taken.at_barrier.halted)
    }

    pub(super) fn poll(&mut self, spout: Standing, now: i64) -> Result<Turn> {
        let is_unsettled = spout.halted && !self.has_settled(spout.reads);
        self.halted_at = is_unsettled.then(|| self.halted_at.unwrap_or(now));
        let mut turn = match self.errands.report(now)? {
            Some((report, took)) => self.take_in(report, took, now)?,
            None => Turn::Nothing,
        };
        if matches!(turn, Turn::Rewind(_)) {
            return Ok(turn);
        }
        if let Some(instant) = self.barrier_instant(spout, now) {
            self.pass_barrier(spout, instant, now);
            turn = Turn::Mark;
        }
        if self.errands.is_free()
            && let Some(errand) = self.next_errand(spout, now)?
        {
            self.errands.send(errand, now)?;
        }
        Ok(turn)
    }

    /// The next barrier's `instant`, if it is to be sent now.
    fn barrier_instant(&self, spout: Standing, now: i64) -> Option<i64> {
        let is_ready = !spout.failed && !spout.opening && self.pending.is_none();
        if !is_ready || self.record.generation != self.generation || now < self.record.due {
            None
        } else if self.plan.spout_tasks == 1 || self.record.have_all_halted(&self.plan) {
            // No row can be kept waiting for another spout, so none is too late.
            Some(i64::MAX)
        } else {
            spout.instant.filter(|instant| *instant >= self.record.due)
        }
    }

    fn pass_barrier(&mut self, spout: Standing, instant: i64, now: i64) {
        let id = self.record.next();
        self.barrier = Barrier { number: id.number, instant, declined: false };
        self.pending = Some(Taken {
            id,
            at: now,
            state: spout.state.clone(),
            reads: spout.reads,
            at_barrier: AtBarrier { moved: self.has_moved(spout.reads), halted: spout.halted },
            is_stored: false,
            outcome: None,
        });
        self.ask(Body::Stored(id.number), now);
        self.timeout.begin(now);
    }

    fn ask(&mut self, body: Body, now: i64) {
        if self.question.as_ref().is_none_or(|(asked, _)| *asked != body) {
            self.question = Some((body, Question::new(QUESTION_MS, now + QUESTION_MS)));
        }
    }

    fn look_at(&self) -> i64 {
        let expects_news_since = match &self.pending {
            Some(taken) => Some(taken.at).filter(|_| !self.is_leader),
            None => self.halted_at,
        };
        self.pace.next_look(self.looked_at, expects_news_since)
    }

    fn seal_at(&self) -> i64 {
        let taken = self.pending.as_ref().filter(|_| self.is_leader);
        taken.map_or(i64::MAX, |taken| self.pace.next_look(self.sealed_at, Some(taken.at)))
    }

    fn next_errand(&mut self, spout: Standing, now: i64) -> Result<Option<Errand>> {
        let Some(number) = self.number else { return Ok(Some(Errand::Look(None))) };
        if self.registered && self.record.generation != self.generation {
            return Ok(Some(Errand::Restore(self.record.complete)));
        }
        if let Some(record) = self.next_record(spout, now)? {
            let (after, record) = (Box::new((number, self.record.clone())), Box::new(record));
            return Ok(Some(Errand::Append { after, record }));
        }
        let are_stored = self.last_answer() == Some(true);
        Ok(match &self.pending {
            Some(taken) if !taken.is_stored => {
                Some(Errand::StorePart(taken.id, taken.state.clone(), taken.at_barrier))
            }
            _ if self.prunes => Some(Errand::Prune),
            _ if now >= self.look_at() => Some(Errand::Look(Some(number))),
            Some(taken) if now >= self.seal_at() => {
                Some(Errand::Seal { id: taken.id, started_at: taken.at, now })
            }
            Some(taken) => {
                self.timeout.is_due(are_stored, now).then_some(Errand::FindMissing(taken.id))
            }
            None => None,
        })
    }

    /// The record with what this spout has to add to it, if anything.
    fn next_record(&self, spout: Standing, now: i64) -> Result<Option<Record>> {
        let (plan, known) = (&*self.plan, &self.record);
        let after_interval = now.saturating_add(plan.interval);
        let mut record = std::borrow::Cow::Borrowed(known);
        if !self.registered || spout.failed || self.gives_up {
            record.to_mut().register(plan, &self.name, self.attempt, now)?;
        } else if spout.halted != known.halted.contains(&self.name) {
            record.to_mut().set_halted(&self.name, spout.halted, plan, now);
        } else if let Some(Taken { outcome: Some(outcome), at, .. }) = self.pending {
            match outcome {
                Outcome::Complete(completion) => {
                    let due = after_interval.max(self.pace.heard_by(now, Some(at), 0));
                    record.to_mut().record_complete(completion, due, plan, now);
                }
                Outcome::Declined => {
                    let due = self.pace.heard_by(now, None, known.declined_in_a_row());
                    record.to_mut().record_declined(due, plan, now);
                }
            }
        } else if known.is_resting() && self.needs_checkpoint(spout) {
            record.to_mut().call_for(after_interval.max(self.pace.heard_by(now, None, 0)));
        } else {
            return Ok(None);
        }
        Ok(Some(record.into_owned()))
    }

    fn needs_checkpoint(&self, spout: Standing) -> bool {
        self.has_moved(spout.reads) || self.halted_at.is_some() || self.last_answer() == Some(false)
    }

    fn take_in(&mut self, report: Report, took: i64, now: i64) -> Result<Turn> {
        if matches!(report, Report::Looked(None) | Report::PartStored | Report::Sealed(None)) {
            self.pace.request_took(took);
        }
        match report {
            Report::Looked(newest) => return self.follow(newest, now),
            Report::Appended { won, newest } => {
                self.registered |= won;
                return self.follow(Some(newest), now);
            }
            Report::Restored(state) => {
                (self.generation, self.complete) = (self.record.generation, self.record.complete);
                (self.barrier, self.gives_up) = (Barrier::NONE, false);
                (self.pending, self.last, self.question) = (None, None, None);
                return Ok(Turn::Rewind(Arc::new(state)));
            }
            Report::PartStored => self.pending.iter_mut().for_each(|it| it.is_stored = true),
            Report::Sealed(outcome) => {
                self.sealed_at = now;
                self.pending.iter_mut().for_each(|it| it.outcome = outcome);
            }
            Report::Missing(_, missing) if missing.is_empty() => {}
            Report::Missing(id, missing) => {
                let verdict = self.timeout.judge(id, &missing, &self.location);
                self.gives_up = verdict.gives_up;
                self.complain(verdict.message);
            }
            Report::Pruned => {
                self.prunes = false;
                return Ok(if self.record.settled { Turn::Mark } else { Turn::Nothing });
            }
        }
        Ok(Turn::Nothing)
    }

    /// Acts on a look at the records.
    fn follow(&mut self, newest: Option<(u64, Record)>, now: i64) -> Result<Turn> {
        self.looked_at = now;
        if let Some((number, record)) = newest {
            (self.number, self.record) = (Some(number), record);
        }
        if self.record.retired.contains(&self.plan.run) {
            bail!("another run of this application has taken over {}", self.location);
        }
        let is_listed = self.record.spouts.get(&self.name) == Some(&self.attempt);
        if self.registered && !is_listed {
            bail!(Replaced);
        }
        self.registered = is_listed;
        if !is_listed || self.record.generation != self.generation {
            return Ok(Turn::Nothing);
        }
        let next = self.record.next();
        let turn = match self.pending.take_if(|taken| taken.id != next) {
            Some(taken) => self.conclude(taken, now),
            None => Turn::Nothing,
        };
        if self.record.is_resting() {
            self.ask(Body::Unchanged, now);
            // The last checkpoint is as good as a new one.
            self.metrics.update(|totals| totals.checkpoint_at = Some(now));
        } else if self.pending.is_none() {
            self.question = None;
        }
        Ok(turn)
    }

    fn conclude(&mut self, taken: Taken, now: i64) -> Turn {
        if taken.id != self.record.complete {
            log::debug!("checkpoint {} was declined", taken.id);
            if let Some(message) = self.timeout.declined(taken.at, now) {
                self.complain(message);
            }
            return Turn::Nothing;
        }
        self.metrics.update(|totals| {
            totals.checkpoint_at = Some(now);
            totals.checkpoint_duration_ms = Some(now - taken.at);
            totals.checkpoint_bytes = self.record.bytes;
            totals.checkpoint_timeout = None;
        });
        self.timeout.complete();
        (self.gives_up, self.prunes) = (false, self.is_leader);
        (self.complete, self.last) = (taken.id, Some(taken));
        Turn::Mark
    }

    fn complain(&self, message: String) {
        if self.metrics.totals().checkpoint_timeout.as_ref() != Some(&message) {
            log::warn!("{message}");
            self.metrics.update(|totals| totals.checkpoint_timeout = Some(message));
        }
    }
}
