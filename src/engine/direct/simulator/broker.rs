//! A target with Kafka's transactions, in simulated time, for the sinks that stage their rows.

use std::collections::BTreeMap;

use anyhow::Result;

use super::world::{World, sleep, world};
use crate::connector::{Reject, Settled, Transactional};
use crate::task::{Stage, StagedSink, Task};
use crate::value::{Value, Zone};

/// So that a checkpoint has several files, and a file takes several transactions.
const FILE_BYTES: usize = 80;
const MOST_RECORDS: usize = 5;

/// A rule of publishing that is broken on purpose, to show that the simulator notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    /// What was begun earlier may still commit.
    NoFence,
    MarkerBeforeFence,
    MarkerAfterRecords,
    /// A commit that has no answer is taken to have failed.
    DoubtMeansFailure,
    /// A task goes on to the next checkpoint without finishing what an earlier run had begun.
    StrandEarlierRun,
    /// After a rescale, a task publishes another's records under its own number.
    OneNamePerTask,
    /// A new store's writers have the names of the old one's.
    NamesOutliveStores,
    /// Only the marker says that a checkpoint is published.
    NoReceipts,
}

#[derive(Default)]
pub struct Broker {
    pub breach: Option<Breach>,
    /// Whether answers are lost, and calls stall.
    pub is_unreliable: bool,
    pub markers: BTreeMap<String, u64>,
    /// How often each writer has been fenced, in this run and before it.
    pub epochs: BTreeMap<String, u64>,
    pub earlier_writers: Vec<String>,
    /// Commits that their senders have given up on, each with the time when it arrives.
    delayed: Vec<(i64, Commit)>,
}

struct Commit {
    writer: String,
    epoch: u64,
    rows: Vec<String>,
    marker: Option<u64>,
}

/// The broker refuses such a row for good.
pub fn is_refused(row: &str) -> bool {
    row.ends_with(" 17")
}

impl World {
    /// False if its sender has been fenced.
    fn commit(&mut self, Commit { writer, epoch, rows, marker }: Commit) -> bool {
        let broker = &mut self.outside.broker;
        let counts = broker.epochs[&writer] == epoch || broker.breach == Some(Breach::NoFence);
        if counts {
            broker.markers.extend(marker.map(|marker| (writer, marker)));
            self.outside.published.extend(rows);
        }
        counts
    }

    pub fn deliver_commits(&mut self, until: i64) {
        let due = self.outside.broker.delayed.extract_if(.., |(at, _)| *at <= until);
        Vec::from_iter(due).into_iter().for_each(|(_, commit)| _ = self.commit(commit));
    }

    fn mishap(&mut self, one_in: u8) -> bool {
        self.outside.broker.is_unreliable && self.rng.u8(..one_in) == 0
    }
}

fn breaches(breach: Breach) -> bool {
    world(|world| world.outside.broker.breach == Some(breach))
}

/// One way between a task and the broker. Now and then it is long enough for a successor to start.
fn travel() {
    let time = world(|it| it.now + if it.mishap(100) { it.rng.i64(0..1000) } else { it.lag() });
    sleep(time, false);
    world(|world| world.deliver_commits(world.now));
}

pub fn stage(task: Task, stream: &str) -> Result<Stage> {
    let client = Client { stream: stream.into(), index: task.index, ..Client::default() };
    let mut sink = StagedSink::new(task, Box::new(client))?;
    sink.file_bytes = FILE_BYTES;
    Ok(Stage::Staged(Box::new(sink)))
}

#[derive(Default)]
struct Client {
    stream: String,
    index: usize,
    writer: String,
    epoch: u64,
    /// What a breach has it take for the marker.
    believed: Option<Option<u64>>,
}

impl Client {
    fn read_marker(&self) -> Option<u64> {
        travel();
        world(|world| world.outside.broker.markers.get(&self.writer).copied())
    }

    fn request(&self, rows: Vec<String>, marker: Option<u64>) -> Commit {
        Commit { writer: self.writer.clone(), epoch: self.epoch, rows, marker }
    }
}

impl Transactional for Client {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<Result<(), String>> {
        let fields = Vec::from_iter(row.iter().map(|value| value.to_text(&Zone::utc())));
        out.extend(format!("{} {}", self.stream, fields.join(",")).bytes());
        Ok(Ok(()))
    }

    fn fence(&mut self, writer: &str) -> Result<()> {
        // Those are the application, the output, the task and what is random.
        let (index, mut parts) = (self.index.to_string(), Vec::from_iter(writer.split('.')));
        if breaches(Breach::OneNamePerTask) {
            parts[2] = &index;
        } else if breaches(Breach::NamesOutliveStores) {
            parts.truncate(3);
        }
        self.writer = parts.join(".");
        let is_earlier = world(|world| world.outside.broker.earlier_writers.contains(&self.writer));
        if breaches(Breach::MarkerBeforeFence) {
            self.believed = Some(self.read_marker());
        } else if breaches(Breach::StrandEarlierRun) && is_earlier {
            self.believed = Some(Some(u64::MAX));
        }
        travel();
        self.epoch = world(|world| {
            let epoch = world.outside.broker.epochs.entry(self.writer.clone()).or_default();
            *epoch += 1;
            *epoch
        });
        Ok(())
    }

    fn marker(&mut self) -> Result<Option<u64>> {
        let marker = self.believed.take().unwrap_or_else(|| self.read_marker());
        travel();
        Ok(marker)
    }

    fn commit(&mut self, first: u64, records: &[&[u8]]) -> Result<Option<Settled>> {
        let count = records.len().min(world(|world| world.rng.usize(1..=MOST_RECORDS)));
        let rows = records[..count].iter().map(|it| String::from_utf8_lossy(it).into_owned());
        let (refused, mut rows): (Vec<_>, Vec<_>) = rows.partition(|row| is_refused(row));
        let rejects = refused.iter().map(|row| Reject::new("refused", "broker", row.as_bytes()));
        travel();
        if breaches(Breach::MarkerAfterRecords) {
            world(|world| world.commit(self.request(std::mem::take(&mut rows), None)));
            travel();
        }
        let request = self.request(rows, Some(first + count as u64));
        if world(|world| world.mishap(16)) {
            world(|world| {
                let arrival = world.now + world.lag() + world.lag();
                world.outside.broker.delayed.push((arrival, request));
            });
            self.believed = breaches(Breach::DoubtMeansFailure).then_some(Some(first));
            return Ok(None);
        }
        if !world(|world| world.commit(request)) {
            // As the real one it waits, or two would fence each other for ever.
            sleep(world(|world| world.now + world.rng.i64(0..800)), false);
            return Ok(None);
        }
        travel();
        Ok(Some(Settled { count, rejects: rejects.collect() }))
    }
}
