//! The join that has no bound in time.
//!
//! A row's tag is its number of matches, which says whether it has been sent as an unmatched row.
//! With no condition beyond the keys, the tag is only 0 or 1, so that a key's second match changes
//! no row. Tags are saved, because after a TTL the other input's rows no longer tell what was sent.
//! An inner join sends no row alone, and leaves its tags as they are.

use anyhow::{Result, ensure};

use super::changes::{Emitter, Parts, whole};
use super::{key_at, row_types};
use crate::descriptor::{self, MatchingKind};
use crate::operator::pair_condition::PairCondition;
use crate::operator::{Context, Due, Operator, Unit, Units};
use crate::state::{Entry, Expiry, KeyedRows, Slot, Tables, table_names};
use crate::value::{Append, Block, RowKind, Type, Value, Zone, identical_rows};

pub struct Join {
    shape: Shape,
    keys: [Vec<usize>; 2],
    updates: [bool; 2],
    condition: Option<PairCondition>,
    rows: [KeyedRows; 2],
    /// Whether an input's equal rows need not be counted together: none is retracted or padded, and
    /// each that a probe looks at gives a result anyway.
    may_hold_apart: [bool; 2],
    /// A retraction waits for the next row, in case the two are one update.
    waiting: Option<Retraction>,
    waiting_row: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Retraction {
    side: usize,
    kind: RowKind,
    processing_time: i64,
}

/// One input's row before and after a change, under one key. Either may be absent.
type Change<'a> = [Option<&'a [Value]>; 2];

/// What the results look like.
struct Shape {
    kind: MatchingKind,
    /// A row of NULLs for each input.
    padding: [Vec<Value>; 2],
    /// FALSE and TRUE.
    marks: [[Value; 1]; 2],
}

impl Shape {
    #[inline]
    fn pair<'a>(side: usize, own: &'a [Value], other: &'a [Value]) -> Parts<'a> {
        if side == 0 { [own, other] } else { [other, own] }
    }

    /// The result that a row gives by itself, beside any pairs.
    #[inline]
    fn alone<'a>(&'a self, side: usize, row: &'a [Value], matches: i64) -> Option<Parts<'a>> {
        match self.kind {
            MatchingKind::Semi => (side == 0 && matches > 0).then_some(whole(row)),
            MatchingKind::Anti => (side == 0 && matches == 0).then_some(whole(row)),
            MatchingKind::Mark => (side == 0).then(|| [row, &self.marks[usize::from(matches > 0)]]),
            kind => (matches == 0 && kind.keeps_unmatched()[side])
                .then(|| Shape::pair(side, row, &self.padding[1 - side])),
        }
    }

    /// Emits what follows when a held row's number of matches changes.
    #[inline]
    fn restate(
        &self,
        (side, rows, slot): (usize, &mut KeyedRows, Slot),
        matches: i64,
        out: &mut Emitter,
    ) -> Result<()> {
        if self.kind == MatchingKind::Inner {
            return Ok(());
        }
        let before = rows.header(slot).tag;
        if before != matches {
            rows.header_mut(slot).tag = matches;
        }
        if (before > 0) == (matches > 0) {
            return Ok(());
        }
        let [old, new] = [before, matches].map(|it| self.alone(side, rows.row(slot), it));
        out.changes(old, new, rows.header(slot).count)
    }
}

impl Join {
    pub fn new(spec: &descriptor::Join, inputs: &[Vec<Type>], zone: &Zone) -> Result<Join> {
        let descriptor::Join { matching, updates, ttl } = spec;
        ensure!(inputs.len() == 2, "it needs two inputs");
        ensure!(matching.keys[0].len() == matching.keys[1].len(), "its keys do not pair up");
        let types = [row_types(&inputs[0], updates[0])?, row_types(&inputs[1], updates[1])?];
        let rows = |side: usize| {
            let key = key_at(&matching.keys[side], types[side], zone)?;
            let mut rows = KeyedRows::new(key, types[side].len(), true, Expiry::new(ttl[side])?);
            rows.only_grows = matching.kind.pairs() && !updates[side] && ttl[side].is_none();
            anyhow::Ok(rows)
        };
        let condition = matching.condition.as_ref();
        let rows = [rows(0)?, rows(1)?];
        let is_padded = matching.kind.keeps_unmatched();
        Ok(Join {
            may_hold_apart: [0, 1]
                .map(|side| rows[side].only_grows && !is_padded[side] && condition.is_none()),
            shape: Shape {
                kind: matching.kind,
                padding: types.map(|it| vec![Value::Null; it.len()]),
                marks: [false, true].map(|it| [Value::Boolean(it)]),
            },
            keys: matching.keys.clone(),
            updates: *updates,
            condition: condition.map(|it| PairCondition::new(it, types, zone)).transpose()?,
            rows,
            waiting: None,
            waiting_row: Vec::new(),
        })
    }

