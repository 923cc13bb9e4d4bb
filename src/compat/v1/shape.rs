//! A manifest's *shape* of a component: the parts of its query that its state depends on.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Entries;
use super::expr::{Aggregate, Column, Expr};
use super::query::{Lookup, Previous, Query, Side, Source};
use crate::descriptor::{Component, CqlSelect, OperatorKind, Tap, joined_ranges};
use crate::expr;
use crate::plan::physical::{Names, select_state, unguarded};
use crate::state::StateSchema;
use crate::value::Zone;

#[derive(Deserialize)]
struct QueryShape {
    #[serde(rename = "input columns")]
    columns: Vec<Vec<String>>,
    #[serde(rename = "windows or their inputs")]
    sides: Vec<Side>,
    /// With the lookup's columns.
    join: (Source, Option<Vec<Column>>),
    previous: Vec<Previous>,
    /// With what each side's sender checked.
    #[serde(rename = "WHERE")]
    filter: (Option<Expr>, Vec<Option<String>>),
    /// With whether it emits a row for each group.
    #[serde(rename = "GROUP BY")]
    group_by: (Vec<Expr>, bool, IgnoredAny),
    aggregates: Vec<Aggregate>,
    #[serde(rename = "ORDER BY or LIMIT")]
    ranking: (Vec<IgnoredAny>, Option<IgnoredAny>, bool),
    #[serde(rename = "time zone")]
    zone: Zone,
}

pub fn is_sink(shape: &serde_json::Value) -> bool {
    shape["sink"] == true
}

/// A component's state, if it has any, and how to read its entries, if it has those. `current` is
/// the component that has its id today.
pub fn read_state(
    id: &str,
    shape: &serde_json::Value,
    current: Option<&Component>,
) -> Result<Option<(StateSchema, Option<Entries>)>> {
    if shape.is_null() {
        return Ok(None);
    } else if let Some(connector) = shape["source"].as_str() {
        return Ok(Some((
            StateSchema::of_source(id, connector, shape["WATERMARK"].as_str()),
            None,
        )));
    } else if is_sink(shape) {
        return Ok(Some((StateSchema::of_sink(id, None), None)));
    }
    let QueryShape { columns, sides, join, previous, filter, group_by, aggregates, ranking, zone } =
        QueryShape::deserialize(shape)?;
    let ((from, found), (filter, sent), (group_by, per_group, _)) = (join, filter, group_by);
    // A shape has no select list, although `row_number()` there can make a query hold its rows.
    let is_numbered = current.and_then(running_select).is_some_and(|it| is_numbered(it.1));
    let mut select = CqlSelect::from(Query {
        lookup: found.map(|columns| Lookup { columns, ..Lookup::default() }),
        // Of the clauses that compare results, it only matters whether there is one.
        distinct: !ranking.0.is_empty() || ranking.1.is_some() || ranking.2 || is_numbered,
        sides,
        from,
        previous,
        filter,
        group_by,
        per_group,
        aggregates,
        ..Query::default()
    });
    // The sides of a self-join shared an edge, and so the results of its calls.
    let ports = current.and_then(running_select).map(|it| it.1.inputs.iter().map(|it| it.port));
    let ports: Vec<usize> = ports.into_iter().flatten().collect();
    let is_shared = |a: usize, b: usize| {
        ports.len() == columns.len() && ports[a] == ports[b] && columns[a] == columns[b]
    };
    ensure!(select.inputs.len() == columns.len(), "the shape of {id} does not hold together");
    let (mut names, mut types) = (Vec::new(), Vec::new());
    for (side, row) in columns.iter().enumerate() {
        select.inputs[side].port = match (0..side).find(|earlier| is_shared(*earlier, side)) {
            Some(earlier) => select.inputs[earlier].port,
            None => {
                names.push(Names { written: row.clone(), traced: row.clone() });
                types.push(select.inputs[side].types.clone());
                names.len() - 1
            }
        };
    }
    select.check(&types)?;
    // It is that of a user's operator with a DISTRIBUTE BY.
    if select.is_stateless() {
        return Ok(None);
    }
    let args = current.and_then(|it| lookup_calls(it, &select, &columns)).unwrap_or_default();
    select.lookup.iter_mut().for_each(|lookup| lookup.args = args.clone());

    let mut state = select_state(&select, &names, None, &zone);
    state.filter.extend(sent.into_iter().flatten());
    (state.uid, state.is_version_1) = (id.into(), true);
    let entries = Entries::new(select, &state)?;
    Ok(Some((state, Some(entries))))
}

/// Whether `read_state` needs the component, since its shape would leave something out.
pub fn is_shaped_in_part(component: &Component) -> bool {
    !component.functions.is_empty() || running_select(component).is_some_and(|it| is_numbered(it.1))
}

fn is_numbered(select: &CqlSelect) -> bool {
    select.select.iter().any(|item| item.reads(expr::ContextValue::RowNumber))
}

/// The source whose own rows a query read, if the ids show that nothing lay between the two.
pub fn direct_source<'a>(
    id: &str,
    shapes: impl Iterator<Item = (&'a String, &'a serde_json::Value)>,
) -> Option<String> {
    let mut source = None;
    for (other, shape) in shapes {
        if other.strip_prefix(id).is_some_and(|rest| rest.starts_with('.')) {
            return None;
        } else if shape["source"].is_string() && id.starts_with(&format!("{other}-to-")) {
            source = Some(other.clone());
        }
    }
    source
}

/// A component's CqlSelect, with the taps that feed it.
fn running_select(component: &Component) -> Option<(&[Vec<Tap>], &CqlSelect)> {
    component.operators.iter().find_map(|operator| match &operator.kind {
        OperatorKind::CqlSelect(select) => Some((&operator.inputs[..], &**select)),
        _ => None,
    })
}

/// Rows were held with the results of the calls in a lookup's arguments, of which a shape says
/// nothing. So those are taken from today's query, and put over the joined row of `saved`.
fn lookup_calls(
    current: &Component,
    saved: &CqlSelect,
    names: &[Vec<String>],
) -> Option<Vec<expr::Expr>> {
    let (taps, select) = running_select(current)?;
    let (ranges, old) = (joined_ranges(&select.inputs), joined_ranges(&saved.inputs));
    let call = |arg: &expr::Expr| {
        let column = arg.as_column()?;
        let input = ranges.iter().position(|range| range.contains(&column))?;
        let [Tap::Operator(before)] = taps[select.inputs[input].port][..] else { return None };
        let (columns, kind) = (&current.operators[before].columns, &current.operators[before].kind);
        let OperatorKind::Call(call) = kind else { return None };
        let step =
            unguarded(&call.steps[(column + call.steps.len()).checked_sub(ranges[input].end)?]);
        let place = |at: usize| {
            names.get(input)?.iter().position(|it| *it == columns[at].name.to_lowercase())
        };
        let is_lost = step.any(|it| it.as_column().is_some_and(|at| place(at).is_none()));
        (!is_lost).then(|| step.renumbered(|at| old[input].start + place(at).unwrap_or_default()))
    };
    Some(select.lookup.as_ref()?.args.iter().filter_map(call).collect())
}
