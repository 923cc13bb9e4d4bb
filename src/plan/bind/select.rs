//! Plans one SELECT.

use super::advice::{Succession, decimals};
use super::expr::{AGGREGATES, Binder, Place, Typed, check_depth, item_numbered};
use super::from::From;
use super::planner::Planner;
use super::stream::{Feed, Results};
use super::{Written, advice, types, unnest};
use crate::code;
use crate::descriptor::{CqlSelect, Joining, Limit, READ_AT, SortKey, Window, joined_ranges};
use crate::expr::{ContextValue, Expr};
use crate::plan::logical::{EVENT_TIME, Op, Stage};
use crate::syntax::ast::{self, Dialect, ExprKind, Item, Select};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

impl Planner<'_> {
    pub fn select(&mut self, select: &Select, id: String) -> Result<Results> {
        // Subqueries recurse from here, so what follows has a stack frame of its own.
        check_clauses(select)?;
        let select = &*self.with_unnests(select)?;
        let from = self.from(&select.from, &id)?;
        self.query(select, from, id)
    }

    fn query(&mut self, select: &Select, from: From, id: String) -> Result<Results> {
        let mut binder = self.binder(&from.scope);
        let (mut query, items) = bind_clauses(select, &from, &mut binder)?;
        let spans = items.iter().map(|item| item.span).collect();
        let (columns, has_places): (Vec<Column>, _) =
            items.into_iter().map(|item| (item.column, item.has_places)).unzip();
        check_depth(depth_of(&mut query), select.head.span)?;
        check_exclude_now(select, &query)?;
        advice::on_query(select, &query, self.configuration, self.remarks);
        let succession = self.advise(select, &from, &query);
        if query.lookup.is_some() && query.from == Joining::Single && query.is_aggregated() {
            hold_latest_row(&mut query, select, self.remarks);
        }
        unnest::check_uncounted(&from, &query)?;

        let untimed = why_untimed(&query, &from);
        let time_columns = if untimed.is_none() { time_columns(&query, &from) } else { Vec::new() };
        let mut row = columns.clone();
        let read_at = late_inputs(&from).next().filter(|_| untimed.is_none());
        if untimed.is_none() {
            query.select.push(Expr::Context(ContextValue::EventTime));
            row.push(Column::new(EVENT_TIME, Type::Long));
        }
        query.select.extend(read_at.map(|column| Expr::Column(column, Type::Long)));
        row.extend(read_at.map(|_| Column::new(READ_AT, Type::Long)));
        let (span, hints) = (select.head.span, self.hints(select)?);
        if let Some((.., span)) = hints.ttls.first() {
            let message = "this hint is ignored: a stream's window says how long its rows are kept";
            self.remarks.push(Diagnostic::warning(*span, message));
        }
        let functions = self.script.user.called_by(&mut query);
        let written = Written { span, parallel: select.parallel, state_name: hints.state_name };
        let stage = self.add_stage(Stage { id, functions, ..Stage::default() }, written)?;
        let ports = self.read_ports(&from, span)?;
        let node = self.plan.add(Op::CqlSelect(Box::new(query)), ports, row, Some(stage));
        self.successions.insert(node, succession);
        let keeps_late = read_at.is_some();
        Ok(Results { node, columns, spans, has_places, untimed, time_columns, keeps_late, span })
    }

    /// Warns of what only looks like SQL, and says how the results follow one another.
    fn advise(&mut self, select: &Select, from: &From, query: &CqlSelect) -> Succession {
        let inputs = select.from.sources().zip(&from.streams).map(|(source, stream)| {
            let of = |feed: &Feed| self.successions.get(&feed.node).copied().unwrap_or_default();
            let rows = Succession {
                revises: stream.feeds.iter().any(|feed| of(feed).revises),
                is_ordered: matches!(&stream.feeds[..], [feed] if of(feed).is_ordered),
            };
            advice::Input { source, has_event_time: stream.time.is_ok(), rows }
        });
        let bound = advice::Bound {
            select,
            inputs: inputs.collect(),
            aggregates: &query.aggregates,
            per_group: query.per_group,
            uses_previous: !query.previous.is_empty(),
            zone: &self.configuration.zone,
        };
        self.remarks.extend(bound.warnings());
        bound.succession()
    }
}

