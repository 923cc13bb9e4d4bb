//! The sending half of a source task: sends chunks and marks, and rewinds on failure.

mod questions;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::coordinator::{Standing, Turn};
use super::loading::{self, Gate};
use super::message::{Activity, Barrier, Batch, Body, EventTime, Mark, Message};
use super::unanswered::Unanswered;
use super::{Alignment, Chunk, Coordinator, Peer, SourceState, Task};
use crate::checkpoint::CheckpointId;
use crate::descriptor::{Component, Descriptor, Edge};

const MARK_PERIOD_MS: i64 = 100;

/// A round of marks crosses every link of the application. The period grows with each so many
/// links, up to `MAX_MARK_PERIOD_MS`, or rounds would start faster than they end.
const LINKS_PER_PERIOD: usize = 2048;
const MAX_MARK_PERIOD_MS: i64 = 2000;

pub trait SpoutPort {
    /// Sends a message whose id is later acked or failed, unless it is lost.
    fn send(&mut self, to: Peer, id: u64, message: Message) -> Result<()>;
}

/// The spout's hold on its `SourceReader`, which may be reading ahead elsewhere.
pub trait Feed {
    /// Starts reading, or goes back. No chunk from before is given afterwards.
    fn seek(&mut self, state: Arc<SourceState>) -> Result<()>;

    /// The next chunk, if one is ready.
    fn next(&mut self) -> Result<Option<Chunk>>;

    /// Everything up to a mark has reached the sinks.
    fn reached(&mut self, reached: Reached) -> Result<()>;

    /// Has it read no further, or go on. Gives whether it still has chunks that must be taken: those
    /// whose rows a chained sink has written, which a last checkpoint has to cover, and the last
    /// ones of a source that cannot read them again.
    fn pause(&mut self, _is_wanted: bool) -> bool {
        false
    }

    /// Whether it has been told to stop for good. Its last chunk will say so.
    fn is_stopping(&self) -> bool {
        false
    }

    /// Fails if the source has, even while no chunk is asked for.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What the ack of a mark, and of all before it, proves.
#[derive(Clone, Debug)]
pub struct Reached {
    /// No rewind will go back before this.
    pub commit: Option<Arc<SourceState>>,
    /// The task has ended or stopped, and nothing of what it read is left to do.
    pub done: bool,
    pub generation: u64,
    /// The last step of a test that came before the mark.
    pub step: Option<u64>,
}

pub struct Spout {
    feed: Box<dyn Feed>,
    coordinator: Option<Coordinator>,
    alignment: Option<Alignment>,
    gate: Option<Gate>,
    /// A join waits for it to catch up.
    is_loader: bool,
    receivers: Vec<Peer>,
    numbers: HashMap<Peer, u64>,
    next_id: u64,
    marks_acked: u64,
    unanswered: Unanswered<Reached>,
    /// Storm's queues count tuples and its emits never block, so this is what bounds its memory.
    max_unacked_bytes: usize,
    failed: bool,
    opening: bool,
    /// Storm has deactivated it, or it was told to stop at a closed gate.
    stopped: bool,
    /// It is to stop, but first takes the chunks that its feed has read.
    is_draining: bool,
    /// As its last acked mark has it.
    is_done: bool,
    /// What it would rewind to.
    committed: Arc<SourceState>,
    /// Where it is, after the chunks that it has sent.
    state: Arc<SourceState>,
    /// Counts the chunks that a checkpoint would be the worse for lacking.
    reads: u64,
    event_time: EventTime,
    source: Activity,
    caught_up: bool,
    clock: i64,
    /// In a test, the last step. Steps then set the clock, and call for the marks.
    step: Option<u64>,
    stepped: bool,
    last_mark: Option<(Mark, i64)>,
    mark_now: bool,
    mark_period: i64,
}

fn mark_period(descriptor: &Descriptor) -> i64 {
    let senders = |edge: &Edge| descriptor.component(&edge.from).map_or(0, |it| it.parallelism);
    let links_to = |it: &Component| it.parallelism * it.inputs.iter().map(senders).sum::<usize>();
    let links: usize = descriptor.components.iter().map(links_to).sum();
    (links.div_ceil(LINKS_PER_PERIOD) as i64 * MARK_PERIOD_MS)
        .clamp(MARK_PERIOD_MS, MAX_MARK_PERIOD_MS)
}

impl Spout {
    /// `stepped` is for a test's feed.
    pub fn new(
        task: Task,
        feed: Box<dyn Feed>,
        coordinator: Option<Coordinator>,
        stepped: bool,
    ) -> Result<Spout> {
        let receivers = task.receivers();
        Ok(Spout {
            feed,
            coordinator,
            alignment: Alignment::new(task).filter(|_| !receivers.is_empty()),
            gate: Gate::new(task).filter(|_| !stepped),
            is_loader: loading::is_loader(task),
            numbers: receivers.iter().map(|peer| (*peer, task.first_link_number())).collect(),
            receivers,
            // The engine may still answer the ids of the process that this one replaced.
            next_id: task.first_link_number(),
            marks_acked: 0,
            unanswered: Unanswered::new(),
            max_unacked_bytes: 4 * task.link_bytes(),
            failed: true,
            opening: true,
            stopped: false,
            is_draining: false,
            is_done: false,
            committed: Arc::default(),
            state: Arc::default(),
            reads: 0,
            event_time: EventTime::UNKNOWN,
            source: Activity::Running,
            caught_up: false,
            clock: i64::MIN,
            step: None,
            stepped,
            last_mark: None,
            mark_now: true,
            mark_period: mark_period(task.descriptor),
        })
    }

