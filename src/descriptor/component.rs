//! Components, which Storm runs as spouts and bolts, and the edges between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::user::Function;
use super::{LookupSpec, OperatorKind, OperatorSpec};
use crate::expr::Expr;
use crate::properties::Configured;
use crate::state::StateSchema;
use crate::value::{Column, Needed, Type, Zone};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    /// Made of ASCII letters, digits, `_`, `-` and `.`, and stable across unrelated edits.
    pub id: String,
    pub parallelism: usize,
    /// The script's PARALLEL chose the parallelism, so the common setting does not change it.
    pub pinned: bool,
    /// Why it can only have one task.
    pub single_task: Option<String>,
    pub zone: Zone,
    pub kind: ComponentKind,
    pub inputs: Vec<Edge>,
    /// Each comes after those that it reads. A sink has none.
    pub operators: Vec<OperatorSpec>,
    /// The user's functions that its operators call, by their keys, such as `f(INT, STRING)`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, Function>,
    /// For people: which kinds of row a query with SQL's meaning gives, and their unique key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Sinks that run in this component's tasks. Each has one input, from this component.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chained: Vec<Component>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ComponentKind {
    Source {
        stream: String,
        spec: SourceSpec,
        /// The columns that follow the spec's.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        computed: Vec<Computed>,
        watermark: Option<Watermark>,
    },
    Query {},
    Sink {
        stream: String,
        spec: SinkSpec,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub connector: Configured,
    pub serde: Configured,
    pub columns: Vec<Column>,
    /// For each METADATA column, its index and what it reads. The SerDe does not see these.
    pub metadata: Vec<(usize, String)>,
    /// Whether any query reads each column.
    pub needed: Vec<Needed>,
    /// No query depends on the order of rows, so one file may be split among the tasks.
    pub any_order: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SinkSpec {
    pub connector: Configured,
    pub serde: Configured,
    pub columns: Vec<Column>,
    /// The rows that it receives have their event time, a LONG, after those columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Computed {
    pub column: Column,
    /// Over the columns before it. NULL if nothing reads it.
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watermark {
    pub column: usize,
    pub delay: i64,
    /// Rows that are late, or have no time, go on rather than being rejected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_late: bool,
    /// Rows end in the column `READ_AT`, after the computed ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_at: bool,
}

/// The name of a LONG column: the watermark of a row's partition just before the row was read, or
/// NULL if it had none yet.
pub const READ_AT: &str = "read at";

impl Watermark {
    /// One that rejects late rows.
    pub fn new(column: usize, delay: i64) -> Watermark {
        Watermark { column, delay, keeps_late: false, read_at: false }
    }

    /// The column that it appends to its source's rows, if any.
    pub fn appended(self) -> Option<Column> {
        self.read_at.then(|| Column::new(READ_AT, Type::Long))
    }
}

/// A place in a component where rows can be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tap {
    /// What its source reads.
    Source,
    /// What arrives on the edge of this number.
    Input(usize),
    /// What the operator of this number emits.
    Operator(usize),
    /// What its source or its operators reject, in `reject_columns`.
    Rejects,
}

/// The columns of a stream of rejected records.
pub fn reject_columns() -> Vec<Column> {
    ["reason", "origin", "record"].map(|name| Column::new(name, Type::String)).into()
}

/// Rows on their way into a component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    /// The Storm stream, unique among its sender's.
    pub stream: String,
    /// The sender's id, and where in the sender the rows are taken.
    pub from: String,
    pub tap: Tap,
    pub columns: Vec<Column>,
    pub grouping: Grouping,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Grouping {
    /// Any task may have any row.
    Shuffle,
    /// All rows of one sending task go to one receiving task, which keeps their order.
    Sender,
    /// The receiver has one task.
    Global,
    /// By `values`, which are over the edge's row. `keys` has them as people read them.
    Fields { keys: Vec<String>, values: Vec<Expr> },
}

/// Such as `rs[2]`.
pub fn task_name(component: &str, index: usize) -> String {
    format!("{component}[{index}]")
}

impl Component {
    pub fn is_source(&self) -> bool {
        matches!(self.kind, ComponentKind::Source { .. })
    }

    pub fn is_query(&self) -> bool {
        matches!(self.kind, ComponentKind::Query {})
    }

    /// The columns of the rows at a tap; none if it has no such tap.
    pub fn columns_at(&self, tap: Tap) -> Option<Vec<Column>> {
        match (tap, &self.kind) {
            (_, ComponentKind::Sink { .. }) => None,
            (Tap::Source, ComponentKind::Source { spec, computed, watermark, .. }) => {
                let own = spec.columns.iter().chain(computed.iter().map(|it| &it.column));
                Some(own.cloned().chain(watermark.and_then(Watermark::appended)).collect())
            }
            (Tap::Source, _) => None,
            (Tap::Input(edge), _) => Some(self.inputs.get(edge)?.columns.clone()),
            (Tap::Operator(index), _) => Some(self.operators.get(index)?.columns.clone()),
            (Tap::Rejects, _) => Some(reject_columns()),
        }
    }

    /// The id of the part of a query that one of its operators belongs to.
    pub fn owner_of<'a>(&'a self, operator: &'a OperatorSpec) -> &'a str {
        let mut line = std::iter::successors(Some(operator), |it| self.operators.get(it.parent()?));
        line.find_map(|it| it.state.as_ref()?.part.as_deref()).unwrap_or(&self.id)
    }

    /// The zone in which its rejected rows show their times.
    pub fn zone_of_rejects(&self) -> Zone {
        let inputs = self.inputs.iter().map(|edge| &edge.columns);
        let made = self.operators.iter().map(|operator| &operator.columns);
        let mut columns = self.columns_at(Tap::Source).unwrap_or_default();
        columns.extend(inputs.chain(made).flatten().cloned());
        Column::zone_of_all(&columns, &self.zone).clone()
    }

    /// The columns of each of an operator's inputs.
    pub fn inputs_of(&self, operator: &OperatorSpec) -> Vec<Vec<Column>> {
        let columns = |taps: &Vec<Tap>| self.columns_at(*taps.first()?);
        operator.inputs.iter().map(|taps| columns(taps).unwrap_or_default()).collect()
    }

    pub fn states(&self) -> impl Iterator<Item = &StateSchema> {
        self.operators.iter().filter_map(|operator| operator.state.as_ref())
    }

    pub fn lookups(&self) -> impl Iterator<Item = &LookupSpec> {
        self.operators.iter().filter_map(|operator| operator.kind.lookup())
    }

    /// How far its results may be behind its own watermark.
    pub fn watermark_lag(&self) -> i64 {
        self.operators.iter().map(|it| it.kind.watermark_lag()).fold(0, i64::saturating_add)
    }

    /// Visits its connectors, SerDes, data sources and user code, and those of its chained sinks.
    pub fn each_configured(&mut self, visit: &mut dyn FnMut(&mut Configured)) {
        match &mut self.kind {
            ComponentKind::Source { spec: SourceSpec { connector, serde, .. }, .. }
            | ComponentKind::Sink { spec: SinkSpec { connector, serde, .. }, .. } => {
                [connector, serde].into_iter().for_each(&mut *visit)
            }
            ComponentKind::Query {} => {}
        }
        for operator in &mut self.operators {
            match &mut operator.kind {
                OperatorKind::Lookup(lookup) => {
                    visit(&mut lookup.source);
                    lookup.table.iter_mut().for_each(|table| visit(&mut table.serde));
                }
                OperatorKind::CqlSelect(select) => {
                    select.lookup.iter_mut().for_each(|lookup| visit(&mut lookup.source))
                }
                OperatorKind::UserOperator(operator) => visit(&mut operator.code),
                _ => {}
            }
        }
        self.functions.values_mut().for_each(|function| visit(&mut function.code));
        self.chained.iter_mut().for_each(|sink| sink.each_configured(visit));
    }
}
