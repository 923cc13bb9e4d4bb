//! Applies the joined rows of one update to the groups, and makes its result rows.

use anyhow::Result;

use super::Results;
use crate::descriptor::{CqlSelect, Window};
use crate::expr::EvalContext;
use crate::expr::aggregate::{Leaving, Place, Sign};
use crate::operator::Context;
use crate::operator::aggregate::Grouper;
use crate::state::{GroupTable, Origin, Slot};
use crate::value::{Append, Value, Zone};

pub struct Update {
    grouper: Grouper,
    pub groups: GroupTable,
    results: Results,
    pub has_groups: bool,
    pub per_group: bool,
    pub leaving: Leaving,
    due_by_clock: bool,
    /// Each update is an event-time window's: it starts with no groups, and gives all rows its event time.
    is_event_time: bool,
    touched: Vec<Slot>,
    is_touched: Vec<bool>,
    /// EXCLUDE NOW applies: entering rows count only once the results are out.
    excludes: bool,
    to_fold: Deferred,
    to_show: Deferred,
}

/// Joined rows that wait for the end of the update.
#[derive(Default)]
struct Deferred {
    values: Vec<Value>,
    origins: Vec<Origin>,
}

impl Deferred {
    fn push(&mut self, row: &[Value], origin: &Origin) {
        self.values.append_all(row);
        self.origins.push(*origin);
    }

    /// Visits the rows, and comes back empty for the next update.
    fn drain(mut self, mut visit: impl FnMut(&[Value], &Origin) -> Result<()>) -> Result<Deferred> {
        let width = self.values.len() / self.origins.len().max(1);
        for (index, origin) in self.origins.drain(..).enumerate() {
            visit(&self.values[index * width..][..width], &origin)?;
        }
        self.values.clear();
        Ok(self)
    }
}

impl Update {
    pub fn new(query: &CqlSelect, zone: &Zone) -> Result<Update> {
        let window = &query.inputs[0].window;
        Ok(Update {
            grouper: crate::operator::cql::grouper(query, zone)?,
            groups: GroupTable::new(query.group_by.len(), &query.aggregates, query.leaving())?,
            results: Results::new(query, zone)?,
            has_groups: query.is_aggregated(),
            per_group: query.per_group,
            leaving: query.leaving(),
            due_by_clock: matches!(window, Window::RangeSlide { .. }),
            is_event_time: window.is_event_time(),
            touched: Vec::new(),
            is_touched: Vec::new(),
            excludes: false,
            to_fold: Deferred::default(),
            to_show: Deferred::default(),
        })
    }

    #[inline]
    pub fn begin(&mut self, context: &EvalContext, excludes: bool) {
        self.excludes = excludes;
        self.results.begin(context);
    }

    #[inline]
    pub fn fold(&mut self, row: &[Value], origin: &Origin, sign: Sign) {
        let context = origin.context();
        if !self.has_groups || !self.grouper.filter.holds(row, &context) {
            return;
        }
        let (slot, _) = self.grouper.group(&mut self.groups, row, &context);
        self.touch(slot);
        if self.excludes && sign == Sign::Accumulate {
            return self.to_fold.push(row, origin);
        }
        let due = if self.due_by_clock { origin.processing_time } else { origin.rank.0 };
        let place = Place { rank: origin.rank, due };
        self.grouper.fold((&mut self.groups, slot), (row, &context), &place, sign);
    }

    #[inline]
    fn touch(&mut self, slot: Slot) {
        if self.is_touched.len() <= slot as usize {
            self.is_touched.resize(slot as usize + 1, false);
        }
        if !std::mem::replace(&mut self.is_touched[slot as usize], true) {
            self.touched.push(slot);
        }
    }

    /// Emits a joined row, with its group's aggregates as they stand.
    #[inline]
    pub fn show(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        let context = origin.context();
        if !self.grouper.filter.holds(row, &context) {
            return Ok(());
        }
        if !self.is_event_time {
            self.results.set_event_time(origin.event_time);
        }
        if !self.has_groups {
            return self.results.push(row, cx);
        }
        let (slot, _) = self.grouper.group(&mut self.groups, row, &context);
        self.results.push_with_aggregates(row, (&mut self.groups, slot), cx)
    }

    /// Folds a joined row in, and emits it once the aggregates are complete.
    #[inline]
    pub fn add(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        if !self.has_groups {
            return self.show(row, origin, cx);
        }
        self.fold(row, origin, Sign::Accumulate);
        if !self.per_group {
            self.to_show.push(row, origin);
        }
        Ok(())
    }

    #[inline]
    pub fn finish(&mut self, cx: &mut Context) -> Result<()> {
        if self.touched.is_empty() && self.to_show.origins.is_empty() {
            return self.results.finish(cx);
        }
        if self.per_group {
            if self.touched.len() > 1 {
                self.groups.keys.sort(&mut self.touched);
            }
            self.results.push_groups(&mut self.groups, &self.touched, cx)?;
        } else {
            let rows = std::mem::take(&mut self.to_show);
            self.to_show = rows.drain(|row, origin| self.show(row, origin, cx))?;
        }
        self.results.finish(cx)?;
        if std::mem::take(&mut self.excludes) {
            self.to_fold = std::mem::take(&mut self.to_fold).drain(|row, origin| {
                self.fold(row, origin, Sign::Accumulate);
                Ok(())
            })?;
        }
        self.settle();
        Ok(())
    }

    pub fn dropped_all(&self) -> Option<&'static str> {
        self.grouper.filter.dropped_all().then_some("WHERE").or(self.results.dropped_all())
    }

    /// Forgets which groups were touched, and frees those that have emptied.
    #[inline]
    pub fn settle(&mut self) {
        for slot in self.touched.drain(..) {
            self.is_touched[slot as usize] = false;
            if self.groups.is_emptied(slot) || self.is_event_time {
                self.groups.remove(slot);
            }
        }
    }
}
