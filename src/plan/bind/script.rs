//! What a script declares, and the order in which its streams can be planned.
//!
//! A stream's types depend on every INSERT into it, even one that follows its readers. So all
//! statements are gathered first, and each stream is planned after those that it reads.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Configuration;
use super::catalog::Catalog;
use super::user::Declarations;
use crate::code;
use crate::connector::{self, Role};
use crate::properties::{Configured, Written};
use crate::syntax::ast::*;
use crate::syntax::{Diagnostic, Result, Span, unsupported};

#[derive(Default)]
pub struct Script<'a> {
    pub name: Option<String>,
    /// By lower-case name, in the order in which they are first declared or fed.
    pub streams: IndexMap<String, Declared<'a>>,
    pub data_sources: HashMap<String, (&'a Name, Configured)>,
    pub catalog: Catalog<'a>,
    pub user: Declarations<'a>,
}

pub struct Declared<'a> {
    pub name: &'a Name,
    pub kind: Kind<'a>,
    /// Every query that is inserted into it.
    pub feeders: Vec<&'a Query>,
    /// Every INSERT … USING OPERATOR into it.
    pub applied: Vec<&'a Apply>,
}

impl Declared<'_> {
    /// The place of an INSERT into it, if there is any.
    pub fn fed_at(&self) -> Option<Span> {
        let applied = self.applied.first().map(|it| it.operator.span);
        self.feeders.first().map(|it| it.span()).or(applied)
    }
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Input(&'a Endpoint),
    Output(&'a Endpoint),
    Inner(&'a [ColumnDef]),
    /// An inner stream that only an INSERT names.
    Implied,
}

impl<'a> Script<'a> {
    pub fn collect(
        statements: &'a [Statement],
        configuration: &Configuration,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<Script<'a>> {
        let user = Declarations::of(statements, configuration, remarks)?;
        let catalog = Catalog::of(statements, configuration.dialect)?;
        let mut script = Script { user, catalog, ..Script::default() };
        let is_stream = |it: &Statement| {
            matches!(
                it,
                Statement::CreateInput(_)
                    | Statement::CreateOutput(_)
                    | Statement::CreateStream { .. }
            )
        };
        // Among tables alone, an unknown target is a slip, and no new stream.
        let has_streams = configuration.dialect == Dialect::Cql || statements.iter().any(is_stream);
        let mut submitted = false;
        for statement in statements {
            match statement {
                Statement::CreateInput(it) => {
                    script.declare(&it.name, Kind::Input(it), submitted)?
                }
                Statement::CreateOutput(it) => {
                    script.declare(&it.name, Kind::Output(it), submitted)?
                }
                Statement::CreateStream { name, columns } => {
                    script.declare(name, Kind::Inner(columns), submitted)?
                }
                Statement::CreateDataSource { name, connector } => {
                    let configure = |written: &Written| {
                        connector::configure(written, Role::Lookup { is_table: false })
                    };
                    let source = configuration.clause(connector, remarks, configure)?;
                    if script.data_sources.insert(name.key(), (name, source)).is_some() {
                        let message = format!("the DATASOURCE `{name}` is defined twice");
                        return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message));
                    }
                }
                Statement::Insert(inserts) => {
                    for Insert { target, columns, partition, query } in inserts {
                        if !has_streams || script.catalog.find(target).is_some() {
                            continue;
                        } else if let Some(column) = columns.first().or(partition.first()) {
                            let message = "an INSERT into a stream gives all its columns, in order";
                            return Err(unsupported(column.span, message));
                        }
                        script.stream(target).feeders.push(query);
                    }
                }
                Statement::UserCode(UserCode::Apply(it)) => {
                    script.stream(&it.target).applied.push(it)
                }
                Statement::Command(Command::Submit { name, path: None, .. }) => {
                    submitted = true;
                    script.name = name.as_ref().map(|name| name.text.clone()).or(script.name);
                }
                _ => {}
            }
        }
        let is_twice = |(key, _): &(&String, &Declared)| script.catalog.entries.contains_key(*key);
        if let Some((_, Declared { name, .. })) = script.streams.iter().find(is_twice) {
            let message = format!("`{name}` is a stream here, but is also a table or a view");
            return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message)
                .help("create a table before its INSERT; only a query can fill one"));
        }
        Ok(script)
    }

    fn stream(&mut self, name: &'a Name) -> &mut Declared<'a> {
        let implied =
            || Declared { name, kind: Kind::Implied, feeders: Vec::new(), applied: Vec::new() };
        self.streams.entry(name.key()).or_insert_with(implied)
    }

    fn declare(&mut self, name: &'a Name, kind: Kind<'a>, submitted: bool) -> Result<()> {
        let stream = self.stream(name);
        if let Kind::Implied = stream.kind {
            (stream.name, stream.kind) = (name, kind);
            return Ok(());
        }
        let message = format!("the stream `{name}` is defined twice");
        let error = Diagnostic::error(code::DEFINED_TWICE, name.span, message);
        let help =
            "SUBMIT only starts afresh in `stormcql shell`; elsewhere a script is one application";
        Err(if submitted { error.help(help) } else { error })
    }

    /// The streams, each after those that its INSERTs read. A cycle is refused.
    pub fn in_order(&self) -> Result<Vec<&Declared<'a>>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let mut visits = vec![Visit::New; self.streams.len()];
        let mut order = Vec::new();
        let mut roots: Vec<usize> = (0..self.streams.len()).collect();
        // The first fault in the script should be the one that is reported.
        roots.sort_by_key(|&root| self.streams[root].fed_at().map(|span| span.start));
        for root in roots {
            // A chain of streams can be as long as the script, so this keeps its own stack.
            let mut path = vec![(root, self.reads(root))];
            while let Some((stream, reads)) = path.last_mut() {
                if visits[*stream] == Visit::Done {
                    break;
                }
                visits[*stream] = Visit::Open;
                let Some((next, span)) = reads.pop() else {
                    visits[*stream] = Visit::Done;
                    order.push(&self.streams[*stream]);
                    path.pop();
                    continue;
                };
                match visits[next] {
                    Visit::New => path.push((next, self.reads(next))),
                    Visit::Done => {}
                    Visit::Open => {
                        let ring = path.iter().map(|(it, _)| *it).skip_while(|it| *it != next);
                        return Err(self.cycle(ring.chain([next]).collect(), span));
                    }
                }
            }
        }
        Ok(order)
    }

    /// The declared streams that a stream's INSERTs read, each with the place that names it.
    fn reads(&self, stream: usize) -> Vec<(usize, Span)> {
        let Declared { feeders, applied, .. } = &self.streams[stream];
        let mut names: Vec<&Name> =
            feeders.iter().flat_map(|it| self.catalog.sources(it)).collect();
        names.extend(applied.iter().flat_map(|it| self.catalog.sources_of(&it.source.rows)));
        let index = |name: &&Name| Some((self.streams.get_index_of(&name.key())?, name.span));
        names.iter().rev().filter_map(index).collect()
    }

    fn cycle(&self, ring: Vec<usize>, span: Span) -> Diagnostic {
        let names: Vec<&str> = ring.iter().rev().map(|&it| &*self.streams[it].name.text).collect();
        let message = format!("rows would go round in a cycle: {}", names.join(" → "));
        unsupported(span, message)
    }
}