    /// Stops or resumes sending. Nothing ends: windows keep what they hold, and time stands still.
    pub fn set_stopped(&mut self, stopped: bool) {
        self.stopped = stopped;
    }

    /// Whether it has been stopped, and a checkpoint of what it read until then is still to come.
    pub fn is_winding_down(&self) -> bool {
        self.stopped && self.coordinator.is_some() && !self.is_done
    }

    /// Whether an ack or a fail may come.
    pub fn awaits_answers(&self) -> bool {
        !self.unanswered.is_empty()
            || self.alignment.as_ref().is_some_and(Alignment::is_waiting)
            || self.gate.as_ref().is_some_and(|gate| gate.0.is_out())
            || self.coordinator.as_ref().is_some_and(Coordinator::awaits_answer)
    }

    /// Rises whenever all that was sent up to some mark has passed the sinks.
    pub fn marks_acked(&self) -> u64 {
        self.marks_acked
    }

    pub fn on_answer(&mut self, id: u64, ok: bool, now: i64) -> Result<()> {
        let question = self.coordinator.as_mut().and_then(Coordinator::question);
        let was_probe = question.is_some_and(|(_, question)| question.answer(id, ok, now))
            || self.alignment.as_mut().is_some_and(|a| a.answer(id, ok, now))
            || self.gate.as_mut().is_some_and(|gate| gate.0.answer(id, ok, now));
        if was_probe || self.failed || !self.unanswered.contains(id) {
            return Ok(());
        }
        if !ok {
            self.fail("a task has missed a message");
            return Ok(());
        }
        self.unanswered.ack(id, self.opening);
        self.commit()
    }

    fn fail(&mut self, why: &str) {
        if !self.opening {
            log::warn!("going back to the last safe position: {why}");
        }
        self.failed = true;
    }

    fn commit(&mut self) -> Result<()> {
        while let Some(reached) = self.unanswered.pop_acked() {
            if std::mem::take(&mut self.opening) {
                self.mark_now = true;
                self.feed.seek(self.committed.clone())?;
            } else {
                if let (Some(state), None) = (&reached.commit, &self.coordinator) {
                    self.committed = state.clone();
                }
                (self.marks_acked, self.is_done) = (self.marks_acked + 1, reached.done);
                self.feed.reached(reached)?;
            }
        }
        Ok(())
    }

