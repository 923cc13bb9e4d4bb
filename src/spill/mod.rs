//! State that is larger than memory.
//!
//! An operator runs as it always does until its task is over its budget. Then all of its entries go
//! to disk, and an empty operator takes its place. From there on, a [unit](crate::operator::Units)
//! comes back just before a row needs it, or when it is due. What is in constant use thus makes one
//! trip for each budget's worth of other state, and no table has to know which of its keys are cold.

mod budget;
mod cold;
mod store;
mod tables;

use std::rc::Rc;

use anyhow::Result;

use crate::operator::{Context, Ending, Operator, Waiting};
use crate::settings::STATE_MEMORY;
use crate::state::{Journal, Tables};
use crate::value::Block;
use budget::Share;
pub use budget::{Budget, divide_among_components, settle_on_cluster};
use cold::{Cold, Reached, units};
use store::Agenda;

/// An operator before this one can emit any number of rows with no `advance` between. So the budget
/// is also checked after so many rows, and then may be passed by so many bytes.
const CHECK_ROWS: usize = 256;
const SLACK_BYTES: usize = 4 << 20;
/// Large units move to disk and back no faster than so many of their values for each row. Where
/// all rows need them, as they do a count of distinct values, nothing else would get done.
const VALUES_PER_ROW: usize = 16;

/// Makes an empty operator.
pub type Build = Box<dyn Fn() -> Result<Box<dyn Operator>>>;

struct Spilling {
    hot: Box<dyn Operator>,
    /// None while all state is in memory.
    cold: Option<Cold>,
    build: Build,
    share: Share,
    /// For each table; none without checkpoints.
    journals: Vec<Option<Journal>>,
    /// Nothing has entered `hot` since it was built.
    is_fresh: bool,
    /// How far the units on disk have been run.
    reached: i64,
    unchecked_rows: usize,
    /// The values of large units that have come back, and that rows have yet to make up for. None
    /// if `hot` has taken in no such unit.
    debt: Option<usize>,
    has_warned: bool,
    is_loaded: bool,
    /// An earlier operator's clauses have let rows pass.
    has_passed_rows: bool,
}

/// Builds an operator, which keeps within a budget if its kind allows.
pub fn within(budget: &Rc<Budget>, build: Build) -> Result<Box<dyn Operator>> {
    let mut operator = build()?;
    if operator.units().is_none() {
        return Ok(operator);
    }
    let journals = vec![None; operator.tables().len()];
    Ok(Box::new(Spilling {
        hot: operator,
        cold: None,
        build,
        share: Share::new(budget.clone()),
        journals,
        is_fresh: true,
        reached: i64::MIN,
        unchecked_rows: 0,
        debt: None,
        has_warned: false,
        is_loaded: false,
        has_passed_rows: false,
    }))
}

impl Spilling {
    /// Whether it is to be emptied, if the budget may be passed by `slack`.
    fn is_over(&mut self, slack: usize) -> bool {
        let own = self.state_bytes();
        let all = self.share.report(own);
        let Budget { bytes, max_bytes, .. } = *self.share.budget;
        let index = self.cold.as_ref().map_or(0, |cold| cold.store().index_bytes());
        if all <= bytes.saturating_add(slack) || own - index <= self.share.least() || self.is_fresh
        {
            return false;
        }
        // Near the limit, slowness beats failure. Past it, what rows need at once does not fit.
        let stays =
            self.debt.is_some_and(|debt| debt > 0 && all <= max_bytes / 2 || all > max_bytes);
        if stays
            && all / 2 > bytes.max(SLACK_BYTES)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            log::warn!(
                "state takes {all} bytes of memory, past {STATE_MEMORY} ({bytes}), because rows keep \
                 needing keys that each hold much of it"
            );
        }
        !stays
    }

    /// Moves all entries to disk. The operator must have nothing to flush.
    fn empty(&mut self, reached: Reached, is_split: bool) -> Result<()> {
        let old = std::mem::replace(&mut self.hot, (self.build)()?);
        self.has_passed_rows |= old.dropped_all().is_none();
        let cold = match &mut self.cold {
            Some(cold) => cold,
            none => none.insert(Cold::new((self.build)()?, &self.share.budget.folder)?),
        };
        cold.add(old, &self.journals, reached, is_split)?;
        (self.is_fresh, self.debt) = (true, None);
        self.cold.take_if(|cold| cold.is_empty());
        self.share.report(self.state_bytes());
        Ok(())
    }

    fn evict(&mut self, reached: Reached, cx: &mut Context) -> Result<()> {
        self.hot.flush(cx)?;
        self.empty(reached, false)?;
        if self.is_loaded { self.hot.loaded(cx) } else { Ok(()) }
    }

    /// Brings back what has been taken from the disk.
    fn thaw(&mut self) -> Result<()> {
        if let Some(cold) = &mut self.cold
            && let Some(large) = cold.thaw(&mut *self.hot, &self.journals)?
        {
            self.is_fresh = false;
            if large > 0 {
                *self.debt.get_or_insert(0) += large;
            }
        }
        Ok(())
    }

    fn next_due(&mut self, agenda: Agenda, limit: i64) -> Result<Option<i64>> {
        self.cold.as_mut().map_or(Ok(None), |cold| cold.next_due(agenda, limit))
    }

    /// Brings back the first of the units that are due, as many as fit a small part of the budget.
    fn thaw_due(&mut self, agenda: Agenda, limit: i64) -> Result<()> {
        let bytes = (self.share.least() / 32).min(256 << 10);
        self.cold.iter_mut().try_for_each(|cold| cold.take_due(agenda, limit, bytes))?;
        self.thaw()
    }

    /// Runs the operator, in order, until all that is still due by `limit` is in memory.
    fn catch_up(&mut self, limit: i64, cx: &mut Context) -> Result<()> {
        while let Some(first) = self.next_due(Agenda::Work, limit)? {
            self.hot.flush(cx)?;
            let was_fresh = self.is_fresh;
            self.thaw_due(Agenda::Work, limit)?;
            let Some(next) = self.next_due(Agenda::Work, limit)? else { break };
            // More is due at one time than comes back at once, as when a large window closes. It has
            // to go by name, so the operator may then hold nothing but the next few units.
            let is_crowded = next == first;
            let work = if is_crowded && was_fresh { next } else { next - 1 };
            units(&mut *self.hot)?.run_until(work, cx)?;
            if is_crowded || self.is_over(0) {
                self.evict(Reached { work, ..Reached::NOTHING }, cx)?;
            }
        }
        self.reached = limit;
        Ok(())
    }

    /// Does what `finish` or `loaded` would, with units on disk.
    fn end(&mut self, cx: &mut Context) -> Result<()> {
        let limit = match units(&mut *self.hot)?.ending() {
            Ending::Nothing => None,
            Ending::All => Some(i64::MAX),
            Ending::Earliest => {
                self.evict(Reached { work: self.reached, ..Reached::NOTHING }, cx)?;
                self.next_due(Agenda::Work, i64::MAX)?
            }
        };
        let Some(limit) = limit else { return Ok(()) };
        self.catch_up(limit, cx)?;
        units(&mut *self.hot)?.run_until(limit, cx)?;
        self.cold.take_if(|cold| cold.is_empty());
        Ok(())
    }
}

