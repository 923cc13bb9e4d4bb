//! KafkaOutput with `delivery = 'exactly-once'`: writes staged records in short transactions.
//!
//! A writer's name is a `transactional.id`, and that of a consumer group. Its marker is that group's
//! offset in the topic's first partition, which each transaction commits along with its records.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Client, Remark, is_reference};
use super::group::Group;
use super::health::Health;
use super::message::Messages;
use super::producer::{self, Failure, PATIENCE, Producer, refusal};
use super::properties;
use super::records::Record;
use super::topic::{self, Layout, Trouble};
use crate::connector::{Place, Reject, Settled, SinkSpec, Transactional};
use crate::outage::Outage;
use crate::value::Value;

pub const PREFIX: &str = "transactionalIdPrefix";

const TIMEOUT: &str = "transaction.timeout.ms";
/// librdkafka's.
const DEFAULT_TIMEOUT_MS: i64 = 60_000;

/// A transaction takes no further round after this, since consumers wait while it is open.
const SPAN: Duration = Duration::from_millis(250);

pub fn check_prefix(prefix: &str) -> Result<(), String> {
    match prefix.len() {
        1..=200 => Ok(()),
        _ => Err("it must have from 1 to 200 bytes".into()),
    }
}

/// Refuses the settings that transactions cannot work with.
pub fn check_client(client: &Client) -> Result<(), Remark> {
    for (key, needed) in [("acks", ["all", "-1"]), ("enable.idempotence", ["true", "1"])] {
        let fits = |it: &str| needed.iter().any(|word| word.eq_ignore_ascii_case(it.trim()));
        if client.get(key).is_some_and(|value| !fits(value) && !is_reference(value)) {
            let reason = format!("to write exactly once, it must be {}", needed[0]);
            return Err(Remark::refused(key, &reason, "leave it out"));
        }
    }
    Ok(())
}

pub struct KafkaTransactions {
    client: Client,
    health: Health,
    /// Its pauses grow until a commit succeeds, so that two writers do not fence each other for ever.
    setbacks: Outage,
    topic: String,
    prefix: String,
    messages: Messages,
    /// The most bytes of a round. It falls to what the topic takes.
    round: usize,
    timeout: Duration,
    writer: String,
    session: Option<Session>,
    /// By number, the writer's records that transactions are to leave out.
    refused: BTreeMap<u64, Reject>,
    /// The most records of the next transaction.
    most: usize,
}

/// A client that has fenced all earlier ones of its id.
struct Session {
    id: String,
    producer: Producer,
    group: Option<Arc<ConsumerGroupMetadata>>,
    last_commit: Option<Instant>,
}

/// Makes a call that may never return, whatever its timeout. Its thread then keeps the client.
fn unless_stuck(call: impl FnOnce() -> KafkaResult<()> + Send + 'static) -> KafkaResult<()> {
    let (answer, answered) = mpsc::channel();
    let thread = std::thread::Builder::new().spawn(move || _ = answer.send(call()));
    let answer = thread.ok().and_then(|_| answered.recv_timeout(4 * PATIENCE).ok());
    answer.unwrap_or(Err(KafkaError::Global(Code::OperationTimedOut)))
}

/// Why a transaction has not been seen to commit.
enum Setback {
    Doubt(String),
    /// A refused batch leaves a gap in the client's sequence numbers, which librdkafka keeps through
    /// an abort. So that too takes a new client, whose fence aborts the transaction.
    Refusal,
    Fatal(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Setback {
        Setback::Fatal(error)
    }
}

impl KafkaTransactions {
    pub fn open(spec: &SinkSpec, place: &Place) -> Result<KafkaTransactions> {
        let mut client = Client::of(&spec.connector)?;
        // Only such a consumer waits for the offset of a transaction that is being committed.
        let stable = client.set("", "isolation.level", "read_committed");
        stable.and(check_client(&client)).map_err(|remark| anyhow!(remark.message))?;
        let health = Health::new(&client);
        let values = properties::OUTPUT.definition.open(&spec.connector)?;
        let topic = values.text("topic").unwrap_or("").trim();

        // A wrong address or login should show before the first checkpoint does.
        let probe = Producer::new(&producer::config(&client), topic, &health)?;
        match Layout::fetch(probe.client.client(), topic) {
            Ok(_) | Err(Trouble::Missing(_)) => health.reached(),
            Err(trouble) => _ = probe.await_answers().map(|()| trouble.report(&health))?,
        }
        health.check()?;
        let timeout = client.number(TIMEOUT).unwrap_or(DEFAULT_TIMEOUT_MS);
        Ok(KafkaTransactions {
            setbacks: health.separate_outage(),
            health,
            topic: topic.into(),
            prefix: values.text(PREFIX).unwrap_or("stormcql").into(),
            messages: Messages::new(spec, values, topic, &place.zone)?,
            round: producer::full_round(&client),
            timeout: Duration::from_millis(timeout as u64),
            client,
            writer: String::new(),
            session: None,
            refused: BTreeMap::new(),
            most: usize::MAX,
        })
    }

