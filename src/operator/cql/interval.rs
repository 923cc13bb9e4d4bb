//! `JOIN … WITHIN` in a query whose aggregates or other clauses go by its updates.

use anyhow::{Result, ensure};

use super::Evaluator;
use super::select::Select;
use crate::descriptor::CqlSelect;
use crate::operator::join::IntervalJoiner;
use crate::operator::{Context, Due, Lookup, Time, Waiting};
use crate::state::{Entry, Tables};
use crate::value::{Value, Zone};

pub struct Interval {
    joiner: IntervalJoiner,
    select: Select,
}

impl Interval {
    pub fn new(
        query: &CqlSelect,
        zone: &Zone,
        lookup: Option<Box<dyn Lookup>>,
    ) -> Result<Interval> {
        ensure!(query.unidirection().is_none(), "WITHIN goes with no UNIDIRECTION");
        let joiner = IntervalJoiner::new(&query.inputs, query.join_steps(), zone)?;
        Ok(Interval { joiner, select: Select::new(query, zone, lookup)? })
    }
}

impl Evaluator for Interval {
    const SPILLS: bool = true;

    fn row(&mut self, inputs: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        self.joiner.add(inputs, row, &mut self.select, cx)
    }

    fn due(&self, table: usize, entry: Entry) -> Result<Due> {
        self.joiner.due(table, entry)
    }

    fn horizon(&self, now: Time) -> i64 {
        self.joiner.horizon(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.joiner.expire(time, &mut self.select, cx)
    }

    fn waiting(&self) -> Waiting {
        self.joiner.waiting()
    }

    fn bytes(&self) -> usize {
        self.joiner.bytes() + self.select.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        self.joiner.tables().into_iter().chain(self.select.tables()).collect()
    }

    fn restored(&mut self) -> Result<()> {
        self.joiner.restored();
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.select.dropped_all()
    }
}
