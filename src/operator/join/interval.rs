//! Interval joins, such as `JOIN … WITHIN`: pairs rows that are close in time, and holds each until
//! the watermark, or the clock, shows that no partner can still come.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use anyhow::{Context as _, Result, ensure};

use super::{LEFT, Pairing, RIGHT};
use crate::descriptor::{Input, JoinStep, TIME_LIMIT};
use crate::expr::{EvalContext, Expr, failure};
use crate::operator::window::{NO_TIME, clock_time, usable_time};
use crate::operator::{Context, Due, Time, Waiting};
use crate::state::{Entry, KeyTable, Origin, RowTable, Slot, Tables, table_names};
use crate::value::{Value, Zone};

const TOO_LATE: &str = "the row is late: the rows that it could have joined are gone";

/// A row's tag, once it has had a match.
const MATCHED: i64 = 1;

/// Takes the joined rows. Those that one arrival or one expiry makes come between `begin` and `end`.
pub trait Pairs {
    fn begin(&mut self, _context: &EvalContext) {}

    fn add(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()>;

    fn end(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }
}

pub struct IntervalJoiner {
    steps: Vec<Step>,
    /// Each input's event time column; none to go by processing time.
    times: Option<Vec<usize>>,
}

struct Step {
    pairing: Pairing,
    /// Its condition may have no value for a pair, which is then rejected.
    can_fail: bool,
    /// The least and the greatest that a right row's time may be after its left partner's.
    bounds: (i64, i64),
    keys: KeyTable,
    /// For each key, how many rows of each side have it.
    users: Vec<[u32; 2]>,
    sides: [Side; 2],
}

struct Side {
    /// How long after its own time the watermark can still bring a row a partner.
    patience: i64,
    rows: RowTable,
    /// For each row.
    keys: Vec<Option<Slot>>,
    /// Key, time, number and row.
    index: BTreeSet<(Slot, i64, i64, Slot)>,
    /// Time, number and row.
    oldest: BinaryHeap<Reverse<(i64, i64, Slot)>>,
}

impl Side {
    fn new(width: usize, patience: i64) -> Side {
        let (keys, index, oldest) = Default::default();
        Side { patience, rows: RowTable::new(width), keys, index, oldest }
    }

    /// The watermark that the oldest row waits to see passed.
    fn due(&self) -> Option<i64> {
        self.oldest.peek().map(|Reverse((time, ..))| time.saturating_add(self.patience))
    }
}

impl Step {
    fn intern(&mut self, side: usize, row: &[Value], origin: &Origin) -> Option<Slot> {
        let (key, users) =
            self.keys.intern_in(self.pairing.key(side, (row, origin))?, &mut self.users);
        users[side] += 1;
        Some(key)
    }

    fn hold(&mut self, side: usize, slot: Slot, key: Option<Slot>) {
        let Side { rows, keys, index, oldest, .. } = &mut self.sides[side];
        let Origin { event_time: time, rank: (number, _), .. } = *rows.origin(slot);
        // Restored rows come in any order.
        keys.resize(keys.len().max(slot as usize + 1), None);
        keys[slot as usize] = key;
        index.extend(key.map(|key| (key, time, number, slot)));
        oldest.push(Reverse((time, number, slot)));
    }

