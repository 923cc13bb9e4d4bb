//! A whole application as one task, whose components hand their rows straight to each other.
//!
//! It has no links, so it needs no marks, credit or barriers: whenever a call returns, all that the
//! rows so far have caused has left, and the state can be saved.

mod checkpoints;
mod input;
mod queries;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::event_time::Times;
use super::{Chain, Metrics, Task};
use crate::connector::Reject;
use crate::descriptor::{Component, Descriptor};
use crate::value::Block;
pub use checkpoints::Ledger;
use input::Input;
use queries::{Query, Target};

/// Takes the rows of the application's outputs, which are numbered in the descriptor's order.
pub trait Results {
    fn rows(&mut self, output: usize, rows: Block) -> Result<()>;
}

/// A source or a query, with its operators built.
pub struct Member<'a> {
    pub task: Task<'a>,
    pub chain: Chain,
    pub metrics: Metrics,
    /// A source's: the names of the partitions that its rows come from.
    pub partitions: Vec<String>,
}

pub struct Fused {
    inputs: Vec<Input>,
    queries: Vec<Query>,
    max_state_bytes: u64,
    clock: i64,
}

/// What the sources have to remember. Checkpoints store this.
#[derive(Default, Serialize, Deserialize)]
pub struct InputTimes(BTreeMap<String, Times>);

/// A longer wait between two calls means that the task was kept from its input.
const LONGEST_GAP_MS: i64 = 1000;

/// Where the rows at each of a component's exits go.
fn targets(descriptor: &Descriptor, sender: &Component) -> Vec<Target> {
    let (mut targets, mut queries, mut outputs) = (Vec::new(), 0, 0);
    for receiver in descriptor.components.iter().filter(|it| !it.is_source()) {
        let edges = receiver.inputs.iter().enumerate().filter(|(_, it)| it.from == sender.id);
        targets.extend(edges.map(|(edge, _)| match receiver.is_query() {
            true => Target::Query { index: queries, edge },
            false => Target::Output(outputs),
        }));
        *(if receiver.is_query() { &mut queries } else { &mut outputs }) += 1;
    }
    targets
}

impl Fused {
    /// `members` are in the descriptor's order, and each has one task.
    pub fn new(members: Vec<Member>, max_state_bytes: u64) -> Result<Fused> {
        let (sources, queries): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|it| it.task.component.is_source());
        let ids = sources.iter().chain(&queries).map(|it| it.task.component.id.clone());
        let ids = Vec::from_iter(ids);
        Ok(Fused {
            inputs: sources.into_iter().map(Input::new).collect::<Result<_>>()?,
            queries: queries.into_iter().map(|it| Query::new(it, &ids)).collect::<Result<_>>()?,
            max_state_bytes,
            clock: i64::MIN,
        })
    }

    /// Takes rows from one of an input's partitions. `origin` makes the reject of a late one.
    pub fn rows(
        &mut self,
        (input, partition): (usize, usize),
        rows: Block,
        origin: &dyn Fn(usize, String) -> Reject,
        results: &mut dyn Results,
    ) -> Result<()> {
        self.inputs[input].admit(partition, rows, origin)?;
        self.inputs[input].pass_on(&mut self.queries, results)
    }

    /// Takes a record that gave no row.
    pub fn reject(
        &mut self,
        input: usize,
        reject: Reject,
        results: &mut dyn Results,
    ) -> Result<()> {
        self.inputs[input].reject(reject)?;
        self.inputs[input].pass_on(&mut self.queries, results)
    }

    /// Gives all that the rows so far cause at once.
    pub fn flush(&mut self, results: &mut dyn Results) -> Result<()> {
        for input in &mut self.inputs {
            input.flush()?;
            input.pass_on(&mut self.queries, results)?;
        }
        (0..self.queries.len())
            .try_for_each(|index| queries::flush(&mut self.queries, index, results))
    }

    /// Gives what is due by this clock, and by the watermarks. It follows a flush.
    pub fn advance(&mut self, clock: i64, results: &mut dyn Results) -> Result<()> {
        let gap = if self.clock == i64::MIN { 0 } else { clock.saturating_sub(self.clock) };
        let blocked = if gap > LONGEST_GAP_MS { gap } else { 0 };
        self.clock = self.clock.max(clock);
        let times = self.inputs.iter_mut().map(|input| input.event_time(self.clock, blocked));
        let mut times = Vec::from_iter(times);
        for index in 0..self.queries.len() {
            times.push(queries::advance(&mut self.queries, index, self.clock, &times, results)?);
        }
        Ok(())
    }

    /// While they are held, rows move no watermark, so that older ones can still come in time.
    pub fn hold_watermarks(&mut self, is_held: bool) {
        self.inputs.iter_mut().for_each(|input| input.hold(is_held));
    }

    /// The size of all state. Fails if that is past the limit.
    pub fn measure(&mut self) -> Result<u64> {
        let bytes = self.queries.iter_mut().map(Query::measure).sum();
        ensure!(
            bytes <= self.max_state_bytes,
            "its state has grown to {bytes} bytes in memory, past stormcql.state.maxBytes ({})",
            self.max_state_bytes
        );
        Ok(bytes)
    }

    /// The least of the queries' watermarks, of those that have one.
    pub fn watermark(&self) -> Option<i64> {
        self.queries.iter().map(Query::watermark).filter(|time| *time != i64::MIN).min()
    }

    pub fn input_times(&mut self) -> InputTimes {
        InputTimes(self.inputs.iter_mut().filter_map(Input::save).collect())
    }

    /// It comes before the first `advance`.
    pub fn restore_input_times(&mut self, saved: &InputTimes) {
        self.inputs.iter_mut().for_each(|input| input.restore(&saved.0));
    }

    /// Makes the queries' state that of the ledger's last checkpoint.
    pub fn restore(&mut self, ledger: &Ledger, tasks: &[Task]) -> Result<()> {
        let mut queries =
            self.queries.iter_mut().zip(tasks.iter().filter(|it| it.component.is_query()));
        queries.try_for_each(|(query, task)| query.restore(*task, ledger))
    }

    /// Returns once a checkpoint of all state, and of `note`, is complete.
    pub fn save(&mut self, ledger: &mut Ledger, note: &impl Serialize, now: i64) -> Result<()> {
        let id = ledger.next();
        self.queries.iter_mut().try_for_each(|query| query.save(id))?;
        ledger.complete(note, now)
    }
}
