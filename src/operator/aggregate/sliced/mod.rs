//! Aggregates over TUMBLE, HOP, CUMULATE and RANGE BATCH, with accumulators for each slice of time.

mod units;

use anyhow::Result;

use super::{Grouper, Results};
use crate::descriptor::{Window, WindowAggregate, check_event_time};
use crate::expr::aggregate::{Leaving, Sign};
use crate::expr::{EvalContext, Expr};
use crate::operator::window::{Slices, WindowAssigner, clock_time, closing_time, passed, read_at};
use crate::operator::{Context, Operator, Units, Waiting};
use crate::state::{
    Entry, GroupTable, Journal, OwnedEntry, SlotTable, Spares, StateTable, Tables, Visit,
    table_names,
};
use crate::value::{Block, Type, Value, Zone};

pub struct SlicedAggregate {
    groups: SlicedGroups,
    /// For a HOP, the sum of the current slices. Each is added once and taken out once, however
    /// many windows it lies in.
    running: Option<GroupTable>,
    /// The column of a row's event time; none if rows go by their processing time.
    event_time: Option<usize>,
    read_at: Option<usize>,
    /// Processing time closes the windows.
    by_clock: bool,
    /// It is a RANGE BATCH.
    carries_over: bool,
    /// None if its rows are partial aggregates.
    grouper: Option<Grouper>,
    key_width: usize,
    /// Working a row's key out a second time gives the same, and calls nothing.
    has_portable_key: bool,
}

struct SlicedGroups {
    slices: Slices<GroupTable>,
    bytes: usize,
    /// What their tickets took at the last `save`, for each 1,024 of `bytes`.
    ticket_share: usize,
    spares: Spares,
}

impl SlicedGroups {
    /// Changes the groups of the slice that lies in these windows.
    #[inline]
    fn change(
        &mut self,
        windows: (i64, i64),
        how: impl FnOnce(&mut GroupTable) -> Result<()>,
    ) -> Result<()> {
        let groups = self.slices.waiting.entry(windows).or_insert_with(|| self.spares.take());
        self.bytes -= groups.bytes();
        let outcome = how(groups);
        self.bytes += groups.bytes();
        outcome
    }

    /// Where no slice leaves before the others, makes one of all that lie in a window. So a
    /// CUMULATE adds each slice once, and holds each group once.
    fn gather(&mut self, window: i64) -> Result<()> {
        while let Some(((first, last), slice)) = self.slices.take_waiting(window) {
            let Some(total) = self.slices.current.values_mut().next() else {
                self.slices.current.insert((last, first), slice);
                continue;
            };
            self.bytes -= total.bytes() + slice.bytes();
            total.combine(&slice, 0, Sign::Accumulate)?;
            self.bytes += total.bytes();
            self.spares.give_back(slice);
        }
        Ok(())
    }

    /// A batch's groups leave as the next one enters, so that one emits them too.
    fn carry_over(&mut self, mut groups: GroupTable, next: i64) -> Result<()> {
        groups
            .keys
            .slots()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|slot| _ = groups.turn_over(slot));
        if let Some(arrived) = self.slices.waiting.remove(&(next, next)) {
            self.bytes -= arrived.bytes();
            groups.combine(&arrived, 0, Sign::Accumulate)?;
        }
        if !groups.keys.is_empty() {
            self.bytes += groups.bytes();
            self.slices.waiting.insert((next, next), groups);
        }
        Ok(())
    }
}

/// The header is a group's, followed by the first and last of its slice's open windows.
impl StateTable for SlicedGroups {
    fn scan(&self, visit: &mut Visit) -> Result<()> {
        let mut room = OwnedEntry::default();
        self.slices.open().try_for_each(|((first, last), groups)| {
            groups
                .keys
                .slots()
                .try_for_each(|it| groups.visit(it, &[first, last], &mut room, visit))
        })
    }

    fn save(&mut self, journal: &Journal) -> Result<()> {
        // A window that closes changes the first of every slice in it, and none of their groups.
        journal.raise(1, self.slices.first_open());
        let mut room = OwnedEntry::default();
        self.slices.open().try_for_each(|((first, last), groups)| {
            groups.dirty.save(journal, groups.slot_count(), |slot, visit| {
                groups.visit(slot, &[first, last], &mut room, visit)
            })
        })?;
        let saved: usize = self.slices.open().map(|(_, groups)| groups.saved_bytes()).sum();
        self.ticket_share = saved.saturating_sub(self.bytes) * 1024 / self.bytes.max(1);
        Ok(())
    }

    fn unsaved(&self) -> usize {
        self.slices.open().map(|(_, groups)| groups.unsaved()).sum()
    }

    fn put(&mut self, entry: Entry) -> Result<()> {
        let [_, first, last] = entry.numbers()?;
        self.change((first, last), |groups| groups.restore(entry).map(drop))
    }
}

