//! How far a source has read one of its partitions.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::position::Sought;
use super::start::{PartitionId, Start, TopicId};
use super::watcher::Told;
use crate::connector::PartitionState;

pub const STRICT: &str = "kafka.auto.offset.reset makes that an error: set it to earliest to go on";

/// How long fetches may bring nothing from a partition that has records.
const FETCH_PATIENCE: Duration = Duration::from_secs(5);

pub struct Partition {
    pub id: PartitionId,
    pub name: String,
    pub told: Told,
    pub next: i64,
    /// Its end, and when its leader was asked for that.
    pub end: i64,
    pub asked: Instant,
    /// Its topic may have been made again, so it is not read until the watcher has said.
    pub in_doubt: bool,
    /// Its number in the output, and its state there.
    pub announced: Option<(usize, PartitionState)>,
    /// Since when it has had a backlog of which nothing has come.
    starved: Option<Instant>,
    /// For how long that had lasted when its leader last said so, as of the last look in its queue.
    pub starved_for: Duration,
    /// Why a fetch failed, if none has worked since.
    pub fetch_error: Option<String>,
}

impl Partition {
    pub fn new(id: PartitionId, told: Told, asked: Instant) -> Partition {
        Partition {
            name: id.to_string(),
            id,
            next: 0,
            end: told.bounds.end,
            told,
            asked,
            in_doubt: false,
            announced: None,
            starved: None,
            starved_for: Duration::ZERO,
            fetch_error: None,
        }
    }

    /// Notes whether looking in its queue took it any further.
    pub fn note_progress(&mut self, has_moved: bool) {
        if has_moved {
            self.fetch_error = None;
        }
        // While its leader is away, fetches are not to blame.
        let is_starved = !has_moved && self.backlog() > 0 && self.asked.elapsed() < FETCH_PATIENCE;
        self.starve(is_starved);
    }

    /// Nothing has been asked of its queue, or it starts afresh.
    pub fn rest(&mut self) {
        self.starve(false);
    }

    fn starve(&mut self, is_starved: bool) {
        self.starved = is_starved.then(|| self.starved.unwrap_or_else(Instant::now));
        self.starved_for = self.starved.map_or(Duration::ZERO, |since| self.asked - since);
    }

    /// Its leader goes on saying that it has records, and none come. librdkafka retries most
    /// fetches that fail without a word, so its errors alone would not show that.
    pub fn is_stuck(&self) -> bool {
        !self.in_doubt && self.starved_for > FETCH_PATIENCE
    }

    pub fn has_ended(&self) -> bool {
        self.told.until.is_some_and(|until| self.next >= until)
    }

    /// The offsets left to read.
    pub fn backlog(&self) -> u64 {
        self.told.until.unwrap_or(self.end).saturating_sub(self.next).max(0) as u64
    }

    pub fn topic_id(&self) -> &TopicId {
        &self.told.bounds.topic_id
    }

    /// Goes to where the position says, or else to where the watcher did.
    pub fn begin(&mut self, sought: &Sought, strict: bool) -> Result<()> {
        let Partition { id, told: Told { start, bounds, .. }, .. } = self;
        let start = sought.start(id, bounds, *start);
        let cause = match start {
            Start::Lost => {
                format!("topic `{}` has been deleted and made again, or cut short", id.topic)
            }
            _ => "its group has no offset for it".into(),
        };
        self.next = start
            .offset(bounds, strict)
            .with_context(|| format!("cannot read {id}: {cause}. {STRICT}"))?;
        if start == Start::Lost {
            log::warn!("{cause}, so {id} is read from its start");
        }
        Ok(())
    }
}
