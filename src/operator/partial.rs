//! Aggregation before the shuffle.

use anyhow::{Result, ensure};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::driver::usable_time;
use super::groups::{Grouper, Groups, Spares};
use super::shape::uses;
use super::span::Calendar;
use super::spec::{Query, Window};
use crate::expr::aggregate::{Accumulators, Member};
use crate::expr::{Context, ContextValue, Expr, Program};
use crate::value::{Append, Block, Type, Value, Zone};

/// Past any of these, all groups are sent on.
const MAX_SLICES: usize = 1 << 10;
const MAX_GROUPS: usize = 1 << 16;
const MAX_BYTES: usize = 16 << 20;
/// How many rows show whether keys repeat enough.
const TRIAL_ROWS: usize = 4096;
/// After a trial that fails, this many times its rows are passed on one by one.
const REST_FACTOR: usize = 32;

/// Folds a sender's side rows into fewer rows that the query merges. It holds rows of one stamp
/// only, and is drained before every mark.
///
/// A partial row holds a group's key; for TUMBLE and HOP, a time in its slice; and its accumulators.
pub struct Partial {
    /// All that a row must pass.
    filters: Vec<Program>,
    grouper: Grouper,
    /// For TUMBLE and HOP, the spans and the event time column.
    spans: Option<(Calendar, usize)>,
    /// By a time in the slice, or none if rows have no usable time.
    slices: IndexMap<Option<i64>, Groups, RandomState>,
    spares: Spares,
    /// Of all slices together.
    groups: usize,
    bytes: usize,
    /// Its one group serves each row that is passed on alone.
    single: Groups,
    /// The rows folded in this trial, and the partial rows that they have become.
    folded: usize,
    sent: usize,
    /// How many more rows are passed on alone.
    resting: usize,
    members: Vec<Member>,
    row: Vec<Value>,
}

impl Partial {
    /// Whether the query's result is the same when its senders fold rows in any order.
    pub fn suits(query: &Query) -> bool {
        let [side] = &query.sides[..] else { return false };
        let in_aggregates = query.aggregates.iter().flat_map(|it| it.args.iter().chain(&it.filter));
        let folded =
            side.filter.iter().chain(&query.filter).chain(&query.group_by).chain(in_aggregates);
        matches!(side.window, Window::Hop { .. } | Window::RangeBatch { .. })
            && query.needs_only_totals()
            // A sender does not know a row's stamp.
            && !uses(folded, ContextValue::Clock)
            && Accumulators::mergeable_types(&query.aggregates).is_some()
    }

    /// The types of the rows that `drain` gives, and the places of `Side::key`'s values in them.
    pub fn layout(query: &Query) -> (Vec<Type>, Vec<usize>) {
        let mut types: Vec<Type> = query.group_by.iter().map(Expr::ty).collect();
        types.extend(query.sides.iter().any(|side| side.window.is_span()).then_some(Type::Long));
        types.extend(Accumulators::mergeable_types(&query.aggregates).unwrap_or_default());
        (types, query.group_key.clone())
    }

    pub fn new(query: &Query, zone: &Zone) -> Result<Partial> {
        query.check()?;
        ensure!(Partial::suits(query), "the query cannot merge partial aggregates");
        let side = &query.sides[0];
        let calendar = Calendar::new(&side.window, zone)?;
        let spans = side.event_time.filter(|_| side.window.is_span()).map(|at| (calendar, at));
        let filters = side.filter.iter().chain(&query.filter);
        let filters = filters.map(|filter| Program::new(filter, &side.types, zone));
        let mut spares = Spares::new(query)?;
        Ok(Partial {
            filters: filters.collect::<Result<_>>()?,
            grouper: Grouper::new(query, zone)?,
            spans,
            slices: IndexMap::default(),
            single: spares.take(),
            spares,
            groups: 0,
            bytes: 0,
            folded: 0,
            sent: 0,
            resting: 0,
            members: Vec::new(),
            row: Vec::new(),
        })
    }