impl Operator for Spilling {
    fn process(&mut self, input: usize, rows: Block, cx: &mut Context) -> Result<()> {
        if self.unchecked_rows >= CHECK_ROWS && !rows.is_empty() {
            if !self.is_over(SLACK_BYTES) {
                self.unchecked_rows = 0;
            } else if units(&mut *self.hot)?.can_pause_before(rows.row(0)) {
                self.advance(cx)?;
            }
        }
        if let Some(cold) = &mut self.cold {
            let units = units(&mut *self.hot)?;
            for row in rows.rows() {
                cold.take(|unit| units.unit_of_row(input, row, cx.processing_time, unit))?;
            }
            self.thaw()?;
        }
        self.is_fresh = false;
        self.unchecked_rows += rows.len();
        self.debt = self.debt.map(|debt| debt.saturating_sub(rows.len() * VALUES_PER_ROW));
        self.hot.process(input, rows, cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.hot.flush(cx)
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.unchecked_rows = 0;
        let reached = Reached::at(cx.now, units(&mut *self.hot)?);
        self.catch_up(reached.work, cx)?;
        loop {
            self.hot.advance(cx)?;
            if self.is_over(0) {
                self.evict(reached, cx)?;
            }
            if self.next_due(Agenda::Expiry, reached.expiry)?.is_none() {
                self.cold.take_if(|cold| cold.is_empty());
                return Ok(());
            }
            self.thaw_due(Agenda::Expiry, reached.expiry)?;
        }
    }

    fn loaded(&mut self, cx: &mut Context) -> Result<()> {
        if self.cold.is_some() {
            self.end(cx)?;
        }
        self.is_loaded = true;
        self.hot.loaded(cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.cold.take_if(|cold| cold.is_empty());
        if self.cold.is_some() { self.end(cx) } else { self.hot.finish(cx) }
    }

    fn waiting(&self) -> Waiting {
        let cold = self.cold.as_ref().map_or(Waiting::No, |cold| cold.waiting(self.reached));
        cold.max(self.hot.waiting())
    }

    fn state_bytes(&self) -> usize {
        let store = self.cold.as_ref().map(Cold::store);
        self.hot.state_bytes() + store.map_or(0, |it| it.index_bytes() + it.cache_bytes())
    }

    fn disk_bytes(&self) -> u64 {
        self.cold.as_ref().map_or(0, |cold| cold.store().disk_bytes())
    }

    fn with_tables(&mut self, work: &mut dyn FnMut(Tables) -> Result<()>) -> Result<()> {
        tables::lend(self, work)
    }

    fn restored(&mut self) -> Result<()> {
        // Entries came in any order, so those in memory may be parts of keys that are on disk.
        if self.cold.is_some() { self.empty(Reached::NOTHING, true) } else { self.hot.restored() }
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.hot.dropped_all().filter(|_| !self.has_passed_rows)
    }
}