/// A column of the select list.
struct Selected {
    column: Column,
    span: Span,
    has_places: bool,
}

/// The query, and its columns.
fn bind_clauses(
    select: &Select,
    from: &From,
    binder: &mut Binder,
) -> Result<(CqlSelect, Vec<Selected>)> {
    let first = &from.inputs[0].window;
    binder.width = from.width;
    binder.bounded = (first.is_event_time() || matches!(first, Window::RangeBatch { .. }))
        && from.inputs.iter().all(|side| side.window == *first);
    if from.joining != Joining::Single || from.lookup.is_some() {
        binder.no_previous = Some("in a join");
    } else if first.is_sorted() {
        binder.no_previous = Some("with SORT BY");
    }

    let tail = &select.tail;
    let mut filter = from.condition.clone();
    if let Some(condition) = &tail.filter {
        Expr::require(&mut filter, [binder.condition(condition, Place::Where)?]);
    }
    let items = bind_items(&select.head.items, binder)?;
    binder.group_by = group_by(&tail.group_by, binder)?;
    let having = tail.having.as_ref().map(|it| binder.condition(it, Place::Having)).transpose()?;
    let mut order_by = Vec::new();
    for ast::SortKey { value: key, descending, .. } in &tail.order_by {
        order_by.push(SortKey {
            value: key_or_item(key, Place::Ordering, binder)?,
            descending: *descending,
        });
    }
    let limit = tail.limit.as_ref().map(|limit| {
        let by = limit.by.iter().map(|key| key_or_item(key, Place::Ordering, binder));
        Ok(Limit { rows: limit.rows.value, by: by.collect::<Result<_>>()? })
    });
    let limit = limit.transpose()?;

    let mut query = CqlSelect {
        inputs: from.inputs.clone(),
        from: from.joining.clone(),
        lookup: from.lookup.clone(),
        previous: std::mem::take(&mut binder.previous),
        filter,
        group_by: std::mem::take(&mut binder.group_by),
        aggregates: std::mem::take(&mut binder.aggregates),
        per_group: false,
        having,
        select: binder.aliases.drain(..).map(|(_, value)| value.expr).collect(),
        distinct: select.head.distinct.is_some(),
        order_by,
        limit,
    };
    forgo_failures(&mut query, items[0].span, binder.remarks);
    lay_out_results(&mut query, from.width, !tail.group_by.is_empty());
    Ok((query, items))
}

/// A row that is in a window cannot be rejected any more, so there a failure is a NULL, as in CQL.
fn forgo_failures(query: &mut CqlSelect, span: Span, remarks: &mut Vec<Diagnostic>) {
    let mut can_fail = false;
    query.each_expr(&mut |_, expr| {
        can_fail |= expr.can_fail();
        expr.forgo_failures();
    });
    let message = "in a query with a [window], an expression that fails, as a CAST or a division can, is NULL";
    let help = "compute it in a subquery to reject such rows";
    remarks.extend(can_fail.then(|| Diagnostic::warning(span, message).help(help)));
}

/// Binds the select list into the binder's aliases.
fn bind_items(items: &[Item], binder: &mut Binder) -> Result<Vec<Selected>> {
    let mut bound = Vec::new();
    for item in items {
        match item {
            Item::Star(of, span) => {
                let columns = binder.scope.star(of.as_ref())?.into_iter();
                let typed = |column: &Column, expr| Typed { expr, column: column.clone() };
                bound.extend(columns.map(|(it, value)| (it.name.clone(), typed(it, value), *span)));
            }
            Item::Expr(expr, alias) => {
                let name = match alias.as_ref().or(expr.kind.own_name()) {
                    Some(name) => name.text.clone(),
                    None => format!("_c{}", bound.len()),
                };
                bound.push((name, binder.typed(expr, Place::Select)?, expr.span));
            }
        }
        types::check_width(bound.len(), bound[bound.len() - 1].2)?;
    }
    let selected = |(name, value, span): &(String, Typed, Span)| Selected {
        column: match binder.dialect {
            Dialect::Cql => Column::new(name, value.column.ty),
            Dialect::Sql => value.column.clone().named(name),
        },
        span: *span,
        has_places: decimals::has_places(&value.expr, binder),
    };
    let columns = bound.iter().map(selected).collect();
    binder.aliases =
        bound.into_iter().map(|(name, value, _)| (name.to_lowercase(), value)).collect();
    Ok(columns)
}

