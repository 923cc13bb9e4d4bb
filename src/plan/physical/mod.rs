//! The physical plan: which component runs each operator, how rows reach it, and what it keeps.
//!
//! An input, an output and a SELECT with tasks of its own are each a component. Every other node
//! joins the chain of whichever component has its input, and so may a stage with the same key.

mod flow;
mod hoist;
mod kept;
mod keys;
mod lineage;
mod local_groups;
mod same_key;
mod state;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use super::logical::{Apply, Node, NodeId, Op, Plan, Scan, Stage, StageId, in_order};
use crate::descriptor::{
    Component, ComponentKind, Descriptor, Edge, Grouping, LocalAggregate, OperatorKind, Tap,
    VERSION, WindowAggregate, WindowRows, names_of, reject_columns,
};
use crate::expr::Expr;
use crate::settings::PARTIAL_AGGREGATION;
use crate::state::{Name, StateSchema};
use crate::value::Column;
use flow::Flow;
use keys::Key;
use lineage::Lineage;
use same_key::Guest;

pub use hoist::unguarded;
pub use state::{Names, select_state};
pub use tasks::assign_tasks;

struct Layout<'a> {
    plan: &'a Plan,
    lineage: Lineage<'a>,
    keys: HashMap<StageId, Result<Key, String>>,
    guests: HashMap<StageId, Guest>,
    components: Vec<Component>,
    /// Each stage's place among the components.
    places: BTreeMap<StageId, usize>,
    /// Where each node's rows are: in several places after a union.
    flows: Vec<Vec<Flow>>,
}

pub fn lower(plan: Plan) -> Descriptor {
    let keys = keys::find(&plan);
    let mut layout = Layout {
        plan: &plan,
        lineage: Lineage::of(&plan),
        guests: same_key::find(&plan, &keys),
        keys,
        components: Vec::new(),
        places: BTreeMap::new(),
        flows: Vec::new(),
    };
    for (id, readers) in plan.readers().into_iter().enumerate() {
        let mut flows = layout.place(id);
        // Each reader would do over again what is still pending.
        for flow in flows.iter_mut().filter(|flow| readers == 0 || readers > 1 && flow.has_work()) {
            flow.settle(&mut layout.components);
        }
        layout.flows.push(flows);
    }
    let is_chained =
        |(id, stage): &(StageId, &Stage)| stage.is_chained || layout.guests.contains_key(id);
    let chained = plan.stages.iter().enumerate().filter(is_chained);
    let chained_queries = chained.map(|(_, stage)| stage.id.clone()).collect();
    let components = layout.into_components();
    let Plan { name, settings, added, declared_inputs, .. } = plan;
    let env = BTreeMap::new();
    let mut descriptor = Descriptor {
        version: VERSION,
        name,
        settings,
        env,
        added,
        chained_queries,
        declared_inputs,
        components,
    };
    tasks::chain_sinks(&mut descriptor);
    descriptor.list_env_references();
    assign_tasks(&mut descriptor);
    descriptor
}

