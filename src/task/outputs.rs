//! Where a task's rows leave it: into batches for each task of an edge, or into a chained sink.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::chain::Exits;
use super::route::{KeyHash, owner};
use super::{Metrics, Peer, Task};
use crate::connector::{Reject, Sink};
use crate::descriptor::{Component, Edge, Grouping, types_of};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::value::json_rows::{self, Repeats};
use crate::value::{Block, RowKind, Value, Zone};

/// A source sends a record's rows together, and `[*]` may make thousands that share a long string.
/// So once this many batches are waiting, it is worth looking for strings that repeat.
const PILE: usize = 8;

/// A batch grows by about so many bytes at most, while it waits for the second half of an update.
const LONGEST_HALF: usize = 64 << 10;

/// The edges that leave a task, and then those to its chained sinks, each with its receiver.
pub(super) fn exits(task: Task<'_>) -> impl Iterator<Item = (&Edge, &Component)> {
    let chained = task
        .component
        .chained
        .iter()
        .flat_map(|sink| sink.inputs.iter().map(move |edge| (edge, sink)));
    task.descriptor.outputs(&task.component.id).chain(chained)
}

/// A sink that runs in its sender's task, so that its rows need not travel.
pub struct ChainedSink {
    id: String,
    zone: Zone,
    sink: Box<dyn Sink>,
    metrics: Metrics,
    written: u64,
}

impl ChainedSink {
    pub fn new(component: &Component, sink: Box<dyn Sink>, metrics: Metrics) -> ChainedSink {
        ChainedSink {
            id: component.id.clone(),
            zone: component.zone_of_rejects(),
            sink,
            metrics,
            written: 0,
        }
    }

    fn write(&mut self, row: &[Value]) -> Result<()> {
        match self.sink.write(row).with_context(|| self.id.clone())? {
            Ok(()) => self.written += 1,
            Err(why) => self.metrics.reject(&Reject::of_row(&self.id, &why, row, &self.zone)),
        }
        Ok(())
    }
}

pub struct Outputs {
    edges: Vec<Batches>,
    sinks: Vec<ChainedSink>,
    /// Rows for one task that are ready to be sent, oldest first.
    pub(super) full: Vec<(Peer, Vec<u8>)>,
    /// How many rows have left by any exit, since this was last taken.
    pub(super) rows: u64,
    /// A chained sink has had rows since this was last cleared.
    pub(super) has_written: bool,
}

/// The batch that is being filled for each receiving task of an edge.
struct Batches {
    edge: usize,
    open: Vec<Vec<u8>>,
    repeats: Vec<Repeats>,
    limit: usize,
    /// Its rows end in their kind.
    updates: bool,
    routing: Routing,
}

enum Routing {
    Fixed(usize),
    /// To this task until a batch has gone to it, and then to the next.
    InTurn(usize),
    Keyed(ExprList),
}

impl Outputs {
    pub fn new(task: Task, sinks: Vec<ChainedSink>) -> Result<Outputs> {
        let batches = |(index, (edge, receiver)): (usize, (&Edge, &Component))| {
            Ok(Batches {
                edge: index,
                open: vec![Vec::new(); receiver.parallelism],
                repeats: vec![Repeats::default(); receiver.parallelism],
                limit: task.batch_bytes(),
                updates: RowKind::ends(&edge.columns),
                routing: Routing::new(edge, receiver, task.index)?,
            })
        };
        let edges = task.descriptor.outputs(&task.component.id).enumerate().map(batches);
        Ok(Outputs {
            edges: edges.collect::<Result<_>>()?,
            sinks,
            full: Vec::new(),
            rows: 0,
            has_written: false,
        })
    }

    pub(super) fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// Moves the rows that are held for one edge into `full`.
    pub(super) fn drain_edge(&mut self, edge: usize) {
        let batches = &mut self.edges[edge];
        (0..batches.open.len()).for_each(|task| batches.close(task, &mut self.full));
    }

    pub(super) fn drain(&mut self) {
        (0..self.edges.len()).for_each(|edge| self.drain_edge(edge));
    }

    /// Forgets every row that is held, before a rewind.
    pub(super) fn clear(&mut self) {
        self.drain();
        self.full.clear();
    }

    /// Does something with each chained sink, which gives the rows that it has refused.
    pub(super) fn sinks(
        &mut self,
        mut act: impl FnMut(&mut dyn Sink) -> Result<Vec<Reject>>,
    ) -> Result<()> {
        for ChainedSink { id, sink, metrics, written, .. } in &mut self.sinks {
            let refused = act(sink.as_mut()).with_context(|| id.clone())?;
            refused.iter().for_each(|reject| metrics.reject(reject));
            *written = written.saturating_sub(refused.len() as u64);
            metrics.update(|totals| {
                totals.rows_out = *written;
                totals.rows_in = *written + totals.rejected;
            });
        }
        Ok(())
    }
}

