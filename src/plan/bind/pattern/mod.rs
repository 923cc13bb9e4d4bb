//! Binds a MATCH_RECOGNIZE, but for its keys and its order.

mod readings;
mod variables;

use super::expr::{Binder, Typed};
use crate::code;
use crate::descriptor::{Emits, Match, Variable};
use crate::syntax::ast::{MatchRecognize, Name, TimedOut};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::Column;
use readings::Readings;
use variables::Names;

/// What the clause is applied to.
pub struct Input {
    /// The column that it is ordered by.
    pub time: Column,
    pub within: Option<i64>,
    /// The scope's columns that the result has beside its measures.
    pub passed_on: Vec<(usize, Column)>,
}

pub struct Recognition {
    /// Its columns are the scope's. It has no key or event time yet.
    pub spec: Match,
    /// These two are over the row that `spec` emits.
    pub passed_on: Vec<Typed>,
    pub measures: Vec<Typed>,
}

impl Binder<'_> {
    pub fn recognition(&mut self, clause: &MatchRecognize, input: Input) -> Result<Recognition> {
        let (names, pattern) = Names::of(clause)?;
        let undefined = |name: &Name| Variable { name: name.text.clone(), condition: None };
        let mut variables: Vec<Variable> = names.variables.iter().map(undefined).collect();
        let mut readings = Readings::new(self, &names, &input.time);
        for (name, condition) in &clause.define {
            let variable = names.variable(name)?;
            let condition = readings.condition(variable, condition)?;
            if variables[variable].condition.replace(condition).is_some() {
                let error = Diagnostic::error(
                    code::DEFINED_TWICE,
                    name.span,
                    format!("`{name}` is defined twice"),
                );
                return Err(error.help("join the two conditions with AND or OR"));
            }
        }
        let tested = readings.list;

        let mut readings = Readings::new(self, &names, &input.time);
        let passed_on = input.passed_on.iter().map(|(at, it)| readings.pass_on(*at, it)).collect();
        let measures = clause.measures.iter().map(|(value, _)| readings.measure(value));
        let measures = measures.collect::<Result<_>>()?;
        let spec = Match {
            key: Vec::new(),
            event_time: None,
            pattern,
            variables,
            tested,
            measured: readings.list,
            output: readings.output,
            all_rows: clause.all_rows,
            emits: emits(clause)?,
            skip: names.skip(clause.skip.as_ref())?,
            within: input.within,
            ttl: None,
        };
        variables::check(&spec, clause, self.remarks)?;
        Ok(Recognition { spec, passed_on, measures })
    }
}

fn emits(clause: &MatchRecognize) -> Result<Emits> {
    match clause.timed_out {
        TimedOut::Omitted => Ok(Emits::Complete),
        TimedOut::Included(span) | TimedOut::Only(span) if clause.within.is_none() => {
            let error = unsupported(span, "with no WITHIN, no match times out");
            Err(error.help("write WITHIN INTERVAL '15' MINUTE after the PATTERN"))
        }
        TimedOut::Included(_) => Ok(Emits::Both),
        TimedOut::Only(_) => Ok(Emits::TimedOut),
    }
}
