//! `[FIRST t PARTITION BY …]`: lets a row pass only if none of its key did in the t before it.

use anyhow::Result;

use super::window::{NO_TIME, usable_time};
use super::{Context, Due, Operator, Time, Unit, Units, Waiting};
use crate::descriptor::{self, Window, check_event_time};
use crate::expr::list::ExprList;
use crate::expr::{EvalContext, Expr};
use crate::state::{Entry, Tables, TimerTable, table_names};
use crate::value::{Block, Type, Value, Zone};

pub struct Deduplicate {
    key: ExprList,
    /// Naming a unit works the key out a second time, which must give the same and call nothing.
    has_portable_key: bool,
    length: i64,
    event_time: Option<usize>,
    /// When each key's rows passed. Rows that are out of order can make several matter.
    pub passed: TimerTable,
}

impl Deduplicate {
    pub fn new(spec: &descriptor::Deduplicate, types: &[Type], zone: &Zone) -> Result<Deduplicate> {
        Window::First { length: spec.length }.check()?;
        check_event_time(spec.event_time, types)?;
        Ok(Deduplicate {
            key: ExprList::new(&spec.key, types, zone)?,
            has_portable_key: spec.key.iter().all(Expr::is_portable),
            length: spec.length,
            event_time: spec.event_time,
            passed: TimerTable::new(spec.key.len()),
        })
    }

    /// Whether the row passes; nothing if it has no usable time.
    pub fn admits(&mut self, row: &[Value], context: &EvalContext) -> Option<bool> {
        // By processing time, all that has arrived came before, even if its time is ahead.
        let (time, before) = match self.event_time {
            Some(column) => usable_time(&row[column]).map(|time| (time, time))?,
            None => (context.clock, i64::MAX),
        };
        let near = time.saturating_sub(self.length - 1)..=before;
        Some(self.passed.add_unless(self.key.eval(row, context), time, near))
    }
}

impl Operator for Deduplicate {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        let context = EvalContext::at(cx.processing_time);
        rows.rows().try_for_each(|row| match self.admits(row, &context) {
            Some(true) => cx.emit(context.clock, |place| place.clone_from_slice(row)),
            Some(false) => Ok(()),
            None => cx.reject(NO_TIME, row),
        })
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.run_until(self.horizon(cx.now), cx)
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(false, self.event_time.is_some() && self.passed.bytes() > 0)
    }

    fn state_bytes(&self) -> usize {
        self.passed.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::first(0), &mut self.passed)]
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        if self.has_portable_key { Some(self) } else { None }
    }
}

impl Units for Deduplicate {
    fn unit_of_row(&mut self, _: usize, row: &[Value], processing_time: i64, unit: &mut Unit) {
        unit.push(self.key.eval(row, &EvalContext::at(processing_time)));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let [time] = entry.numbers()?;
        unit.push(entry.columns);
        let waiting = Waiting::of(false, self.event_time.is_some());
        Ok(Due::at(time.saturating_add(self.length), waiting))
    }

    fn horizon(&self, now: Time) -> i64 {
        if self.event_time.is_some() { now.watermark } else { now.processing_time }
    }

    /// Drops what can keep no later row out.
    fn run_until(&mut self, now: i64, _: &mut Context) -> Result<()> {
        self.passed.expire(|time| time.saturating_add(self.length) <= now);
        Ok(())
    }
}
