//! The thread that writes a sink's records, in order within each partition, through any outage.
//!
//! What was refused goes again before anything later, in smaller rounds, until a record is refused
//! alone.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rdkafka::ClientConfig;

use super::client::Client;
use super::health::Health;
use super::producer::{self, Failure, PATIENCE, Producer, refusal};
use super::records::{Record, Records};
use super::topic::Trouble;
use crate::connector::Reject;

/// Records of this size have been written, but for the rejected ones.
pub struct Outcome {
    pub size: usize,
    pub rejects: Vec<Reject>,
}

/// The thread ends with its orders, or after the error that it gives as its last outcome.
pub fn start(
    client: &Client,
    topic: &str,
    health: Health,
) -> Result<(Sender<Records>, Receiver<Result<Outcome>>)> {
    let (config, full) = (producer::config(client), producer::full_round(client));
    let producer = Producer::new(&config, topic, &health)?;
    let thread = Thread { config, producer, health, topic: topic.into(), full, round: full };
    let ((order, orders), (tell, outcomes)) =
        (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
    std::thread::Builder::new().name("kafka".into()).spawn(move || {
        let _ = thread.run(&orders, &tell).map_err(|error| tell.send(Err(error)));
    })?;
    Ok((order, outcomes))
}

struct Thread {
    config: ClientConfig,
    producer: Producer,
    health: Health,
    topic: String,
    /// The most bytes of any round, and of the next.
    full: usize,
    round: usize,
}

impl Thread {
    fn run(mut self, orders: &Receiver<Records>, tell: &Sender<Result<Outcome>>) -> Result<()> {
        let mut is_unreached = false;
        loop {
            let began = Instant::now();
            match orders.recv_timeout(PATIENCE / 15) {
                Ok(first) => {
                    let all: Vec<_> = [first].into_iter().chain(orders.try_iter()).collect();
                    let rejects = self.write(all.iter().flat_map(Records::iter).collect())?;
                    let size = all.iter().map(Records::size).sum();
                    let _ = tell.send(Ok(Outcome { size, rejects }));
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.producer.await_answers()?;
                    // A wrong address should show before the first row does.
                    is_unreached |= self.health.failed_since(began);
                    is_unreached =
                        is_unreached && self.producer.found.is_none() && !self.producer.reach()?;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn write(&mut self, mut queue: VecDeque<Record>) -> Result<Vec<Reject>> {
        let mut rejects = Vec::new();
        while !queue.is_empty() {
            self.producer.await_topic()?;
            let mut size = 0;
            let fitting = queue.iter().take_while(|record| {
                size += record.size();
                size <= self.round
            });
            let round: Vec<_> = queue.drain(..fitting.count().max(1)).collect();
            let failures = self.producer.send(&round)?;
            let mut batch_sizes = HashMap::<_, usize>::new();
            failures.iter().for_each(|f| *batch_sizes.entry(f.partition).or_default() += 1);
            let (mut again, mut gone) = (Vec::new(), false);
            for Failure { index, partition, code } in failures {
                let record = round[index];
                match refusal(code, &self.topic, record)? {
                    None => {
                        gone = true;
                        again.push(Record { partition: None, ..record });
                    }
                    Some(reason) if partition.is_none() || batch_sizes[&partition] == 1 => {
                        let value = record.value.unwrap_or_default();
                        rejects.push(Reject::new(reason, self.topic.clone(), value));
                    }
                    Some(_) => again.push(Record { partition, ..record }),
                }
            }
            if gone {
                // The client would go on believing in the partitions that the topic had.
                std::thread::sleep(Trouble::Missing(self.topic.clone()).report(&self.health));
                self.producer = Producer::new(&self.config, &self.topic, &self.health)?;
            } else if !again.is_empty() {
                self.round = round.iter().map(Record::size).sum::<usize>() / 2;
            } else if !queue.is_empty() {
                self.round = self.full.min(self.round + self.round / 4);
            }
            again.into_iter().rev().for_each(|record| queue.push_front(record));
        }
        Ok(rejects)
    }
}
