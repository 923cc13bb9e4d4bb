//! A client that writes records to one topic, in rounds.
//!
//! A broker refuses a whole batch for one record, or for its size, and librdkafka then goes on with
//! the next batch. So records go in rounds, of one batch for each partition: the client holds a
//! round back until it is flushed, and the next begins once all of it is answered.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext, PurgeConfig};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::client::{Client, creation_error};
use super::health::Health;
use super::records::{RECORD_OVERHEAD, Record};
use super::topic::{self, Trouble};

const DEFAULTS: &[(&str, &str)] = &[
    // As Java's producer: murmur2 of the key, and a sticky partition for records without one.
    ("partitioner", "murmur2_random"),
    ("sticky.partitioning.linger.ms", "10"),
    // Never give a record up.
    ("message.timeout.ms", "0"),
    ("delivery.report.only.error", "true"),
    // Only a flush ends a batch.
    ("linger.ms", "900000"),
    ("batch.size", "2147483647"),
    ("batch.num.messages", "1000000"),
    // The topic's own limit decides what is too large.
    ("message.max.bytes", "17825792"),
];

/// The bytes of a full round, which a topic takes as one batch unless it is set otherwise.
const FULL_ROUND: usize = 1_000_000;

/// What librdkafka adds at most to a batch when it compares that with its limit.
const BATCH_OVERHEAD: usize = 900;

/// How long delivery may take before the sink says that it is waiting.
pub const PATIENCE: Duration = Duration::from_secs(3);

pub struct Failure {
    /// The record's place in its round.
    pub index: usize,
    /// None if the client itself refused it.
    pub partition: Option<i32>,
    pub code: Code,
}

pub struct Deliveries {
    health: Health,
    failures: Mutex<Vec<Failure>>,
    is_transactional: bool,
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.health.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // Being fenced ends only this client, and the transaction's next call tells of it.
        if !self.is_transactional || topic::code(&error) != Code::Fatal {
            self.health.error(error, reason);
        }
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, index: usize) {
        if let Err((error, message)) = result {
            let (partition, code) = (Some(message.partition()), topic::code(error));
            let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
            failures.push(Failure { index, partition, code });
        }
    }
}

pub fn config(client: &Client) -> ClientConfig {
    let mut config = client.config(DEFAULTS);
    // Retries then repeat no record, but it needs every replica's ack.
    if client.get("enable.idempotence").is_none()
        && client.get("acks").is_none_or(|acks| acks.eq_ignore_ascii_case("all") || acks == "-1")
    {
        config.set("enable.idempotence", "true");
    }
    // Idempotence allows no more.
    config.set("max.in.flight", client.number("max.in.flight").unwrap_or(5).min(5).to_string());
    config
}

/// The most bytes of a round.
pub fn full_round(client: &Client) -> usize {
    let largest = client.number("message.max.bytes").map_or(usize::MAX, |bytes| bytes as usize);
    FULL_ROUND.min(largest.saturating_sub(BATCH_OVERHEAD))
}

pub struct Producer {
    pub client: Arc<BaseProducer<Deliveries>>,
    health: Health,
    topic: String,
    /// When the brokers last said that they have the topic.
    pub found: Option<Instant>,
    /// How long it waits for a round's answers, before it gives the round up.
    pub longest_wait: Duration,
}

impl Producer {
    pub fn new(config: &ClientConfig, topic: &str, health: &Health) -> Result<Producer> {
        let is_transactional = config.get("transactional.id").is_some();
        let deliveries =
            Deliveries { health: health.clone(), failures: Mutex::default(), is_transactional };
        Ok(Producer {
            client: Arc::new(config.create_with_context(deliveries).map_err(creation_error)?),
            health: health.clone(),
            topic: topic.into(),
            found: None,
            longest_wait: Duration::MAX,
        })
    }

    /// Whether the brokers answer at all. With no rows, nothing else would end an outage.
    pub fn reach(&self) -> Result<bool> {
        // Asking takes a while if they do not, and the first warning should not wait for that.
        self.health.unanswered("no answer");
        let answer = topic::Layout::fetch(self.client.client(), &self.topic);
        self.await_answers()?;
        let is_reached = !matches!(answer, Err(Trouble::Unanswered(_)));
        if is_reached {
            self.health.answered();
        }
        Ok(is_reached)
    }

