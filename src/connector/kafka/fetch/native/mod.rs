//! Fetches by the protocol of Kafka 3.1, in which a request names a topic by its id.
//!
//! One thread finds the partitions' leaders, and each leader has a thread that fetches from it, so
//! that a broker that hangs holds up no other. They meet the source's thread at the `Board`.

mod batch;
mod board;
mod compression;
mod connection;
mod leader;
mod options;
mod router;
mod sasl;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::{Fetched, Fetcher, RECORDS_PER_TAKE};
use crate::connector::kafka::partition::Partition;
use batch::Batch;
use board::{Board, Item};
pub use options::Options;

/// No further batch is expanded for one take.
const BYTES_PER_TAKE: usize = 256 << 10;

/// An error that trying again would not mend. librdkafka then reads on, or says what is wrong.
#[derive(Debug)]
struct Declined(String);

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Declined {}

fn declined(why: impl fmt::Display) -> anyhow::Error {
    Declined(format!("{why:#}")).into()
}

pub struct NativeFetcher {
    board: Arc<Board>,
    woken: Receiver<()>,
    /// By slot, what has been collected from the board.
    queues: HashMap<usize, VecDeque<Item>>,
    /// What the records of the last take lie in.
    taken: Vec<Item>,
}

impl NativeFetcher {
    pub fn new(options: Arc<Options>) -> Result<NativeFetcher> {
        let (waker, woken) = crossbeam_channel::bounded(1);
        let board = Arc::new(Board::new(options, waker));
        router::start(board.clone())?;
        Ok(NativeFetcher { board, woken, queues: HashMap::new(), taken: Vec::new() })
    }
}

impl Drop for NativeFetcher {
    /// Each thread ends after the request that it has under way.
    fn drop(&mut self) {
        self.board.close();
    }
}

impl Fetcher for NativeFetcher {
    fn is_reading(&self, slot: usize) -> bool {
        self.queues.contains_key(&slot)
    }

    fn start(&mut self, slot: usize, partition: &Partition) -> Result<()> {
        self.queues.insert(slot, VecDeque::new());
        self.board.add(slot, partition);
        Ok(())
    }

    fn stop(&mut self, slot: usize) -> Result<()> {
        self.queues.remove(&slot);
        self.board.remove(slot);
        Ok(())
    }

    fn wait(&self, wait: Duration) {
        let _ = self.woken.recv_timeout(wait);
    }

    fn take(&mut self, slot: usize) -> Vec<Fetched<'_>> {
        let Some(queue) = self.queues.get_mut(&slot) else { return Vec::new() };
        if queue.is_empty() {
            *queue = self.board.collect(slot);
        }
        self.taken.clear();
        let count = take_front(queue, &mut self.taken);
        read(&self.taken, count)
    }
}

/// Moves items of about one take, with their batches expanded. Gives their number of records.
fn take_front(queue: &mut VecDeque<Item>, taken: &mut Vec<Item>) -> usize {
    let (mut count, mut bytes) = (0, 0);
    while count < RECORDS_PER_TAKE
        && bytes < BYTES_PER_TAKE
        && let Some(item) = queue.pop_front()
    {
        let Item::Batch(batch) = item else {
            taken.push(item);
            continue;
        };
        taken.push(match batch.cut(RECORDS_PER_TAKE - count) {
            Ok((front, rest)) => {
                rest.into_iter().for_each(|rest| queue.push_front(Item::Batch(rest)));
                (count, bytes) = (count + front.count(), bytes + front.bytes());
                Item::Batch(front)
            }
            Err(why) => Item::Declined(format!("{why:#}")),
        });
    }
    count
}

/// Nothing follows a decline, since librdkafka starts where the source then stands.
fn read(items: &[Item], count: usize) -> Vec<Fetched<'_>> {
    let mut all = Vec::with_capacity(count + items.len());
    for item in items {
        match item {
            Item::Batch(batch) => read_batch(batch, &mut all),
            Item::Reached(offset) => all.push(Fetched::Reached(*offset)),
            Item::Failed(cause) => all.push(Fetched::Failed(cause.clone())),
            Item::Gone => all.push(Fetched::Gone),
            Item::Declined(why) => all.push(Fetched::Declined(why.clone())),
        }
        if let Some(Fetched::Declined(_)) = all.last() {
            break;
        }
    }
    all
}

fn read_batch<'a>(batch: &'a Batch, all: &mut Vec<Fetched<'a>>) {
    if let Err(why) = batch.each_record(|record| all.push(Fetched::Record(record))) {
        all.push(Fetched::Declined(why.to_string()));
    }
}
