//! The best rows of each key in each window. It holds at most twice those that can still win.

use std::cmp::Ordering;

use anyhow::Result;

use super::attached::AttachedWindows;
use crate::descriptor::{self, Numbering, Order, check_event_time, columns_at};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::operator::row_order::RowOrder;
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{
    Entry, KeyTable, Origin, RowTable, SHORT_LIST_BYTES, Slot, Tables, table_names,
};
use crate::value::{Block, Type, Value, Zone};

pub struct WindowTopN {
    key: ExprList,
    window_time: usize,
    windows: AttachedWindows<Groups>,
    /// Of all windows' keys and groups.
    group_bytes: usize,
    judge: Judge,
}

struct Groups {
    keys: KeyTable,
    groups: Vec<Group>,
}

impl Groups {
    fn bytes(&self) -> usize {
        self.keys.bytes() + self.groups.len() * (size_of::<Group>() + SHORT_LIST_BYTES)
    }
}

/// Rows are sorted and cut only when their number has doubled, so each costs a logarithm however
/// many are kept.
#[derive(Default)]
struct Group {
    rows: Vec<Slot>,
    /// How many were left by the last cut. They come first, in order.
    sorted: usize,
    /// No row that comes after the last of those can win.
    is_full: bool,
}

struct Judge {
    order: Order,
    by: RowOrder,
    /// A row's event time is its window's.
    rows: RowTable,
}

impl Judge {
    /// Whether a row that has just arrived can be among its group's best.
    #[inline]
    fn can_win(&self, group: &Group, row: &[Value]) -> bool {
        let last = group.rows[..group.sorted].last().filter(|_| group.is_full);
        last.is_none_or(|last| match self.by.compare(row, self.rows.get(*last)) {
            Ordering::Equal => {
                self.order.newest_first || self.order.numbering != Numbering::RowNumber
            }
            order => order.is_lt(),
        })
    }

    fn add(&mut self, group: &mut Group, slot: Slot) {
        group.rows.push(slot);
        if group.rows.len() >= 2 * group.sorted {
            self.cut(group);
        }
    }

    /// Sorts a group, and drops the rows whose ranks are past the last.
    fn cut(&mut self, group: &mut Group) {
        let rows = &self.rows;
        group.rows.sort_by(|a, b| {
            let arrival = rows.origin(*a).rank.cmp(&rows.origin(*b).rank);
            let arrival = if self.order.newest_first { arrival.reverse() } else { arrival };
            self.by.compare(rows.get(*a), rows.get(*b)).then(arrival)
        });
        let ranks = self.ranks(&group.rows).take_while(|rank| *rank <= self.order.last);
        let (kept, last_rank) = ranks.fold((0, 0), |(kept, _), rank| (kept + 1, rank));
        group.rows.drain(kept..).for_each(|slot| self.rows.remove(slot));
        let taken =
            if self.order.numbering == Numbering::DenseRank { last_rank } else { kept as u64 };
        (group.sorted, group.is_full) = (kept, taken >= self.order.last);
    }

    /// The rank of each of some sorted rows.
    fn ranks<'a>(&'a self, sorted: &'a [Slot]) -> impl Iterator<Item = u64> + 'a {
        let row = move |place: usize| self.rows.get(sorted[place]);
        (0..sorted.len()).scan(0, move |rank, place| {
            let ties = || place > 0 && self.by.compare(row(place - 1), row(place)).is_eq();
            *rank = match self.order.numbering {
                Numbering::Rank | Numbering::DenseRank if ties() => *rank,
                Numbering::DenseRank => *rank + 1,
                Numbering::Rank | Numbering::RowNumber => place as u64 + 1,
            };
            Some(*rank)
        })
    }

    fn emit(&mut self, group: &mut Group, processing_time: i64, cx: &mut Context) -> Result<()> {
        self.cut(group);
        let ranked = group.rows.iter().zip(self.ranks(&group.rows));
        for (slot, rank) in ranked.filter(|(_, rank)| *rank >= self.order.first) {
            let row = self.rows.get(*slot);
            cx.emit(processing_time, |place| {
                place[..row.len()].clone_from_slice(row);
                place[row.len()].set_long(rank as i64);
            })?;
        }
        group.rows.drain(..).for_each(|slot| self.rows.remove(slot));
        Ok(())
    }
}

impl WindowTopN {
    pub fn new(spec: &descriptor::WindowTopN, types: &[Type], zone: &Zone) -> Result<WindowTopN> {
        spec.order.check()?;
        check_event_time(Some(spec.window_time), types)?;
        let by = RowOrder::new(&spec.order.by, types, zone)?;
        Ok(WindowTopN {
            key: ExprList::new(&columns_at(&spec.key, types), types, zone)?,
            window_time: spec.window_time,
            windows: AttachedWindows::new(spec.by_clock),
            group_bytes: 0,
            judge: Judge { order: spec.order.clone(), by, rows: RowTable::new(types.len()) },
        })
    }

    /// The group of a row whose window has this last millisecond.
    #[inline]
    fn group(&mut self, time: i64, row: &[Value]) -> (&mut Group, &mut Judge) {
        let new = || Groups { keys: KeyTable::new(self.key.width()), groups: Vec::new() };
        let window = self.windows.open.entry(time).or_insert_with(new);
        self.group_bytes -= window.bytes();
        let key = self.key.eval(row, &EvalContext::default());
        let (slot, _) = window.keys.intern_in(key, &mut window.groups);
        self.group_bytes += window.bytes();
        (&mut window.groups[slot as usize], &mut self.judge)
    }

    fn close(&mut self, until: i64, cx: &mut Context) -> Result<()> {
        while let Some((mut window, processing_time)) = self.windows.close_next(until, cx) {
            self.group_bytes -= window.bytes();
            for slot in window.keys.sorted_slots() {
                self.judge.emit(&mut window.groups[slot as usize], processing_time, cx)?;
            }
        }
        Ok(())
    }
}

impl Operator for WindowTopN {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        for row in rows.rows() {
            match self.windows.time_of(&row[self.window_time], cx.now) {
                Ok(event_time) => {
                    let (group, judge) = self.group(event_time, row);
                    if judge.can_win(group, row) {
                        let origin = Origin { event_time, ..cx.origin(row, None) };
                        let slot = judge.rows.insert(row, origin);
                        judge.add(group, slot);
                    }
                }
                Err(reason) => cx.reject(reason, row)?,
            }
        }
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.close(self.windows.horizon(cx.now), cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.close(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        self.windows.waiting()
    }

    fn state_bytes(&self) -> usize {
        self.judge.rows.bytes() + self.group_bytes
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::rows(0), &mut self.judge.rows)]
    }

    fn restored(&mut self) -> Result<()> {
        for slot in self.judge.rows.take_restored() {
            let rows = &self.judge.rows;
            let (time, row) = (rows.origin(slot).event_time, rows.get(slot).to_vec());
            let (group, judge) = self.group(time, &row);
            judge.add(group, slot);
        }
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for WindowTopN {
    /// Without the best rows so far, those that they beat would pile up on disk.
    fn unit_of_row(&mut self, _: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push_numbers([row[self.window_time].millis().unwrap_or(i64::MIN)]);
        unit.push(self.key.eval(row, &EvalContext::default()));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let time = Origin::of(entry)?.0.event_time;
        unit.push_numbers([time]);
        unit.push(self.key.eval(entry.columns, &EvalContext::default()));
        Ok(self.windows.due(time))
    }

    fn horizon(&self, now: Time) -> i64 {
        self.windows.horizon(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.close(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
