//! Holds rows until their TUMBLE or HOP closes: all of them, or those that can still be emitted.

use anyhow::{Result, ensure};

use super::{Slices, WindowAssigner, read_at};
use crate::descriptor::{self, check_event_time};
use crate::expr::EvalContext;
use crate::operator::rank::{Contest, Ranking, Verdict};
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{Entry, Origin, RowTable, Slot, Tables, table_names};
use crate::value::{Block, Type, Value, Zone};

pub struct WindowRows {
    event_time: usize,
    read_at: Option<usize>,
    keep: Option<Ranking>,
    /// A row's tag is the first of its windows that is still open.
    rows: RowTable,
    /// The best rows of a window are among the best of its slices.
    slices: Slices<Slice>,
}

enum Slice {
    All(Vec<Slot>),
    Best(Box<Contest<Slot>>),
}

impl Slice {
    fn new(keep: &Option<Ranking>) -> Slice {
        keep.as_ref().map_or(Slice::All(Vec::new()), |it| Slice::Best(Box::new(it.contest())))
    }

    fn append_to(&self, slots: &mut Vec<Slot>) {
        match self {
            Slice::All(all) => slots.extend(all),
            Slice::Best(contest) => slots.extend(contest.items()),
        }
    }
}

impl WindowRows {
    pub fn new(spec: &descriptor::WindowRows, types: &[Type], zone: &Zone) -> Result<WindowRows> {
        ensure!(spec.window.is_event_time(), "its window does not go by event time");
        check_event_time(Some(spec.event_time), types)?;
        check_event_time(spec.read_at, types)?;
        Ok(WindowRows {
            event_time: spec.event_time,
            read_at: spec.read_at,
            keep: spec.keep.as_ref().map(|it| Ranking::new(it, types, zone)).transpose()?,
            rows: RowTable::new(types.len()),
            slices: Slices::new(WindowAssigner::new(&spec.window, zone)?),
        })
    }

    /// Gives a slice the row that `hold` stores, unless others beat it. Says whether it did.
    #[inline]
    fn offer(
        &mut self,
        windows: (i64, i64),
        row: &[Value],
        hold: impl FnOnce(&mut RowTable) -> Slot,
    ) -> bool {
        let slice = self.slices.waiting.entry(windows).or_insert_with(|| Slice::new(&self.keep));
        match (slice, &mut self.keep) {
            (Slice::All(slots), _) => slots.push(hold(&mut self.rows)),
            (Slice::Best(contest), Some(ranking)) => {
                let context = EvalContext::default();
                match contest.offer_forgetting(ranking, (row, &context), || hold(&mut self.rows)) {
                    Verdict::Dropped => return false,
                    Verdict::Kept => {}
                    Verdict::Replaced(beaten) => self.rows.remove(beaten),
                }
            }
            (Slice::Best(_), None) => unreachable!("a contest has a ranking"),
        }
        true
    }

    fn close_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        let mut slots = Vec::new();
        while let Some(window) = self.slices.next_due(time) {
            while self.slices.admit(window).is_some() {}
            self.slices.current.values().for_each(|slice| slice.append_to(&mut slots));
            self.rows.sort_by_rank(&mut slots);
            let bounds = self.slices.assigner.bounds(window);
            for slot in slots.drain(..) {
                self.rows.raise_tag(slot, window + 1);
                bounds.emit(self.rows.get(slot), cx.now.processing_time, cx)?;
            }
            std::iter::from_fn(|| self.slices.retire(window))
                .for_each(|it| it.append_to(&mut slots));
            slots.drain(..).for_each(|slot| self.rows.remove(slot));
        }
        Ok(())
    }
}

impl Operator for WindowRows {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        let column = self.event_time;
        for row in rows.rows() {
            match self.slices.assign(&row[column], cx.now.watermark, read_at(row, self.read_at)) {
                Ok(Some(windows)) => {
                    self.offer(windows, row, |rows| {
                        let slot = rows.insert(row, cx.origin(row, Some(column)));
                        rows.set_tag(slot, windows.0);
                        slot
                    });
                }
                Ok(None) => {}
                Err(reason) => cx.reject(reason, row)?,
            }
        }
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.close_until(cx.now.watermark, cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.close_until(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(!self.slices.is_empty(), false)
    }

    fn state_bytes(&self) -> usize {
        // A contest has about as much again for each row, in its keys.
        self.rows.bytes() * if self.keep.is_some() { 2 } else { 1 }
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.rows)]
    }

    fn restored(&mut self) -> Result<()> {
        let mut slots = self.rows.take_restored();
        let first = slots.iter().map(|slot| self.rows.tag(*slot)).min().unwrap_or(i64::MAX);
        self.slices.go_back_to(first).for_each(|slice| slice.append_to(&mut slots));
        self.rows.sort_by_rank(&mut slots);
        for slot in slots {
            let windows =
                self.slices.reassign(self.rows.origin(slot).event_time, self.rows.tag(slot));
            let row = self.rows.get(slot).to_vec();
            if !self.offer(windows, &row, |_| slot) {
                self.rows.remove(slot);
            }
        }
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

/// Each row is a unit, so that a window's come back in order of arrival.
impl Units for WindowRows {
    fn unit_of_row(&mut self, _: usize, _: &[Value], _: i64, _: &mut Unit) {}

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (Origin { rank, .. }, window) = Origin::of(entry)?;
        unit.push_numbers([rank.0, rank.1]);
        Ok(Due::at(self.slices.assigner.end(window), Waiting::ToEmit))
    }

    fn horizon(&self, now: Time) -> i64 {
        now.watermark
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close_until(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
