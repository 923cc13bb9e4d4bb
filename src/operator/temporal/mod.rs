//! Joins each row to the version of a table's row that held at its event time, or to the latest.

mod pairs;
#[cfg(test)]
mod tests;
mod units;
mod versions;

use anyhow::{Result, ensure};

use super::pair_condition::PairCondition;
use super::window::{NO_TIME, usable_time};
use super::{Context, Operator, Units, Waiting};
use crate::descriptor::{self, MatchingKind, check_event_time};
use crate::state::{Origin, Tables, TimeQueue, table_names};
use crate::value::{Block, RowKind, Type, Value, Zone};
use pairs::Pairs;
use versions::{Versions, key_of};

const FORGOTTEN: &str = "the row is late: the version that held at its time is no longer known";

const OVERTAKEN: &str = "a temporal join got a version after it had joined rows of later times, \
    which keep their results; give the versioned table's WATERMARK a longer delay";

/// By processing time, all rows and versions have this time, so that their arrival decides.
const NOW: i64 = 0;

pub struct TemporalJoin {
    /// The left rows whose version is not yet certain, tagged with their kinds.
    waiting: TimeQueue,
    /// By processing time: the table has caught up.
    is_loaded: bool,
    joiner: Joiner,
}

struct Joiner {
    spec: descriptor::TemporalJoin,
    condition: Option<PairCondition>,
    versions: Versions,
    /// Empty unless the left input updates.
    pairs: Pairs,
    key: Vec<Value>,
    /// The greatest time of a row that has been joined, and whether a version has come too late for it.
    latest: i64,
    has_warned: bool,
}

impl TemporalJoin {
    pub fn new(
        spec: &descriptor::TemporalJoin,
        inputs: &[Vec<Type>],
        zone: &Zone,
    ) -> Result<TemporalJoin> {
        let (sides, matching) = (spec.sides(inputs), &spec.matching);
        let is_known = matches!(matching.kind, MatchingKind::Inner | MatchingKind::Left);
        ensure!(is_known, "a temporal join is an inner or a left one");
        let [left, right] = [0, 1].map(|side| {
            let types = matching.keys[side].iter().map(|column| sides[side].get(*column));
            types.collect::<Option<Vec<_>>>()
        });
        ensure!(left.is_some() && left == right, "its keys do not fit its inputs");
        (0..2).try_for_each(|it| check_event_time(spec.event_time.map(|at| at[it]), sides[it]))?;
        check_event_time(spec.read_at, sides[1])?;
        // An update on the left repeats its row's time, which may be that of any version.
        let forgets = spec.event_time.is_none() || !spec.updates[0];
        let joiner = Joiner {
            spec: spec.clone(),
            condition: matching
                .condition
                .as_ref()
                .map(|it| PairCondition::new(it, sides, zone))
                .transpose()?,
            versions: Versions::new(sides[1].len(), &matching.keys[1], forgets),
            pairs: Pairs::new(sides.map(<[Type]>::len)),
            key: Vec::new(),
            latest: i64::MIN,
            has_warned: false,
        };
        Ok(TemporalJoin { waiting: TimeQueue::new(sides[0].len()), is_loaded: false, joiner })
    }

    fn take_row(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let spec = &self.joiner.spec;
        let (kind, row) = RowKind::split(row, spec.updates[0]);
        let (time, is_certain) = match spec.event_time {
            None => (NOW, self.is_loaded),
            Some([column, _]) => {
                let Some(time) = usable_time(&row[column]) else { return cx.reject(NO_TIME, row) };
                (time, time < cx.now.watermark)
            }
        };
        if is_certain {
            // It may have come after an idle spell, during which the watermark went on.
            let is_late = spec.event_time.is_some() && !spec.updates[0];
            return self.joiner.join(kind, row, time, is_late, cx);
        }
        self.waiting.push(row, Origin { event_time: time, ..cx.origin(row, None) }, kind as i64);
        Ok(())
    }

    fn release_before(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.waiting.pop_before(time, |row, origin, tag| {
            let kind = RowKind::of(&Value::Int(tag as i32));
            self.joiner.join(kind, row, origin.event_time, false, cx)
        })
    }
}

