//! RandomGen: made-up rows, flat out or on a schedule.

mod fields;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;

use super::share::Share;
use super::{
    Connector, Origin, PartitionState, Place, Position, Progress, Reject, Role, SOURCE_PROPERTIES,
    Source, SourceOutput, SourceSpec, Traits, Use,
};
use crate::code;
use crate::properties::{Definition, Kind, Property, Review};
use crate::value::{Column, Decimal, Type, Value, Zone};

const TIME_UNITS: &[&str] =
    &["NANOSECONDS", "MICROSECONDS", "MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];
const UNIT_NANOS: [u128; 7] =
    [1, 1_000, 1_000_000, SECOND, 60 * SECOND, 3600 * SECOND, 86_400 * SECOND];
const SECOND: u128 = 1_000_000_000;

/// Numbers lie below this.
const BOUND: i32 = 10_000;
const STRING_LENGTH: usize = 8;
const ROWS_PER_READ: usize = 2048;
/// With a seed, times must repeat too, so they count from 2024-01-01 instead of following the clock.
const SEEDED_START: i64 = 1_704_067_200_000;

const PROPERTIES: &[Property] = &[
    Property::new("isSchedule", Kind::Bool),
    Property::new("eventNumPerPeriod", Kind::Int(1, i32::MAX as i64)).default("1"),
    Property::new("period", Kind::Int(1, i32::MAX as i64)).default("1"),
    Property::new("timeUnit", Kind::Choice(TIME_UNITS)).default("SECONDS"),
    Property::new("totalNumber", Kind::Int(0, i64::MAX)).default("0"),
    Property::new("delayTime", Kind::Int(0, i32::MAX as i64)).default("0"),
    Property::new("seed", Kind::Int(i64::MIN, i64::MAX)),
    Property::new("style", Kind::Choice(&["plain", "flink"])),
    Property::new(fields::PREFIX, Kind::Family),
];

pub static RANDOM: Connector = Connector {
    check,
    traits: |values| Traits {
        rewinds: true,
        finite: values.int("totalNumber") != Some(0)
            || values.family(fields::PREFIX).any(|(key, _)| key.to_lowercase().ends_with(".end")),
        ..Traits::default()
    },
    ..Connector::new(
        Use::Source,
        Definition {
            name: "RandomGen",
            class: Some("operator.inputstream.HeadStreamSourceOp"),
            prefix: "operator.headstream.",
            properties: &[PROPERTIES, SOURCE_PROPERTIES],
        },
    )
};

fn check(review: &mut Review, role: Role) {
    let (Role::Source { columns, .. }, values) = (role, review.values()) else { return };
    let mut keys =
        review.configured().properties.keys().filter(|key| key.starts_with(fields::PREFIX));
    let fault = match keys.clone().next() {
        _ if keys.any(|key| values.is_deferred(key)) => None,
        _ if values.choice("style") == Some("flink") => fields::generators(values, columns).err(),
        key => key.map(|key| (key.clone(), format!("`{key}` needs style = \"flink\""))),
    };
    if let Some((key, why)) = fault {
        review.error(code::PROPERTY_RANGE, &key, why);
    }
}

pub fn open(spec: &SourceSpec, place: &Place) -> Result<Box<dyn Source>> {
    let values = RANDOM.definition.open(&spec.connector)?;
    let number = |key| values.int(key).unwrap_or_default() as u64;
    let unit = TIME_UNITS.iter().position(|unit| values.choice("timeUnit") == Some(unit));
    let share = Share { index: place.index as u64, tasks: place.tasks as u64 };
    let of_run = || crc32fast::hash(format!("{} {}", place.run, place.component).as_bytes());
    let generators = (values.choice("style") == Some("flink"))
        .then(|| fields::generators(values, &spec.columns));
    let generators = generators.transpose().map_err(|(_, why)| anyhow::Error::msg(why))?;
    let total = Some(number("totalNumber")).filter(|total| *total > 0).unwrap_or(u64::MAX);
    let total = generators.iter().flatten().map(fields::Generator::rows).fold(total, u64::min);
    let mut per_period = number("eventNumPerPeriod");
    let mut period_nanos = u128::from(number("period")) * UNIT_NANOS[unit.unwrap_or_default()];
    // Flink spreads a second's rows over it.
    while generators.is_some() && per_period % 10 == 0 && period_nanos > SECOND / 100 {
        (per_period, period_nanos) = (per_period / 10, period_nanos / 10);
    }
    Ok(Box::new(RandomGen {
        generators,
        columns: spec.columns.clone(),
        zone: place.zone.clone(),
        seed: Rng::with_seed(values.int("seed").unwrap_or_else(|| of_run().into()) as u64).u64(..),
        follows_clock: !values.is_set("seed"),
        scheduled: values.flag("isSchedule"),
        per_period,
        period_nanos,
        total,
        delay: Duration::from_millis(number("delayTime")),
        share,
        next: share.index,
        inherited: Vec::new(),
        start: None,
        partition: None,
    }))
}

/// Row n depends only on the seed and n, and the tasks take turns. So the parallelism changes
/// neither the rows nor their rate.
struct RandomGen {
    /// For each column, in Flink's style.
    generators: Option<Vec<fields::Generator>>,
    columns: Vec<Column>,
    zone: Zone,
    seed: u64,
    follows_clock: bool,
    scheduled: bool,
    per_period: u64,
    period_nanos: u128,
    total: u64,
    delay: Duration,
    share: Share,
    /// The number of this task's next row.
    next: u64,
    /// The shares of earlier tasks, each with the number below which it was made.
    inherited: Vec<(Share, u64)>,
    /// When reading began or went on, and the period that is due then.
    start: Option<(Instant, u64)>,
    partition: Option<usize>,
}

impl RandomGen {
    fn make(&self, number: u64, now: i64, row: &mut Vec<Value>) {
        let mut random = Rng::with_seed(self.seed ^ Rng::with_seed(number).u64(..));
        let nanos =
            u128::from(number).saturating_mul(self.period_nanos) / u128::from(self.per_period);
        let instant = if self.follows_clock {
            now
        } else {
            SEEDED_START + (nanos / 1_000_000).min(1 << 47) as i64
        };
        row.clear();
        match &self.generators {
            Some(all) => {
                row.extend(all.iter().map(|it| it.value(number, instant, &self.zone, &mut random)))
            }
            None => row.extend(self.columns.iter().map(|it| self.value(it, instant, &mut random))),
        }
    }

    fn value(&self, column: &Column, instant: i64, random: &mut Rng) -> Value {
        // One element on average, so that levels of nesting do not multiply them.
        let most = 2;
        match column.ty {
            Type::Null => Value::Null,
            Type::Int => Value::Int(random.i32(0..BOUND)),
            Type::Long => Value::Long(random.i32(0..BOUND).into()),
            Type::Float => Value::Float(random.i32(0..BOUND * 100) as f32 / 100.0),
            Type::Double => Value::Double(f64::from(random.i32(0..BOUND * 100)) / 100.0),
            Type::Decimal => {
                let places = column.scale.unwrap_or(2);
                let digits = random.i32(0..BOUND * 10_i32.pow(places.min(2)));
                let decimal = Decimal::new(digits.into(), places.min(2).into());
                Value::Decimal(decimal.rounded(places.into()))
            }
            Type::Boolean => Value::Boolean(random.bool()),
            Type::String => {
                Value::String((0..STRING_LENGTH).map(|_| random.alphanumeric()).collect())
            }
            Type::Date => Value::Date(self.zone.day_of(instant) as i32),
            Type::Time => Value::Time((self.zone.wall_time(instant).millis / 1000 * 1000) as i32),
            Type::Timestamp if column.is_wall_clock() => {
                Value::Timestamp(self.zone.wall_time(instant).instant(0).unwrap_or(instant))
            }
            Type::Timestamp => Value::Timestamp(instant),
            Type::Bytes => Value::Bytes((0..STRING_LENGTH).map(|_| random.u8(..)).collect()),
            Type::Row(fields) => {
                Value::row(fields.iter().map(|it| self.value(it, instant, random)))
            }
            Type::Array([element]) => {
                let count = random.usize(0..=most);
                Value::array((0..count).map(|_| self.value(element, instant, random)))
            }
            Type::Map([key, value]) => {
                let count = random.usize(0..=most);
                let mut part = |part| self.value(part, instant, random);
                Value::map((0..count).map(|_| (part(key), part(value))))
            }
        }
    }

    /// How long after the start the next row is due.
    fn due(&self, first_period: u64) -> Duration {
        let periods = if self.scheduled { self.next / self.per_period - first_period } else { 0 };
        let nanos = u128::from(periods).saturating_mul(self.period_nanos);
        self.delay + Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }
}

struct MadeUp<'a>(u64, &'a [Value], &'a Zone);

impl Origin for MadeUp<'_> {
    fn reject(&self, reason: String) -> Reject {
        let texts: Vec<_> = self.1.iter().map(|value| value.to_text(self.2)).collect();
        Reject::new(reason, format!("RandomGen:{}", self.0 + 1), texts.join(",").as_bytes())
    }
}

