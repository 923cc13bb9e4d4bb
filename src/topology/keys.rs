//! Finds the key by which a query's state can be split among tasks without changing any result.
//!
//! Rows that affect each other must meet in one task: those of one window partition, those that a
//! join can pair, those of one group, and those of an update that is sorted or cut short.

use crate::expr::{ContextValue, Expr};
use crate::operator::spec::{JoinKind, Query, Source, Window};
use crate::plan::{exprs, shape};

/// One value of the key, as each side works it out from its own rows.
type Part = Vec<Expr>;

/// Sets `Side::key` and `Query::group_key`, or says why no key will do. The sides in each list of
/// `shared` get their rows over one edge.
pub fn derive(query: &mut Query, shared: &[&[usize]]) -> Result<(), String> {
    // DISTRIBUTE BY has given a user's operator its key.
    if shape::is_stateless(query) || query.user.operator.is_some() {
        return Ok(());
    }
    let mut parts = candidates(query)?;
    narrow(&mut parts, "its key depends on the clock or on user code", |part| {
        part.iter().all(exprs::is_portable)
    })?;
    narrow(&mut parts, "the sides of its self-join have different keys", |part| {
        shared.iter().all(|sides| sides.iter().all(|side| part[*side] == part[sides[0]]))
    })?;
    for side in 0..query.sides.len() {
        keep_window_whole(query, side, &mut parts)?;
    }
    if let Some(clause) = clause_on_whole_update(query).filter(|_| updates_span_keys(query)) {
        return Err(format!("{clause} must see the whole of each update"));
    }
    // Each session is aggregated by itself, so its groups need not share the key.
    if shape::is_aggregated(query) && !matches!(query.sides[0].window, Window::Session { .. }) {
        let why = match query.from {
            _ if query.group_by.is_empty() => "it aggregates all rows as one group",
            Source::Single => "its GROUP BY and PARTITION BY have no key in common",
            _ => "its groups span the keys of its join",
        };
        narrow(&mut parts, why, |part| group_of(query, part).is_some())?;
    }
    query.group_key =
        parts.iter().map(|part| group_of(query, part)).collect::<Option<_>>().unwrap_or_default();
    for (index, side) in query.sides.iter_mut().enumerate() {
        side.key = parts.iter().map(|part| part[index].clone()).collect();
    }
    Ok(())
}

fn narrow(parts: &mut Vec<Part>, why: &str, keep: impl Fn(&Part) -> bool) -> Result<(), String> {
    parts.retain(keep);
    if parts.is_empty() { Err(why.into()) } else { Ok(()) }
}

fn candidates(query: &Query) -> Result<Vec<Part>, String> {
    let side = &query.sides[0];
    let alone = |keys: &[Expr]| keys.iter().map(|key| vec![key.clone()]).collect();
    let (mut parts, why): (Vec<Part>, _) = match &query.from {
        Source::Combine { keys } => (vec![keys.clone()], "its COMBINE has a constant key"),
        Source::Join { .. } => {
            (join_parts(query), "no equality in ON ties all of its sides together")
        }
        Source::Single if !side.partition_by.is_empty() => {
            (alone(&side.partition_by), "its PARTITION BY is constant")
        }
        Source::Single if !query.previous.is_empty() => {
            (Vec::new(), "`previous` looks back over all rows, with no PARTITION BY")
        }
        Source::Single
            if !shape::rows_are_independent(query, 0) || !shape::is_aggregated(query) =>
        {
            (Vec::new(), "its window holds all rows together, with no PARTITION BY")
        }
        Source::Single if query.group_by.is_empty() => {
            (Vec::new(), "it aggregates all rows as one group")
        }
        Source::Single => {
            (alone(&query.group_by), "its GROUP BY has no key that arrives with the rows")
        }
    };
    let own = |part: &Part| {
        exprs::has_column(&part[0]) && exprs::within(&part[0], &(0..side.types.len()))
    };
    narrow(&mut parts, why, own)?;
    Ok(parts)
}

/// The values that ON's equalities make the same on every side.
fn join_parts(query: &Query) -> Vec<Part> {
    let steps = query.join_steps();
    let ranges = shape::side_ranges(&query.sides);
    let first = steps[0].left_keys.iter().zip(&steps[0].right_keys);
    let mut parts: Vec<Part> =
        first.map(|(left, right)| vec![left.clone(), right.clone()]).collect();
    let mut padded = steps[0].kind != JoinKind::Inner;
    for step in &steps[1..] {
        parts.retain_mut(|part| {
            let is_member = |key: &Expr| {
                // A calculation such as coalesce(b.k, 0) has a value where b is only padding, and
                // such a row lies in the task of another key.
                let safe = !padded || matches!(key, Expr::Column(..));
                let mut members = part.iter().zip(&ranges);
                safe && members
                    .any(|(it, range)| exprs::renumbered(it, |i| i + range.start) == *key)
            };
            let equality = step.left_keys.iter().position(is_member);
            part.extend(equality.map(|index| step.right_keys[index].clone()));
            equality.is_some()
        });
        padded |= step.kind != JoinKind::Inner;
    }
    parts
}

fn keep_window_whole(query: &Query, index: usize, parts: &mut Vec<Part>) -> Result<(), String> {
    let side = &query.sides[index];
    if !side.partition_by.is_empty() {
        let why = "a window's PARTITION BY differs from the key of its join";
        return narrow(parts, why, |part| exprs::follows_from(&part[index], &side.partition_by));
    }
    let splits = match (&query.from, &side.window) {
        _ if shape::rows_are_independent(query, index) => true,
        (Source::Combine { .. }, _) => true,
        // Its latest row has made all its results on entering, so keeping it changes nothing.
        (Source::Join { unidirection, .. }, Window::None) => {
            *unidirection == Some(index) && !shape::is_aggregated(query)
        }
        _ => false,
    };
    match side.window {
        _ if splits => Ok(()),
        Window::None => {
            Err("a side without a window holds one latest row, whatever its key".into())
        }
        _ => Err("a window of its join holds all keys together, with no PARTITION BY".into()),
    }
}

fn clause_on_whole_update(query: &Query) -> Option<&'static str> {
    let numbered = query.select.iter().any(|item| exprs::reads(item, ContextValue::RowNumber));
    let clauses = [
        (!query.order_by.is_empty(), "ORDER BY"),
        (query.limit.is_some(), "LIMIT"),
        (query.distinct, "DISTINCT"),
        (numbered, "row_number()"),
    ];
    clauses.into_iter().find_map(|(used, clause)| used.then_some(clause))
}

/// Whether one update can give results for several keys, as those that time makes do.
fn updates_span_keys(query: &Query) -> bool {
    if query.from == Source::Single && !query.sides[0].partition_by.is_empty() {
        return false;
    }
    query.sides.iter().any(|side| match side.window {
        Window::RangeBatch { .. } | Window::RangeSorted { .. } | Window::Hop { .. } => true,
        // In a join, the end of input closes or drains all their partitions at once.
        Window::RowsBatch { .. } | Window::TriggerBatch { .. } | Window::RowsSorted { .. } => true,
        Window::RangeSlide { .. } => query.per_group,
        _ => false,
    })
}

/// The place in GROUP BY of this part of the key. A padded side's key is NULL in every task.
fn group_of(query: &Query, part: &Part) -> Option<usize> {
    let ranges = shape::side_ranges(&query.sides);
    (0..part.len()).filter(|side| !shape::is_padded(query, *side)).find_map(|side| {
        let key = exprs::renumbered(&part[side], |index| index + ranges[side].start);
        query.group_by.iter().position(|group| *group == key)
    })
}
