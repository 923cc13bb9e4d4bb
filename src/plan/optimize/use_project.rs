//! A SELECT that keeps nothing is a Filter and a Project, which can run in their neighbour's task.

use std::collections::HashMap;

use super::decompose::decompose;
use crate::descriptor::CqlSelect;
use crate::expr::{ContextValue, Expr};
use crate::plan::logical::{NodeId, Op, Plan};

/// A chained SELECT runs once for each branch of a union before it, and a task's stack holds all
/// of a chain's calls. Past these, it has tasks of its own.
const MAX_BRANCHES: usize = 8;
const MAX_LENGTH: usize = 200;

pub fn apply(plan: &mut Plan) {
    let mut spreads = HashMap::new();
    let is_plain = |select: &CqlSelect| select.is_stateless() && select.lookup.is_none();
    decompose(plan, is_plain, |mut select, mut pipeline| {
        let (id, stage) = (pipeline.id(), pipeline.stage.expect("a SELECT has a stage"));
        let plan = pipeline.plan();
        let (branches, length) = spread(plan, plan.nodes[id].inputs[0], &mut spreads);
        // A source does not know a row's processing time until it sends it.
        let mut reads_clock = false;
        select.each_expr(&mut |_, expr| reads_clock |= expr.reads(ContextValue::Clock));
        let fits = branches <= MAX_BRANCHES && length < MAX_LENGTH;
        if fits && !reads_clock && !plan.wants_own_tasks(stage) {
            plan.stages[stage].is_chained = true;
            pipeline.stage = None;
        }
        let input = select.inputs.remove(0);
        select.filter = Expr::conjunction(input.filter.into_iter().chain(select.filter).collect());
        pipeline.finish_each_row(select, input.event_time);
    });
}

/// In how many places a node's rows are, and after at most how many chained nodes.
fn spread(plan: &Plan, id: NodeId, known: &mut HashMap<NodeId, (usize, usize)>) -> (usize, usize) {
    let node = &plan.nodes[id];
    if node.stage.is_some() || matches!(node.op, Op::Rejects) {
        return (1, 0);
    } else if let Some(spread) = known.get(&id) {
        return *spread;
    }
    let inputs = node.inputs.iter().map(|input| spread(plan, *input, known));
    let (branches, length) = inputs.fold((0, 0), |all, one| (all.0 + one.0, all.1.max(one.1)));
    known.insert(id, (branches, length + 1));
    (branches, length + 1)
}