/// An expression, or the select item at the position that a bare number gives.
fn key_or_item(key: &ast::Expr, place: Place, binder: &mut Binder) -> Result<Expr> {
    match item_numbered(key, binder.aliases.len())? {
        Some(index) => binder.item(index, place, key.span).map(|item| item.expr),
        None => binder.bind(key, place),
    }
}

fn group_by(keys: &[ast::Expr], binder: &mut Binder) -> Result<Vec<Expr>> {
    let mut groups = Vec::new();
    for key in keys {
        let group = key_or_item(key, Place::GroupBy, binder)?;
        let bounds = [ContextValue::WindowStart, ContextValue::WindowEnd];
        if !bounds.iter().any(|bound| group.reads(*bound)) {
            groups.extend((!groups.contains(&group)).then_some(group));
        } else if group.has_column() {
            return Err(Place::GroupBy.refuse("a mix of columns and the window's bounds", key.span));
        }
        // The bounds alone are the same throughout an update, so they divide nothing.
    }
    Ok(groups)
}

/// Decides between a result for each group and one for each row, and numbers its columns.
fn lay_out_results(query: &mut CqlSelect, from_width: usize, has_group_by: bool) {
    let groups = query.group_by.clone();
    let grouped = has_group_by || !query.aggregates.is_empty();
    let per_group: Option<Vec<Expr>> = match grouped {
        true => query.result_exprs().map(|expr| over_groups(expr, &groups)).collect(),
        false => None,
    };
    query.per_group = per_group.is_some();
    if let Some(rewritten) = per_group {
        query.result_exprs().zip(rewritten).for_each(|(expr, new)| *expr = new);
        return;
    }
    let width = from_width + query.previous.len();
    for expr in query.result_exprs() {
        expr.renumber(|index| index.checked_sub(AGGREGATES).map_or(index, |n| width + n));
    }
    if query.aggregates.is_empty() {
        query.group_by.clear();
    }
}

/// The expression over a group's values and aggregates, unless it reads another column.
fn over_groups(expr: &Expr, groups: &[Expr]) -> Option<Expr> {
    match (groups.iter().position(|group| group == expr), expr) {
        (_, Expr::Literal(_)) | (None, Expr::Context(_)) => Some(expr.clone()),
        (Some(group), _) => Some(Expr::Column(group, expr.ty())),
        (None, Expr::Column(index, ty)) => {
            Some(Expr::Column(groups.len() + index.checked_sub(AGGREGATES)?, *ty))
        }
        (None, Expr::Call { function, args, ty }) => {
            let args = args.iter().map(|arg| over_groups(arg, groups)).collect::<Option<_>>()?;
            Some(Expr::Call { function: function.clone(), args, ty: *ty })
        }
    }
}

fn depth_of(query: &mut CqlSelect) -> usize {
    let mut deepest = 0;
    query.each_expr(&mut |_, expr| deepest = deepest.max(expr.depth()));
    deepest
}

fn check_exclude_now(select: &Select, query: &CqlSelect) -> Result<()> {
    let mut windows = select.from.sources().filter_map(|source| source.window.as_ref());
    match windows.find_map(|window| window.exclude_now) {
        Some(span) if !query.per_group => {
            let message = "with EXCLUDE NOW, a query can only use aggregates and what it groups by";
            Err(Diagnostic::error(code::EXCLUDE_NOW, span, message))
        }
        _ => Ok(()),
    }
}

/// A lookup is a join, and a side of a join that has no window holds just its latest row.
fn hold_latest_row(query: &mut CqlSelect, select: &Select, remarks: &mut Vec<Diagnostic>) {
    if query.inputs[0].window == Window::None {
        query.inputs[0].window = Window::RowsSlide { rows: 1 };
        let message = "beside a DATASOURCE a stream holds just its latest row, so the aggregates see no others";
        let help = "give it a window; [RANGE UNBOUNDED] keeps running totals";
        remarks.push(Diagnostic::warning(select.from.first.span(), message).help(help));
    }
}