    /// Drops a side's oldest row. If it must be padded, `pairing.row` then holds it so.
    fn expire(&mut self, side: usize) -> Option<Origin> {
        let Side { rows, keys, index, oldest, .. } = &mut self.sides[side];
        let Reverse((time, number, slot)) = oldest.pop()?;
        if let Some(key) = keys[slot as usize] {
            index.remove(&(key, time, number, slot));
            self.users[key as usize][side] -= 1;
            if self.users[key as usize] == [0, 0] {
                self.keys.remove(key);
            }
        }
        let pads = self.pairing.pads[side] && rows.tag(slot) != MATCHED;
        let padded =
            pads.then(|| self.pairing.join(side, (rows.get(slot), rows.origin(slot)), None));
        rows.remove(slot);
        padded
    }
}

/// Gives a row to one side of the first of `steps`, and what that makes to the next.
fn feed(
    (steps, pairs): (&mut [Step], &mut impl Pairs),
    side: usize,
    row: &[Value],
    (time, processing_time): (i64, i64),
    cx: &mut Context,
) -> Result<()> {
    let rank = (cx.next_number(), 0);
    let origin = Origin { processing_time, event_time: time, rank, driver: None };
    let Some((step, later)) = steps.split_first_mut() else { return pairs.add(row, &origin, cx) };
    let key = step.intern(side, row, &origin);
    let mut tag = 0;
    let (from, to) = if side == LEFT { step.bounds } else { (-step.bounds.1, -step.bounds.0) };
    if let Some(key) = key.filter(|key| from <= to && step.users[*key as usize][1 - side] > 0) {
        let Side { rows, index, .. } = &mut step.sides[1 - side];
        let near = (key, time + from, i64::MIN, 0)..(key, time + to, i64::MAX, 0);
        for &(.., other) in index.range(near) {
            let theirs = (rows.get(other), rows.origin(other));
            let mut join = || step.pairing.join_if_matching(side, (row, &origin), theirs);
            let pair = if step.can_fail { failure::catch(join) } else { Ok(join()) };
            let reject = |reason: String| cx.reject(&reason, &step.pairing.row).map(|()| None);
            if let Some(pair) = pair.or_else(reject)? {
                tag = MATCHED;
                rows.set_tag(other, MATCHED);
                let times = (pair.event_time, processing_time);
                feed((later, pairs), LEFT, &step.pairing.row, times, cx)?;
            }
        }
    }
    if key.is_some() || step.pairing.pads[side] {
        let slot = step.sides[side].rows.insert(row, origin);
        step.sides[side].rows.set_tag(slot, tag);
        step.hold(side, slot, key);
    }
    Ok(())
}

impl IntervalJoiner {
    pub fn new(inputs: &[Input], specs: &[JoinStep], zone: &Zone) -> Result<IntervalJoiner> {
        ensure!(!specs.is_empty() && inputs.len() == specs.len() + 1, "the join lacks a step");
        ensure!(inputs.iter().all(|it| it.window.is_endless()), "WITHIN goes with no window");
        let times = inputs.iter().map(|input| input.event_time).collect::<Option<_>>();
        let by_clock = inputs.iter().all(|input| input.event_time.is_none());
        ensure!(times.is_some() || by_clock, "only some of the join's inputs have event time");
        let mut steps = Vec::new();
        // How far behind the watermark the earlier steps' padded rows can be.
        let mut lag = 0;
        for (index, spec) in specs.iter().enumerate() {
            let within = spec.within.context("every step of the join needs WITHIN")?;
            ensure!(
                (0..=TIME_LIMIT - lag).contains(&within),
                "WITHIN is longer than the limit of 2^60 ms"
            );
            let pairing = Pairing::new(inputs, index, spec, zone)?;
            let bounds @ (from, to) = spec.bounds.unwrap_or((-within, within));
            let fits = [from, to].iter().all(|bound| (-within..=within).contains(bound));
            ensure!(fits, "the join's bounds lie outside its WITHIN");
            let [left, right] = pairing.widths;
            let (keys, sides) =
                (pairing.key_table(), [Side::new(left, to), Side::new(right, lag - from)]);
            let can_fail = spec.condition.as_ref().is_some_and(Expr::can_fail);
            steps.push(Step { keys, pairing, can_fail, bounds, users: Vec::new(), sides });
            lag += within;
        }
        Ok(IntervalJoiner { steps, times })
    }

    fn sides(&self) -> impl Iterator<Item = (usize, usize, &Side)> {
        let steps = self.steps.iter().enumerate();
        steps.flat_map(|(index, step)| [LEFT, RIGHT].map(|side| (index, side, &step.sides[side])))
    }

