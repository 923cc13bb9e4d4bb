//! Runs users' own code: functions and operators in child processes, and Storm's spouts and bolts
//! in the JVM of the task that they belong to. The Java side is the package `stormcql.user`.

mod bolt;
mod call;
mod calling;
mod class_file;
pub mod classes;
pub mod files;
mod functions;
mod json;
mod link;
mod operator;
mod process;
mod sink;
mod site;
mod spout;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use crate::descriptor::{Component, OperatorKind, OperatorSpec, types_of};
use crate::operator::Operator;
use crate::properties::Configured;

pub use json::read_value;
pub use sink::StormBolt;
pub use site::{OnStorm, Site};
pub use spout::StormSpout;

/// Builds a component's operators: those that run user code, and the others with `ours`. Starts no
/// process yet.
pub fn build(
    component: &Component,
    site: &Site,
    ours: impl Fn(&OperatorSpec) -> Result<Box<dyn Operator>>,
) -> Result<Vec<Box<dyn Operator>>> {
    let functions = Rc::new(RefCell::new(functions::Functions::new(&component.functions, site)?));
    let build = |(index, spec): (usize, &OperatorSpec)| {
        let operator: Box<dyn Operator> = match &spec.kind {
            OperatorKind::Call(call) => {
                let types = types_of(&component.inputs_of(spec)[0]);
                Box::new(call::Call::new(call, &types, &component.zone, functions.clone())?)
            }
            OperatorKind::UserOperator(spec) => Box::new(operator::Child::new(spec, site)?),
            _ => ours(spec)?,
        };
        if component.functions.is_empty() {
            return Ok(operator);
        }
        let is_last = index + 1 == component.operators.len();
        Ok(Box::new(calling::Calling::new(operator, functions.clone(), is_last))
            as Box<dyn Operator>)
    };
    component.operators.iter().enumerate().map(build).collect()
}

/// The class or factory of a `StormSpout` or `StormBolt`, with its properties.
pub fn component_code(connector: &Configured) -> Configured {
    let name = connector.get("class").or(connector.get("factory")).unwrap_or_default();
    Configured { name: name.trim().into(), properties: connector.properties.clone() }
}
