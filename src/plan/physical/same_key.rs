//! Finds the stages whose rows are already in the task of their key, and so need not travel.
//!
//! Only operators that never wait for a watermark share tasks, since a task has one for all its inputs.

use std::collections::{HashMap, HashSet};

use super::keys::Key;
use crate::descriptor::OperatorKind;
use crate::expr::Expr;
use crate::plan::logical::{Node, NodeId, Op, Plan, StageId};

/// A stage runs in the tasks of `host`, which feeds one of its ports.
pub struct Guest {
    pub host: StageId,
    pub port: usize,
}

pub fn find(plan: &Plan, keys: &HashMap<StageId, Result<Key, String>>) -> HashMap<StageId, Guest> {
    let readers = plan.readers();
    let of_rejects = plan.nodes.iter().filter(|node| matches!(node.op, Op::Rejects));
    let watched: HashSet<NodeId> = of_rejects.flat_map(|it| it.inputs.iter().copied()).collect();
    // A component has one stream of rejects, in which those of two stages would be mixed.
    let sharing = |id: NodeId| {
        let (stage, node) = (plan.nodes[id].stage?, &plan.nodes[id]);
        let may = ignores_watermarks(node) && !watched.contains(&id);
        may.then_some((stage, keys.get(&stage)?.as_ref().ok()?))
    };
    let guest = |id: NodeId| {
        let (stage, key) = sharing(id).filter(|(stage, _)| !plan.wants_own_tasks(*stage))?;
        plan.nodes[id].inputs.iter().enumerate().find_map(|(port, input)| {
            let (feeder, columns) = trace(plan, &readers, *input, key.of_port(port))?;
            let (host, its_key) = sharing(feeder)?;
            let holds = |(part, column)| holds_key(plan, &plan.nodes[feeder], column, part);
            let is_same = its_key.of_port(0).len() == columns.len()
                && columns.into_iter().enumerate().all(holds);
            is_same.then_some((stage, Guest { host, port }))
        })
    };
    (0..plan.nodes.len()).filter_map(guest).collect()
}

fn ignores_watermarks(node: &Node) -> bool {
    use OperatorKind::{GroupAggregate, Join, Normalize, TopN, Upsert};
    matches!(
        node.op,
        Op::Operator(GroupAggregate(_) | Join(_) | Normalize(_) | TopN(_) | Upsert(_))
    )
}

/// Follows a key back to the last node with a stage, and gives that node's columns that it is.
/// None if anything else reads the rows on the way, which could then come round to the same tasks.
fn trace(
    plan: &Plan,
    readers: &[usize],
    mut id: NodeId,
    key: &[Expr],
) -> Option<(NodeId, Vec<usize>)> {
    let mut columns: Vec<usize> = key.iter().map(Expr::as_column).collect::<Option<_>>()?;
    loop {
        let node = Some(&plan.nodes[id]).filter(|_| readers[id] == 1)?;
        match &node.op {
            _ if node.stage.is_some() => return Some((id, columns)),
            Op::Filter(_) => {}
            Op::Project(values) => {
                columns = columns.iter().map(|at| values[*at].as_column()).collect::<Option<_>>()?
            }
            _ => return None,
        }
        id = node.inputs[0];
    }
}

/// Whether, in every row that a node gives, this column has this part of the node's own key.
fn holds_key(plan: &Plan, node: &Node, column: usize, part: usize) -> bool {
    match &node.op {
        Op::Operator(OperatorKind::GroupAggregate(_)) => column == part,
        Op::Operator(OperatorKind::Normalize(spec)) => column == spec.key[part],
        Op::Operator(OperatorKind::TopN(spec)) => column == spec.key[part],
        Op::Operator(OperatorKind::Join(spec)) => {
            let width = plan.nodes[node.inputs[0]].columns.len() - usize::from(spec.updates[0]);
            let [left, right] = &spec.matching.keys;
            // A padded side has NULL in the place of the key.
            let [pads_right, pads_left] = spec.matching.kind.keeps_unmatched();
            let has_right = spec.matching.kind.pairs() && !pads_right;
            column == left[part] && !pads_left || column == width + right[part] && has_right
        }
        _ => false,
    }
}
