//! Brings partitions' records from their leaders, each through a queue of its own, so that the
//! source can leave one partition waiting while it reads another.
//!
//! librdkafka allocates each record on one thread and frees it on another, which costs more than
//! reading its JSON. So `native` speaks the protocol itself, and reads records where they were
//! received. It declines whatever is unusual, and `library` then goes on from the same offsets.

mod library;
mod native;
mod record;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use super::client::Client;
use super::health::Health;
use super::partition::Partition;
use super::start::Reset;
use library::LibraryFetcher;
use native::{NativeFetcher, Options};
pub use record::Record;

/// Records taken from a queue at once.
const RECORDS_PER_TAKE: usize = 256;

const DEFAULTS: &[(&str, &str)] = &[
    // These two hold for each partition.
    ("queued.min.messages", "20000"),
    ("queued.max.messages.kbytes", "4096"),
    // A full queue is soon empty, and must not wait long behind a fetch of quiet partitions.
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "100"),
    // As in Java's client. A broker sends what its disk holds without looking at it.
    ("check.crcs", "true"),
];

pub fn config(client: &Client, group: &str) -> ClientConfig {
    let mut config = client.consumer_config(group, DEFAULTS);
    config.set("enable.partition.eof", "true");
    // After retention has deleted the next record, the earliest skips the fewest.
    let strict = client.reset == Some(Reset::Fail);
    config.set("auto.offset.reset", if strict { "error" } else { "earliest" });
    let debug = client.get("debug").map_or("metadata".into(), |more| format!("metadata,{more}"));
    config.set("debug", debug).set_log_level(RDKafkaLogLevel::Debug);
    config
}

/// A partition's slot is the number by which the caller knows it.
pub trait Fetcher {
    fn is_reading(&self, slot: usize) -> bool;

    /// Starts to fetch a partition from its next offset.
    fn start(&mut self, slot: usize, partition: &Partition) -> Result<()>;

    fn stop(&mut self, slot: usize) -> Result<()>;

    /// Hands what it knows of the brokers to `Health`.
    fn serve(&self) {}

    /// Waits until something has reached a queue that was empty.
    fn wait(&self, wait: Duration);

    /// The next of what is at hand of a partition.
    fn take(&mut self, slot: usize) -> Vec<Fetched<'_>>;
}

pub enum Fetched<'a> {
    Record(Record<'a>),
    /// The next record is at this offset or after it.
    Reached(i64),
    /// A fetch has failed, and will be tried again.
    Failed(String),
    /// Trying again would not help.
    Unreadable(String),
    /// The next record is gone, and the script forbids going on with another.
    Gone,
    /// What has come may be of another topic of this name.
    Strayed,
    /// This fetcher cannot go on, but librdkafka may.
    Declined(String),
}

/// Makes a source's fetchers: native ones, until one has declined.
pub struct Fetchers {
    client: Client,
    group: String,
    health: Health,
    native: Option<Arc<Options>>,
}

impl Fetchers {
    pub fn new(client: Client, group: String, health: Health) -> Fetchers {
        let options = Options::of(&config(&client, &group), &client);
        let native = options.map_err(|why| tell_of_library(&client, &format!("{why:#}"))).ok();
        Fetchers { client, group, health, native: native.map(Arc::new) }
    }

    pub fn make(&self) -> Result<Box<dyn Fetcher>> {
        Ok(match &self.native {
            Some(options) => Box::new(NativeFetcher::new(options.clone())?),
            None => Box::new(LibraryFetcher::new(&self.client, &self.group, self.health.clone())?),
        })
    }

    /// Gives whether that is a change.
    pub fn use_library(&mut self, why: &str) -> bool {
        self.native.take().inspect(|_| tell_of_library(&self.client, why)).is_some()
    }
}

fn tell_of_library(client: &Client, why: &str) {
    let brokers = client.brokers();
    log::info!("fetching from {brokers} through librdkafka, which takes more CPU: {why}");
}
