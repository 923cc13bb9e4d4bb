//! KafkaInput: reads this task's share of the partitions, and knows whether each has caught up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::client::Client;
use super::fetch::{Fetched, Fetcher, Fetchers};
use super::health::Health;
use super::partition::{Partition, STRICT};
use super::position::{Mark, Sought};
use super::properties;
use super::rows::Rows;
use super::start::{PartitionId, Start};
use super::watcher::{News, Wanted, Watcher};
use crate::connector::{
    PartitionState, Place, Position, Progress, Source, SourceOptions, SourceOutput, SourceSpec,
};
use crate::outage::Outage;
use crate::properties::whole_match;

const BYTES_PER_READ: usize = 256 << 10;
/// When a partition has been starved for so long, librdkafka gets a try at it.
const NATIVE_PATIENCE: Duration = Duration::from_secs(25);

pub struct KafkaSource {
    topics: Vec<String>,
    pattern: Option<regex::Regex>,
    place: Place,
    bounded: bool,
    strict: bool,
    health: Health,
    /// Of fetches, which can fail while all the watcher's questions are answered.
    fetches: Outage,
    watcher: Watcher,
    fetchers: Fetchers,
    /// Made when first needed, and anew after a seek, so that nothing fetched before it is read.
    fetcher: Option<Box<dyn Fetcher>>,
    rows: Rows,
    partitions: Vec<Partition>,
    /// How many partitions each topic has.
    counts: BTreeMap<String, i32>,
    sought: Sought,
    listed: bool,
    /// What was last announced of the stand-in for the partitions that are not known yet.
    stand_in: Option<PartitionState>,
    /// How long a leader's answer shows that a partition is connected.
    trusted_for: Duration,
    /// The partition to read first, so that none starves.
    turn: usize,
}

impl KafkaSource {
    pub fn open(spec: &SourceSpec, place: &Place) -> Result<KafkaSource> {
        let client = Client::of(&spec.connector)?;
        let health = Health::new(&client);
        let topics = properties::topics(spec.connector.get("topic").unwrap_or(""));
        let pattern = spec.connector.get("topicPattern").and_then(|it| whole_match(it).ok());
        let group = properties::group(&client, &place.application, &place.component);
        let rules = properties::rules(&spec.connector, &client, place)?;
        let (bounded, strict) = (rules.bounded, rules.strict);
        // An outage has to show before it could pass for idleness.
        let idle = SourceOptions::of(&spec.connector)?.idle_timeout.unwrap_or(i64::MAX);
        let trusted_for = Duration::from_millis((idle / 2).clamp(500, 10_000) as u64);
        let wanted = Wanted {
            topics: topics.clone(),
            pattern: pattern.clone(),
            group: group.clone(),
            rules,
            index: place.index,
            tasks: place.tasks,
            dry_run: place.dry_run,
            period: (trusted_for / 4).min(Duration::from_millis(500)),
        };
        Ok(KafkaSource {
            rows: Rows::new(spec, &place.zone)?,
            watcher: Watcher::start(&client, wanted, health.clone())?,
            fetchers: Fetchers::new(client, group, health.clone()),
            topics,
            pattern,
            place: place.clone(),
            bounded,
            strict,
            fetches: health.separate_outage(),
            health,
            fetcher: None,
            partitions: Vec::new(),
            counts: BTreeMap::new(),
            sought: Sought::default(),
            listed: false,
            stand_in: None,
            trusted_for,
            turn: 0,
        })
    }

    fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Topic { name, id, partitions } => {
                for partition in self.partitions.iter_mut().filter(|it| it.id.topic == name) {
                    let replaced = partition.topic_id().differs(&id);
                    let gone = replaced && partition.id.number >= partitions;
                    if gone {
                        partition.told.until = Some(0);
                    }
                    // What was fetched in doubt has been thrown away, and has to be fetched again.
                    let in_doubt = replaced && !gone;
                    if std::mem::replace(&mut partition.in_doubt, in_doubt) != in_doubt {
                        self.fetcher = None;
                    }
                }
                self.counts.insert(name, partitions);
            }
            News::Partition { id, mut told, asked } => {
                if let Some(offset) = told.overridden.filter(|_| self.sought.has_topic(&id.topic)) {
                    told.start = Start::At(offset);
                }
                let mut partition = Partition::new(id, told, asked);
                partition.begin(&self.sought, self.strict)?;
                match self.partitions.iter_mut().find(|known| known.id == partition.id) {
                    Some(known) => (*known, self.fetcher) = (partition, None),
                    None => self.partitions.push(partition),
                }
            }
            News::Listed(listed) => self.listed = listed,
            News::Ends { asked, ends } => {
                for partition in &mut self.partitions {
                    if let Some(&end) = ends.get(&partition.id) {
                        (partition.end, partition.asked) = (end, asked);
                    }
                }
            }
        }
        Ok(())
    }

    /// Has the fetcher read exactly the partitions that have not ended, and are not in doubt.
    fn assign(&mut self) -> Result<()> {
        for (slot, partition) in self.partitions.iter().enumerate() {
            let rests = partition.has_ended() || partition.in_doubt;
            let fetcher = match &mut self.fetcher {
                Some(fetcher) => fetcher,
                None if rests => continue,
                none => none.insert(self.fetchers.make()?),
            };
            match (fetcher.is_reading(slot), rests) {
                (false, false) => fetcher.start(slot, partition)?,
                (true, true) => fetcher.stop(slot)?,
                _ => {}
            }
        }
        self.fetcher.iter().for_each(|fetcher| fetcher.serve());
        Ok(())
    }

    fn marks(&self, position: &Position) -> Vec<(PartitionId, Mark)> {
        let mark = |it: &Partition| Some((it.id.clone(), Mark::read(position.get(&it.name)?)?));
        self.partitions.iter().filter_map(mark).collect()
    }

    /// Tells whether a partition's leader has lately answered.
    fn connected(&self) -> impl Fn(&Partition) -> bool + use<> {
        let (now, failed, trusted_for) = (Instant::now(), self.health.failed(), self.trusted_for);
        move |Partition { asked, in_doubt, .. }| {
            !in_doubt && now - *asked < trusted_for && failed.is_none_or(|failed| failed < *asked)
        }
    }

    fn announce(&mut self, out: &mut dyn SourceOutput) {
        let connected = self.connected();
        for partition in &mut self.partitions {
            let state = match partition.backlog() {
                _ if partition.has_ended() && !partition.in_doubt => PartitionState::Ended,
                0 if connected(partition) => PartitionState::CaughtUp,
                _ => PartitionState::Behind,
            };
            if partition.announced.is_none_or(|(_, announced)| announced != state) {
                partition.announced = Some((out.partition(&partition.name, state), state));
            }
        }
        let stand_in = if self.listed { PartitionState::Ended } else { PartitionState::Behind };
        if self.stand_in.replace(stand_in) != Some(stand_in) {
            let name =
                self.pattern.as_ref().map_or_else(|| self.topics.join(","), |it| it.to_string());
            out.partition(&name, stand_in);
        }
    }

    /// Reads a batch from each partition whose event time is not ahead of one with a backlog.
    /// Gives how much that was, which is not 0 if it was anything.
    fn read_round(&mut self, out: &mut dyn SourceOutput) -> Result<usize> {
        let watermark = |partition: &Partition, out: &dyn SourceOutput| {
            partition.announced.and_then(|(number, _)| out.watermark(number))
        };
        let connected = self.connected();
        let lagging = self.partitions.iter().filter(|it| it.backlog() > 0 && connected(it));
        let least = lagging.map(|partition| watermark(partition, out)).min();
        let mut bytes = 0;
        for _ in 0..self.partitions.len() {
            self.turn = (self.turn + 1) % self.partitions.len();
            if least.is_none_or(|least| watermark(&self.partitions[self.turn], out) <= least) {
                let before = self.partitions[self.turn].next;
                bytes += self.read_batch(self.turn, out)?;
                let partition = &mut self.partitions[self.turn];
                partition.note_progress(partition.next != before);
            } else {
                self.partitions[self.turn].rest();
            }
            if bytes >= BYTES_PER_READ {
                break;
            }
        }
        Ok(bytes)
    }

    fn read_batch(&mut self, slot: usize, out: &mut dyn SourceOutput) -> Result<usize> {
        /// Stands for a record's framing, so that empty records count too.
        const OVERHEAD: usize = 16;
        let partition = &mut self.partitions[slot];
        let announced = partition.announced.filter(|_| !partition.in_doubt);
        let (Some(fetcher), Some((number, _))) = (&mut self.fetcher, announced) else {
            return Ok(0);
        };
        let (batch, until) = (fetcher.take(slot), partition.told.until.unwrap_or(i64::MAX));
        let (mut bytes, mut records, mut declined) = (0, Vec::with_capacity(batch.len()), None);
        for fetched in batch {
            bytes += OVERHEAD;
            if partition.has_ended() {
                break;
            }
            match fetched {
                Fetched::Record(record) if record.offset >= until => partition.next = until,
                Fetched::Record(record) => {
                    bytes += record.value.map_or(0, <[u8]>::len);
                    records.push(record);
                    partition.next = record.offset + 1;
                }
                // Transactions and compaction leave offsets that no record has.
                Fetched::Reached(offset) => partition.next = offset.min(until),
                Fetched::Unreadable(cause) => {
                    bail!("cannot read {} at offset {}: {cause}", partition.id, partition.next)
                }
                Fetched::Gone if self.strict => {
                    bail!("{} no longer has offset {}. {STRICT}", partition.id, partition.next)
                }
                Fetched::Gone => partition.fetch_error = Some("its offset is gone".into()),
                Fetched::Failed(cause) => partition.fetch_error = Some(cause),
                Fetched::Strayed => partition.in_doubt = true,
                Fetched::Declined(why) => declined = Some(format!("{}: {why}", partition.id)),
            }
        }
        self.rows.read(&records, (&partition.id, number), out);
        if let Some(why) = declined {
            self.fetchers.use_library(&why);
            self.fetcher = None;
        }
        Ok(bytes)
    }

    fn report_fetches(&mut self) {
        let Some(stuck) = self.partitions.iter().find(|partition| partition.is_stuck()) else {
            return self.fetches.over();
        };
        let error = stuck.fetch_error.clone().or_else(|| self.health.recent_error());
        let error = error.map_or(String::new(), |error| format!(": {error}"));
        let Partition { id, next, .. } = stuck;
        let cause = format!("{id} cannot be fetched from offset {next}{error}");
        self.fetches.failed(&cause);
        if stuck.starved_for > NATIVE_PATIENCE && self.fetchers.use_library(&cause) {
            self.fetcher = None;
        }
    }
}

