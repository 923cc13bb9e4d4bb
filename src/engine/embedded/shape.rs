//! What a script looks like as a bolt: its inputs and outputs, and whether it can be one at all.

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::keys::Keys;
use crate::connector::STORM_TUPLES;
use crate::descriptor::{Component, ComponentKind, Descriptor, OperatorKind, Tap, names_of};
use crate::expr::Expr;
use crate::settings::{
    CHAINING, CHECKPOINT_INTERVAL, CHECKPOINT_URI, COMMON_PARALLELISM, PARALLELISM_OF,
    PARTIAL_AGGREGATION, checkpoint_uri,
};
use crate::value::{Column, RowKind, Zone};

/// The last field of tuples that update.
pub const KIND_FIELD: &str = "row_kind";

/// Both only save rows a journey, and in a bolt they make none.
pub const FORCED_SETTINGS: [(&str, &str); 2] =
    [(PARTIAL_AGGREGATION, "false"), (CHAINING, "false")];

pub struct Shape {
    pub inputs: Vec<Input>,
    /// One for each sink, in the descriptor's order.
    pub outputs: Vec<Output>,
}

#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub columns: Vec<Column>,
    pub needed: Vec<bool>,
    pub zone: Zone,
}

#[derive(Clone)]
pub struct Output {
    pub name: String,
    /// Without the kind.
    pub columns: Vec<Column>,
    pub updates: bool,
    pub zone: Zone,
}

impl Shape {
    pub fn of(descriptor: &Descriptor) -> Result<Shape> {
        ensure!(
            descriptor.added.is_empty(),
            "a bolt cannot bring the files of ADD JAR or ADD FILE to its tasks"
        );
        let mut shape = Shape { inputs: Vec::new(), outputs: Vec::new() };
        for component in descriptor.with_chained() {
            let zone = component.zone.clone();
            match &component.kind {
                ComponentKind::Source { stream, spec, .. } => {
                    only_tuples("input", stream, &spec.connector.name)?;
                    ensure!(
                        !RowKind::ends(&spec.columns),
                        "the tuples of {stream} cannot be changes"
                    );
                    let is_new =
                        shape.inputs.iter().all(|it| !it.name.eq_ignore_ascii_case(stream));
                    ensure!(is_new, "a bolt cannot read two inputs of the name {stream}");
                    let needed = spec.needed.iter().map(|it| it.any()).collect();
                    let (name, columns) = (stream.clone(), spec.columns.clone());
                    shape.inputs.push(Input { name, columns, needed, zone });
                }
                ComponentKind::Sink { stream, spec } => {
                    only_tuples("output", stream, &spec.connector.name)?;
                    let is_new = shape.outputs.iter().all(|it| it.name != *stream);
                    ensure!(is_new, "a bolt cannot write two outputs of the name {stream}");
                    let has_kind = RowKind::ends(&spec.columns);
                    let columns = RowKind::strip(&spec.columns, has_kind).to_vec();
                    let mut edges = (0..component.inputs.len()).map(Tap::Input);
                    let kind = columns.len();
                    let updates =
                        has_kind && !edges.all(|it| inserts(descriptor, component, it, kind));
                    ensure!(
                        !updates
                            || columns.iter().all(|it| !it.name.eq_ignore_ascii_case(KIND_FIELD)),
                        "the rows of {stream} update, so {KIND_FIELD} cannot be the name of a column"
                    );
                    shape.outputs.push(Output { name: stream.clone(), columns, updates, zone });
                }
                ComponentKind::Query {} => {}
            }
        }
        ensure!(
            !shape.outputs.is_empty(),
            "the script has no INSERT, so the bolt would emit nothing"
        );
        Ok(shape)
    }
}

fn only_tuples(role: &str, stream: &str, connector: &str) -> Result<()> {
    if connector != STORM_TUPLES {
        bail!(
            "the {role} {stream} is {connector}, but a bolt reads and writes only {STORM_TUPLES}. \
             CqlApplication runs a script with connectors of its own"
        );
    }
    Ok(())
}

