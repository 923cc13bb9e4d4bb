//! Lowers what goes by an order: OVER, ranks, and ORDER BY.

use super::nodes::Placement;
use super::{Layout, Rows, Time, Wanted};
use crate::descriptor::{
    self, Deduplicate, Frame, Numbering, OperatorKind, Order, Previous, Sort, SortKey, TIME_LIMIT,
    TopN, WindowTopN,
};
use crate::expr::aggregate::Aggregate;
use crate::plan::bind::sql::Builder;
use crate::plan::bind::sql::tree::{Id, Op, Over, Rel, WindowIds, long, test};
use crate::plan::logical;
use crate::syntax::{Result, unsupported};
use crate::value::{Column, RowKind, Type};

/// Where an operator finds the key and the time of rows that come in order of that.
pub struct InOrder {
    pub key: Vec<usize>,
    pub event_time: Option<usize>,
    pub placement: Placement,
}

/// An ORDER BY without the key that only says where NULLs go, if that is of a time, which has none.
fn by_time<'k>(rows: &Rows, keys: &'k [SortKey]) -> &'k [SortKey] {
    match keys {
        [nulls, time, ..]
            if rows.time(&time.value).is_some()
                && nulls.value == test("is_null", vec![time.value.clone()]) =>
        {
            &keys[1..]
        }
        _ => keys,
    }
}

fn arguments(keys: &[SortKey], layout: &mut Layout) -> Vec<SortKey> {
    keys.iter().map(|key| SortKey { value: layout.argument(&key.value), ..*key }).collect()
}

