//! The logical plan: what is computed from what, with every name resolved and every type known.
//!
//! Expressions read their input's columns by position. A node that several others read runs once.

mod check;
mod print;

use std::collections::BTreeMap;

use crate::descriptor::user::{Added, Function, UserOperator};
use crate::descriptor::{Computed, CqlSelect, OperatorKind, SinkSpec, SourceSpec, Spec, Watermark};
use crate::expr::Expr;
use crate::settings::{self, CHAINING};
use crate::value::{Column, Zone};

/// The name of the hidden column, which no script can refer to.
pub const EVENT_TIME: &str = "event time";
/// The name of the one column of a row whose readers want none.
pub const NO_COLUMN: &str = "no column";

pub type NodeId = usize;
pub type StageId = usize;

#[derive(Clone)]
pub struct Plan {
    pub name: String,
    pub settings: BTreeMap<String, String>,
    pub zone: Zone,
    pub added: Added,
    /// As the descriptor's.
    pub declared_inputs: Vec<String>,
    pub stages: Vec<Stage>,
    /// Each comes after those that it reads, but for while a rule is at work.
    pub nodes: Vec<Node>,
    /// The sinks, and the results that nothing reads. Whatever they do not need is dropped.
    pub roots: Vec<NodeId>,
}

/// An input, a SELECT or an output of the script.
#[derive(Clone, Default)]
pub struct Stage {
    /// Unique, and the same whatever other statements the script gains or loses.
    pub id: String,
    /// What a hint calls its state, in the place of `id`.
    pub state_name: Option<String>,
    /// Its PARALLEL clause.
    pub parallel: Option<usize>,
    /// Why its connector can only have one task.
    pub single_task: Option<String>,
    /// The user's functions that it calls.
    pub functions: BTreeMap<String, Function>,
    /// Which kinds of row it gives, and their key, in words.
    pub result: Option<String>,
    /// It has no tasks of its own, as all its work is done where its input is.
    pub is_chained: bool,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<NodeId>,
    pub columns: Vec<Column>,
    /// The stage whose tasks must run it. None if it can run wherever its input does.
    pub stage: Option<StageId>,
}

#[derive(Clone)]
pub enum Op {
    /// An input stream: its declared columns, and then its computed ones.
    Scan(Box<Scan>),
    /// The records that its inputs' stages reject, rather than their rows.
    Rejects,
    /// The rows of its input for which this is TRUE.
    Filter(Expr),
    /// These values.
    Project(Vec<Expr>),
    /// The rows of all its inputs.
    Union,
    /// What an operator runs just as it is. Rules make these.
    Operator(OperatorKind),
    /// Every SELECT of a CQL script starts as this, and rules take apart those that they can.
    CqlSelect(Box<CqlSelect>),
    /// What a user's operator emits.
    Apply(Box<Apply>),
    /// Writes the rows of all its inputs, and has no columns.
    Sink { stream: String, spec: SinkSpec },
}

#[derive(Clone)]
pub struct Scan {
    pub stream: String,
    pub spec: SourceSpec,
    pub computed: Vec<Computed>,
    pub watermark: Option<Watermark>,
}

#[derive(Clone)]
pub struct Apply {
    pub operator: UserOperator,
    /// They give the operator's INPUT.
    pub values: Vec<Expr>,
    pub distribute_by: Vec<Expr>,
}

impl Op {
    /// What it is, if an operator runs it as it is.
    pub fn spec(&self) -> Option<&dyn Spec> {
        Some(match self {
            Op::Operator(kind) => &**kind,
            Op::CqlSelect(spec) => &**spec,
            Op::Apply(apply) => &apply.operator,
            Op::Scan(_)
            | Op::Rejects
            | Op::Filter(_)
            | Op::Project(_)
            | Op::Union
            | Op::Sink { .. } => {
                return None;
            }
        })
    }
}

impl Plan {
    pub fn new(name: String, zone: Zone) -> Plan {
        let (settings, added, declared_inputs, stages, nodes, roots) = Default::default();
        Plan { name, settings, zone, added, declared_inputs, stages, nodes, roots }
    }

    pub fn add(
        &mut self,
        op: Op,
        inputs: Vec<NodeId>,
        columns: Vec<Column>,
        stage: Option<StageId>,
    ) -> NodeId {
        self.nodes.push(Node { op, inputs, columns, stage });
        self.nodes.len() - 1
    }