/// Whether a column of the rows at a tap is always the kind of an insert.
fn inserts(descriptor: &Descriptor, component: &Component, tap: Tap, column: usize) -> bool {
    match tap {
        Tap::Input(edge) => {
            let edge = &component.inputs[edge];
            descriptor
                .component(&edge.from)
                .is_some_and(|it| inserts(descriptor, it, edge.tap, column))
        }
        Tap::Operator(index) => {
            let operator = &component.operators[index];
            let before = |column| {
                operator.inputs[0].iter().all(|tap| inserts(descriptor, component, *tap, column))
            };
            match &operator.kind {
                OperatorKind::Calc(calc) => match calc.values.get(column) {
                    Some(Expr::Literal(kind)) => RowKind::of(kind) == RowKind::Insert,
                    value => value.and_then(Expr::as_column).is_some_and(before),
                },
                OperatorKind::Call(_) => before(column),
                _ => false,
            }
        }
        Tap::Source | Tap::Rejects => false,
    }
}

pub fn has_state(descriptor: &Descriptor) -> bool {
    descriptor.components.iter().any(|it| it.states().next().is_some())
}

/// A script without state has nothing to save, and so need not make its tuples wait.
pub fn takes_checkpoints(descriptor: &Descriptor) -> bool {
    has_state(descriptor) && checkpoint_uri(&descriptor.settings).is_some()
}

pub fn check_absolute(uri: &str) -> Result<()> {
    ensure!(
        uri.starts_with('/') || uri.contains(":/"),
        "{CHECKPOINT_URI} has to be absolute, since Storm deletes a worker's own folder"
    );
    Ok(())
}

/// A warning for each setting that would shape a topology, which here is the Java code's to do.
pub fn unmet_settings(descriptor: &Descriptor) -> Vec<String> {
    let starts = [
        "topology.",
        "streaming.storm.",
        "stormcql.cpupercent",
        COMMON_PARALLELISM,
        PARALLELISM_OF,
    ];
    // The budget for state goes by that one.
    let is_unmet = |key: &&String| {
        starts.iter().any(|start| key.starts_with(start)) && !key.ends_with(".offheap.memory.mb")
    };
    let warn = |key: &String| {
        format!("warning: `{key}` has no effect in a bolt; set it on the Java topology instead")
    };
    descriptor.settings.keys().filter(is_unmet).map(warn).collect()
}

/// The JSON that `stormcql.embedded.Script` reads.
pub fn describe(descriptor: &Descriptor) -> Result<serde_json::Value> {
    #[derive(Serialize)]
    struct Stream<'a> {
        name: &'a str,
        /// An input's are those to group on.
        fields: Vec<String>,
    }
    let shape = Shape::of(descriptor)?;
    if let Some(uri) = descriptor.setting(CHECKPOINT_URI).filter(|_| takes_checkpoints(descriptor))
    {
        // Only a worker can fill in a variable, and one before the first slash decides this.
        if uri.split_once("${").is_none_or(|(start, _)| start.contains('/')) {
            check_absolute(uri)?;
        }
    }
    let advice = Keys::of(descriptor).advice(&shape);
    let inputs = shape.inputs.iter().enumerate().map(|(index, input)| Stream {
        name: &input.name,
        fields: advice.as_ref().map_or(Vec::new(), |fields| fields[index].clone()),
    });
    let outputs = shape.outputs.iter().map(|output| {
        let mut fields = names_of(&output.columns);
        fields.extend(output.updates.then(|| KIND_FIELD.into()));
        Stream { name: &output.name, fields }
    });
    let interval = descriptor.millis(CHECKPOINT_INTERVAL).filter(|_| takes_checkpoints(descriptor));
    Ok(serde_json::json!({
        "descriptor": serde_json::to_string(descriptor)?,
        "inputs": Vec::from_iter(inputs),
        "outputs": Vec::from_iter(outputs),
        "needs_one_task": advice.is_err(),
        "has_state": has_state(descriptor),
        "checkpoint_millis": interval.unwrap_or(0),
    }))
}