impl Source for RandomGen {
    fn read(&mut self, wait: Duration, out: &mut dyn SourceOutput) -> Result<Progress> {
        let name = format!("RandomGen {}", self.share.index);
        let state = if self.scheduled { PartitionState::CaughtUp } else { PartitionState::Behind };
        let partition = *self.partition.get_or_insert_with(|| out.partition(&name, state));
        let (began, first_period) = *self.start.get_or_insert((
            Instant::now(),
            self.next / self.share.tasks * self.share.tasks / self.per_period,
        ));
        if self.next < self.total {
            std::thread::sleep(wait.min(self.due(first_period).saturating_sub(began.elapsed())));
        }
        let (elapsed, now) = (began.elapsed(), jiff::Timestamp::now().as_millisecond());
        let mut row = Vec::new();
        for _ in 0..ROWS_PER_READ {
            if self.next >= self.total {
                out.partition(&name, PartitionState::Ended);
                return Ok(Progress::Ended);
            }
            if self.due(first_period) > elapsed {
                return Ok(Progress::Waiting);
            }
            if !self
                .inherited
                .iter()
                .any(|(share, below)| self.next < *below && share.owns(self.next))
            {
                self.make(self.next, now, &mut row);
                out.row(partition, &row, &MadeUp(self.next, &row, &self.zone));
            }
            self.next += self.share.tasks;
        }
        Ok(Progress::More)
    }

    fn position(&self) -> Position {
        let ahead = self.inherited.iter().copied().filter(|(_, below)| *below > self.next);
        let entry =
            |(share, below)| (format!("{share}@{below}"), serde_json::json!((share, below)));
        ahead.chain([(self.share, self.next)]).map(entry).collect()
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        let entries = position.values().map(|entry| serde_json::from_value(entry.clone()));
        self.inherited =
            entries.collect::<Result<_, _>>().context("the position is not RandomGen's")?;
        let done = Share::least_done(self.share, &self.inherited);
        self.next = done.saturating_sub(self.share.index).next_multiple_of(self.share.tasks)
            + self.share.index;
        self.inherited.retain(|(share, _)| share.overlaps(self.share));
        (self.start, self.partition) = (None, None);
        Ok(())
    }
}