impl Exits for Outputs {
    #[inline]
    fn rows(&mut self, exit: usize, rows: Block, _: i64) -> Result<()> {
        self.rows += rows.len() as u64;
        let Some(batches) = self.edges.get_mut(exit) else {
            self.has_written = true;
            let sink = &mut self.sinks[exit - self.edges.len()];
            return rows.rows().try_for_each(|row| sink.write(row));
        };
        rows.rows().for_each(|row| batches.add(row, &mut self.full));
        Ok(())
    }
}

impl Batches {
    #[inline]
    fn add(&mut self, row: &[Value], full: &mut Vec<(Peer, Vec<u8>)>) {
        let task = match &mut self.routing {
            Routing::Fixed(task) | Routing::InTurn(task) => *task,
            Routing::Keyed(key) => {
                owner(KeyHash::of(key.eval(row, &EvalContext::default())).group(), self.open.len())
            }
        };
        let open = &mut self.open[task];
        let limit = if full.len() < PILE {
            json_rows::write(row, open);
            self.limit
        } else {
            self.repeats[task].write(row, open);
            // A batch is to hold more of what is new than of what the next must repeat.
            let repeated = self.repeats[task].bytes();
            repeated + self.limit.max(repeated)
        };
        // The halves of an update travel together, or its row would be missing between two batches.
        let is_half = || RowKind::split(row, self.updates).0 == RowKind::UpdateBefore;
        if open.len() >= limit && !(is_half() && open.len() < limit + LONGEST_HALF) {
            self.close(task, full);
        }
    }

    fn close(&mut self, task: usize, full: &mut Vec<(Peer, Vec<u8>)>) {
        if self.open[task].is_empty() {
            return;
        }
        // The copy is of just the right size, and the buffer stays warm.
        full.push((Peer { edge: self.edge, task }, self.open[task].clone()));
        self.open[task].clear();
        self.repeats[task] = Repeats::default();
        self.open[task].shrink_to(2 * self.limit);
        if let Routing::InTurn(next) = &mut self.routing {
            *next = (task + 1) % self.open.len();
        }
    }
}

impl Routing {
    fn new(edge: &Edge, receiver: &Component, sender: usize) -> Result<Routing> {
        let tasks = receiver.parallelism;
        Ok(match &edge.grouping {
            Grouping::Fields { values, .. } if tasks > 1 => {
                Routing::Keyed(ExprList::new(values, &types_of(&edge.columns), &receiver.zone)?)
            }
            Grouping::Shuffle => Routing::InTurn(sender % tasks),
            Grouping::Sender => Routing::Fixed(sender % tasks),
            Grouping::Global | Grouping::Fields { .. } => Routing::Fixed(0),
        })
    }
}

/// Says of each batch whether it is its task's last. Only that one may carry a new watermark.
pub(super) fn with_last(
    batches: Vec<(Peer, Vec<u8>)>,
) -> impl Iterator<Item = (Peer, Vec<u8>, bool)> {
    let last: HashMap<Peer, usize> =
        batches.iter().enumerate().map(|(at, (peer, _))| (*peer, at)).collect();
    batches.into_iter().enumerate().map(move |(at, (peer, rows))| (peer, rows, last[&peer] == at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{RowBuffer, Type};

    #[test]
    fn a_long_string_that_many_waiting_rows_share_is_held_only_a_few_times() {
        // Shorter and longer than a batch.
        for length in [500, 5000] {
            let mut batches = Batches {
                edge: 0,
                open: vec![Vec::new()],
                repeats: vec![Repeats::default()],
                limit: 1000,
                updates: false,
                routing: Routing::Fixed(0),
            };
            let notes = ["x", "\"é"].map(|it| Value::from(&*it.repeat(length / it.len())));
            let row = |n: usize| {
                let note = if n % 100 == 99 { Value::Null } else { notes[n / 1000].clone() };
                vec![note, Value::Int(n as i32)]
            };
            let mut full = Vec::new();
            (0..2000).for_each(|n| batches.add(&row(n), &mut full));
            batches.close(0, &mut full);
            let bytes: usize = full.iter().map(|(_, rows)| rows.len()).sum();
            assert!(bytes < 20 * length + 40_000, "{bytes}");

            let (mut read, mut buffer) = (Vec::new(), RowBuffer::new(2));
            for (_, rows) in &full {
                let mut reader = json_rows::Reader::new(rows).unwrap();
                let types = [Type::String, Type::Int];
                while let Some(block) = reader.block(&types, &mut buffer).unwrap() {
                    read.extend(block.rows().map(<[Value]>::to_vec));
                }
            }
            assert!(read.into_iter().eq((0..2000).map(row)));
        }
    }
}
