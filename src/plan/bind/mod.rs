//! From statements to a logical plan: the catalog, names, types and warnings.

mod advice;
mod call;
mod catalog;
mod computed;
mod configuration;
mod describe;
mod endpoint;
mod expr;
mod flink_settings;
mod from;
mod hints;
mod join;
mod names;
mod nested;
mod operators;
mod pattern;
mod planner;
mod scope;
mod script;
mod select;
mod sql;
mod standard;
mod stream;
mod table;
mod types;
mod unnest;
mod user;
mod window;

use std::collections::HashMap;

use super::logical::{Op, Plan};
use crate::syntax::ast::{Count, Name, Statement};
use crate::syntax::{Diagnostic, Result, Span};

pub use call::built_in_functions;
pub use configuration::{Configuration, Options, own_setting};
pub use describe::{Described, describe};
pub use types::type_names;
pub use user::user_functions;

/// A logical plan, and where its stages stand in the script, by their ids.
pub struct Bound {
    pub plan: Plan,
    pub places: HashMap<String, Written>,
}

/// What the script says of a stage, for messages to point at.
pub struct Written {
    pub span: Span,
    pub parallel: Option<Count>,
    pub state_name: Option<Name>,
}

impl Bound {
    /// Drops all but the outputs that pass, by their names and places, and what those read.
    pub fn keep_sinks(&mut self, passes: impl Fn(&str, Span) -> bool) {
        let Bound { plan: Plan { nodes, stages, roots, .. }, places } = self;
        roots.retain(|root| match (&nodes[*root].op, nodes[*root].stage) {
            (Op::Sink { stream, .. }, Some(stage)) => {
                passes(stream, places[&stages[stage].id].span)
            }
            _ => false,
        });
    }
}

/// Binds the statements, which were parsed from `text`. `name` is the application's, unless they
/// give it another. Warnings and notes go to `remarks`.
pub fn bind(
    text: &str,
    statements: &[Statement],
    name: &str,
    options: &Options,
    remarks: &mut Vec<Diagnostic>,
) -> Result<Bound> {
    let configuration = Configuration::of(statements, options, remarks)?;
    let script = script::Script::collect(statements, &configuration, remarks)?;
    remarks.extend(table::misplaced_hints(text, statements, configuration.dialect));
    let name = script.name.as_deref().or(configuration.get(crate::settings::NAME)).unwrap_or(name);
    let plan = Plan::new(name.into(), configuration.zone.clone());
    let planner = planner::Planner::new(text, &script, &configuration, plan, remarks);
    let mut bound = planner.run(statements, options)?;
    bound.plan.added = script.user.shipped.added.clone();
    bound.plan.declared_inputs = declared_inputs(&bound.plan, &script);
    bound.plan.settings = configuration.into_settings();
    Ok(bound)
}

fn declared_inputs(plan: &Plan, script: &script::Script) -> Vec<String> {
    let (mut others, mut reads_tuples) = (Vec::new(), false);
    for node in &plan.nodes {
        match &node.op {
            Op::Scan(scan) => {
                reads_tuples |= scan.spec.connector.name == crate::connector::STORM_TUPLES;
            }
            Op::Sink { stream, .. } => others.push(stream.to_lowercase()),
            op => {
                others.extend(op.spec().and_then(|it| it.lookup()).map(|it| it.name.to_lowercase()))
            }
        }
    }
    let tables =
        script.catalog.entries.iter().filter(|it| matches!(it.1, catalog::Entry::Table(_)));
    let streams = script.streams.iter().filter(|it| matches!(it.1.kind, script::Kind::Input(_)));
    let names = tables.map(|it| it.0).chain(streams.map(|it| it.0));
    names.filter(|name| reads_tuples && !others.contains(name)).cloned().collect()
}
