//! All that follows a query's windows and joins: its lookup, WHERE, groups and results.
//!
//! An update goes `begin`, then `enter` and `leave` for its rows, then `show` for those that it
//! emits, then `finish`. Rows are offered twice, rather than kept in between, because one update of
//! a join can be larger than memory. Where no row ever leaves, `add` stands for `enter` and `show`.

mod lookups;
mod results;
mod update;

use anyhow::Result;

use crate::descriptor::CqlSelect;
use crate::expr::EvalContext;
use crate::expr::aggregate::{Leaving, Sign};
use crate::operator::join::Pairs;
use crate::operator::{Context, Lookup};
use crate::state::{Origin, Tables, table_names};
use crate::value::{Value, Zone};
use lookups::Lookups;
pub use results::Results;
use update::Update;

pub struct Select {
    lookups: Option<Lookups>,
    update: Update,
    shows_leaving: bool,
}

impl Select {
    pub fn new(query: &CqlSelect, zone: &Zone, lookup: Option<Box<dyn Lookup>>) -> Result<Select> {
        let lookups = query.lookup.as_ref().zip(lookup);
        Ok(Select {
            lookups: lookups.map(|(spec, it)| Lookups::new(query, spec, it, zone)).transpose()?,
            update: Update::new(query, zone)?,
            shows_leaving: query.shows_leaving(),
        })
    }

    /// Whether `enter` must be called.
    #[inline]
    pub fn takes_entering(&self) -> bool {
        self.update.has_groups || self.shows_leaving
    }

    /// Whether `leave` must be called.
    #[inline]
    pub fn takes_leaving(&self) -> bool {
        self.takes_entering() && self.update.leaving != Leaving::Never
    }

    /// Whether `show` must be called.
    #[inline]
    pub fn shows_rows(&self) -> bool {
        !self.update.per_group
    }

    /// Whether `show` is for the rows that leave, rather than those that enter.
    #[inline]
    pub fn shows_leaving(&self) -> bool {
        self.shows_leaving
    }

    /// With `excludes`, the entering rows are left out of this update's aggregates.
    #[inline]
    pub fn begin(&mut self, context: &EvalContext, excludes: bool) {
        self.update.begin(context, excludes);
    }

    #[inline]
    pub fn enter(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        if let Some(lookups) = &mut self.lookups {
            let answer = lookups.ask(row, origin, cx)?;
            lookups.remember(row, origin.rank, answer, 1);
        }
        self.fold(row, origin, Sign::Accumulate)
    }

    #[inline]
    pub fn leave(&mut self, row: &[Value], origin: &Origin) -> Result<()> {
        self.fold(row, origin, Sign::Retract)
    }

    /// Folds in again a row that had entered before the state was saved.
    pub fn restore(&mut self, row: &[Value], origin: &Origin) -> Result<()> {
        self.fold(row, origin, Sign::Accumulate)?;
        self.update.settle();
        Ok(())
    }

    #[inline]
    fn fold(&mut self, row: &[Value], origin: &Origin, sign: Sign) -> Result<()> {
        let mut fold = |row: &[Value]| {
            self.update.fold(row, origin, sign);
            Ok(())
        };
        let Some(lookups) = &mut self.lookups else { return fold(row) };
        let answer = lookups.recall(row, origin.rank, sign == Sign::Retract);
        lookups.expand(row, answer, fold)
    }

    #[inline]
    pub fn show(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        let has_entered = self.takes_entering();
        let Some(lookups) = &mut self.lookups else { return self.update.show(row, origin, cx) };
        let answer = match has_entered {
            true => lookups.recall(row, origin.rank, false),
            false => lookups.ask(row, origin, cx)?,
        };
        lookups.expand(row, answer, |row| self.update.show(row, origin, cx))
    }

    #[inline]
    pub fn add(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        let Some(lookups) = &mut self.lookups else { return self.update.add(row, origin, cx) };
        let answer = lookups.ask(row, origin, cx)?;
        lookups.expand(row, answer, |row| self.update.add(row, origin, cx))
    }

    #[inline]
    pub fn finish(&mut self, cx: &mut Context) -> Result<()> {
        let rows_can_leave = self.takes_leaving();
        self.lookups.iter_mut().for_each(|lookups| lookups.settle(rows_can_leave));
        self.update.finish(cx)
    }

    pub fn bytes(&self) -> usize {
        self.update.groups.saved_bytes() + self.lookups.as_ref().map_or(0, Lookups::bytes)
    }

    /// Groups that rows can leave are in no table: `restore` rebuilds them from the rows.
    pub fn tables(&mut self) -> Tables<'_> {
        let mut tables = Tables::new();
        if self.update.leaving == Leaving::Never {
            tables.push((table_names::GROUPS.into(), &mut self.update.groups));
        }
        if let Some(lookups) = &mut self.lookups {
            tables.push((table_names::ANSWERS.into(), lookups));
        }
        tables
    }

    pub fn dropped_all(&self) -> Option<&'static str> {
        self.update.dropped_all()
    }
}

impl Pairs for Select {
    fn begin(&mut self, context: &EvalContext) {
        Select::begin(self, context, false)
    }

    fn add(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        Select::add(self, row, origin, cx)
    }

    fn end(&mut self, cx: &mut Context) -> Result<()> {
        self.finish(cx)
    }
}