impl Layout<'_> {
    fn place(&mut self, id: NodeId) -> Vec<Flow> {
        let node = &self.plan.nodes[id];
        let Some(stage) = node.stage else { return self.place_anywhere(node) };
        let at = self.component(stage);
        let columns = node.columns.clone();
        let flow = match &node.op {
            Op::Scan(scan) => {
                let Scan { stream, spec, computed, watermark } = (**scan).clone();
                self.components[at].kind =
                    ComponentKind::Source { stream, spec, computed, watermark };
                Flow::new(at, vec![Tap::Source], columns)
            }
            Op::Sink { stream, spec } => {
                let (stream, spec) = (stream.clone(), spec.clone());
                self.components[at].kind = ComponentKind::Sink { stream, spec };
                (0..node.inputs.len()).for_each(|port| drop(self.receive(node, port)));
                return Vec::new();
            }
            Op::Filter(_) | Op::Project(_) => {
                let mut flow = self.receive(node, 0);
                flow.pass(node, &mut self.components);
                flow
            }
            Op::Apply(apply) => {
                let Apply { operator, values, .. } = (**apply).clone();
                let mut flow = self.receive(node, 0);
                flow.project(values, operator.input.clone(), &mut self.components);
                self.add(vec![flow], OperatorKind::UserOperator(operator), columns, None)
            }
            Op::Operator(OperatorKind::WindowAggregate(spec))
                if self.may_aggregate_before(node) && spec.partial_types().is_some() =>
            {
                let flow = self.receive_partials(node, spec);
                let kind =
                    OperatorKind::WindowAggregate(WindowAggregate { merges: true, ..spec.clone() });
                self.add(vec![flow], kind, columns, self.state(id))
            }
            Op::Operator(OperatorKind::GroupAggregate(spec)) if self.groups_locally(node, spec) => {
                self.place_in_two_phases(id, spec)
            }
            _ => self.place_operator(id),
        };
        vec![flow]
    }

    fn place_anywhere(&mut self, node: &Node) -> Vec<Flow> {
        if let Op::Rejects = node.op {
            let stages = node.inputs.iter().filter_map(|input| self.plan.nodes[*input].stage);
            let places: std::collections::BTreeSet<usize> =
                stages.map(|it| self.places[&it]).collect();
            return places
                .into_iter()
                .map(|at| Flow::new(at, vec![Tap::Rejects], reject_columns()))
                .collect();
        }
        let mut flows: Vec<Flow> =
            node.inputs.iter().flat_map(|it| self.flows[*it].clone()).collect();
        flows.iter_mut().for_each(|flow| flow.pass(node, &mut self.components));
        flows
    }

    /// Places a node that an operator runs as it is, but for its calls of user functions.
    fn place_operator(&mut self, id: NodeId) -> Flow {
        let node = &self.plan.nodes[id];
        let mut inputs: Vec<Flow> =
            (0..node.inputs.len()).map(|port| self.receive(node, port)).collect();
        let (mut op, mut columns) = (node.op.clone(), node.columns.clone());
        let widths: Vec<usize> = inputs.iter().map(|flow| flow.columns.len()).collect();
        let after = hoist::after(&mut op, &mut columns);
        let before = hoist::before(&mut op, &widths);
        for (flow, before) in inputs.iter_mut().zip(before) {
            flow.call(before.steps, &mut self.components);
        }
        let kind = match op {
            Op::Operator(kind) => kind,
            Op::CqlSelect(spec) => OperatorKind::CqlSelect(spec),
            _ => unreachable!("it has a place of its own"),
        };
        let mut flow = self.add(inputs, kind, columns, self.state(id));
        if let Some(after) = after {
            flow.filter(after.filter, &mut self.components);
            flow.project(after.values, node.columns.clone(), &mut self.components);
        }
        flow
    }

    fn add(
        &mut self,
        inputs: Vec<Flow>,
        kind: OperatorKind,
        columns: Vec<Column>,
        state: Option<StateSchema>,
    ) -> Flow {
        Flow::through(inputs, (kind, columns, state), &mut self.components)
    }

    fn state(&self, id: NodeId) -> Option<StateSchema> {
        let node = &self.plan.nodes[id];
        let schema = self.kept_state(node).or_else(|| self.select_state(node))?;
        let Stage { id, state_name, .. } = &self.plan.stages[node.stage?];
        let mut uid = state_name.as_ref().unwrap_or(id).clone();
        // It shares its stage with the operator that it sorts for.
        if let Op::Operator(OperatorKind::Sort(_)) = node.op {
            uid += ".waiting";
        }
        let part = self.guests.contains_key(&node.stage?).then(|| id.clone());
        Some(StateSchema { uid, is_named: state_name.is_some(), part, ..schema })
    }

    fn select_state(&self, node: &Node) -> Option<StateSchema> {
        let (select, stage) = (keys::outline(node, self.plan)?, node.stage?);
        let ports: Vec<Names> =
            node.inputs.iter().map(|input| self.lineage.names(*input)).collect();
        let mut schema =
            select_state(&select, &ports, self.keys[&stage].as_ref().ok(), &self.plan.zone);
        if let Op::Operator(OperatorKind::WindowRows(WindowRows { keep: Some(keep), .. })) =
            &node.op
        {
            schema.filter.insert(keep.describe(&ports[0].traced).join(" "));
            schema.holds_only_top_rows = true;
        }
        let by_clock = match &node.op {
            Op::Operator(OperatorKind::WindowAggregate(spec)) => {
                spec.by_clock() && spec.window.is_event_time()
            }
            Op::Operator(OperatorKind::IntervalJoin(join)) => join.by_clock(),
            _ => false,
        };
        if let Some(Name { written, traced }) =
            schema.meaning.get_mut("window").filter(|_| by_clock)
        {
            [written, traced].into_iter().for_each(|text| text.push_str(" by processing time"));
        }
        let inputs = select.inputs.iter().map(|it| (node.inputs[it.port], it.filter.as_ref()));
        self.add_upstream(&mut schema, inputs.collect());
        Some(schema)
    }

    /// Says what lies before each input, which is a node and the filter that it is read with.
    fn add_upstream(&self, schema: &mut StateSchema, inputs: Vec<(NodeId, Option<&Expr>)>) {
        let is_join = inputs.len() > 1;
        for ((from, filter), number) in inputs.into_iter().zip(1..) {
            let qualifier = if is_join { format!("#{number}.") } else { String::new() };
            schema.filter.extend(self.lineage.filter(from, &qualifier));
            schema.place.push(self.lineage.sources(from));
            schema.routes.extend(is_join.then(|| self.lineage.route(from, filter)));
        }
    }

    /// The place of the stage's component, which is made if it is new.
    fn component(&mut self, id: StageId) -> usize {
        if let Some(guest) = self.guests.get(&id) {
            let at = self.places[&guest.host];
            self.places.insert(id, at);
            if let result @ Some(_) = &self.plan.stages[id].result {
                self.components[at].result.clone_from(result);
            }
            return at;
        }
        *self.places.entry(id).or_insert_with(|| {
            let stage = &self.plan.stages[id];
            let never = self.keys.get(&id).and_then(|key| key.as_ref().err().cloned());
            self.components.push(Component {
                id: stage.id.clone(),
                parallelism: stage.parallel.unwrap_or(1),
                pinned: stage.parallel.is_some(),
                single_task: stage.single_task.clone().or(never),
                zone: self.plan.zone.clone(),
                kind: ComponentKind::Query {},
                inputs: Vec::new(),
                operators: Vec::new(),
                functions: stage.functions.clone(),
                result: stage.result.clone(),
                chained: Vec::new(),
            });
            self.components.len() - 1
        })
    }

    /// The rows of one of a node's inputs, brought into its component.
    fn receive(&mut self, node: &Node, port: usize) -> Flow {
        let input = node.inputs[port];
        if !self.travels(node, port) {
            return self.flows[input][0].clone();
        }
        let key = self.key(node, port).to_vec();
        self.connect(self.flows[input].clone(), node, key, &self.plan.nodes[input].columns)
    }

    /// Whether the rows of one of a node's inputs come from other tasks.
    fn travels(&self, node: &Node, port: usize) -> bool {
        let guest = node.stage.and_then(|stage| self.guests.get(&stage));
        self.plan.nodes[node.inputs[port]].stage != node.stage
            && guest.is_none_or(|guest| guest.port != port)
    }

    /// What the rows of one of a node's inputs are grouped by, if anything.
    fn key(&self, node: &Node, port: usize) -> &[Expr] {
        match node.stage.and_then(|stage| self.keys.get(&stage)) {
            Some(Ok(key)) => key.of_port(port),
            _ => &[],
        }
    }

    /// Adds an edge from each of `flows` to the node's component.
    fn connect(
        &mut self,
        flows: Vec<Flow>,
        node: &Node,
        key: Vec<Expr>,
        columns: &[Column],
    ) -> Flow {
        let at = self.places[&node.stage.expect("a node with a component has a stage")];
        let keys = key.iter().map(|part| part.display(&names_of(columns))).collect();
        let grouping =
            if key.is_empty() { Grouping::Shuffle } else { Grouping::Fields { keys, values: key } };
        let mut taps = Vec::new();
        for mut flow in flows {
            let tap = flow.single_tap(&mut self.components);
            let from = self.components[flow.component].id.clone();
            let Component { id, inputs, .. } = &mut self.components[at];
            // No id holds two dots in a row, so this is no other receiver's stream.
            let stream = match inputs.iter().filter(|edge| edge.from == from).count() {
                0 => id.clone(),
                earlier => format!("{id}..{}", earlier + 1),
            };
            taps.push(Tap::Input(inputs.len()));
            inputs.push(Edge {
                stream,
                from,
                tap,
                columns: columns.into(),
                grouping: grouping.clone(),
            });
        }
        Flow::new(at, taps, columns.into())
    }

    /// Whether the node's rows cross a grouping, and the settings let them be aggregated before it.
    fn may_aggregate_before(&self, node: &Node) -> bool {
        let is_off = |it: &String| it.trim().eq_ignore_ascii_case("false");
        let is_off =
            self.plan.settings.get(&PARTIAL_AGGREGATION.to_lowercase()).is_some_and(is_off);
        !is_off && self.travels(node, 0)
    }

    /// As `receive`, with a LocalAggregate in each sender.
    fn receive_partials(&mut self, node: &Node, spec: &WindowAggregate) -> Flow {
        let names = names_of(&node.columns[..spec.group_by.len()]).into_iter();
        let names = names.chain(spec.event_time.map(|_| "slice".into()));
        let names = names.chain(spec.read_at.map(|_| "missed".into())).chain(["rows".into()]);
        let names = names.chain(std::iter::repeat_with(|| "accumulator".into()));
        let types = spec.partial_types().unwrap_or_default();
        let columns: Vec<Column> =
            names.zip(types).map(|(name, ty)| Column::new(name, ty)).collect();
        let mut flows = Vec::new();
        for mut flow in self.flows[node.inputs[0]].clone() {
            let mut local = spec.clone();
            // It can then filter and aggregate whole blocks of the sender's own rows.
            if let Some((filter, picked)) = flow.take_picks() {
                local.exprs_mut().for_each(|expr| expr.renumber(|column| picked[column]));
                local.event_time = local.event_time.map(|column| picked[column]);
                local.read_at = local.read_at.map(|column| picked[column]);
                local.filter = Expr::conjunction(filter.into_iter().chain(local.filter).collect());
            }
            let kind = OperatorKind::LocalAggregate(LocalAggregate(local));
            flows.push(self.add(vec![flow], kind, columns.clone(), None));
        }
        let key = self.key(node, 0).iter().filter_map(|part| part.over(&spec.group_by)).collect();
        self.connect(flows, node, key, &columns)
    }

    /// In the script's order, as far as each can come after those that it reads.
    fn into_components(self) -> Vec<Component> {
        let Layout { components, places, .. } = self;
        let by_id: HashMap<&str, usize> =
            components.iter().zip(0..).map(|(it, at)| (&*it.id, at)).collect();
        let senders =
            |at: usize| components[at].inputs.iter().map(|edge| by_id[&*edge.from]).collect();
        let order = in_order(places.into_values(), components.len(), senders);
        let mut components: Vec<_> = components.into_iter().map(Some).collect();
        order.into_iter().filter_map(|at| components[at].take()).collect()
    }
}