    /// Gives a row to several inputs at once, which are one stream and so have one event time.
    pub fn add(
        &mut self,
        inputs: &[usize],
        row: &[Value],
        pairs: &mut impl Pairs,
        cx: &mut Context,
    ) -> Result<()> {
        let time = match self.times.as_ref().map(|times| usable_time(&row[times[inputs[0]]])) {
            Some(Some(time)) if time >= cx.now.watermark => time,
            Some(Some(_)) => return cx.reject(TOO_LATE, row),
            Some(None) => return cx.reject(NO_TIME, row),
            None => clock_time(cx),
        };
        pairs.begin(&EvalContext { event_time: time, ..EvalContext::at(cx.processing_time) });
        for &input in inputs {
            let (index, side) = if input == 0 { (0, LEFT) } else { (input - 1, RIGHT) };
            feed((&mut self.steps[index..], pairs), side, row, (time, cx.processing_time), cx)?;
        }
        pairs.end(cx)
    }

    pub fn expire_due(&mut self, pairs: &mut impl Pairs, cx: &mut Context) -> Result<()> {
        self.expire(self.horizon(cx.now), pairs, cx)
    }

    pub fn horizon(&self, now: Time) -> i64 {
        if self.times.is_some() { now.watermark } else { now.processing_time }
    }

    /// When an entry of the table of this number expires. Later tables are not the joiner's.
    pub fn due(&self, table: usize, entry: Entry) -> Result<Due> {
        let Some(step) = self.steps.get(table / 2) else { return Ok(Due::NEVER) };
        let (side, waits) = (table % 2, self.times.is_some());
        let time = Origin::of(entry)?.0.event_time.saturating_add(step.sides[side].patience);
        Ok(Due::at(time.saturating_add(1), Waiting::of(waits && step.pairing.pads[side], waits)))
    }

    /// Drops rows in the order in which the watermark passed them, however far it jumped, so that
    /// a padded row reaches the next step while its partners are still there.
    pub fn expire(
        &mut self,
        watermark: i64,
        pairs: &mut impl Pairs,
        cx: &mut Context,
    ) -> Result<()> {
        let now = cx.now.processing_time;
        while let Some((due, index, side)) =
            self.sides().filter_map(|(index, side, it)| Some((it.due()?, index, side))).min()
            && due < watermark
        {
            let (steps, later) = self.steps.split_at_mut(index + 1);
            if let Some(Origin { event_time, .. }) = steps[index].expire(side) {
                pairs.begin(&EvalContext { event_time, ..EvalContext::at(now) });
                feed((later, pairs), LEFT, &steps[index].pairing.row, (event_time, now), cx)?;
                pairs.end(cx)?;
            }
        }
        Ok(())
    }

    /// It waits to emit if it holds a row that may yet be padded.
    pub fn waiting(&self) -> Waiting {
        let waiting = |(index, side, it): (usize, usize, &Side)| {
            let holds = self.times.is_some() && !it.rows.is_empty();
            Waiting::of(holds && self.steps[index].pairing.pads[side], holds)
        };
        self.sides().map(waiting).max().unwrap_or(Waiting::No)
    }

    pub fn bytes(&self) -> usize {
        let rows = self.sides().map(|(.., side)| side.rows.bytes() + side.rows.len() * 72);
        rows.chain(self.steps.iter().map(|step| step.keys.bytes())).sum()
    }

    pub fn tables(&mut self) -> Tables<'_> {
        let mut tables = Tables::new();
        for (index, step) in self.steps.iter_mut().enumerate() {
            let [left, right] = &mut step.sides;
            let joined = if index == 0 { table_names::rows } else { table_names::joined_rows };
            tables.push((joined(index), &mut left.rows));
            tables.push((table_names::rows(index + 1), &mut right.rows));
        }
        tables
    }

    pub fn restored(&mut self) {
        for step in &mut self.steps {
            for side in [LEFT, RIGHT] {
                for slot in step.sides[side].rows.take_restored() {
                    let rows = &step.sides[side].rows;
                    let (row, origin) = (rows.get(slot).to_vec(), *rows.origin(slot));
                    let key = step.intern(side, &row, &origin);
                    step.hold(side, slot, key);
                }
            }
        }
    }
}
