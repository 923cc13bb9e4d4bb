//! A source that is like Kafka and a sink that is like a folder of files, in simulated time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::broker::Broker;
use super::faults::Sabotage;
use super::world::{sleep, world};
use crate::connector::{
    Origin, PartitionState, Position, Progress, Reject, Sink, Source, SourceOutput,
};
use crate::engine::host::Hosted;
use crate::task::{Chunk, Feed, Outputs, Reached, SourceReader, SourceState};
use crate::value::{Value, Zone};

pub const PARTITIONS: usize = 3;
pub const ROWS: u64 = 40;

/// What outlives the processes.
#[derive(Default)]
pub struct Outside {
    committed: Position,
    /// The generation in which each spout process is done.
    pub done: BTreeMap<usize, u64>,
    staged: BTreeMap<String, Staged>,
    pub published: Vec<String>,
    pub broker: Broker,
    /// How long a sink takes over a row.
    pub sink_ms: i64,
    /// A partition gets so many rows, one in each period, and then ends.
    pub rows: u64,
    pub period_ms: i64,
    pub never_ends: bool,
}

impl Outside {
    pub fn new() -> Outside {
        Outside { rows: ROWS, period_ms: 60, ..Outside::default() }
    }
}

struct Staged {
    stream: String,
    generation: u64,
    rows: Vec<String>,
}

/// A row of `(k INT, v LONG, ts LONG)`, a little out of order. Each has a `v` of its own.
pub fn row(partition: usize, offset: u64) -> [Value; 3] {
    let v = offset as i64 * PARTITIONS as i64 + partition as i64;
    [
        Value::Int((v * 7 % 5) as i32),
        Value::Long(v),
        Value::Long(offset as i64 * 100 + v * 37 % 250),
    ]
}

struct Topic {
    /// Each partition's name, number and next offset.
    partitions: Vec<(String, usize, u64)>,
}

struct NeverLate;

impl Origin for NeverLate {
    fn reject(&self, reason: String) -> Reject {
        panic!("a row in order was rejected: {reason}")
    }
}

impl Source for Topic {
    fn read(&mut self, _wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress> {
        let numbers: Vec<usize> = self
            .partitions
            .iter()
            .map(|(name, ..)| out.partition(name, PartitionState::Behind))
            .collect();
        let (arrived, end) = world(|world| {
            let Outside { rows, period_ms, never_ends, .. } = world.outside;
            (rows.min((world.now / period_ms) as u64), (!never_ends).then_some(rows))
        });
        for ((_, partition, offset), number) in self.partitions.iter_mut().zip(numbers) {
            for _ in 0..arrived.saturating_sub(*offset).min(4) {
                out.row(number, &row(*partition, *offset), &NeverLate);
                *offset += 1;
            }
        }
        let is_done = self.partitions.iter().all(|(.., offset)| Some(*offset) == end);
        Ok(if is_done { Progress::Ended } else { Progress::Waiting })
    }

    fn position(&self) -> Position {
        self.partitions
            .iter()
            .map(|(name, _, offset)| (name.clone(), serde_json::json!(offset)))
            .collect()
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        for (name, _, offset) in &mut self.partitions {
            let committed = world(|world| world.outside.committed.get(name).cloned());
            *offset =
                position.get(name).or(committed.as_ref()).and_then(|n| n.as_u64()).unwrap_or(0);
        }
        Ok(())
    }
}

struct InStep(SourceReader);

pub fn feed(hosted: &Hosted) -> Result<Box<dyn Feed>> {
    let task = hosted.task();
    let own = (task.index..PARTITIONS).step_by(task.component.parallelism);
    let partitions =
        own.map(|number| (format!("{}-{number}", task.component.id), number, 0)).collect();
    Ok(Box::new(InStep(hosted.reader(Box::new(Topic { partitions }), outputs(hosted)?)?)))
}

/// A chained sink is told of no generation, and so shows its rows whenever it is flushed.
pub fn outputs(hosted: &Hosted) -> Result<Outputs> {
    hosted.outputs_with(|component| Ok(sink(&component.id)))
}

impl Feed for InStep {
    fn seek(&mut self, state: Arc<SourceState>) -> Result<()> {
        world(|world| world.outside.done.remove(&world.running));
        self.0.seek(&state)
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        self.0.read(Duration::ZERO, world(|world| world.now))?;
        self.0.has_news().then(|| self.0.chunk()).transpose()
    }

    fn reached(&mut self, reached: Reached) -> Result<()> {
        world(|world| {
            world
                .outside
                .committed
                .extend(reached.commit.iter().flat_map(|state| state.position.clone()));
            world.outside.done.extend(reached.done.then_some((world.running, reached.generation)));
        });
        Ok(())
    }
}

struct Parts {
    stream: String,
    rows: Vec<String>,
    /// Known only with checkpoints.
    generation: Option<u64>,
    prepared: Vec<String>,
}

pub fn sink(stream: &str) -> Box<dyn Sink> {
    Box::new(Parts {
        stream: stream.into(),
        rows: Vec::new(),
        generation: None,
        prepared: Vec::new(),
    })
}

impl Sink for Parts {
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        let fields: Vec<String> = row.iter().map(|value| value.to_text(&Zone::utc())).collect();
        self.rows.push(format!("{} {}", self.stream, fields.join(",")));
        sleep(world(|world| world.now + world.outside.sink_ms), false);
        Ok(Ok(()))
    }

    fn flush(&mut self) -> Result<Vec<Reject>> {
        if self.generation.is_none() {
            world(|world| world.outside.published.append(&mut self.rows));
        }
        Ok(Vec::new())
    }

    fn prepare(&mut self) -> Result<Vec<String>> {
        let (stream, rows) = (self.stream.clone(), std::mem::take(&mut self.rows));
        let staged = Staged { stream, generation: self.generation.unwrap(), rows };
        self.prepared = vec![world(|world| world.rng.u64(..).to_string())];
        world(|world| world.outside.staged.insert(self.prepared[0].clone(), staged));
        Ok(self.prepared.clone())
    }

    fn publish(&mut self, prepared: &[String]) -> Result<()> {
        world(|world| {
            let prepared = match world.sabotage {
                Some(Sabotage::ForgetDeclinedRows) => &prepared[prepared.len() - 1..],
                _ => prepared,
            };
            if world.sabotage != Some(Sabotage::SkipRepublish)
                || prepared.ends_with(&self.prepared) && !self.prepared.is_empty()
            {
                let parts = prepared.iter().filter_map(|name| world.outside.staged.remove(name));
                let rows: Vec<String> = parts.flat_map(|part| part.rows).collect();
                world.outside.published.extend(rows);
            }
        });
        Ok(())
    }

    fn discard(&mut self, generation: u64) -> Result<()> {
        (self.generation, self.rows) = (Some(generation), Vec::new());
        let stays = |part: &Staged| part.stream != self.stream || part.generation >= generation;
        world(|world| world.outside.staged.retain(|_, part| stays(part)));
        Ok(())
    }
}