impl Joiner {
    fn take_version(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let (kind, row) = RowKind::split(row, self.spec.updates[1]);
        let time = match self.spec.event_time {
            None => Some(NOW),
            Some([_, column]) if kind.adds() => usable_time(&row[column]),
            Some([_, column]) => self.time_of_end(row, column),
        };
        if let (Some([_, column]), Some(time)) = (self.spec.event_time, time)
            && kind.adds()
            && self.spec.updates[1]
        {
            self.versions.reopen(row, column, time);
        }
        let is_late = kind.adds()
            && self.spec.event_time.is_some()
            && time.is_some_and(|it| it <= self.latest);
        if is_late && !std::mem::replace(&mut self.has_warned, true) {
            log::warn!("{OVERTAKEN}");
        }
        match time {
            Some(event_time) => {
                self.versions.add(kind, row, Origin { event_time, ..cx.origin(row, None) })
            }
            None if kind.adds() => cx.reject(NO_TIME, row)?,
            None => {}
        }
        Ok(())
    }

    /// A delete often has only its key, with NULL or zero for the rest, or repeats the time of the
    /// row that it deletes. It then came no earlier than what its partition had given before it.
    /// Rows up to there may have been joined already, so a replay must keep the version for them.
    fn time_of_end(&mut self, row: &[Value], column: usize) -> Option<i64> {
        let latest = self.versions.latest_time(row);
        let own = usable_time(&row[column]).filter(|time| *time != 0 && Some(*time) != latest);
        let read_at = self.spec.read_at.and_then(|column| row[column].millis());
        own.or(latest.map(|latest| read_at.map_or(latest, |time| time.max(latest))))
    }

    fn join(
        &mut self,
        kind: RowKind,
        row: &[Value],
        time: i64,
        is_late: bool,
        cx: &mut Context,
    ) -> Result<()> {
        self.latest = self.latest.max(time);
        let Joiner { spec, condition, versions, pairs, key, .. } = self;
        if !kind.adds() {
            let retracted = pairs.take(row, |version| emit(spec, kind, row, version, cx));
            return retracted.unwrap_or(Ok(()));
        }
        let mut version = match key_of(row, &spec.matching.keys[0], key) {
            Some(key) => match versions.at(key, time) {
                None if is_late => return cx.reject(FORGOTTEN, row),
                entry => entry.flatten(),
            },
            None => None,
        };
        if let (Some(found), Some(condition)) = (version, condition) {
            match condition.holds([row, found], cx.processing_time) {
                Ok(holds) => version = version.filter(|_| holds),
                Err(reason) => {
                    version = cx.reject(&reason, &[row, found].concat()).map(|()| None)?
                }
            }
        }
        if version.is_none() && spec.matching.kind == MatchingKind::Inner {
            return Ok(());
        }
        if spec.updates[0] {
            pairs.add(row, version, cx.origin(row, None));
        }
        emit(spec, kind, row, version, cx)
    }
}

#[inline]
fn emit(
    spec: &descriptor::TemporalJoin,
    kind: RowKind,
    row: &[Value],
    version: Option<&[Value]>,
    cx: &mut Context,
) -> Result<()> {
    cx.emit(cx.processing_time, |place| {
        let (place, last) = place.split_at_mut(place.len() - usize::from(spec.updates[0]));
        let (left, right) = place.split_at_mut(row.len());
        left.clone_from_slice(row);
        match version {
            Some(version) => right.clone_from_slice(version),
            None => right.fill(Value::Null),
        }
        last.fill(kind.value());
    })
}

impl Operator for TemporalJoin {
    fn process(&mut self, input: usize, rows: Block, cx: &mut Context) -> Result<()> {
        rows.rows().try_for_each(|row| match input {
            0 => self.take_row(row, cx),
            _ => self.joiner.take_version(row, cx),
        })
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        let mut watermark = i64::MAX;
        if self.joiner.spec.event_time.is_some() {
            watermark = cx.now.watermark;
            self.release_before(watermark, cx)?;
        }
        self.joiner.versions.forget_before(watermark);
        Ok(())
    }

    fn loaded(&mut self, cx: &mut Context) -> Result<()> {
        self.is_loaded = true;
        self.release_before(i64::MAX, cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.release_before(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        match self.joiner.spec.event_time {
            Some(_) => Waiting::of(!self.waiting.is_empty(), self.joiner.versions.has_obsolete()),
            None => Waiting::No,
        }
    }

    fn state_bytes(&self) -> usize {
        self.waiting.bytes() + self.joiner.versions.bytes() + self.joiner.pairs.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        let [left, right] = &mut self.joiner.pairs.rows;
        vec![
            (table_names::rows(0), &mut self.waiting),
            (table_names::rows(1), &mut self.joiner.versions.rows),
            (table_names::paired_rows(0), left),
            (table_names::paired_rows(1), right),
        ]
    }

    fn restored(&mut self) -> Result<()> {
        self.joiner.versions.restored();
        self.joiner.pairs.restored(&self.joiner.spec.matching.keys);
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}
