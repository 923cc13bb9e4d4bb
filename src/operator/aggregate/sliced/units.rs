//! A unit is one group's share of all slices, so windows close in order of key.

use anyhow::Result;

use super::SlicedAggregate;
use crate::expr::EvalContext;
use crate::operator::window::passed;
use crate::operator::{Context, Due, Ending, Time, Unit, Units, Waiting};
use crate::state::Entry;
use crate::value::Value;

impl Units for SlicedAggregate {
    /// Pieces of a group merge when it closes. Fetching it only keeps them from piling up.
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        match &mut self.grouper {
            None => unit.push(&row[..self.key_width]),
            Some(grouper) if self.has_portable_key => {
                unit.push(grouper.key.eval(row, &EvalContext::default()))
            }
            Some(_) => {}
        }
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let [_, first] = entry.numbers()?;
        unit.push(entry.columns);
        Ok(Due::at(self.groups.slices.assigner.end(first), Waiting::of(!self.by_clock, false)))
    }

    fn horizon(&self, now: Time) -> i64 {
        match self.event_time {
            Some(_) => passed(now, self.by_clock),
            None => now.processing_time,
        }
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close_until(time, cx)
    }

    fn ending(&self) -> Ending {
        if self.carries_over { Ending::Earliest } else { Ending::All }
    }
}
