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

use super::client::Client;
use super::health::Health;
use super::partition::Partition;
use library::LibraryFetcher;
pub use library::config;
use native::{NativeFetcher, Options};
pub use record::Record;

/// Records taken from a queue at once.
const RECORDS_PER_TAKE: usize = 256;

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
        let mut fetchers = Fetchers { client, group, health, native: None };
        match options {
            Ok(options) => fetchers.native = Some(Arc::new(options)),
            Err(why) => fetchers.use_library(&format!("{why:#}")),
        }
        fetchers
    }

    pub fn make(&self) -> Result<Box<dyn Fetcher>> {
        Ok(match &self.native {
            Some(options) => Box::new(NativeFetcher::new(options.clone())?),
            None => Box::new(LibraryFetcher::new(&self.client, &self.group, self.health.clone())?),
        })
    }

    pub fn use_library(&mut self, why: &str) {
        let brokers = self.client.brokers();
        log::info!("fetching from {brokers} through librdkafka, which takes more CPU: {why}");
        self.native = None;
    }
}
