//! TUMBLE, HOP and RANGE BATCH with a row for each group: accumulators for each slice, and no rows.

use anyhow::Result;

use super::slices::Slices;
use super::{CLOSED, Calendar, closing};
use crate::expr::Context;
use crate::expr::aggregate::Leaving;
use crate::operator::driver::{Machine, NO_TIME, Turn, usable_time};
use crate::operator::groups::{Grouper, Groups, Spares};
use crate::operator::saved::{Entry, Saver, Scope, misfit};
use crate::operator::select::Results;
use crate::operator::shape::TIME_LIMIT;
use crate::operator::spec::Query;
use crate::value::{Value, Zone};

pub struct SpanTotals {
    slices: Slices<Groups>,
    slice_bytes: usize,
    spares: Spares,
    /// For a HOP, the sum of the current slices. Each is added once and taken out once, however
    /// many spans it lies in.
    running: Option<Groups>,
    /// The column of a row's event time; none if the clock drives the window.
    event_time: Option<usize>,
    /// Rows are `Partial`'s.
    merges: bool,
    grouper: Grouper,
    results: Results,
}

impl SpanTotals {
    pub fn new(query: &Query, zone: &Zone) -> Result<SpanTotals> {
        let side = &query.sides[0];
        let calendar = Calendar::new(&side.window, zone)?;
        let event_time = side.event_time.filter(|_| side.window.is_span());
        let running = (!calendar.tumbles()).then(|| Groups::new(query, Leaving::InOrder, 0));
        Ok(SpanTotals {
            slices: Slices::new(calendar),
            slice_bytes: 0,
            spares: Spares::new(query)?,
            running: running.transpose()?,
            event_time: event_time.map(|at| if query.partial { query.group_by.len() } else { at }),
            merges: query.partial,
            grouper: Grouper::new(query, zone)?,
            results: Results::new(query, zone)?,
        })
    }

    /// Where a partial row's accumulators start: after its key, and its time if it has one.
    fn state_at(&self) -> usize {
        self.grouper.key.width() + usize::from(self.event_time.is_some())
    }

    /// A partial row is rejected once for each row in it, so that the count is the same.
    fn reject(&self, reason: &str, row: &[Value], turn: &mut Turn) -> Result<()> {
        if !self.merges {
            return turn.out.reject(reason, row);
        }
        let (row, state) = row.split_at(self.state_at());
        (0..state[0].millis().unwrap_or(1)).try_for_each(|_| turn.out.reject(reason, row))
    }

    fn close_until(&mut self, time: i64, turn: &mut Turn) -> Result<()> {
        while let Some(span) = self.slices.next_due(time) {
            self.close(span, turn)?;
        }
        Ok(())
    }

    fn close(&mut self, span: i64, turn: &mut Turn) -> Result<()> {
        let (start, end) = (self.slices.calendar.start(span), self.slices.calendar.end(span));
        let by_clock = self.event_time.is_none();
        let clock = if by_clock { turn.now.clock.min(end) } else { turn.now.clock };
        let mut emit = |groups: &mut Groups| {
            let slots = groups.keys.sorted_slots();
            self.results
                .update(&closing(start, end, clock), groups, &slots, turn.out)
                .map(|()| slots)
        };
        while let Some((last, slice)) = self.slices.admit(span) {
            self.running.iter_mut().try_for_each(|running| running.absorb(slice, last))?;
        }
        self.running.as_mut().map(&mut emit).transpose()?;
        while let Some(mut slice) = self.slices.retire(span) {
            self.slice_bytes -= slice.bytes();
            if let Some(running) = &mut self.running {
                running.release(&slice, span)?;
                self.spares.give_back(slice);
                continue;
            }
            let slots = emit(&mut slice)?;
            if by_clock {
                // These groups leave as the next batch enters, so that batch emits them too.
                slots.into_iter().for_each(|slot| _ = slice.turn_over(slot));
                if let Some(next) = self.slices.waiting.remove(&(span + 1, span + 1)) {
                    self.slice_bytes -= next.bytes();
                    slice.absorb(&next, 0)?;
                }
                if slice.keys.len() > 0 {
                    self.slice_bytes += slice.bytes();
                    self.slices.waiting.insert((span + 1, span + 1), slice);
                }
            } else {
                self.spares.give_back(slice);
            }
        }
        Ok(())
    }

    /// Changes the groups of the slice that lies in these spans.
    #[inline]
    fn change(
        &mut self,
        spans: (i64, i64),
        how: impl FnOnce(&mut Grouper, &mut Groups) -> Result<()>,
    ) -> Result<()> {
        let groups = self.slices.waiting.entry(spans).or_insert_with(|| self.spares.take());
        self.slice_bytes -= groups.bytes();
        let outcome = how(&mut self.grouper, groups);
        self.slice_bytes += groups.bytes();
        outcome
    }
}

impl Machine for SpanTotals {
    fn row(&mut self, _: &[usize], row: &[Value], stamp: i64, turn: &mut Turn) -> Result<()> {
        let time = match self.event_time {
            Some(column) => usable_time(&row[column]),
            None => Some(stamp.max(turn.now.clock).clamp(-TIME_LIMIT, TIME_LIMIT)),
        };
        let Some(time) = time else { return self.reject(NO_TIME, row, turn) };
        let slice = *self.slices.calendar.slice(time);
        let context = Context { clock: stamp, ..Context::default() };
        if slice.is_gap() || !self.merges && !self.grouper.filter.holds(row, &context) {
            return Ok(());
        }
        if self.event_time.is_some() && slice.closes <= turn.now.watermark {
            return self.reject(CLOSED, row, turn);
        }
        if self.merges {
            let (key, state) = (&row[..self.grouper.key.width()], &row[self.state_at()..]);
            return self.change((slice.first, slice.last), |_, it| it.merge(key, state).map(drop));
        }
        self.change((slice.first, slice.last), |grouper, groups| {
            let (slot, _) = grouper.group(groups, row, &context);
            grouper.add((groups, slot), (row, &context), turn.next_number());
            Ok(())
        })
    }

    fn advance(&mut self, turn: &mut Turn) -> Result<()> {
        let time = if self.event_time.is_some() { turn.now.watermark } else { turn.now.clock };
        self.close_until(time, turn)
    }

    fn end(&mut self, turn: &mut Turn) -> Result<()> {
        if self.event_time.is_some() {
            return self.close_until(i64::MAX, turn);
        }
        self.slices.next_due(i64::MAX).map_or(Ok(()), |open| self.close(open, turn))
    }

    fn awaits_watermark(&self) -> bool {
        self.event_time.is_some() && !self.slices.is_empty()
    }

    fn bytes(&self) -> usize {
        self.slice_bytes + self.running.as_ref().map_or(0, Groups::bytes)
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        self.slices.to_save().try_for_each(|(scope, groups)| {
            self.grouper.save(groups, groups.keys.slots(), &scope, saver)
        })
    }

    fn load(&mut self, entry: Entry) -> Result<()> {
        let Entry::Group { scope: Scope::Spans { first, last }, key, state } = entry else {
            return Err(misfit());
        };
        self.change((first, last), |_, groups| groups.merge(&key, &state).map(drop))
    }
}
