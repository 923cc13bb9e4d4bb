//! `stormcql.chaining`: runs stateless SELECTs and sinks inside the process before them.
//!
//! A sender already filters and computes columns for each of its edges, so a SELECT that keeps
//! nothing is folded into the edges that pass through it. A sink moves into its sender.

use super::{Component, Descriptor, Edge, Work};
use crate::expr::{ContextValue, Expr};
use crate::plan::shape;
use crate::settings::{CHECKPOINT_URI, PARALLELISM_OF};
use crate::value::Type;

/// Folding copies expressions into one another, which could grow without end.
const MAX_NODES: usize = 200;

pub fn chain(descriptor: &mut Descriptor) {
    // A source reads ahead of its barriers, so a sink beside it could not take part in them.
    let moves_sinks = descriptor.setting(CHECKPOINT_URI).is_none();
    let ids: Vec<String> = descriptor.components.iter().map(|it| it.id.clone()).collect();
    for id in ids {
        let at = descriptor.components.iter().position(|it| it.id == id);
        let has_own_tasks = descriptor.setting(&format!("{PARALLELISM_OF}{id}")).is_some();
        let components = &mut descriptor.components;
        let Some(at) = at.filter(|at| !components[*at].pinned && !has_own_tasks) else { continue };
        match &components[at].operator {
            // User code needs a task of its own.
            Work::Query(query) if !query.user.is_empty() => {}
            Work::Sink { spec, .. } if spec.connector.name == crate::user::STORM_BOLT => {}
            Work::Query(_) => _ = fold_select(components, at),
            Work::Sink { .. } if moves_sinks => _ = move_sink(components, at),
            _ => {}
        }
    }
}

fn move_sink(components: &mut Vec<Component>, at: usize) -> Option<()> {
    let ([edge], None) = (&components[at].inputs[..], &components[at].single_task) else {
        return None;
    };
    let sender = components.iter().position(|it| it.id == edge.from)?;
    let sink = components.remove(at);
    components[sender].chained.push(sink);
    Some(())
}

/// Changes nothing, and gives none, if the query cannot be folded.
fn fold_select(components: &mut Vec<Component>, at: usize) -> Option<()> {
    let select = &components[at];
    let mut changed = Vec::new();
    for (index, receiver) in components.iter().enumerate() {
        if receiver.inputs.iter().any(|edge| edge.from == select.id) {
            let mut inputs = Vec::new();
            for after in &receiver.inputs {
                if after.from != select.id {
                    inputs.push(after.clone());
                    continue;
                }
                for before in &select.inputs {
                    inputs.push(through(before, select, after)?);
                }
            }
            changed.push((index, inputs));
        }
    }
    let edges: usize = changed.iter().map(|(_, inputs)| inputs.len()).sum();
    (1..=MAX_NODES).contains(&edges).then_some(())?;
    changed.into_iter().for_each(|(index, inputs)| components[index].inputs = inputs);
    components.remove(at);
    Some(())
}

/// One edge that does what `before`, the query and `after` do in turn.
fn through(before: &Edge, select: &Component, after: &Edge) -> Option<Edge> {
    let Work::Query(query) = &select.operator else { return None };
    let is_plain = shape::is_stateless(query) && query.lookup.is_none() && query.limit.is_none();
    (is_plain && !after.rejects).then_some(())?;

    let side = &query.sides[0];
    let event_time =
        side.event_time.and_then(|at| before.values[at].clone().cast(Type::Long, None).ok());
    let over_sender = |expr: &Expr| substitute(expr, &before.values, event_time.as_ref());
    let results: Vec<Expr> = query.select.iter().map(over_sender).collect::<Option<_>>()?;
    let over_results = |expr: &Expr| substitute(expr, &results, None);

    let own = [&side.filter, &query.filter, &query.having].into_iter().flatten().map(over_sender);
    let filters = before
        .filter
        .clone()
        .map(Some)
        .into_iter()
        .chain(own)
        .chain(after.filter.iter().map(over_results));
    let mut filters: Vec<Expr> = filters.collect::<Option<_>>()?;
    let filter = match filters.len() {
        0 | 1 => filters.pop(),
        _ => Some(Expr::call("and", filters, &select.zone).ok()?),
    };
    // Three dots are in no other stream's name.
    let stream =
        Some(format!("{}...{}", before.stream, after.stream)).filter(|it| it.len() <= 200)?;
    let values = after.values.iter().map(over_results).collect::<Option<_>>()?;
    Some(Edge {
        stream,
        from: before.from.clone(),
        rejects: before.rejects,
        filter,
        values,
        ..after.clone()
    })
}

/// None if the result would be large, or needs what only an operator knows.
fn substitute(expr: &Expr, columns: &[Expr], event_time: Option<&Expr>) -> Option<Expr> {
    let replaced = match expr {
        Expr::Column(index, ty) => columns.get(*index).filter(|it| it.ty() == *ty)?.clone(),
        Expr::Literal(_) => expr.clone(),
        Expr::Context(ContextValue::EventTime) => event_time?.clone(),
        Expr::Context(_) => return None,
        Expr::Call { function, args, ty } => {
            let args = args.iter().map(|arg| substitute(arg, columns, event_time));
            Expr::Call { function: function.clone(), args: args.collect::<Option<_>>()?, ty: *ty }
        }
    };
    let mut nodes = 0;
    replaced.walk(&mut |_| nodes += 1);
    (nodes <= MAX_NODES).then_some(replaced)
}