    /// librdkafka would hold records for a missing topic for 30 s in silence, and then fail them.
    /// After an outage it may have forgotten the partitions, and would then split a round.
    pub fn await_topic(&mut self) -> Result<()> {
        if self.found.is_some_and(|found| !self.health.failed_since(found)) {
            return Ok(());
        }
        let began = Instant::now();
        while let Err(trouble) = topic::Layout::fetch(self.client.client(), &self.topic) {
            self.await_answers()?;
            // A broker that creates topics on demand first says that it has none.
            let expected = matches!(trouble, Trouble::Missing(_)) && began.elapsed() < PATIENCE;
            std::thread::sleep(if expected { PATIENCE / 30 } else { trouble.report(&self.health) });
        }
        self.health.answered();
        self.found = Some(Instant::now());
        Ok(())
    }

    /// Sends a round, and gives its failures in order.
    pub fn send(&self, round: &[Record]) -> Result<Vec<Failure>> {
        let mut failures = Vec::new();
        for (index, record) in round.iter().enumerate() {
            let mut message = BaseRecord::<[u8], [u8], _>::with_opaque_to(&self.topic, index);
            (message.key, message.payload) = (record.key, record.value);
            (message.timestamp, message.headers) = (record.timestamp, record.headers.for_client());
            message.partition = record.partition;
            let Err((error, _)) = self.client.send(message) else { continue };
            let failure = |index| Failure { index, partition: None, code: topic::code(&error) };
            if topic::code(&error) != Code::MessageSizeTooLarge {
                failures.extend((index..round.len()).map(failure));
                break;
            }
            failures.push(failure(index));
        }
        self.await_answers()?;
        self.health.answered();
        let reported = &self.client.context().failures;
        failures.append(&mut reported.lock().unwrap_or_else(PoisonError::into_inner));
        failures.sort_by_key(|failure| failure.index);
        Ok(failures)
    }

    /// Flushes until every record is answered, and every report has reached `Deliveries`.
    pub fn await_answers(&self) -> Result<()> {
        let began = Instant::now();
        while self.client.in_flight_count() > 0 {
            self.health.check()?;
            let waited = began.elapsed();
            if waited > self.longest_wait {
                // Those that are dropped come back as failures.
                self.client.purge(PurgeConfig::default().queue().inflight());
            } else if waited > PATIENCE {
                self.health.unanswered(&format!("topic `{}` takes no records", self.topic));
            }
            // A flush waits its full time for a record that failed, until that has been polled.
            let wait = (waited / 4).as_millis().clamp(1, 100) as i32;
            // SAFETY: the client is alive. The crate's own flush does not wait, so it can be missed.
            unsafe { rdkafka::bindings::rd_kafka_flush(self.client.client().native_ptr(), wait) };
            let mut left = i32::MAX;
            while let fewer @ 1.. = self.client.in_flight_count()
                && std::mem::replace(&mut left, fewer) > fewer
            {
                self.client.poll(Duration::ZERO);
            }
        }
        self.health.check()
    }
}

/// Why a record may be to blame, or none if its topic is gone. Any other cause is an error.
pub fn refusal(code: Code, topic: &str, record: Record) -> Result<Option<String>> {
    let size = record.size() - RECORD_OVERHEAD;
    Ok(match code {
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some(format!(
            "a record of {size} bytes is too large for topic `{topic}` (its max.message.bytes)"
        )),
        Code::InvalidRecord | Code::InvalidDifferentRecord
            if record.key.is_none() && record.timestamp.is_some() =>
        {
            Some(format!(
                "topic `{topic}` refuses the record; a compacted topic needs a key, and a \
                 timestamp may be out of its range"
            ))
        }
        Code::InvalidRecord | Code::InvalidDifferentRecord if record.timestamp.is_none() => {
            Some(format!("topic `{topic}` refuses the record; a compacted topic needs a key"))
        }
        // Where a batch has several such records, the client does not say what is wrong with each.
        Code::InvalidTimestamp | Code::InvalidRecord | Code::InvalidDifferentRecord => {
            Some(format!(
                "topic `{topic}` refuses the record's timestamp (its message.timestamp.before.max.ms \
             or message.timestamp.after.max.ms)"
            ))
        }
        // The second is what records get that were queued for a partition when it vanished.
        Code::UnknownPartition | Code::BrokerDestroy => None,
        code => match Trouble::of(code, topic) {
            Trouble::Missing(_) => None,
            Trouble::Unanswered(code) => bail!("cannot write to topic `{topic}`: {code}"),
            trouble => bail!("cannot write to Kafka: {trouble}"),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_whose_partition_has_gone_is_neither_rejected_nor_fatal() {
        let record = Record { partition: Some(3), ..Record::default() };
        for code in [Code::UnknownPartition, Code::UnknownTopicOrPartition, Code::BrokerDestroy] {
            assert_eq!(refusal(code, "t", record).unwrap(), None, "{code}");
        }
        assert!(refusal(Code::TopicAuthorizationFailed, "t", record).is_err());
    }
}
