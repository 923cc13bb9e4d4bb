//! KafkaOutput: turns rows into records, which a thread then writes at least once and in order.

use std::mem::take;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::client::Client;
use super::health::Health;
use super::message::Messages;
use super::properties;
use super::records::Records;
use super::sender::{self, Outcome};
use crate::connector::{Place, Reject, Sink, SinkSpec};
use crate::value::Value;

/// Records go to the thread once there are so many bytes of them, or when the task is idle.
const HANDED_OVER_AT: usize = 256 << 10;

/// The task waits while the thread has more bytes than this.
const MAX_UNSENT: usize = 4 << 20;

pub struct KafkaSink {
    health: Health,
    orders: Sender<Records>,
    outcomes: Receiver<Result<Outcome>>,
    records: Records,
    /// The size of the records that the thread has not yet answered for.
    unsent: usize,
    rejects: Vec<Reject>,
    messages: Messages,
}

impl KafkaSink {
    pub fn open(spec: &SinkSpec, place: &Place) -> Result<KafkaSink> {
        let client = Client::of(&spec.connector)?;
        let health = Health::new(&client);
        let values = properties::OUTPUT.definition.open(&spec.connector)?;
        let topic = values.text("topic").unwrap_or("").trim();
        let (orders, outcomes) = sender::start(&client, topic, health.clone())?;
        Ok(KafkaSink {
            health,
            orders,
            outcomes,
            records: Records::default(),
            unsent: 0,
            rejects: Vec::new(),
            messages: Messages::new(spec, values, topic, &place.zone)?,
        })
    }

    /// Gives the thread what has been written, and waits until it has at most `unsent` bytes left.
    fn hand_over(&mut self, unsent: usize) -> Result<()> {
        if self.records.size() > 0 {
            self.unsent += self.records.size();
            // A thread that has ended left its reason among the outcomes.
            let _ = self.orders.send(take(&mut self.records));
        }
        while self.unsent > unsent || !self.outcomes.is_empty() {
            let outcome = self.outcomes.recv().ok();
            let outcome = outcome.context("the thread that writes to Kafka has stopped")??;
            self.unsent -= outcome.size;
            self.rejects.extend(outcome.rejects);
        }
        Ok(())
    }
}

impl Sink for KafkaSink {
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        match self.messages.record(row) {
            Ok(record) => self.records.push(record),
            Err(reason) => return Ok(Err(reason)),
        }
        if self.records.size() >= HANDED_OVER_AT {
            self.hand_over(MAX_UNSENT)?;
        }
        Ok(Ok(()))
    }

    fn idle(&mut self) -> Result<()> {
        self.hand_over(MAX_UNSENT)
    }

    fn flush(&mut self) -> Result<Vec<Reject>> {
        self.hand_over(0)?;
        Ok(take(&mut self.rejects))
    }
}

impl Drop for KafkaSink {
    fn drop(&mut self) {
        // The thread may be waiting through an outage. Its end closes the channel.
        self.health.give_up("the task has ended".into());
        self.orders = crossbeam_channel::unbounded().0;
        self.outcomes.iter().for_each(drop);
    }
}