    /// Whether a left row with a match can be forgotten, as its result can never change again.
    fn settles(&self) -> bool {
        !self.shape.kind.pairs() && self.updates == [false; 2]
    }

    fn apply(&mut self, side: usize, [old, new]: Change, out: &mut Emitter) -> Result<()> {
        let Some(row) = new.or(old) else { return Ok(()) };
        let has_null = self.keys[side].iter().any(|column| row[*column].is_null());
        if has_null && !(self.updates[side] && self.shape.kind.keeps_unmatched()[side]) {
            return out.change(None, new.and_then(|row| self.shape.alone(side, row, 0)));
        }
        let own = &self.rows[side];
        let held = old.and_then(|row| own.find(row));
        let (old, old_matches) = (held.and(old), held.map_or(0, |slot| own.header(slot).tag));
        let own = &mut self.rows[side];
        let key = own.intern(row);
        let had_rows = own.first(key).is_some();
        held.into_iter().for_each(|slot| own.remove_one(slot));
        let has_rows = new.is_some() || own.first(key).is_some();

        let (own, other) = (&self.rows[side], &self.rows[1 - side]);
        let others = other.keys().find(own.keys().key(key)).filter(|_| !has_null);
        let matches = match others {
            _ if old.is_none() && new.is_none() => 0,
            Some(others) if self.shape.kind.pairs() => {
                return self.pair_up((side, key), [old, new], (others, old_matches, has_rows), out);
            }
            Some(others) if side == 0 => self.count_matches(new, others, out)?,
            Some(others) if self.condition.is_some() || had_rows != has_rows => {
                self.restate_left([old, new], others, has_rows, out)?;
                0
            }
            _ => 0,
        };
        self.conclude((side, key), [old, new], [old_matches, matches], out)
    }

    /// Emits the changed row's own result, and holds it.
    #[inline]
    fn conclude(
        &mut self,
        (side, key): (usize, Slot),
        [old, new]: Change,
        [old_matches, matches]: [i64; 2],
        out: &mut Emitter,
    ) -> Result<()> {
        let is_settled = matches > 0 && self.settles();
        let (shape, own) = (&self.shape, &mut self.rows[side]);
        let old = old.and_then(|row| shape.alone(side, row, old_matches));
        out.change(old, new.and_then(|row| shape.alone(side, row, matches)))?;
        if let Some(row) = new.filter(|_| !is_settled) {
            let slot = if self.may_hold_apart[side] {
                own.add_for_good(key, row)
            } else {
                own.find_or_add(key, row).0
            };
            // Earlier copies differ from this one if their matches have expired.
            shape.restate((side, own, slot), matches, out)?;
            own.header_mut(slot).count += 1;
            own.renew(slot, out.processing_time);
        }
        own.drop_if_empty(key);
        Ok(())
    }

    /// Which of a change's rows match a row of the other input.
    #[inline]
    fn test(
        &mut self,
        side: usize,
        change: Change,
        other: Slot,
        out: &mut Emitter,
    ) -> Result<[bool; 2]> {
        let Some(condition) = &mut self.condition else { return Ok(change.map(|it| it.is_some())) };
        let other = self.rows[1 - side].row(other);
        let pair = |row| Shape::pair(side, row, other);
        // A failure was reported when the old row came.
        let old = change[0]
            .is_some_and(|row| condition.holds(pair(row), out.processing_time).unwrap_or(false));
        let Some(row) = change[1] else { return Ok([old, false]) };
        match condition.holds(pair(row), out.processing_time) {
            Ok(new) => Ok([old, new]),
            Err(reason) => out.cx.reject(&reason, &pair(row).concat()).map(|()| [old, false]),
        }
    }

    /// The tag of a row of the other input, after a change that leaves its key with or without rows.
    #[inline]
    fn recount(&self, before: i64, [lost, gained]: [bool; 2], has_rows: bool) -> i64 {
        match self.condition {
            Some(_) => before.saturating_add(i64::from(gained) - i64::from(lost)).max(0),
            None => has_rows.into(),
        }
    }

    /// Applies a change to a join whose results are pairs, where the other input has its key.
    fn pair_up(
        &mut self,
        (side, key): (usize, Slot),
        change: Change,
        (others, old_matches, has_rows): (Slot, i64, bool),
        out: &mut Emitter,
    ) -> Result<()> {
        let ([old, new], other) = (change, 1 - side);
        let (mut next, mut matches, mut unpaired) = (self.rows[other].first(others), 0, old);
        while let Some(slot) = next {
            next = self.rows[other].next(slot);
            let tests @ [lost, gained] = self.test(side, change, slot, out)?;
            if !lost && !gained {
                continue;
            }
            let header = *self.rows[other].header(slot);
            let theirs = self.recount(header.tag, tests, has_rows);
            let (shape, rows) = (&self.shape, &mut self.rows[other]);
            // Padded rows leave before the pairs that replace them, and return after those left.
            if gained {
                matches += header.count;
                let padded = unpaired.take().and_then(|row| shape.alone(side, row, old_matches));
                out.change(padded, None)?;
                shape.restate((other, rows, slot), theirs, out)?;
            }
            let pair = |row| Shape::pair(side, row, rows.row(slot));
            let pairs = (old.filter(|_| lost).map(pair), new.filter(|_| gained).map(pair));
            out.changes(pairs.0, pairs.1, header.count)?;
            shape.restate((other, rows, slot), theirs, out)?;
        }
        let matches = if self.condition.is_some() { matches } else { matches.min(1) };
        self.conclude((side, key), [unpaired, new], [old_matches, matches], out)
    }