impl Builder<'_, '_> {
    /// Lays the rows out for `what`, which takes each key's in order of time, and sorts them.
    pub(super) fn in_order(
        &mut self,
        rows: &mut Rows,
        layout: &mut Layout,
        (key, order_by): (&[Id], &[SortKey]),
        (what, label): (&str, &'static str),
        rel: &Rel,
    ) -> Result<InOrder> {
        self.check_grows(rows, what, rel.span)?;
        let (time, then) = match by_time(rows, order_by) {
            [time, then @ ..] if !time.descending => (&time.value, then),
            _ => {
                return Err(unsupported(
                    rel.span,
                    format!("{what} needs an ORDER BY that starts with a time, ascending"),
                )
                .help("a total of each whole partition is a GROUP BY, joined to the rows"));
            }
        };
        let key = layout.place_all(key, &self.ids);
        let by_clock = self.is_clock(rows, time, what, rel.span)?;
        let Some(id) = time.as_column().filter(|_| !by_clock) else {
            // No row waits for a watermark here, so what follows may still find it late.
            let is_timed = layout.places.keys().any(|id| rows.times.get(id) == Some(&Time::Event));
            let with_read_at = is_timed && rows.read_at.is_some();
            self.lay_out(rows, layout, with_read_at, rel)?;
            return Ok(InOrder { key, event_time: None, placement: Placement::Own(label) });
        };
        let sort = Sort {
            key: key.clone(),
            event_time: layout.place(time),
            then: arguments(then, layout),
        };
        let event_time = Some(sort.event_time);
        self.reject_late(rows, id, rel)?;
        self.lay_out(rows, layout, false, rel)?;
        self.append(rows, OperatorKind::Sort(sort), &[], Placement::Own(label), rel)?;
        rows.times.retain(|other, time| *other == id || *time == Time::Clock);
        Ok(InOrder { key, event_time, placement: Placement::AfterSort(label) })
    }

    pub(super) fn lower_sort(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        let mut rows = self.lower_input(&mut rel, wanted)?;
        let Op::Sort(keys) = std::mem::take(&mut rel.op) else { unreachable!("it sorts") };
        match by_time(&rows, &keys).first().filter(|key| !key.descending).and_then(|key| rows.time(&key.value)) {
            Some(Time::Clock) => Ok(rows),
            Some(_) => {
                let mut layout = Layout::of(&rows, wanted, &self.ids);
                self.in_order(&mut rows, &mut layout, (&[], &keys), ("ORDER BY", "sort"), &rel)?;
                Ok(self.explained(rows))
            }
            None => Err(unsupported(rel.span, "the rows never end, so they can only be put in order of a time attribute, ascending")
                .help("add a LIMIT, for the first rows so far; a window's rows are in order of window_time")),
        }
    }

    pub(super) fn lower_over(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        if let Op::Over(over) = &mut rel.op {
            over.aggregates.retain(|(id, _)| wanted.contains(id));
            over.lags.retain(|(id, _)| wanted.contains(id));
        }
        let rows = self.lower_input(&mut rel, wanted)?;
        let Op::Over(over) = std::mem::take(&mut rel.op) else { unreachable!("it is an OVER") };
        self.over(rows, over, wanted, &rel)
    }

    fn over(&mut self, mut rows: Rows, over: Over, wanted: &Wanted, rel: &Rel) -> Result<Rows> {
        let ids: Vec<Id> =
            over.aggregates.iter().map(|it| it.0).chain(over.lags.iter().map(|it| it.0)).collect();
        if ids.is_empty() {
            return Ok(rows);
        } else if matches!(over.frame, Frame::Range(_)) && by_time(&rows, &over.order_by).len() > 1
        {
            return Err(unsupported(
                rel.span,
                "a RANGE frame, which is the default, goes by one time and no more keys",
            )
            .help("write ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"));
        }
        let mut layout = Layout::of(&rows, wanted, &self.ids);
        let aggregates: Vec<_> =
            over.aggregates.iter().map(|(_, it)| layout.aggregate(it)).collect();
        let lag = |(_, it): &(Id, Previous)| Previous { value: layout.argument(&it.value), ..*it };
        let (lags, frame, ttl): (Vec<_>, _, _) =
            (over.lags.iter().map(lag).collect(), over.frame, rel.origin.ttl);
        let InOrder { key, event_time, placement } = self.in_order(
            &mut rows,
            &mut layout,
            (&over.key, &over.order_by),
            ("OVER", "over"),
            rel,
        )?;
        let is_endless = matches!(frame, Frame::Range(None) | Frame::Rows(None));
        if !key.is_empty() && (!matches!(frame, Frame::Range(Some(_))) || !lags.is_empty()) {
            self.warn_of_growth(ttl, "OVER keeps something of every partition", rel);
        } else if is_endless && aggregates.iter().any(Aggregate::keeps_values) {
            self.warn_of_growth(ttl, "DISTINCT, a percentile or a list keeps every value", rel);
        }
        let spec = descriptor::Over { key, event_time, frame, aggregates, lags, ttl };
        self.append(&mut rows, OperatorKind::Over(spec), &ids, placement, rel)?;
        Ok(self.explained(rows))
    }

    pub(super) fn lower_rank(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        let Op::Rank { id, key, order } = rel.op.clone() else { unreachable!("it ranks") };
        let (keeps_all, window) =
            (order.first == 1 && order.last == u64::MAX, self.ids.window_in(&key));
        if keeps_all && !wanted.contains(&id) {
            return self.lower(rel.inputs.remove(0), wanted);
        }
        let mut needed = wanted.clone();
        needed.extend(window.map(|it| it.last));
        let mut rows = self.lower_input(&mut rel, &needed)?;
        if let Some((window, by_clock)) = window.and_then(|it| Some((it, rows.open_window(it)?))) {
            return self.window_top_n(rows, (id, key, order), (window, by_clock), wanted, &rel);
        }
        let mut order = Order { by: by_time(&rows, &order.by).into(), ..order };
        let numbers_rows = order.numbering == Numbering::RowNumber;
        let time = order.by.first().and_then(|key| Some((rows.time(&key.value)?, key.descending)));
        let is_ascending = (numbers_rows || order.by.len() == 1)
            && !rows.updates()
            && time.is_some_and(|(_, descending)| !descending);
        if is_ascending && numbers_rows && order.last == 1 {
            let mut layout = Layout::of(&rows, wanted, &self.ids);
            let sorted = self.in_order(
                &mut rows,
                &mut layout,
                (&key, &order.by),
                ("this", "deduplicate"),
                &rel,
            )?;
            let types = descriptor::types_of(&self.planner.plan.nodes[rows.node].columns);
            let length = rel.origin.ttl.unwrap_or(TIME_LIMIT);
            let first = Deduplicate {
                key: descriptor::columns_at(&sorted.key, &types),
                length,
                event_time: None,
            };
            self.append(&mut rows, OperatorKind::Deduplicate(first), &[], sorted.placement, &rel)?;
            if !key.is_empty() {
                self.warn_of_growth(rel.origin.ttl, "every key is kept", &rel);
            }
            rows.key = Some(key);
            rows = self.explained(rows);
        } else if is_ascending {
            return self.count_rows(rows, (id, key, order), wanted, &rel);
        } else {
            if let Some((time, descending)) = time.filter(|_| numbers_rows) {
                order.newest_first = descending && order.by.len() == 1;
                if time == Time::Clock {
                    (order.by, order.newest_first) = (Vec::new(), descending);
                }
            }
            rows = self.top_n(rows, (id, key, order.clone()), wanted, &rel)?;
        }
        if !rows.has(id) {
            self.define(&mut rows, vec![(id, long(order.first as i64))], wanted, &rel)?;
        }
        Ok(rows)
    }

    /// Rows that are numbered in order of time keep their numbers, so they only grow.
    fn count_rows(
        &mut self,
        mut rows: Rows,
        (id, key, order): (Id, Vec<Id>, Order),
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<Rows> {
        let mut count = Aggregate {
            function: "count".into(),
            args: Vec::new(),
            distinct: false,
            filter: None,
            ty: Type::Long,
        };
        let over = |aggregate, lags| Over {
            key: key.clone(),
            order_by: order.by.clone(),
            frame: Frame::Rows(None),
            aggregates: vec![aggregate],
            lags,
        };
        let time = order.by[0].value.clone();
        if order.numbering != Numbering::RowNumber && rows.time(&time) == Some(Time::Event) {
            // Only the first row of each time raises the rank.
            let number = self.ids.add(Column::new("row number", Type::Long));
            let before = self.ids.add(Column::new("time before", time.ty()));
            let lag = (before, Previous { back: 1, value: time.clone() });
            rows = self.over(rows, over((number, count.clone()), vec![lag]), wanted, rel)?;
            let before = self.ids.expr(before);
            let is_first = [test("is_null", vec![before.clone()]), test("<", vec![before, time])];
            count.filter = Some(test("or", is_first.into()));
            if order.numbering == Numbering::Rank {
                (count.function, count.args) = ("max".into(), vec![self.ids.expr(number)]);
            }
        }
        let mut rows = self.over(rows, over((id, count), Vec::new()), wanted, rel)?;
        let bounds = [order.first, order.last].map(|rank| long(rank.min(i64::MAX as u64) as i64));
        if order.first > 1 || order.last < u64::MAX {
            let is_kept = test("between", [&[rows.over(&self.ids.expr(id))][..], &bounds].concat());
            self.keep(&mut rows, vec![is_kept], rel)?;
        }
        Ok(rows)
    }

    fn top_n(
        &mut self,
        mut input: Rows,
        (id, key, order): (Id, Vec<Id>, Order),
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<Rows> {
        let mut layout = Layout::of(&input, wanted, &self.ids);
        let places = layout.place_all(&key, &self.ids);
        if input.updates() && order.by.is_empty() {
            // A retraction must tell which of two rows that are otherwise equal has left.
            let own =
                Vec::from_iter(input.key.iter().flatten().copied().filter(|it| input.has(*it)));
            layout.place_all(&own, &self.ids);
        }
        let order = Order { by: arguments(&order.by, &mut layout), ..order };
        self.lay_out(&mut input, &layout, false, rel)?;
        let (updates, ttl) = (input.updates(), rel.origin.ttl);
        if updates || order.last == u64::MAX {
            self.warn_of_growth(ttl, "every row is kept, as any may move up", rel);
        } else if !key.is_empty() {
            self.warn_of_growth(ttl, "the first rows of every partition are kept", rel);
        }
        let (is_one_rank, numbers_rows) =
            (order.first == order.last, order.numbering == Numbering::RowNumber);
        let only_grows = !updates && order.by.is_empty() && !order.newest_first;
        let numbered = wanted.contains(&id) && !is_one_rank;
        let mut columns = self.columns_of(&layout);
        layout.places.extend(numbered.then_some((id, columns.len())));
        columns.extend(numbered.then(|| self.ids.column(id).clone()));
        let kind = columns.len();
        columns.push(RowKind::column());
        let keeps_last = order.newest_first && order.last == 1;
        let what = if keeps_last { "keeping the last row of each key" } else { "a Top-N" };
        let op = logical::Op::Operator(OperatorKind::TopN(TopN {
            key: places,
            order,
            numbered,
            updates,
            ttl,
        }));
        let node = self.add(op, vec![input.node], columns, Placement::Own("top"), rel)?;
        let mut rows = Rows::of_operator(node, layout.places, &[&input]);
        if !only_grows {
            rows.update(kind, what, rel.span);
        }
        if keeps_last {
            // Windows of rows that update wait for no watermark, so they can still go by these.
            rows.keep_times(&input, rows.places.keys().copied().collect::<Vec<_>>());
        }
        rows.is_ordered = numbers_rows && (is_one_rank || numbered);
        rows.key = match rows.is_ordered {
            true => Some(key.into_iter().chain(numbered.then_some(id)).collect()),
            false => input.key,
        };
        Ok(self.explained(rows))
    }

    fn window_top_n(
        &mut self,
        mut rows: Rows,
        (id, key, mut order): (Id, Vec<Id>, Order),
        (window, by_clock): (WindowIds, bool),
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<Rows> {
        let mut layout = Layout::of(&rows, wanted, &self.ids);
        if let [time] = by_time(&rows, &order.by) {
            // A session's rows come after the watermark, so their time is no longer marked as one.
            let is_time = rows.time(&time.value).is_some() || time.value.ty() == Type::Timestamp;
            order.newest_first = time.descending && is_time;
        }
        let numbers_rows = order.numbering == Numbering::RowNumber;
        let spec = WindowTopN {
            key: layout.place_all(&key, &self.ids),
            window_time: layout.place(&self.ids.expr(window.last)),
            by_clock,
            order: Order { by: arguments(&order.by, &mut layout), ..order },
        };
        if !by_clock {
            self.reject_late(&mut rows, window.last, rel)?;
        }
        self.lay_out(&mut rows, &layout, false, rel)?;
        self.append(&mut rows, OperatorKind::WindowTopN(spec), &[id], Placement::Own("top"), rel)?;
        rows.times.retain(|id, time| window.all().contains(id) || *time == Time::Clock);
        rows.key = rows.key.or(numbers_rows.then(|| [key, vec![id]].concat()));
        Ok(self.explained(rows))
    }
}
