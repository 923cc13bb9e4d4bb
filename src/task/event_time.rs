//! A source task's watermark: the least of its partitions' that are not idle.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::message::EventTime;
use crate::connector::{PartitionState, SourceOptions};
use crate::topology::Watermark;
use crate::value::{Block, Value, Zone};

/// What a rewind restores of a partition. Checkpoints store this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionTime {
    watermark: i64,
    /// For how long it had been caught up and silent.
    silent: i64,
}

struct Partition {
    name: String,
    watermark: i64,
    /// Since when it has been caught up and silent, if it is.
    silent_since: Option<i64>,
}

pub struct Watermarks {
    spec: Watermark,
    idle_timeout: Option<i64>,
    max_future: Option<i64>,
    zone: Zone,
    /// By number. The places of those that have ended are used again.
    partitions: Vec<Option<Partition>>,
    free: Vec<usize>,
    numbers: HashMap<String, usize>,
    /// The greatest watermark among the partitions that have ended, and when the last one did.
    ended: Option<(i64, i64)>,
    restored: BTreeMap<String, PartitionTime>,
}

impl Watermarks {
    pub fn new(spec: Watermark, options: &SourceOptions, zone: Zone) -> Watermarks {
        Watermarks {
            spec,
            idle_timeout: options.idle_timeout,
            max_future: options.max_future,
            zone,
            partitions: Vec::new(),
            free: Vec::new(),
            numbers: HashMap::new(),
            ended: None,
            restored: BTreeMap::new(),
        }
    }

    pub fn announce(&mut self, name: &str, state: PartitionState, clock: i64) -> usize {
        let number = self.numbers.get(name).copied().unwrap_or_else(|| self.add(name, clock));
        let slot = &mut self.partitions[number];
        let partition = slot.as_mut().expect("a numbered partition is kept");
        match state {
            PartitionState::Behind => partition.silent_since = None,
            PartitionState::CaughtUp => _ = partition.silent_since.get_or_insert(clock),
            PartitionState::Ended => {
                let before = self.ended.map_or(i64::MIN, |(watermark, _)| watermark);
                self.ended = Some((before.max(partition.watermark), clock));
                *slot = None;
                self.numbers.remove(name);
                self.free.push(number);
            }
        }
        number
    }

    fn add(&mut self, name: &str, clock: i64) -> usize {
        let saved = self.restored.remove(name);
        let number = self.free.pop().unwrap_or_else(|| {
            self.partitions.push(None);
            self.partitions.len() - 1
        });
        self.partitions[number] = Some(Partition {
            name: name.into(),
            watermark: saved.map_or(i64::MIN, |saved| saved.watermark),
            silent_since: saved.map(|saved| clock.saturating_sub(saved.silent)),
        });
        self.numbers.insert(name.into(), number);
        number
    }

    pub fn of(&self, number: usize) -> Option<i64> {
        Some(self.partitions.get(number)?.as_ref()?.watermark)
    }

    /// Takes the rows' times into account, up to the first that is to be rejected. The error is
    /// that row's index, and the reason.
    #[inline]
    pub fn admit(&mut self, number: usize, rows: Block, clock: i64) -> Result<(), (usize, String)> {
        let Some(Some(partition)) = self.partitions.get_mut(number) else { return Ok(()) };
        if let Some(since) = &mut partition.silent_since {
            *since = clock;
        }
        let Watermark { column, delay } = self.spec;
        let latest = self.max_future.map_or(i64::MAX, |ahead| clock.saturating_add(ahead));
        let mut watermark = partition.watermark;
        let refused = rows.column(column).position(|time| match time.millis() {
            Some(time) if watermark <= time && time <= latest => {
                watermark = watermark.max(time.saturating_sub(delay));
                false
            }
            _ => true,
        });
        partition.watermark = watermark;
        match refused {
            Some(index) => Err((index, self.why_refused(rows.value(index, column), watermark))),
            None => Ok(()),
        }
    }

    #[cold]
    fn why_refused(&self, time: &Value, watermark: i64) -> String {
        let show = |millis| Value::Timestamp(millis).to_text(&self.zone);
        match time.millis() {
            None => "late: its event time is NULL".into(),
            Some(time) if time < watermark => {
                let (time, watermark) = (show(time), show(watermark));
                format!("late: its event time {time} is before the watermark {watermark}")
            }
            Some(time) => format!("its event time {} is further ahead than maxFuture", show(time)),
        }
    }