    /// Does all that can be done now. Gives the time by which to call again, unless an answer or
    /// a chunk comes first.
    pub fn poll(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<i64> {
        self.feed.check()?;
        if !self.failed && self.unanswered.has_lost_one(now) {
            self.fail("a message or its ack was lost");
        }
        self.stop_at_gate();
        self.is_draining = self.feed.pause(self.is_to_stop());
        self.recover(now)?;
        // The store may just have told it to stop.
        self.is_draining = self.feed.pause(self.is_to_stop());
        if !self.failed {
            // A barrier lies exactly where the coordinator saw the spout stand.
            if self.mark_now {
                self.send_mark(now, port)?;
            }
            self.send_chunks(now, port)?;
            self.send_probe(now, port)?;
            self.ask_at_gate(now, port)?;
            self.ask_of_checkpoints(now, port)?;
            if now >= self.mark_due_at() {
                self.send_mark(now, port)?;
            }
        }
        let probe = self.alignment.as_ref().and_then(Alignment::due_at).filter(|_| !self.failed);
        let store = self.coordinator.as_ref().and_then(|coordinator| coordinator.due_at(now));
        // Every period starts with a poll, since a barrier may be due then.
        let period = Some(self.instant(now) + self.mark_period);
        let mark = Some(self.mark_due_at()).filter(|_| !self.failed);
        let next = [probe, store, self.gate_due_at(), period, mark].into_iter().flatten().min();
        Ok(next.unwrap_or(now).clamp(now, now + MARK_PERIOD_MS))
    }

    /// The table's sources stop too, so the gate would never open for the feed's last chunks.
    fn stop_at_gate(&mut self) {
        let is_refused = self.gate.as_ref().is_some_and(Gate::is_refused);
        if is_refused && self.feed.is_stopping() && !std::mem::replace(&mut self.stopped, true) {
            log::warn!(
                "stopping before a joined table has loaded, so rows that wait for it give no results"
            );
        }
    }

    fn instant(&self, now: i64) -> i64 {
        now - now.rem_euclid(self.mark_period)
    }

    /// Rewinds if it has to, and takes its part in checkpoints.
    fn recover(&mut self, now: i64) -> Result<()> {
        let standing = Standing {
            failed: self.failed,
            opening: self.opening,
            halted: self.activity() > Activity::Running,
            reads: self.reads,
            state: &self.state,
            instant: Some(self.instant(now))
                .filter(|instant| self.last_mark.is_none_or(|(last, _)| last.instant < *instant)),
        };
        let turn = match &mut self.coordinator {
            Some(coordinator) => coordinator.poll(standing, now)?,
            None if self.failed => Turn::Rewind(self.committed.clone()),
            None => Turn::Nothing,
        };
        match turn {
            Turn::Nothing => {}
            Turn::Mark => self.mark_now = true,
            Turn::Rewind(state) => {
                (self.committed, self.state) = (state.clone(), state);
                (self.failed, self.opening, self.source) = (false, true, Activity::Running);
                (self.event_time, self.caught_up) = (EventTime::UNKNOWN, false);
                self.gate.iter_mut().for_each(Gate::close);
                self.unanswered = Unanswered::new();
                self.alignment.iter_mut().for_each(Alignment::rewind);
                // Opening marks keep to the period, or failing ones would go round at full speed.
                self.mark_now = self.last_mark.is_none();
            }
        }
        Ok(())
    }

    fn activity(&self) -> Activity {
        if self.opening {
            Activity::Opening
        } else if self.source != Activity::Running {
            self.source
        } else if self.is_to_stop() && !self.is_draining {
            Activity::Stopped
        } else {
            Activity::Running
        }
    }

    fn is_to_stop(&self) -> bool {
        self.stopped || self.coordinator.as_ref().is_some_and(Coordinator::says_stop)
    }

    fn may_send(&self) -> bool {
        let wants = self.activity() == Activity::Running || self.stepped && !self.opening;
        let is_ahead = self.alignment.as_ref().is_some_and(Alignment::holds_back)
            && (!self.is_loader || self.caught_up)
            && !self.feed.is_stopping();
        let is_held = is_ahead || self.gate.as_ref().is_some_and(|gate| !gate.is_open());
        // The source that it would wait for may have stopped already.
        wants && self.unanswered.bytes() < self.max_unacked_bytes && (!is_held || self.is_draining)
    }

    fn send_chunks(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<()> {
        while self.may_send() {
            let Some(chunk) = self.feed.next()? else { break };
            self.clock = self.clock.max(chunk.step.map_or(now, |(_, clock)| clock));
            let has_read = chunk.rows > 0 || !chunk.batches.is_empty();
            if has_read || self.coordinator.is_some() && chunk.state.position != self.state.position
            {
                self.reads += 1;
            }
            for (peer, rows, is_last) in super::outputs::with_last(chunk.batches) {
                let time = if is_last { chunk.event_time } else { self.event_time };
                // What an idle task says is the greatest of its partitions', not the least.
                let watermark = if time.idle_since.is_none() { time.watermark } else { i64::MIN };
                let batch =
                    Batch { processing_time: self.clock, floor: self.clock, watermark, rows };
                self.unanswered.add_batch(self.next_id, batch.cost());
                self.send(peer, Body::Batch(batch), port)?;
            }
            (self.state, self.event_time, self.source) =
                (chunk.state, chunk.event_time, chunk.activity);
            self.caught_up = chunk.caught_up;
            if let Some(alignment) = &mut self.alignment {
                alignment.sent(chunk.rows, chunk.event_time.watermark);
            }
            if let Some((step, _)) = chunk.step {
                self.step = Some(step);
                self.send_mark(now, port)?;
            }
        }
        Ok(())
    }

    fn mark_due_at(&self) -> i64 {
        let Some((last, sent_at)) = self.last_mark.filter(|_| !self.mark_now) else {
            return i64::MIN;
        };
        if !self.opening {
            if last.activity != self.activity() {
                return i64::MIN;
            } else if self.stepped && self.source != Activity::Stopped && self.coordinator.is_none()
            {
                return i64::MAX;
            }
        }
        // All spouts mark at the same instants, so that no bolt holds a mark for long. The longer
        // an answer takes, the rarer they are, so that few pile up behind a stalled task.
        let waited = self.unanswered.waiting_since().map_or(0, |since| sent_at - since);
        ((sent_at + waited / 9).div_euclid(self.mark_period) + 1) * self.mark_period
    }

    fn send_mark(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<()> {
        let activity = self.activity();
        if activity == Activity::Running && !self.stepped {
            self.clock = self.clock.max(now);
        }
        let mut mark = Mark {
            clock: self.clock,
            event_time: self.event_time,
            activity,
            caught_up: self.caught_up,
            generation: 0,
            barrier: Barrier::NONE,
            instant: self.instant(now),
            due: None,
            complete: CheckpointId::default(),
        };
        let mut reached = Reached {
            commit: Some(self.state.clone()).filter(|_| !self.opening),
            done: activity > Activity::Running,
            generation: 0,
            step: self.step,
        };
        if let Some(coordinator) = &self.coordinator {
            coordinator.annotate(self.reads, &mut mark, &mut reached);
        }
        (self.last_mark, self.mark_now) = (Some((mark, now)), false);
        self.unanswered.add_mark(self.ids_for_all(), now, reached);
        self.send_to_all(Body::Mark(mark), port)?;
        // With no receivers, the mark is acked already.
        self.commit()
    }

    fn ids_for_all(&self) -> Range<u64> {
        self.next_id..self.next_id + self.receivers.len() as u64
    }

    fn send_to_all(&mut self, body: Body, port: &mut dyn SpoutPort) -> Result<()> {
        (0..self.receivers.len())
            .try_for_each(|at| self.send(self.receivers[at], body.clone(), port))
    }

    fn send(&mut self, to: Peer, body: Body, port: &mut dyn SpoutPort) -> Result<()> {
        let number = self.numbers.entry(to).or_default();
        *number += u64::from(body.is_numbered());
        self.next_id += 1;
        port.send(to, self.next_id - 1, Message { number: *number, body })
    }
}
