//! Holds the rows of two inputs until their window closes, and then joins them by hashing.

use anyhow::{Result, ensure};

use super::attached::AttachedWindows;
use crate::descriptor::{self, Matching, MatchingKind, check_event_time, columns_at};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::operator::pair_condition::PairCondition;
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{Entry, KeyTable, Origin, RowTable, Slot, Tables, table_names};
use crate::value::{Block, Type, Value, Zone};

pub struct WindowJoin {
    kind: MatchingKind,
    keys: [ExprList; 2],
    condition: Option<PairCondition>,
    window_time: [usize; 2],
    /// A row's event time is its window's.
    rows: [RowTable; 2],
    /// Each side's rows.
    windows: AttachedWindows<[Vec<Slot>; 2]>,
}

/// The right rows of a window, by key. They are given by their places in the window.
struct Index {
    keys: KeyTable,
    firsts: Vec<Option<usize>>,
    /// For each row, the next that has its key.
    nexts: Vec<Option<usize>>,
}

/// A row's key, unless it holds a NULL and so matches nothing.
fn key_of<'a>(key: &'a mut ExprList, row: &'a [Value]) -> Option<&'a [Value]> {
    Some(key.eval(row, &EvalContext::default())).filter(|key| !key.iter().any(Value::is_null))
}

impl WindowJoin {
    pub fn new(
        spec: &descriptor::WindowJoin,
        inputs: &[Vec<Type>],
        zone: &Zone,
    ) -> Result<WindowJoin> {
        let Matching { kind, keys, condition } = &spec.matching;
        ensure!(keys[0].len() == keys[1].len(), "a join's keys differ in number");
        let key = |side: usize| {
            check_event_time(Some(spec.window_time[side]), &inputs[side])?;
            ExprList::new(&columns_at(&keys[side], &inputs[side]), &inputs[side], zone)
        };
        let compile = |it| PairCondition::new(it, [&inputs[0], &inputs[1]], zone);
        Ok(WindowJoin {
            kind: *kind,
            keys: [key(0)?, key(1)?],
            condition: condition.as_ref().map(compile).transpose()?,
            window_time: spec.window_time,
            rows: [0, 1].map(|side| RowTable::new(inputs[side].len())),
            windows: AttachedWindows::new(spec.by_clock),
        })
    }

    fn hold(&mut self, side: usize, slot: Slot) {
        let time = self.rows[side].origin(slot).event_time;
        self.windows.open.entry(time).or_default()[side].push(slot);
    }

    fn index(&mut self, rights: &[Slot]) -> Index {
        let keys = KeyTable::new(self.keys[1].width());
        let mut index = Index { keys, firsts: Vec::new(), nexts: vec![None; rights.len()] };
        for (place, slot) in rights.iter().enumerate().rev() {
            if let Some(key) = key_of(&mut self.keys[1], self.rows[1].get(*slot)) {
                index.nexts[place] = index.keys.intern_in(key, &mut index.firsts).1.replace(place);
            }
        }
        index
    }

    /// Whether the rest of ON holds for two rows of one key.
    #[inline]
    fn matches(&mut self, [left, right]: [Slot; 2], cx: &mut Context) -> Result<bool> {
        let Some(condition) = &mut self.condition else { return Ok(true) };
        let pair = [self.rows[0].get(left), self.rows[1].get(right)];
        let holds = condition.holds(pair, cx.processing_time);
        holds.or_else(|reason| cx.reject(&reason, &pair.concat()).map(|()| false))
    }

    /// Emits a result whose missing parts are padded, as far as it has their columns.
    fn emit(&self, parts: [Option<Slot>; 2], time: i64, cx: &mut Context) -> Result<()> {
        let write = |side: usize, place: &mut [Value]| match parts[side] {
            Some(slot) => place.clone_from_slice(self.rows[side].get(slot)),
            None => place.fill(Value::Null),
        };
        cx.emit(time, |place| {
            let (left, rest) = place.split_at_mut(self.rows[0].width());
            write(0, left);
            match self.kind {
                MatchingKind::Mark => rest.fill(Value::Boolean(parts[1].is_some())),
                MatchingKind::Semi | MatchingKind::Anti => {}
                _ => write(1, rest),
            }
        })
    }

    fn join(
        &mut self,
        [lefts, rights]: &[Vec<Slot>; 2],
        time: i64,
        cx: &mut Context,
    ) -> Result<()> {
        let (index, keeps_unmatched) = (self.index(rights), self.kind.keeps_unmatched());
        let mut is_matched = vec![false; rights.len()];
        for &left in lefts {
            let key = key_of(&mut self.keys[0], self.rows[0].get(left));
            let first = key.and_then(|key| index.firsts[index.keys.find(key)? as usize]);
            let mut has_match = false;
            for place in std::iter::successors(first, |place| index.nexts[*place]) {
                if !self.matches([left, rights[place]], cx)? {
                    continue;
                }
                (has_match, is_matched[place]) = (true, true);
                if self.kind != MatchingKind::Anti {
                    self.emit([Some(left), Some(rights[place])], time, cx)?;
                }
                if !self.kind.pairs() {
                    break;
                }
            }
            if !has_match && keeps_unmatched[0] {
                self.emit([Some(left), None], time, cx)?;
            }
        }
        let mut padded = rights.iter().zip(is_matched).filter(|it| !it.1 && keeps_unmatched[1]);
        padded.try_for_each(|(right, _)| self.emit([None, Some(*right)], time, cx))
    }

    fn close(&mut self, until: i64, cx: &mut Context) -> Result<()> {
        while let Some((mut window, processing_time)) = self.windows.close_next(until, cx) {
            // Rows that were on disk may have come back after later ones.
            self.rows.iter().zip(&mut window).for_each(|(rows, slots)| rows.sort_by_rank(slots));
            self.join(&window, processing_time, cx)?;
            for (rows, slots) in self.rows.iter_mut().zip(window) {
                slots.into_iter().for_each(|slot| rows.remove(slot));
            }
        }
        Ok(())
    }
}

impl Operator for WindowJoin {
    fn process(&mut self, side: usize, rows: Block, cx: &mut Context) -> Result<()> {
        let column = self.window_time[side];
        for row in rows.rows() {
            match self.windows.time_of(&row[column], cx.now) {
                Ok(_) => {
                    let slot = self.rows[side].insert(row, cx.origin(row, Some(column)));
                    self.hold(side, slot);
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
        self.rows.iter().map(RowTable::bytes).sum()
    }

    fn tables(&mut self) -> Tables<'_> {
        let [left, right] = &mut self.rows;
        vec![(table_names::rows(0), left), (table_names::rows(1), right)]
    }

    fn restored(&mut self) -> Result<()> {
        for side in 0..2 {
            self.rows[side].take_restored().into_iter().for_each(|slot| self.hold(side, slot));
        }
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for WindowJoin {
    fn unit_of_row(&mut self, _: usize, _: &[Value], _: i64, _: &mut Unit) {}

    fn place(&mut self, side: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let (Origin { event_time, rank, .. }, _) = Origin::of(entry)?;
        let key = self.keys[side].eval(entry.columns, &EvalContext::default());
        unit.push_numbers([event_time]);
        unit.push(key);
        // It matches nothing, so it need not be in memory with all its like.
        if key.iter().any(Value::is_null) {
            unit.push_numbers([rank.0]);
        }
        Ok(self.windows.due(event_time))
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