/// For each input whose late rows go on into the results, where it has their `read_at`.
fn late_inputs(from: &From) -> impl Iterator<Item = usize> {
    let inputs = from.inputs.iter().zip(&from.streams);
    let unchecked = inputs.filter(|(it, _)| it.read_at.is_none() && !from.needs_on_time(it.port));
    unchecked.filter_map(|(_, stream)| stream.read_at())
}

/// Results have event time if a span makes them, or if each is made as a row enters.
fn why_untimed(query: &CqlSelect, from: &From) -> Option<String> {
    if let Some(why) = from.streams.iter().find_map(|stream| stream.time.as_ref().err()) {
        return Some(why.clone());
    }
    let mixes_rows = query.per_group || query.distinct || query.inputs.len() > 1;
    if mixes_rows && late_inputs(from).next().is_some() {
        return Some(
            "these rows lost theirs in a join, an aggregate or a DISTINCT that takes late rows; \
             lateRows = \"reject\" on the source keeps those out"
                .into(),
        );
    }
    let window = query.inputs.iter().find_map(|side| match side.window {
        Window::RowsBatch { .. } | Window::RangeBatch { .. } | Window::TriggerBatch { .. } => {
            Some("a BATCH window")
        }
        Window::RowsSorted { .. } | Window::RangeSorted { .. } => Some("a sorted window"),
        Window::RangeSlide { .. } if query.per_group => {
            Some("a RANGE window that the clock empties")
        }
        _ => None,
    })?;
    Some(format!("these rows lost theirs in {window}, whose results belong to no one event"))
}

/// The items that are never behind the watermark, in a query whose results have event time.
fn time_columns(query: &CqlSelect, from: &From) -> Vec<usize> {
    let is_window = query.inputs[0].window.is_event_time();
    let follows_rows =
        !is_window && !query.per_group && (query.inputs.len() == 1 || query.is_interval_join());
    let inputs = from.streams.iter().zip(joined_ranges(&query.inputs)).filter(|_| follows_rows);
    let times: Vec<usize> = inputs
        .flat_map(|(stream, row)| stream.time_columns.iter().map(move |it| row.start + it))
        .collect();
    let is_time = |item: &Expr| match item.as_column() {
        Some(column) => times.contains(&column),
        None => is_window && *item == Expr::Context(ContextValue::WindowEnd),
    };
    (0..query.select.len()).filter(|place| is_time(&query.select[*place])).collect()
}

/// Refuses the clauses that mean nothing for a stream's updates.
fn check_clauses(select: &Select) -> Result<()> {
    let tail = &select.tail;
    let is_set = |key: &&ast::Expr| {
        matches!(key.kind, ExprKind::Operator("grouping sets", _) | ExprKind::Tuple(_))
    };
    let of_sources = |find: fn(&ast::Source) -> Option<Span>| select.from.sources().find_map(find);
    let clauses = [
        ("QUALIFY", tail.qualify.as_ref().map(|it| it.span)),
        ("OFFSET", tail.offset.map(|it| it.span)),
        (
            "NULLS FIRST or LAST",
            tail.order_by.iter().find(|it| it.nulls_first.is_some()).map(|it| it.value.span),
        ),
        ("a grouping set", tail.group_by.iter().find(is_set).map(|it| it.span)),
        ("LATERAL", of_sources(|it| it.lateral.then(|| it.span()))),
        ("FOR SYSTEM_TIME AS OF", of_sources(|it| it.as_of.as_ref().map(|time| time.span))),
        ("MATCH_RECOGNIZE", of_sources(|it| it.pattern.as_ref().map(|pattern| pattern.span))),
        ("OVER", super::catalog::first_over(select)),
    ];
    clauses.into_iter().find_map(|(what, span)| Some((what, span?))).map_or(Ok(()), |(what, span)| {
        let message = format!("{what} cannot be used in a SELECT that has CQL's meaning");
        Err(unsupported(span, message)
            .help("that is one with a [window], or one over streams alone; use it in a query of its own, over tables or TUMBLE(…)"))
    })
}
