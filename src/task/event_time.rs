//! A source task's watermark: the least of its partitions' that are not idle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::message::EventTime;
use crate::connector::{PartitionState, SourceOptions};
use crate::descriptor::Watermark;
use crate::value::{Block, Value, Zone};

/// What a rewind restores of a partition. Checkpoints store this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionTime {
    watermark: i64,
    /// For how long it had been caught up and silent.
    silent: i64,
}

/// The partitions' times at one moment. Copies share their entries, since there may be many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Times {
    /// Each one's watermark, and since when it had been silent.
    partitions: imbl::OrdMap<String, (i64, Option<i64>)>,
    now: i64,
}

type Stored = BTreeMap<String, PartitionTime>;

impl From<Stored> for Times {
    fn from(stored: Stored) -> Times {
        let entry = |time: PartitionTime| (time.watermark, Some(time.silent.saturating_neg()));
        let partitions = stored.into_iter().map(|(name, time)| (name, entry(time)));
        Times { partitions: partitions.collect(), now: 0 }
    }
}

impl From<Times> for Stored {
    fn from(Times { partitions, now }: Times) -> Stored {
        let store = |(name, (watermark, since)): (String, (i64, Option<i64>))| {
            let silent = since.map_or(0, |since| now.saturating_sub(since));
            (name, PartitionTime { watermark, silent })
        };
        partitions.into_iter().map(store).collect()
    }
}

impl Times {
    pub fn extend(&mut self, other: Times) {
        let mut all = Stored::from(std::mem::take(self));
        all.extend(Stored::from(other));
        *self = all.into();
    }
}