    fn session(&self) -> Result<&Session> {
        self.session.as_ref().context("no writer has been chosen")
    }

    /// Makes one of a transaction's calls, again for as long as the client says that it may succeed.
    fn call(
        &self,
        session: &Session,
        call: impl Fn(Duration) -> KafkaResult<()>,
    ) -> Result<(), Setback> {
        let (began, id) = (Instant::now(), &session.id);
        loop {
            let answer = call(PATIENCE);
            session.producer.await_answers()?;
            let Err(error) = answer else {
                self.health.answered();
                return Ok(());
            };
            let lasting = match (topic::code(&error), &error) {
                (Code::TransactionalIdAuthorizationFailed, _) => {
                    format!("this user may not use the transactional id `{id}`; see `{PREFIX}`")
                }
                (Code::GroupAuthorizationFailed, _) => self.denial(id),
                (code @ Code::TopicAuthorizationFailed, _) => {
                    Trouble::of(code, &self.topic).to_string()
                }
                (Code::InvalidTransactionTimeout, _) => format!(
                    "kafka.{TIMEOUT} is {}, above the brokers' transaction.max.timeout.ms",
                    self.timeout.as_millis()
                ),
                (Code::ClusterAuthorizationFailed | Code::UnsupportedFeature, _) => {
                    error.to_string()
                }
                (_, KafkaError::Transaction(it))
                    if it.is_retriable() && began.elapsed() < self.timeout =>
                {
                    std::thread::sleep(self.health.unanswered(
                        "the transactions' coordinator has not answered; if it never does, see the \
                         brokers' transaction.state.log.replication.factor",
                    ));
                    continue;
                }
                _ => return Err(Setback::Doubt(error.to_string())),
            };
            return Err(anyhow!("cannot write to Kafka in transactions: {lasting}").into());
        }
    }

    fn denial(&self, group: &str) -> String {
        format!("this user may not use group `{group}`; see `{PREFIX}`")
    }

    /// Waits a little after a setback that may pass, and gives none.
    fn weather<T>(&mut self, outcome: Result<T, Setback>) -> Result<Option<T>> {
        match outcome {
            Ok(result) => Ok(Some(result)),
            Err(Setback::Fatal(error)) => Err(error),
            Err(Setback::Refusal) => {
                self.session = None;
                Ok(None)
            }
            Err(Setback::Doubt(cause)) => {
                self.session = None;
                self.setbacks.wait(format!("a transaction is begun again: {cause}"));
                Ok(None)
            }
        }
    }

    fn transact(&mut self, first: u64, records: &[&[u8]]) -> Result<Settled, Setback> {
        let records = &records[..records.len().min(self.most)];
        let session = self.session()?;
        self.call(session, |_| session.producer.client.begin_transaction())?;
        let (began, mut count) = (Instant::now(), 0);
        while count < records.len() && (count == 0 || began.elapsed() < SPAN) {
            let round = self.next_round(first, records, &mut count)?;
            let failures = session.producer.send(&round.records)?;
            if !failures.is_empty() {
                // Otherwise each further refusal would abort a longer transaction.
                self.most = count;
                return Err(self.blame(first, &round, &failures)?);
            }
        }
        let marker = first + count as u64;
        self.commit_marker(session, marker)?;
        let rejects = self.refused.extract_if(..marker, |_, _| true).map(|(_, reject)| reject);
        let rejects = Vec::from_iter(rejects);
        if rejects.is_empty() {
            self.most = self.most.saturating_mul(2);
        }
        Ok(Settled { count, rejects })
    }

    /// Takes records from the place `next` on, but for those that were refused.
    fn next_round<'a>(
        &self,
        first: u64,
        records: &[&'a [u8]],
        next: &mut usize,
    ) -> Result<Round<'a>> {
        let (mut round, mut size) = (Round::default(), 0);
        while let Some(bytes) = records.get(*next) {
            let number = first + *next as u64;
            if !self.refused.contains_key(&number) {
                let record = Record::decode(bytes)?;
                size += record.size();
                if size > self.round && !round.records.is_empty() {
                    break;
                }
                round.records.push(record);
                round.numbers.push(number);
            }
            *next += 1;
        }
        Ok(round)
    }

