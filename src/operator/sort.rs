//! Puts rows in order of event time, for the operator after it.

use anyhow::Result;

use super::row_order::RowOrder;
use super::window::{NO_TIME, usable_time};
use super::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::descriptor::{self, check_event_time};
use crate::state::{Entry, Origin, Tables, TimeQueue, table_names};
use crate::value::{Block, Type, Value, Zone};

const OVERTAKEN: &str = "the row is late: rows of later times have already gone on";

pub struct Sort {
    event_time: usize,
    then: RowOrder,
    /// Rows of one time go by arrival alone.
    keeps_ties: bool,
    rows: TimeQueue,
}

impl Sort {
    pub fn new(spec: &descriptor::Sort, types: &[Type], zone: &Zone) -> Result<Sort> {
        check_event_time(Some(spec.event_time), types)?;
        let then = RowOrder::new(&spec.then, types, zone)?;
        Ok(Sort {
            event_time: spec.event_time,
            then,
            keeps_ties: spec.then.is_empty(),
            rows: TimeQueue::new(types.len()),
        })
    }

    fn release_before(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.rows.pop_sorted_before(
            time,
            |a, b| self.then.compare(a, b),
            |row, _, _| cx.emit(cx.now.processing_time, |place| place.clone_from_slice(row)),
        )
    }
}

impl Operator for Sort {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        for row in rows.rows() {
            match usable_time(&row[self.event_time]) {
                Some(time) if time < cx.now.watermark => cx.reject(OVERTAKEN, row)?,
                Some(_) => self.rows.push(row, cx.origin(row, Some(self.event_time)), 0),
                None => cx.reject(NO_TIME, row)?,
            }
        }
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.release_before(cx.now.watermark, cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.release_before(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(!self.rows.is_empty(), false)
    }

    fn state_bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.rows)]
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for Sort {
    fn unit_of_row(&mut self, _: usize, _: &[Value], _: i64, _: &mut Unit) {}

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (Origin { event_time, rank, .. }, _) = Origin::of(entry)?;
        unit.push_numbers([event_time, if self.keeps_ties { rank.0 } else { 0 }]);
        Ok(Due::at(event_time.saturating_add(1), Waiting::ToEmit))
    }

    fn horizon(&self, now: Time) -> i64 {
        now.watermark
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.release_before(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
