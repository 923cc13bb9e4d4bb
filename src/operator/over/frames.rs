//! For each key of an OVER, the aggregates of its frame and the rows that it looks back to.
//!
//! A row enters the accumulators once and leaves them once, in order, so each takes constant time.

use std::collections::VecDeque;

use anyhow::{Result, ensure};

use crate::descriptor::{Frame, Over, TIME_LIMIT};
use crate::expr::aggregate::{Arguments, Leaving, Place, Sign};
use crate::expr::{EvalContext, Expr, Program};
use crate::operator::{Due, Unit, Waiting};
use crate::state::{
    Dirty, Entry, Expiry, GroupTable, Origin, OwnedEntry, RowTable, SHORT_LIST_BYTES, Slot,
    SlotTable, Tables, Visit, put, table_names,
};
use crate::value::{Type, Value, Zone};

/// The tag of a held row that is in its key's frame. Any other is held only for lags.
const FRAMED: i64 = 1;

pub struct Frames {
    frame: Frame,
    groups: Groups,
    /// Over a held row if the frame is bounded, and otherwise over an input row.
    arguments: Arguments,
    /// How far back each looks, and for what in a held row.
    lags: Vec<(usize, Program)>,
    /// How many of a key's latest rows the lags need.
    depth: usize,
    /// The columns of an input row that are held: its key, and then what is read later.
    held: Vec<usize>,
    rows: RowTable,
    /// For each key.
    histories: Vec<History>,
    /// By the time that a RANGE goes by: the keys whose last row has left it.
    passed: Expiry,
    row: Vec<Value>,
}

struct Groups {
    table: GroupTable,
    ttl: Expiry,
}

/// The header is a group's, followed by when it last changed.
impl SlotTable for Groups {
    fn slot_count(&self) -> usize {
        self.table.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.table.dirty
    }

    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        self.table.visit(slot, &[self.ttl.changed(slot)], room, visit)
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [_, changed] = entry.numbers()?;
        let (slot, _) = self.table.restore(entry)?;
        self.ttl.touch(slot, changed);
        Ok(())
    }
}

#[derive(Default)]
struct History {
    /// Oldest first.
    rows: VecDeque<Slot>,
    /// How many of the latest are in the frame.
    framed: usize,
}

impl Frames {
    pub fn new(spec: &Over, types: &[Type], zone: &Zone) -> Result<Frames> {
        let held = [spec.key.clone(), spec.held_columns()].concat();
        ensure!(held.iter().all(|it| *it < types.len()), "it reads a column that is not there");
        let held_types: Vec<Type> = held.iter().map(|column| types[*column]).collect();
        let over_held = |expr: &Expr| {
            expr.renumbered(|column| held.iter().position(|it| *it == column).unwrap_or(usize::MAX))
        };
        let (arguments, leaving) = if spec.frame.is_bounded() {
            let mut aggregates = spec.aggregates.clone();
            aggregates.iter_mut().flat_map(|it| it.exprs_mut()).for_each(|it| *it = over_held(it));
            (Arguments::new(&aggregates, &held_types, zone)?, Leaving::InOrder)
        } else {
            (Arguments::new(&spec.aggregates, types, zone)?, Leaving::Never)
        };
        let mut lags = Vec::new();
        for lag in &spec.lags {
            lags.push((lag.back, Program::new(&over_held(&lag.value), &held_types, zone)?));
        }
        let range = if let Frame::Range(range) = spec.frame { range } else { None };
        ensure!(range.is_none_or(|it| (0..=TIME_LIMIT).contains(&it)), "its RANGE is out of range");
        let depth = spec.lags.iter().map(|lag| lag.back).max().unwrap_or(0);
        // A RANGE lets its keys go by itself, and a TTL could only make it wrong.
        let ttl = Expiry::new(spec.ttl.filter(|_| range.is_none() || depth > 0))?;
        let table = GroupTable::new(spec.key.len(), &spec.aggregates, leaving)?;
        Ok(Frames {
            frame: spec.frame,
            groups: Groups { table, ttl },
            arguments,
            lags,
            depth,
            rows: RowTable::new(held.len()),
            row: vec![Value::Null; held.len()],
            held,
            histories: Vec::new(),
            passed: Expiry::new(range.map(|range| range + 1))?,
        })
    }

    /// Makes a row, whose origin's event time is the one that counts, the latest of its key's
    /// frame. Gives that key, and writes the row's lags.
    #[inline]
    pub fn add(&mut self, row: &[Value], origin: Origin, lags: &mut [Value]) -> Slot {
        self.row.iter_mut().zip(&self.held).for_each(|(place, at)| place.clone_from(&row[*at]));
        let (key, new) = self.groups.table.intern(&self.row[..self.groups.table.keys.width()]);
        if new {
            put(&mut self.histories, key, History::default());
        }
        self.groups.ttl.touch(key, origin.processing_time);
        self.write_lags(key, lags);
        if self.frame.is_bounded() {
            let slot = self.rows.insert(&self.row, origin);
            self.enter(key, slot);
            self.slide(key, origin.event_time);
        } else {
            let (row, place) = ((row, &origin.context()), Place { rank: origin.rank, due: 0 });
            let accumulators = &mut self.groups.table.accumulators;
            accumulators.fold(key as usize, &mut self.arguments, row, &place, Sign::Accumulate);
            if self.depth > 0 {
                self.histories[key as usize].rows.push_back(self.rows.insert(&self.row, origin));
                self.trim(key, self.depth);
            }
        }
        key
    }