    /// One that reads the rows from which `filter` and `values` make side rows, so that those need
    /// not be built. None unless each of the values is just a column.
    pub fn over_picked(
        query: &Query,
        zone: &Zone,
        input: &[Type],
        filter: Option<&Expr>,
        values: &[Expr],
    ) -> Result<Option<Partial>> {
        // This shows that no expression reads a column that the side does not have.
        Partial::new(query, zone)?;
        let mut query = query.clone();
        let side = &mut query.sides[0];
        let picked = |(index, ty): (usize, &Type)| match values.get(index) {
            Some(Expr::Column(at, _)) if input.get(*at) == Some(ty) => Some(*at),
            _ => None,
        };
        let Some(places) = side.types.iter().enumerate().map(picked).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        side.types = input.to_vec();
        side.event_time = side.event_time.map(|column| places[column]);
        let in_aggregates =
            query.aggregates.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.filter));
        let of_side = side.filter.iter_mut().chain(&mut side.partition_by).chain(&mut side.key);
        for expr in of_side.chain(&mut query.filter).chain(&mut query.group_by).chain(in_aggregates)
        {
            expr.replace_columns(&mut |column, ty| Expr::Column(places[column], ty));
        }
        let mut partial = Partial::new(&query, zone)?;
        if let Some(filter) = filter {
            partial.filters.insert(0, Program::new(filter, input, zone)?);
        }
        Ok(Some(partial))
    }

    /// Folds rows in. Where keys hardly repeat, or too many are held, rows go to `out`.
    pub fn add(&mut self, mut rows: Block, out: &mut impl FnMut(&[Value])) {
        while !rows.is_empty() {
            let (time, count) = self.first_slice(rows);
            let (in_slice, rest) = rows.split_at(count);
            if self.resting > 0 {
                self.pass_on(time, in_slice, out);
            } else {
                self.fold(time, in_slice);
            }
            let slices = self.slices.len();
            if slices >= MAX_SLICES || self.groups >= MAX_GROUPS || self.bytes >= MAX_BYTES {
                self.drain(out);
            }
            rows = rest;
        }
    }

    /// A time in the first row's slice, and how many rows from there on lie in it too.
    #[inline]
    fn first_slice(&mut self, rows: Block) -> (Option<i64>, usize) {
        let Some((calendar, column)) = &mut self.spans else { return (None, rows.len()) };
        // It goes on with a NULL time, for the query to reject.
        let Some(time) = usable_time(rows.value(0, *column)) else { return (None, 1) };
        let slice = *calendar.slice(time);
        let is_inside = |time: &&Value| usable_time(time).is_some_and(|time| slice.contains(time));
        (Some(slice.time()), rows.column(*column).take_while(is_inside).count())
    }

    fn fold(&mut self, time: Option<i64>, rows: Block) {
        let groups = self.slices.entry(time).or_insert_with(|| self.spares.take());
        self.groups -= groups.keys.len();
        self.bytes -= groups.bytes();
        self.members.clear();
        let passing = (0..rows.len()).filter(|row| passes(&self.filters, rows.row(*row)));
        let member = |row: usize| Member { row: row as u32, slot: 0 };
        match self.filters.is_empty() {
            true => self.members.extend((0..rows.len()).map(member)),
            false => self.members.extend(passing.map(member)),
        }
        self.grouper.add_all(groups, &mut self.members, rows);
        self.folded += self.members.len();
        self.groups += groups.keys.len();
        self.bytes += groups.bytes();
    }

    fn pass_on(&mut self, time: Option<i64>, rows: Block, out: &mut impl FnMut(&[Value])) {
        let context = Context::default();
        for row in rows.rows().filter(|row| passes(&self.filters, row)) {
            self.resting = self.resting.saturating_sub(1);
            self.single.totals.reset(0);
            self.grouper.add((&mut self.single, 0), (row, &context), 0);
            let key = self.grouper.key.eval(row, &context);
            start_row(&mut self.row, key, self.spans.is_some(), time);
            self.single.totals.export(0, &mut self.row);
            out(&self.row);
        }
    }

    pub fn drain(&mut self, out: &mut impl FnMut(&[Value])) {
        for (time, groups) in self.slices.drain(..) {
            for slot in groups.keys.slots() {
                start_row(&mut self.row, groups.keys.key(slot), self.spans.is_some(), time);
                groups.totals.export(slot as usize, &mut self.row);
                out(&self.row);
            }
            self.spares.give_back(groups);
        }
        self.sent += self.groups;
        (self.groups, self.bytes) = (0, 0);
        if self.folded >= TRIAL_ROWS {
            if self.sent * 10 > self.folded * 9 {
                self.resting = self.folded * REST_FACTOR;
            }
            (self.folded, self.sent) = (0, 0);
        }
    }
}

#[inline(always)]
fn passes(filters: &[Program], row: &[Value]) -> bool {
    filters.iter().all(|filter| filter.holds(row, &Context::default()))
}

/// Makes `row` all that comes before a partial row's accumulators.
#[inline]
fn start_row(row: &mut Vec<Value>, key: &[Value], has_time: bool, time: Option<i64>) {
    row.clear();
    row.append_all(key);
    match time {
        Some(time) => row.append_long(time),
        None if has_time => row.push(Value::Null),
        None => {}
    }
}
