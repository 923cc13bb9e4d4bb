//! Queries whose windows hold rows and go by counts, the clock or a trigger, joined or not.

mod input;
mod measure;
mod policies;
mod previous;

use anyhow::Result;

use super::Evaluator;
use super::contents::Contents;
use crate::descriptor::{CqlSelect, Window};
use crate::expr::EvalContext;
use crate::operator::join::Change;
use crate::operator::window::NO_TIME;
use crate::operator::{Context, Lookup};
use crate::state::Tables;
use crate::value::{Value, Zone};
use input::InputWindow;
pub use measure::{BatchRule, Fill, Measure};
pub use previous::Previous;

/// A row's tag, unless it is in a batch that is still open.
const ENTERED: i64 = 1;

pub struct Windowed {
    windows: Vec<InputWindow>,
    contents: Contents,
    previous: Option<Previous>,
    /// Of its `RANGE t BATCH`, which `window_start()` then speaks of.
    batch_length: Option<i64>,
    /// A sorted window's row can be due as soon as it arrives.
    has_sorted: bool,
    ending: bool,
}

impl Windowed {
    pub fn new(
        query: &CqlSelect,
        zone: &Zone,
        lookup: Option<Box<dyn Lookup>>,
    ) -> Result<Windowed> {
        let contents = Contents::new(query, zone, lookup)?;
        let window = |input| InputWindow::new(query, input, zone);
        Ok(Windowed {
            windows: (0..query.inputs.len()).map(window).collect::<Result<_>>()?,
            contents,
            previous: Previous::new(query, zone)?,
            batch_length: query.inputs.iter().find_map(|input| match input.window {
                Window::RangeBatch { length } => Some(length),
                _ => None,
            }),
            has_sorted: query.inputs.iter().any(|input| input.window.is_sorted()),
            ending: false,
        })
    }

    fn has_changes(&self) -> bool {
        self.contents.changes.iter().any(|it| !it.entering.is_empty() || !it.leaving.is_empty())
    }

    /// Makes one update of the changes, and clears them. Rows that have just arrived have
    /// numbers from `since` on.
    fn update(&mut self, time: i64, since: i64, cx: &mut Context) -> Result<()> {
        let Contents { rows, changes, .. } = &mut self.contents;
        let mut context =
            EvalContext { clock: time, event_time: i64::MIN, ..EvalContext::default() };
        let mut excludes = false;
        for ((window, rows), change) in self.windows.iter().zip(&mut *rows).zip(&*changes) {
            for &slot in &change.entering {
                rows.set_tag(slot, ENTERED);
                let origin = rows.origin_mut(slot);
                if window.is_batch {
                    origin.rank = (cx.next_number(), 0);
                }
                context.event_time = context.event_time.max(origin.event_time);
                excludes |= window.exclude_now;
            }
        }
        match &mut self.previous {
            Some(it) if self.windows[0].is_batch => {
                it.fill_batch(&changes[0].entering, &mut rows[0])
            }
            Some(it) => it.slide(&changes[0], &mut rows[0]),
            None => {}
        }
        if let Some(length) = self.batch_length {
            // The batch that has last closed; at the end of input, that is the current one.
            let inside = if self.ending { time } else { time.saturating_sub(length) };
            context.window_start = inside.saturating_sub(inside.rem_euclid(length));
            context.window_end = context.window_start.saturating_add(length);
        }
        self.contents.update(&context, since, excludes, cx)?;

        let Contents { rows, changes, .. } = &mut self.contents;
        for ((window, rows), change) in self.windows.iter().zip(rows).zip(changes) {
            let gone = if window.holds { &change.leaving } else { &change.entering };
            gone.iter().for_each(|slot| rows.remove(*slot));
            change.clear();
        }
        Ok(())
    }

    /// Makes updates of changes that span all partitions: one for each, unless inputs are joined.
    fn update_partitions(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        if self.windows.len() > 1 || !self.windows[0].is_partitioned() {
            return self.update(time, cx.last_number() + 1, cx);
        }
        let parts = self.windows[0].by_partition(&self.contents.changes[0], &self.contents.rows[0]);
        self.contents.changes[0].clear();
        for partition in parts.chunk_by(|a, b| a.partition == b.partition) {
            let Change { entering, leaving } = &mut self.contents.changes[0];
            for part in partition {
                if part.enters { entering.push(part.slot) } else { leaving.push(part.slot) }
            }
            self.update(time, cx.last_number() + 1, cx)?;
        }
        Ok(())
    }

    /// Makes the updates that the clock has reached, with processing times from `earliest` on.
    fn fire(&mut self, earliest: i64, cx: &mut Context) -> Result<()> {
        while let Some(instant) = self.windows.iter().filter_map(|it| it.policy.due()).min()
            && instant <= cx.now.processing_time
        {
            for (window, change) in self.windows.iter_mut().zip(&mut self.contents.changes) {
                if window.policy.due() == Some(instant) {
                    window.policy.fire(change);
                }
            }
            self.update_partitions(instant.max(earliest), cx)?;
        }
        Ok(())
    }
}

impl Evaluator for Windowed {
    fn row(&mut self, inputs: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        let (since, time) = (cx.last_number() + 1, cx.processing_time);
        let mut refused = false;
        for &input in inputs {
            let (rows, change) =
                (&mut self.contents.rows[input], &mut self.contents.changes[input]);
            let origin = cx.origin(row, self.windows[input].event_time);
            refused |= !self.windows[input].arrive(row, origin, rows, change);
        }
        if refused {
            cx.reject(NO_TIME, row)?;
        }
        if self.has_changes() {
            self.update(time, since, cx)?;
        }
        if self.has_sorted { self.fire(time, cx) } else { Ok(()) }
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.fire(i64::MIN, cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.ending = true;
        for round in 0.. {
            for (window, change) in self.windows.iter_mut().zip(&mut self.contents.changes) {
                if !window.outlasts_input {
                    window.policy.end(round, change);
                }
            }
            if !self.has_changes() {
                break;
            }
            self.update_partitions(cx.now.processing_time, cx)?;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let windows: usize = self.windows.iter().map(|window| window.policy.bytes()).sum();
        windows + self.contents.bytes() + self.previous.as_ref().map_or(0, Previous::bytes)
    }

    fn tables(&mut self) -> Tables<'_> {
        self.contents.tables()
    }

    fn restored(&mut self) -> Result<()> {
        let Contents { rows, changes, .. } = &mut self.contents;
        for ((window, rows), change) in self.windows.iter_mut().zip(&mut *rows).zip(&mut *changes) {
            for slot in rows.take_restored() {
                let has_entered = rows.tag(slot) == ENTERED;
                if has_entered && !window.holds {
                    // The query was edited, and has no more use for it.
                    rows.remove(slot);
                    continue;
                }
                window.restore(slot, rows)?;
                change.entering.extend(has_entered.then_some(slot));
            }
        }
        if let Some(previous) = self.previous.as_mut().filter(|_| !self.windows[0].is_batch) {
            changes[0].entering.iter().for_each(|slot| previous.restore(*slot, &rows[0]));
        }
        self.contents.restore()?;
        self.contents.changes.fill_with(Change::default);
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.contents.select.dropped_all()
    }
}