    /// The task was kept from reading for so long, which is not its partitions' silence.
    pub fn was_blocked(&mut self, millis: i64) {
        let partitions = self.partitions.iter_mut().flatten();
        for since in partitions.filter_map(|partition| partition.silent_since.as_mut()) {
            *since = since.saturating_add(millis);
        }
    }

    /// The task's event time, and the partition that holds it back.
    pub fn status(&self, clock: i64) -> (EventTime, Option<&str>) {
        let idle_from = |silent_since: i64| {
            self.idle_timeout.map_or(i64::MAX, |timeout| silent_since.saturating_add(timeout))
        };
        let idle_since = |partition: &Partition| {
            partition.silent_since.map(idle_from).filter(|since| *since <= clock)
        };
        let partitions = self.partitions.iter().flatten();
        let active = partitions.clone().filter(|partition| idle_since(partition).is_none());
        if let Some(least) = active.min_by_key(|partition| partition.watermark) {
            return (EventTime { watermark: least.watermark, idle_since: None }, Some(&least.name));
        }
        let idle = partitions.filter_map(|p| Some((p.watermark, idle_since(p)?)));
        let ended = self.ended.map(|(watermark, at)| (watermark, idle_from(at)));
        let (watermark, since) =
            idle.chain(ended).fold((i64::MIN, i64::MIN), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        (EventTime { watermark, idle_since: Some(since) }, None)
    }

    pub fn save(&self, clock: i64) -> BTreeMap<String, PartitionTime> {
        let save = |partition: &Partition| {
            let silent = partition.silent_since.map_or(0, |since| clock.saturating_sub(since));
            (partition.name.clone(), PartitionTime { watermark: partition.watermark, silent })
        };
        self.partitions.iter().flatten().map(save).collect()
    }

    /// Goes back to what was saved. The source then announces its partitions again.
    pub fn restore(&mut self, saved: BTreeMap<String, PartitionTime>) {
        self.partitions.clear();
        self.free.clear();
        self.numbers.clear();
        self.ended = None;
        self.restored = saved;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PartitionState::*;

    fn watermarks() -> Watermarks {
        let options = SourceOptions {
            fail_on_reject: false,
            rejects: None,
            idle_timeout: Some(100),
            max_future: Some(1000),
        };
        Watermarks::new(Watermark { column: 0, delay: 5 }, &options, Zone::utc())
    }

    fn admit(time: &mut Watermarks, partition: usize, at: i64, clock: i64) -> Result<(), String> {
        time.admit(partition, Block::of_row(&[Value::Long(at)]), clock).map_err(|(_, why)| why)
    }

    #[test]
    fn a_block_is_admitted_up_to_its_first_late_row() {
        let mut time = watermarks();
        let partition = time.announce("p", Behind, 0);
        let times = [10, 20, 15, 14, 90].map(Value::Long);
        assert_eq!(time.admit(partition, Block::new(&times, 1, 5), 0).unwrap_err().0, 3);
        assert_eq!(time.of(partition), Some(15));
    }

    #[test]
    fn only_a_caught_up_partition_becomes_idle() {
        let mut time = watermarks();
        let busy = time.announce("busy", CaughtUp, 0);
        time.announce("other", Behind, 0);
        admit(&mut time, busy, 50, 450).unwrap();
        assert_eq!(time.status(500), (EventTime::UNKNOWN, Some("other")));

        time.announce("other", CaughtUp, 500);
        admit(&mut time, busy, 60, 590).unwrap();
        assert_eq!(time.status(599).1, Some("other"));
        assert_eq!(time.status(600).0, EventTime { watermark: 55, idle_since: None });
        assert_eq!(time.status(700).0, EventTime { watermark: 55, idle_since: Some(690) });
    }

    #[test]
    fn backpressure_is_not_silence() {
        let mut time = watermarks();
        time.announce("p", CaughtUp, 0);
        time.was_blocked(1000);
        assert_eq!(time.status(1050).0.idle_since, None);
    }

    #[test]
    fn a_row_far_ahead_moves_nothing() {
        let mut time = watermarks();
        let partition = time.announce("p", Behind, 0);
        assert!(admit(&mut time, partition, 1001, 0).unwrap_err().contains("maxFuture"));
        admit(&mut time, partition, 10, 0).unwrap();
        admit(&mut time, partition, 5, 0).unwrap();
        assert!(admit(&mut time, partition, 4, 0).unwrap_err().starts_with("late"));
    }
}