    #[inline]
    fn write_lags(&self, key: Slot, places: &mut [Value]) {
        let earlier = &self.histories[key as usize].rows;
        for ((back, value), place) in self.lags.iter().zip(places) {
            let row = match earlier.len().checked_sub(*back) {
                Some(_) if *back == 0 => Some(&self.row[..]),
                at => at.map(|at| self.rows.get(earlier[at])),
            };
            match row {
                Some(row) => value.eval_into(row, &EvalContext::default(), place),
                None => place.set(Value::Null),
            }
        }
    }

    #[inline]
    fn fold(&mut self, key: Slot, slot: Slot, sign: Sign) {
        let origin = self.rows.origin(slot);
        let row = (self.rows.get(slot), &origin.context());
        let place = Place { rank: origin.rank, due: origin.rank.0 };
        self.groups.table.accumulators.fold(key as usize, &mut self.arguments, row, &place, sign);
    }

    #[inline]
    fn enter(&mut self, key: Slot, slot: Slot) {
        let history = &mut self.histories[key as usize];
        history.rows.push_back(slot);
        history.framed += 1;
        self.rows.set_tag(slot, FRAMED);
        self.passed.touch(key, self.rows.origin(slot).event_time);
        self.fold(key, slot, Sign::Accumulate);
    }

    /// Takes out the rows that are not in the frame of a latest row of this time.
    #[inline]
    fn slide(&mut self, key: Slot, time: i64) {
        loop {
            let History { rows, framed } = &mut self.histories[key as usize];
            let Some(&oldest) = rows.get(rows.len() - *framed) else { break };
            let leaves = match self.frame {
                Frame::Rows(Some(preceding)) => *framed as u64 - 1 > preceding,
                _ => self.passed.is_due(self.rows.origin(oldest).event_time, time),
            };
            if !leaves {
                break;
            }
            *framed -= 1;
            self.rows.set_tag(oldest, 0);
            self.fold(key, oldest, Sign::Retract);
        }
        self.trim(key, self.depth.max(self.histories[key as usize].framed));
    }

    /// Drops all but so many of a key's latest rows.
    #[inline]
    fn trim(&mut self, key: Slot, count: usize) {
        let rows = &mut self.histories[key as usize].rows;
        while rows.len() > count
            && let Some(slot) = rows.pop_front()
        {
            self.rows.remove(slot);
        }
    }

    /// Writes the aggregates of a key's frame over the start of `place`, and gives the rest.
    #[inline]
    pub fn results<'a>(&mut self, key: Slot, place: &'a mut [Value]) -> &'a mut [Value] {
        self.groups.table.accumulators.results(key as usize, place)
    }

    /// Lets go of the RANGEs that no row from `time` on can see.
    #[inline]
    pub fn pass(&mut self, time: i64) {
        while let Some(key) = self.passed.pop(time, &mut self.groups.table.dirty) {
            if self.depth == 0 { self.remove(key) } else { self.slide(key, time) }
        }
    }

    /// Forgets the keys whose TTL is up.
    pub fn expire(&mut self, processing_time: i64) {
        while let Some(key) = self.groups.ttl.pop(processing_time, &mut self.groups.table.dirty) {
            self.remove(key);
        }
    }

    fn remove(&mut self, key: Slot) {
        self.trim(key, 0);
        self.histories[key as usize] = History::default();
        self.groups.table.remove(key);
        self.groups.ttl.forget(key);
        self.passed.forget(key);
    }

    /// Whether `pass` will drop rows as time passes.
    pub fn has_passing_rows(&self) -> bool {
        self.passed.bytes() > 0
    }

    pub fn bytes(&self) -> usize {
        let Groups { table, ttl } = &self.groups;
        let keys = table.saved_bytes()
            + table.keys.len() * size_of::<History>()
            + table.keys.len().min(self.rows.len()) * SHORT_LIST_BYTES;
        keys + ttl.bytes() + self.passed.bytes() + self.rows.bytes()
    }

    /// The groups of a bounded frame follow from its rows.
    pub fn tables(&mut self) -> Tables<'_> {
        let mut tables: Tables = vec![(table_names::PRECEDING.into(), &mut self.rows)];
        if !self.frame.is_bounded() {
            tables.push((table_names::GROUPS.into(), &mut self.groups));
        }
        tables
    }

    /// Names the key of an input row.
    pub fn name(&self, row: &[Value], unit: &mut Unit) {
        unit.push(self.held[..self.groups.table.keys.width()].iter().map(|column| &row[*column]));
    }

    /// As `Units::place`. A row in a RANGE is `waiting` to leave it.
    pub fn place(
        &self,
        table: usize,
        entry: Entry,
        waiting: Waiting,
        unit: &mut Unit,
    ) -> Result<Due> {
        unit.push(entry.columns.iter().take(self.groups.table.keys.width()));
        if table > 0 {
            let [_, changed] = entry.numbers()?;
            return Ok(Due::NEVER.expiring(self.groups.ttl.due(changed)));
        }
        let (origin, tag) = Origin::of(entry)?;
        let leaves = self.passed.due(origin.event_time).filter(|_| tag == FRAMED);
        let expires =
            self.groups.ttl.due(origin.processing_time).filter(|_| self.frame.is_bounded());
        Ok(leaves.map_or(Due::NEVER, |time| Due::at(time, waiting)).expiring(expires))
    }

    pub fn restored(&mut self) {
        let width = self.groups.table.keys.width();
        let slots = self.histories.len().max(self.groups.table.slot_count());
        self.histories.resize_with(slots, History::default);
        for slot in self.rows.take_restored() {
            let (key, new) = self.groups.table.intern(&self.rows.get(slot)[..width]);
            if new {
                put(&mut self.histories, key, History::default());
            }
            self.groups.ttl.touch(key, self.rows.origin(slot).processing_time);
            if self.frame.is_bounded() && self.rows.tag(slot) == FRAMED {
                self.enter(key, slot);
            } else {
                self.histories[key as usize].rows.push_back(slot);
            }
        }
    }
}