    /// The tag of a new left row, in a join whose results are not pairs.
    fn count_matches(
        &mut self,
        row: Option<&[Value]>,
        others: Slot,
        out: &mut Emitter,
    ) -> Result<i64> {
        let (mut next, mut matches) = (row.and(self.rows[1].first(others)), 0);
        while let Some(slot) = next {
            if self.test(0, [None, row], slot, out)?[1] {
                if self.condition.is_none() || !self.updates[1] {
                    return Ok(1);
                }
                matches += self.rows[1].header(slot).count;
            }
            next = self.rows[1].next(slot);
        }
        Ok(matches)
    }

    /// Applies a change of the right input to the left rows of its key, in such a join.
    fn restate_left(
        &mut self,
        change: Change,
        key: Slot,
        has_rows: bool,
        out: &mut Emitter,
    ) -> Result<()> {
        let mut next = self.rows[0].first(key);
        while let Some(slot) = next {
            next = self.rows[0].next(slot);
            let tests = self.test(1, change, slot, out)?;
            let matches = self.recount(self.rows[0].header(slot).tag, tests, has_rows);
            self.shape.restate((0, &mut self.rows[0], slot), matches, out)?;
            if matches > 0 && self.settles() {
                self.rows[0].remove(slot);
            }
        }
        self.rows[0].drop_if_empty(key);
        Ok(())
    }

    /// Applies the retraction that waits, if any. Gives whether that took care of `next` too.
    fn release(
        &mut self,
        next: Option<(usize, RowKind, &[Value])>,
        cx: &mut Context,
    ) -> Result<bool> {
        let Some(Retraction { side, kind, processing_time }) = self.waiting.take() else {
            return Ok(false);
        };
        let old = std::mem::take(&mut self.waiting_row);
        let added = next.filter(|(input, kind, _)| *input == side && kind.adds());
        let mut out = Emitter { processing_time: processing_time.max(cx.processing_time), cx };
        let is_taken = if let Some((.., row)) = added
            && identical_rows(&old, row)
            && let Some(slot) = self.rows[side].find(row)
        {
            self.rows[side].renew(slot, out.processing_time);
            true
        } else {
            let updated = added.filter(|(_, next, row)| {
                (kind, *next) == (RowKind::UpdateBefore, RowKind::UpdateAfter)
                    && self.keys[side].iter().all(|column| old[*column] == row[*column])
            });
            self.apply(side, [Some(&old), updated.map(|(.., row)| row)], &mut out)?;
            updated.is_some()
        };
        self.waiting_row = old;
        Ok(is_taken)
    }
}

impl Operator for Join {
    fn process(&mut self, side: usize, block: Block, cx: &mut Context) -> Result<()> {
        let processing_time = cx.processing_time;
        for row in block.rows() {
            let (kind, row) = RowKind::split(row, self.updates[side]);
            if self.waiting.is_some() && self.release(Some((side, kind, row)), cx)? {
                continue;
            }
            if kind.adds() {
                self.apply(side, [None, Some(row)], &mut Emitter { cx, processing_time })?;
            } else {
                self.waiting = Some(Retraction { side, kind, processing_time });
                self.waiting_row.clear();
                self.waiting_row.append_all(row);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.release(None, cx).map(drop)
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        self.rows.iter_mut().for_each(|rows| rows.expire(cx.now.processing_time));
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.rows.iter().map(KeyedRows::bytes).sum()
    }

    fn tables(&mut self) -> Tables<'_> {
        let [left, right] = &mut self.rows;
        vec![(table_names::rows(0), left), (table_names::rows(1), right)]
    }

    fn restored(&mut self) -> Result<()> {
        self.rows.iter_mut().for_each(|rows| _ = rows.take_restored());
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for Join {
    fn unit_of_row(&mut self, side: usize, row: &[Value], _: i64, unit: &mut Unit) {
        unit.push(self.rows[side].key_of_row(row));
    }

    fn place(&mut self, side: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        unit.push(self.rows[side].key_of_row(entry.columns));
        Ok(Due::NEVER.expiring(self.rows[side].expires(entry)?))
    }
}