impl Source for KafkaSource {
    fn read(&mut self, wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress> {
        let deadline = Instant::now() + wait;
        loop {
            self.health.check()?;
            while let Ok(news) = self.watcher.news.try_recv() {
                self.hear(news)?;
            }
            self.assign()?;
            self.announce(out);
            let is_over = |partition: &Partition| partition.has_ended() && !partition.in_doubt;
            if self.bounded && self.listed && self.partitions.iter().all(is_over) {
                return Ok(Progress::Ended);
            }
            let mut bytes = 0;
            while bytes < BYTES_PER_READ {
                match self.read_round(out)? {
                    0 => break,
                    more => bytes += more,
                }
            }
            self.report_fetches();
            if bytes > 0 {
                self.announce(out);
                return Ok(Progress::More);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            match &self.fetcher {
                _ if left.is_zero() => return Ok(Progress::Waiting),
                Some(fetcher) => fetcher.wait(left),
                None => match self.watcher.news.recv_timeout(left) {
                    Ok(news) => self.hear(news)?,
                    Err(error) if error.is_timeout() => {}
                    Err(_) => bail!("the thread that watches the Kafka brokers has stopped"),
                },
            }
        }
    }

    fn position(&self) -> Position {
        let ours = |(id, _): &(&PartitionId, _)| id.task(self.place.tasks) == self.place.index;
        let sought = self.sought.0.iter().filter(|_| !self.listed).filter(ours);
        let read = self.partitions.iter().map(|partition| {
            let partitions = self.counts.get(&partition.id.topic).copied();
            let topic_id = partition.topic_id().clone();
            Mark { offset: partition.next, topic_id, partitions }.entry(&partition.id)
        });
        // Of two entries for a partition, the later stands.
        sought.map(|(id, mark)| mark.entry(id)).chain(read).collect()
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        let is_read = |topic: &str| match &self.pattern {
            Some(pattern) => pattern.is_match(topic),
            None => self.topics.iter().any(|named| named == topic),
        };
        self.sought = Sought::new(position, is_read)?;
        for partition in &mut self.partitions {
            if !partition.topic_id().is_known() {
                // What has been read since the brokers told the bounds is no sign of a new topic.
                partition.told.bounds.high = partition.told.bounds.high.max(partition.next);
            }
            partition.begin(&self.sought, self.strict)?;
            partition.announced = None;
            partition.rest();
        }
        (self.fetcher, self.stand_in) = (None, None);
        Ok(())
    }

    fn commit(&mut self, position: &Position) -> Result<()> {
        self.watcher.commit(self.marks(position));
        Ok(())
    }

    fn commit_and_wait(&mut self, position: &Position) -> Result<()> {
        self.watcher.commit_last(self.marks(position));
        Ok(())
    }

    fn lag(&self) -> Option<u64> {
        self.listed.then(|| self.partitions.iter().map(Partition::backlog).sum())
    }
}