impl SlicedAggregate {
    pub fn new(spec: &WindowAggregate, types: &[Type], zone: &Zone) -> Result<SlicedAggregate> {
        let (assigner, key_width) = (WindowAssigner::new(&spec.window, zone)?, spec.group_by.len());
        let table = |leaving| GroupTable::new(key_width, &spec.aggregates, leaving);
        let grouper = || Grouper::new(&spec.filter, &spec.group_by, &spec.aggregates, types, zone);
        let event_time = spec.event_time.map(|at| if spec.merges { key_width } else { at });
        let read_at = spec.read_at.map(|at| if spec.merges { key_width + 1 } else { at });
        check_event_time(event_time, types)?;
        check_event_time(read_at, types)?;
        Ok(SlicedAggregate {
            running: assigner.slides().then(|| table(Leaving::InOrder)).transpose()?,
            groups: SlicedGroups {
                slices: Slices::new(assigner),
                bytes: 0,
                ticket_share: 0,
                spares: Spares::new(table(Leaving::Never)?),
            },
            event_time,
            read_at,
            by_clock: spec.by_clock(),
            carries_over: matches!(spec.window, Window::RangeBatch { .. }),
            grouper: (!spec.merges).then(grouper).transpose()?,
            key_width,
            has_portable_key: spec.group_by.iter().all(Expr::is_portable),
        })
    }

    #[inline]
    fn add(&mut self, row: &[Value], cx: &mut Context) -> Result<()> {
        let context = EvalContext::at(cx.processing_time);
        if self.grouper.as_mut().is_some_and(|it| !it.filter.holds(row, &context)) {
            return Ok(());
        }
        let windows = match self.event_time {
            Some(column) => {
                let (passed, read_at) = (passed(cx.now, self.by_clock), read_at(row, self.read_at));
                self.groups.slices.assign(&row[column], passed, read_at)
            }
            None => self.groups.slices.assign(&Value::Long(clock_time(cx)), i64::MIN, None),
        };
        // A partial aggregate's accumulators follow its key, and such times as it has.
        let exported = self.read_at.or(self.event_time).map_or(self.key_width, |last| last + 1);
        match (windows, &mut self.grouper) {
            (Ok(None), _) => Ok(()),
            (Ok(Some(windows)), Some(grouper)) => self.groups.change(windows, |groups| {
                let (slot, _) = grouper.group(groups, row, &context);
                grouper.add((groups, slot), (row, &context), cx.next_number());
                Ok(())
            }),
            (Ok(Some(windows)), None) => {
                self.groups.change(windows, |it| it.merge(&row[..self.key_width], &row[exported..]))
            }
            (Err(reason), Some(_)) => cx.reject(reason, row),
            // Once for each row in it, so that the count is the same.
            (Err(reason), None) => (0..row[exported].millis().unwrap_or(1))
                .try_for_each(|_| cx.reject(reason, &row[..exported])),
        }
    }

    fn close_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        while let Some(window) = self.groups.slices.next_due(time) {
            self.close(window, cx)?;
        }
        Ok(())
    }

    fn close(&mut self, window: i64, cx: &mut Context) -> Result<()> {
        let bounds = self.groups.slices.assigner.bounds(window);
        let processing_time = closing_time(bounds.closes, self.by_clock, cx);
        let results =
            Results { bounds, processing_time, key_width: self.key_width, partition: &[] };
        let repeats = self.groups.slices.assigner.repeats(window);
        let mut emit = |groups: &mut GroupTable| match repeats {
            true => Ok(()),
            false => results.emit(groups, &groups.keys.sorted_slots(), cx),
        };
        if let Some(running) = &mut self.running {
            while let Some((last, slice)) = self.groups.slices.admit(window) {
                running.combine(slice, last, Sign::Accumulate)?;
            }
            emit(running)?;
        } else {
            self.groups.gather(window)?;
            for total in self.groups.slices.current.values_mut() {
                self.groups.bytes -= total.bytes();
                emit(total)?;
                self.groups.bytes += total.bytes();
            }
        }
        while let Some(slice) = self.groups.slices.retire(window) {
            self.groups.bytes -= slice.bytes();
            self.running.iter_mut().try_for_each(|it| it.combine(&slice, window, Sign::Retract))?;
            if self.carries_over {
                self.groups.carry_over(slice, window + 1)?;
            } else {
                self.groups.spares.give_back(slice);
            }
        }
        Ok(())
    }
}

impl Operator for SlicedAggregate {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        rows.rows().try_for_each(|row| self.add(row, cx))
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.close_until(self.horizon(cx.now), cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        if !self.carries_over {
            return self.close_until(i64::MAX, cx);
        }
        self.groups.slices.next_due(i64::MAX).map_or(Ok(()), |open| self.close(open, cx))
    }

    fn waiting(&self) -> Waiting {
        Waiting::of(!self.by_clock && !self.groups.slices.is_empty(), false)
    }

    fn state_bytes(&self) -> usize {
        let SlicedGroups { bytes, ticket_share, .. } = self.groups;
        bytes + bytes / 1024 * ticket_share + self.running.as_ref().map_or(0, GroupTable::bytes)
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::GROUPS.into(), &mut self.groups)]
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.grouper.as_ref()?.filter.dropped_all().then_some("filter")
    }
}