struct Partition {
    name: String,
    watermark: i64,
    /// Since when it has been caught up and silent, if it is, by the clock less `blocked`.
    silent_since: Option<i64>,
    /// It is in `changed`, and not in `by_watermark`.
    is_changed: bool,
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
    restored: Stored,
    /// For how long, all told, the task has been kept from reading.
    blocked: i64,
    /// The last save, and the partitions that have changed since or have not. With these, the cost
    /// of a save or a status does not grow with the number of partitions that wait their turn.
    saved: Times,
    changed: BTreeSet<usize>,
    by_watermark: BTreeSet<(i64, usize)>,
    /// While the watermarks are held: where each partition's rows would have put its own.
    held: Option<HashMap<usize, i64>>,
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
            restored: Stored::new(),
            blocked: 0,
            saved: Times::default(),
            changed: BTreeSet::new(),
            by_watermark: BTreeSet::new(),
            held: None,
        }
    }

    pub fn announce(&mut self, name: &str, state: PartitionState, clock: i64) -> usize {
        let number = self.numbers.get(name).copied().unwrap_or_else(|| self.add(name, clock));
        self.touch(number);
        let slot = &mut self.partitions[number];
        let partition = slot.as_mut().expect("a numbered partition is kept");
        match state {
            PartitionState::Behind => partition.silent_since = None,
            PartitionState::CaughtUp => {
                _ = partition.silent_since.get_or_insert(clock.saturating_sub(self.blocked))
            }
            PartitionState::Ended => {
                let before = self.ended.map_or(i64::MIN, |(watermark, _)| watermark);
                self.ended = Some((before.max(partition.watermark), clock));
                *slot = None;
                self.numbers.remove(name);
                self.saved.partitions.remove(name);
                self.changed.remove(&number);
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
            silent_since: saved
                .map(|saved| clock.saturating_sub(self.blocked).saturating_sub(saved.silent)),
            is_changed: false,
        });
        self.numbers.insert(name.into(), number);
        number
    }

    /// Comes before each change to a partition.
    #[inline]
    fn touch(&mut self, number: usize) {
        if let Some(Some(partition)) = self.partitions.get_mut(number)
            && !std::mem::replace(&mut partition.is_changed, true)
        {
            self.by_watermark.remove(&(partition.watermark, number));
            self.changed.insert(number);
        }
    }

    pub fn of(&self, number: usize) -> Option<i64> {
        Some(self.partitions.get(number)?.as_ref()?.watermark)
    }

    /// Takes the rows' times into account, up to the first that is to be rejected. The error is
    /// that row's index, and the reason.
    #[inline]
    pub fn admit(&mut self, number: usize, rows: Block, clock: i64) -> Result<(), (usize, String)> {
        self.touch(number);
        let Some(Some(partition)) = self.partitions.get_mut(number) else { return Ok(()) };
        if let Some(since) = &mut partition.silent_since {
            *since = clock.saturating_sub(self.blocked);
        }
        let Watermark { column, delay, keeps_late, .. } = self.spec;
        let latest = self.max_future.map_or(i64::MAX, |ahead| clock.saturating_add(ahead));
        let (mut watermark, mut ahead) = (partition.watermark, i64::MIN);
        let moves = self.held.is_none();
        let refused = rows.column(column).position(|time| match time.millis() {
            Some(time) if watermark <= time && time <= latest => {
                ahead = ahead.max(time.saturating_sub(delay));
                watermark = if moves { watermark.max(ahead) } else { watermark };
                false
            }
            time => !keeps_late || time > Some(latest),
        });
        partition.watermark = watermark;
        if let Some(held) = &mut self.held {
            held.entry(number).and_modify(|it| *it = ahead.max(*it)).or_insert(ahead);
        }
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
            Some(time) if time < watermark && !self.spec.keeps_late => {
                let (time, watermark) = (show(time), show(watermark));
                format!("late: its event time {time} is before the watermark {watermark}")
            }
            Some(time) => format!("its event time {} is further ahead than maxFuture", show(time)),
        }
    }

    /// Keeps rows from moving the watermarks, or lets those catch up with the rows since then.
    pub fn hold(&mut self, is_held: bool) {
        let held = std::mem::replace(&mut self.held, is_held.then(HashMap::new));
        for (number, ahead) in held.unwrap_or_default() {
            self.touch(number);
            if let Some(partition) = &mut self.partitions[number] {
                partition.watermark = partition.watermark.max(ahead);
            }
        }
    }

    /// The task was kept from reading for so long, which is not its partitions' silence.
    pub fn was_blocked(&mut self, millis: i64) {
        self.blocked = self.blocked.saturating_add(millis);
    }

    /// The task's event time, and the partition that holds it back.
    pub fn status(&self, clock: i64) -> (EventTime, Option<&str>) {
        let idle_from = |silent_since: i64| {
            self.idle_timeout.map_or(i64::MAX, |timeout| silent_since.saturating_add(timeout))
        };
        let idle_since = |partition: &Partition| {
            let since = partition.silent_since?.saturating_add(self.blocked);
            Some(idle_from(since)).filter(|since| *since <= clock)
        };
        let active = |number: &usize| {
            self.partitions[*number].as_ref().filter(|partition| idle_since(partition).is_none())
        };
        let unchanged = self.by_watermark.iter().find_map(|(_, number)| active(number));
        let candidates = unchanged.into_iter().chain(self.changed.iter().filter_map(active));
        if let Some(least) = candidates.min_by_key(|partition| partition.watermark) {
            return (EventTime { watermark: least.watermark, idle_since: None }, Some(&least.name));
        }
        let idle =
            self.partitions.iter().flatten().filter_map(|p| Some((p.watermark, idle_since(p)?)));
        let ended = self.ended.map(|(watermark, at)| (watermark, idle_from(at)));
        let (watermark, since) =
            idle.chain(ended).fold((i64::MIN, i64::MIN), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        (EventTime { watermark, idle_since: Some(since) }, None)
    }

    pub fn save(&mut self, clock: i64) -> Times {
        for number in std::mem::take(&mut self.changed) {
            let Some(partition) = &mut self.partitions[number] else { continue };
            partition.is_changed = false;
            self.by_watermark.insert((partition.watermark, number));
            let time = (partition.watermark, partition.silent_since);
            self.saved.partitions.insert(partition.name.clone(), time);
        }
        self.saved.now = clock.saturating_sub(self.blocked);
        self.saved.clone()
    }

    /// Goes back to what was saved. The source then announces its partitions again.
    pub fn restore(&mut self, saved: &Times) {
        self.partitions.clear();
        self.free.clear();
        self.numbers.clear();
        self.ended = None;
        (self.saved, self.changed, self.by_watermark) = Default::default();
        self.restored = saved.clone().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PartitionState::*;

    fn watermarks() -> Watermarks {
        let options = SourceOptions {
            fail_on_reject: false,
            idle_timeout: Some(100),
            max_future: Some(1000),
        };
        Watermarks::new(Watermark::new(0, 5), &options, Zone::utc())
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
    fn a_save_holds_the_partitions_that_have_not_changed_since_the_one_before() {
        let mut time = watermarks();
        let [quiet, busy, done] =
            ["quiet", "busy", "done"].map(|it| time.announce(it, CaughtUp, 0));
        for (partition, at) in [(quiet, 25), (busy, 15), (done, 10)] {
            admit(&mut time, partition, at, 0).unwrap();
        }
        time.save(0);
        assert_eq!(time.status(0).1, Some("done"));
        time.announce("done", Ended, 10);
        admit(&mut time, busy, 45, 10).unwrap();
        time.was_blocked(30);
        assert_eq!(time.status(50).1, Some("quiet"));
        let stored =
            r#"{"busy":{"watermark":40,"silent":10},"quiet":{"watermark":20,"silent":20}}"#;
        assert_eq!(serde_json::to_string(&time.save(50)).unwrap(), stored);

        time.restore(&serde_json::from_str(stored).unwrap());
        _ = ["quiet", "busy"].map(|it| time.announce(it, CaughtUp, 1000));
        assert_eq!([1079, 1080].map(|clock| time.status(clock).1), [Some("quiet"), Some("busy")]);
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
