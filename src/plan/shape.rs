//! What kind of query a query is, and where its expressions and columns lie.

use std::ops::Range;

use crate::expr::Expr;
use crate::operator::spec::{JoinKind, Query, Side, Source, Window};

pub fn is_aggregated(query: &Query) -> bool {
    query.per_group || !query.aggregates.is_empty()
}

/// Whether each row's results depend on that row alone.
pub fn is_stateless(query: &Query) -> bool {
    let plain = query.from == Source::Single && query.sides[0].window == Window::None;
    // Only the DISTRIBUTE BY of a user's operator gives such a query a key.
    plain && !is_aggregated(query) && query.previous.is_empty() && query.sides[0].key.is_empty()
}

/// Whether an outer join can put NULLs in the place of this side's row.
pub fn is_padded(query: &Query, side: usize) -> bool {
    query.join_steps().iter().enumerate().any(|(index, step)| {
        let (left, right) = (side <= index, side == index + 1);
        match step.kind {
            JoinKind::Inner => false,
            JoinKind::Left => right,
            JoinKind::Right => left,
            JoinKind::Full => left || right,
        }
    })
}

/// Whether a row enters and leaves the side's window when it would if there were no other rows.
pub fn rows_are_independent(query: &Query, side: usize) -> bool {
    match query.sides[side].window {
        Window::None => query.from == Source::Single || query.is_interval_join(),
        Window::Unbounded
        | Window::RangeSlide { .. }
        | Window::RangeBatch { .. }
        | Window::Hop { .. } => true,
        _ => false,
    }
}

pub fn is_sorted(window: &Window) -> bool {
    matches!(window, Window::RowsSorted { .. } | Window::RangeSorted { .. })
}

/// Whether the watermark closes the window.
pub fn is_span(window: &Window) -> bool {
    matches!(window, Window::Hop { .. } | Window::Session { .. })
}

/// Whether the query's windows or join go by event time, where their streams have it.
pub fn goes_by_event_time(query: &Query) -> bool {
    let timed = |side: &Side| is_span(&side.window) || matches!(side.window, Window::First { .. });
    query.is_interval_join() || query.sides.iter().any(timed)
}

/// Whether the query can itself reject a row: a late one, or one that it cannot use.
pub fn can_reject(query: &Query) -> bool {
    let has_time = |side: &Side| {
        use Window::*;
        matches!(
            side.window,
            RangeSorted { .. } | TriggerSlide { .. } | TriggerBatch { .. } | Today { .. }
        )
    };
    let late =
        goes_by_event_time(query) && query.sides.iter().any(|side| side.event_time.is_some());
    late || query.lookup.is_some() || !query.user.is_empty() || query.sides.iter().any(has_time)
}

/// Where each side's columns lie in a from row.
pub fn side_ranges(sides: &[Side]) -> Vec<Range<usize>> {
    let mut end = 0;
    let range = |side: &Side| {
        end += side.types.len();
        end - side.types.len()..end
    };
    sides.iter().map(range).collect()
}

/// The row that an expression reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    Side(usize),
    /// A from row, its first sides, or a result row that starts with it.
    From,
    /// A result row that starts with the GROUP BY values.
    Groups,
}

/// Visits every expression of a query.
pub fn each_expr(query: &mut Query, visit: &mut dyn FnMut(Over, &mut Expr)) {
    let mut all = |over, exprs: &mut dyn Iterator<Item = &mut Expr>| {
        exprs.for_each(|expr| visit(over, expr));
    };
    for (index, side) in query.sides.iter_mut().enumerate() {
        let ordering = match &mut side.window {
            Window::RowsSorted { by: expr, .. }
            | Window::RangeSorted { time: expr, .. }
            | Window::TriggerSlide { time: expr, .. }
            | Window::TriggerBatch { time: expr, .. }
            | Window::Today { time: expr } => Some(expr),
            _ => None,
        };
        let lists = side.partition_by.iter_mut().chain(&mut side.key);
        all(Over::Side(index), &mut lists.chain(ordering).chain(&mut side.filter));
    }
    match &mut query.from {
        Source::Single => {}
        Source::Join { steps, .. } => {
            for (index, step) in steps.iter_mut().enumerate() {
                all(Over::From, &mut step.left_keys.iter_mut().chain(&mut step.condition));
                all(Over::Side(index + 1), &mut step.right_keys.iter_mut());
            }
        }
        Source::Combine { keys } => {
            for (index, key) in keys.iter_mut().enumerate() {
                all(Over::Side(index), &mut std::iter::once(key));
            }
        }
    }
    all(Over::Side(0), &mut query.previous.iter_mut().map(|previous| &mut previous.value));
    all(Over::From, &mut query.lookup.iter_mut().flat_map(|lookup| &mut lookup.args));
    all(Over::From, &mut query.group_by.iter_mut().chain(&mut query.filter));
    for aggregate in &mut query.aggregates {
        all(Over::From, &mut aggregate.args.iter_mut().chain(&mut aggregate.filter));
    }
    all(if query.per_group { Over::Groups } else { Over::From }, &mut result_exprs(query));
}

/// The expressions that read a result row.
pub fn result_exprs(query: &mut Query) -> impl Iterator<Item = &mut Expr> {
    let sorting = query.order_by.iter_mut().map(|key| &mut key.value);
    let limiting = query.limit.iter_mut().flat_map(|limit| &mut limit.by);
    query.select.iter_mut().chain(&mut query.having).chain(sorting).chain(limiting)
}