    pub fn add_stage(&mut self, stage: Stage) -> StageId {
        self.stages.push(stage);
        self.stages.len() - 1
    }

    /// Whether a stage must not be chained. User code can be slow, and would hold its neighbour up.
    pub fn wants_own_tasks(&self, id: StageId) -> bool {
        let (stage, all) = (&self.stages[id], &self.settings);
        let is_off = all.get(CHAINING).is_some_and(|it| it.trim().eq_ignore_ascii_case("false"));
        let is_named = settings::any_is_for(all.keys(), &stage.id);
        is_off || is_named || stage.parallel.is_some() || !stage.functions.is_empty()
    }

    /// `input` itself, if there is no condition.
    pub fn filter(
        &mut self,
        input: NodeId,
        condition: Option<Expr>,
        stage: Option<StageId>,
    ) -> NodeId {
        let Some(condition) = condition else { return input };
        self.add(Op::Filter(condition), vec![input], self.nodes[input].columns.clone(), stage)
    }

    pub fn project(&mut self, input: NodeId, values: Vec<Expr>, columns: Vec<Column>) -> NodeId {
        self.add(Op::Project(values), vec![input], columns, None)
    }

    /// Gives a user's operator the rows of `input` that pass the filter.
    pub fn apply(
        &mut self,
        input: NodeId,
        filter: Option<Expr>,
        apply: Apply,
        stage: StageId,
    ) -> NodeId {
        let (anywhere, here) = Expr::conjuncts(filter).into_iter().partition(Expr::is_portable);
        let columns = self.nodes[input].columns.clone();
        let input = self.filter(input, Expr::conjunction(anywhere), None);
        let input = self.project(input, Expr::identity(&columns), columns);
        let input = self.filter(input, Expr::conjunction(here), Some(stage));
        let columns = apply.operator.output.clone();
        self.add(Op::Apply(Box::new(apply)), vec![input], columns, Some(stage))
    }

    /// The one branch itself, if there is only one.
    pub fn union(&mut self, branches: Vec<NodeId>) -> NodeId {
        let columns = self.nodes[branches[0]].columns.clone();
        if let [only] = branches[..] { only } else { self.add(Op::Union, branches, columns, None) }
    }

    /// Makes a root of every node that nothing reads. A source is none: it would take records, and
    /// commit their positions, only to throw them away.
    pub fn find_roots(&mut self) {
        let readers = self.readers();
        let is_root = |id: &NodeId| readers[*id] == 0 && !matches!(self.nodes[*id].op, Op::Scan(_));
        self.roots = (0..self.nodes.len()).filter(is_root).collect();
    }

    /// How many nodes read each node's rows.
    pub fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        let of_rows = self.nodes.iter().filter(|node| !matches!(node.op, Op::Rejects));
        of_rows.flat_map(|node| &node.inputs).for_each(|input| readers[*input] += 1);
        readers
    }

    /// Puts each node after those that it reads, and drops those that no root needs.
    pub fn tidy(&mut self) {
        let order = in_order(self.roots.iter().copied(), self.nodes.len(), |id| {
            self.nodes[id].inputs.clone()
        });
        let mut new_ids = vec![0; self.nodes.len()];
        order.iter().enumerate().for_each(|(new, old)| new_ids[*old] = new);
        let mut old: Vec<Option<Node>> = self.nodes.drain(..).map(Some).collect();
        self.nodes.extend(order.iter().filter_map(|id| old[*id].take()));
        let inputs = self.nodes.iter_mut().flat_map(|node| &mut node.inputs);
        inputs.chain(&mut self.roots).for_each(|id| *id = new_ids[*id]);
    }
}

/// `wanted` and all that those read, however indirectly, each after its inputs. The graph has
/// `count` vertices, and can be too deep to recurse.
pub fn in_order(
    wanted: impl IntoIterator<Item = usize>,
    count: usize,
    inputs: impl Fn(usize) -> Vec<usize>,
) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; count]);
    let mut stack = vec![(None, Vec::from_iter(wanted).into_iter())];
    while let Some((vertex, rest)) = stack.last_mut() {
        match rest.find(|input| !std::mem::replace(&mut seen[*input], true)) {
            Some(input) => stack.push((Some(input), inputs(input).into_iter())),
            None => {
                order.extend(*vertex);
                stack.pop();
            }
        }
    }
    order
}