    /// Notes the records that are to blame, or else has the next transaction take fewer.
    fn blame(&mut self, first: u64, round: &Round, failures: &[Failure]) -> Result<Setback> {
        let mut batches = BTreeMap::<_, Vec<&Failure>>::new();
        failures.iter().for_each(|it| batches.entry(it.partition).or_default().push(it));
        let mut setback = Setback::Doubt(failures[0].code.to_string());
        for (partition, batch) in batches {
            // librdkafka tells a batch's invalid records from the others only if there are several.
            let is_exact = partition.is_none()
                || batch.len() == 1
                || batch.iter().any(|it| it.code == Code::InvalidDifferentRecord);
            for &&Failure { index, code, .. } in &batch {
                let is_of_size =
                    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge);
                let is_invalid = matches!(code, Code::InvalidRecord | Code::InvalidTimestamp);
                if !is_of_size && !is_invalid && code != Code::TopicAuthorizationFailed {
                    continue;
                }
                let record = round.records[index];
                let reason = refusal(code, &self.topic, record)?.unwrap_or_default();
                setback = Setback::Refusal;
                if is_exact {
                    let reject = Reject::new(reason, &self.topic, record.value.unwrap_or_default());
                    self.refused.insert(round.numbers[index], reject);
                    continue;
                } else if is_of_size {
                    // Each try costs a new client, so it does not merely halve.
                    self.round = round.records.iter().map(Record::size).sum::<usize>() / 4;
                } else {
                    let middle = round.numbers[batch[batch.len() / 2].index];
                    self.most = self.most.min((middle - first) as usize);
                }
                break;
            }
        }
        Ok(setback)
    }

    fn commit_marker(&self, session: &Session, marker: u64) -> Result<(), Setback> {
        let group = session.group.as_ref().context("the marker has not been read")?;
        let (client, mut offsets) = (&session.producer.client, TopicPartitionList::new());
        let added = offsets.add_partition_offset(&self.topic, 0, Offset::Offset(marker as i64));
        added.map_err(Error::from)?;
        // librdkafka waits for ever for a group's coordinator that it remembers from before a restart.
        self.call(session, |wait| {
            let (client, offsets, group) = (client.clone(), offsets.clone(), group.clone());
            unless_stuck(move || client.send_offsets_to_transaction(&offsets, &group, wait))
        })?;
        self.call(session, |wait| client.commit_transaction(wait))
    }
}

#[derive(Default)]
struct Round<'a> {
    records: Vec<Record<'a>>,
    numbers: Vec<u64>,
}

impl Transactional for KafkaTransactions {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<Result<(), String>> {
        match self.messages.record(row) {
            Ok(record) => record.encode(out).map(Ok),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn fence(&mut self, writer: &str) -> Result<()> {
        let (id, mut config) =
            (format!("{}.{writer}", self.prefix), producer::config(&self.client));
        config.set("transactional.id", &id);
        if self.writer != writer {
            (self.writer, self.refused) = (writer.into(), BTreeMap::new());
        }
        self.session = None;
        while self.session.is_none() {
            let mut producer = Producer::new(&config, &self.topic, &self.health)?;
            producer.longest_wait = self.timeout;
            producer.await_topic()?;
            let session = Session { id: id.clone(), producer, group: None, last_commit: None };
            let fenced =
                self.call(&session, |wait| session.producer.client.init_transactions(wait));
            self.session = self.weather(fenced)?.map(|()| session);
        }
        Ok(())
    }

    fn marker(&mut self) -> Result<Option<u64>> {
        let group = Group::new(&self.client, &self.session()?.id, self.health.clone())?;
        self.session.iter_mut().for_each(|session| session.group = group.metadata().map(Arc::new));
        loop {
            let error = match group.committed(&self.topic, 1) {
                Ok(found) => {
                    self.health.answered();
                    return Ok(found[0].committed.map(|offset| offset as u64));
                }
                Err(error) => error,
            };
            if topic::code(&error) == Code::GroupAuthorizationFailed {
                bail!("cannot write to Kafka in transactions: {}", self.denial(&group.name));
            }
            group.serve();
            std::thread::sleep(group.trouble(&error, &self.topic).report(&self.health));
            self.health.check()?;
        }
    }

    fn commit(&mut self, first: u64, records: &[&[u8]]) -> Result<Option<Settled>> {
        // The client has not been polled since the last checkpoint.
        if let Some(Session { producer, last_commit, .. }) = &mut self.session {
            producer.await_answers()?;
            producer.await_topic()?;
            // A new client is cheaper than one that gets stuck in `commit_marker`.
            if last_commit.is_some_and(|it| self.health.failed_since(it)) {
                self.session = None;
                return Ok(None);
            }
        }
        let outcome = self.transact(first, records);
        self.session.iter_mut().for_each(|it| it.last_commit = Some(Instant::now()));
        Ok(self.weather(outcome)?.inspect(|_| self.setbacks.over()))
    }
}
