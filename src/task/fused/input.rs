//! One source of a fused application: its computed columns, watermarks and operators.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::queries::{self, Query, Target};
use super::{Member, Results, targets};
use crate::connector::{PartitionState, Reject, SourceOptions, SourceOutput};
use crate::descriptor::ComponentKind;
use crate::task::Exits;
use crate::task::event_time::Times;
use crate::task::message::EventTime;
use crate::task::source_reader::Rows;
use crate::value::{Append, Block, Value};

pub struct Input {
    id: String,
    rows: Rows<Gathered>,
    targets: Vec<Target>,
    names: Vec<String>,
    /// The number that each of those has been given, once they are announced.
    partitions: Vec<usize>,
    /// Silence may only mean that something upstream is stuck, so it moves the watermark on only
    /// if the script has set `idleTimeout`.
    gains_when_idle: bool,
    is_held: bool,
}

/// The rows that have left the source's chain.
#[derive(Default)]
struct Gathered {
    values: Vec<Value>,
    /// Each block's exit, width and length.
    blocks: Vec<(usize, usize, usize)>,
}

impl Exits for Gathered {
    fn rows(&mut self, exit: usize, rows: Block, _: i64) -> Result<()> {
        rows.rows().for_each(|row| self.values.append_all(row));
        self.blocks.extend(rows.rows().next().map(|first| (exit, first.len(), rows.len())));
        Ok(())
    }
}

impl Input {
    pub fn new(Member { task, chain, metrics, partitions }: Member) -> Result<Input> {
        let component = task.component;
        let ComponentKind::Source { spec, .. } = &component.kind else { bail!("it is no source") };
        let options = SourceOptions::of(&spec.connector)?;
        Ok(Input {
            id: component.id.clone(),
            rows: Rows::new(&options, component, (chain, Gathered::default()), metrics)?,
            targets: targets(task.descriptor, component),
            names: partitions,
            partitions: Vec::new(),
            gains_when_idle: spec.connector.get("idleTimeout").is_some(),
            is_held: false,
        })
    }

    pub fn admit(
        &mut self,
        partition: usize,
        rows: Block,
        origin: &dyn Fn(usize, String) -> Reject,
    ) -> Result<()> {
        self.rows.rows(self.partitions[partition], rows, origin);
        self.rows.failure.take().map_or(Ok(()), Err)
    }

    pub fn reject(&mut self, reject: Reject) -> Result<()> {
        self.rows.reject(reject);
        self.rows.failure.take().map_or(Ok(()), Err)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.rows.chain.flush(&mut self.rows.outputs)
    }

    /// Gives what has left its chain to the queries and outputs that read it.
    pub fn pass_on(&mut self, queries: &mut [Query], results: &mut dyn Results) -> Result<()> {
        let Gathered { values, blocks } = &mut self.rows.outputs;
        let (mut onward, mut start) = (queries::onward(&self.targets, queries, results), 0);
        for (exit, width, len) in blocks.drain(..) {
            onward.rows(exit, Block::new(&values[start..], width, len), self.rows.clock)?;
            start += width * len;
        }
        values.clear();
        Ok(())
    }

    /// Moves its clock on. Nothing could be read for `blocked` of the time since the last call.
    pub fn event_time(&mut self, clock: i64, blocked: i64) -> EventTime {
        self.rows.clock = clock;
        if self.partitions.is_empty() {
            let announce = |name: &String| self.rows.partition(name, PartitionState::CaughtUp);
            self.partitions = self.names.iter().map(announce).collect();
        }
        let Some(watermarks) = &mut self.rows.watermarks else { return EventTime::UNKNOWN };
        watermarks.was_blocked(blocked);
        let mut time = if self.is_held { EventTime::UNKNOWN } else { watermarks.status(clock).0 };
        if !self.gains_when_idle {
            time.idle_since = time.idle_since.map(|_| i64::MAX);
        }
        time
    }

    pub fn hold(&mut self, is_held: bool) {
        if std::mem::replace(&mut self.is_held, is_held) != is_held {
            self.rows.watermarks.iter_mut().for_each(|it| it.hold(is_held));
            self.rows.read_at.iter_mut().for_each(|it| it.is_held = is_held);
        }
    }

    pub fn save(&mut self) -> Option<(String, Times)> {
        Some((self.id.clone(), self.rows.watermarks.as_mut()?.save(self.rows.clock)))
    }

    pub fn restore(&mut self, saved: &BTreeMap<String, Times>) {
        if let Some((watermarks, times)) = self.rows.watermarks.as_mut().zip(saved.get(&self.id)) {
            watermarks.restore(times);
        }
    }
}
