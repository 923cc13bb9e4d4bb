//! How a temporal join spills: versions and pairs by key, and the rows that wait by time.

use anyhow::Result;

use super::TemporalJoin;
use crate::operator::{Context, Due, Ending, Time, Unit, Units, Waiting};
use crate::state::{Entry, Origin};
use crate::value::Value;

/// What the names of the two kinds of unit start with.
const WAITING_ROW: i64 = 0;
const KEY: i64 = 1;

/// The numbers of the first two tables. Each of the four has the rows of the inputs in turn.
const WAITING_ROWS: usize = 0;
const VERSIONS: usize = 1;

impl TemporalJoin {
    fn name_key(&self, input: usize, row: &[Value], unit: &mut Unit) {
        unit.push_numbers([KEY]);
        unit.push(self.joiner.spec.matching.keys[input].iter().filter_map(|it| row.get(*it)));
    }
}

impl Units for TemporalJoin {
    fn unit_of_row(&mut self, input: usize, row: &[Value], _: i64, unit: &mut Unit) {
        self.name_key(input, row, unit);
    }

    fn place(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (Origin { event_time, rank, .. }, _) = Origin::of(entry)?;
        let (after, by_event_time) =
            (event_time.saturating_add(1), self.joiner.spec.event_time.is_some());
        if table == WAITING_ROWS {
            unit.push_numbers([WAITING_ROW, event_time, rank.0]);
            return Ok(Due::at(after, Waiting::of(by_event_time, false)));
        }
        self.name_key(table % 2, entry.columns, unit);
        let may_end_others = table == VERSIONS && by_event_time && self.joiner.versions.forgets();
        Ok(if may_end_others { Due::at(after, Waiting::ToForget) } else { Due::NEVER })
    }

    fn companion(&mut self, table: usize, entry: Entry, unit: &mut Unit) {
        if table == WAITING_ROWS {
            self.name_key(0, entry.columns, unit);
        }
    }

    fn horizon(&self, now: Time) -> i64 {
        if self.joiner.spec.event_time.is_some() { now.watermark } else { i64::MIN }
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.release_before(time, cx)?;
        self.joiner.versions.forget_before(time.min(self.horizon(cx.now)));
        Ok(())
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
