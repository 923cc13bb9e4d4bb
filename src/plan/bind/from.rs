//! Plans a FROM clause: its inputs, and any lookup.

use std::rc::Rc;

use super::advice::strings;
use super::expr::{Binder, Place};
use super::planner::Planner;
use super::scope::{Relation, Scope};
use super::stream::{Schema, Stream};
use super::unnest::{self, Unnested};
use super::{types, window};
use crate::code;
use crate::descriptor::{Input, Joining, LookupSpec, OperatorKind, types_of};
use crate::expr::Expr;
use crate::plan::logical::{NodeId, Op};
use crate::syntax::ast::{self, FromClause, JoinKind, Joined, Name, Rows};
use crate::syntax::{Diagnostic, Result, Span, unsupported};

const MAX_INPUTS: usize = 64;

/// A planned FROM clause.
pub struct From {
    pub inputs: Vec<Input>,
    /// What each input reads.
    pub streams: Vec<Rc<Stream>>,
    pub unnested: Vec<Unnested>,
    pub joining: Joining,
    pub lookup: Option<LookupSpec>,
    /// What acts as a WHERE, such as the ON of a lookup.
    pub condition: Option<Expr>,
    pub scope: Scope,
    /// The width of a joined row.
    pub width: usize,
}

impl From {
    /// Whether WITHIN or FIRST reads this port, which can use no late row.
    pub fn needs_on_time(&self, port: usize) -> bool {
        let is_within =
            matches!(&self.joining, Joining::Join { steps, .. } if steps[0].within.is_some());
        is_within || self.inputs.iter().any(|it| it.port == port && it.deduplicate().is_some())
    }
}

impl Planner<'_> {
    /// Adds the nodes that feed each port of a FROM clause.
    pub fn read_ports(&mut self, from: &From, span: Span) -> Result<Vec<NodeId>> {
        let mut ports = Vec::new();
        for (index, (input, stream)) in from.inputs.iter().zip(&from.streams).enumerate() {
            if input.port == ports.len() {
                self.count_connections(stream.feeds.len(), span)?;
                let mut rows = stream.read(&mut self.plan);
                if let Some(on_time) = stream.on_time().filter(|_| from.needs_on_time(input.port)) {
                    rows = self.plan.add(Op::Filter(on_time), vec![rows], stream.row(), None);
                }
                for Unnested { spec, columns, .. } in
                    from.unnested.iter().filter(|it| it.input == index)
                {
                    let columns = [&self.plan.nodes[rows].columns[..], columns].concat();
                    let op = Op::Operator(OperatorKind::Unnest(spec.clone()));
                    rows = self.plan.add(op, vec![rows], columns, None);
                }
                ports.push(rows);
            }
        }
        Ok(ports)
    }

    /// Plans the FROM clause of the query whose id is `reader`.
    pub fn from(&mut self, clause: &FromClause, reader: &str) -> Result<From> {
        let mut from = From {
            inputs: Vec::new(),
            streams: Vec::new(),
            unnested: Vec::new(),
            joining: Joining::Single,
            lookup: None,
            condition: None,
            scope: Scope::default(),
            width: 0,
        };
        if let Some(extra) = clause.sources().nth(MAX_INPUTS) {
            let message = format!("a FROM clause is limited to {MAX_INPUTS} streams");
            return Err(unsupported(extra.span(), message));
        }
        for source in clause.sources() {
            let stream = self.rows(source, reader)?;
            self.add_input(&mut from, source, stream)?;
        }
        let mut joins = clause.joins.iter().skip_while(|it| matches!(it.right, Joined::Stream(_)));
        let lookup = joins.next();
        if let Some(extra) = joins.next() {
            let message = "a DATASOURCE must come last in FROM, and there can be only one";
            let error = unsupported(extra.span, message);
            return Err(error.help("make the first lookup in a subquery"));
        }
        unnest::check_padded(&from, clause, &self.configuration.zone)?;
        from.joining = self.join(clause, &from)?;
        if let Some(join @ ast::Join { right: Joined::Lookup(lookup), .. }) = lookup {
            self.add_lookup(&mut from, join, lookup)?;
        }
        Ok(from)
    }

    pub fn binder<'b>(&'b mut self, scope: &'b Scope) -> Binder<'b> {
        Binder::new(scope, &self.configuration.zone, &self.script.user, self.remarks)
    }

    fn add_input(
        &mut self,
        from: &mut From,
        source: &ast::Source,
        stream: Rc<Stream>,
    ) -> Result<()> {
        if let Some(span) = source.ordinality.or(source.columns.first().map(|name| name.span)) {
            let message = "only UNNEST takes WITH ORDINALITY, or names for its columns";
            return Err(Diagnostic::error(code::SYNTAX, span, message));
        }
        let relation = Relation {
            alias: source.alias.as_ref().map(Name::key),
            stream: if let Rows::Stream(name) = &source.rows { Some(name.key()) } else { None },
            schema: stream.schema.clone(),
            offset: from.width,
        };
        let scope = Scope::of(&relation);
        let mut binder = self.binder(&scope);
        let filter = source.filter.as_ref();
        // The inputs that read one stream share a port, so that a row enters them together.
        let is_shared = |other: &usize| {
            let is_plain =
                source.unnests.is_empty() && from.unnested.iter().all(|it| it.input != *other);
            is_plain && Rc::ptr_eq(&from.streams[*other], &stream)
        };
        let shared = (0..from.inputs.len()).find(is_shared).map(|other| from.inputs[other].port);
        let new = from.inputs.iter().map(|it| it.port + 1).max().unwrap_or(0);
        let mut input = Input {
            filter: filter
                .map(|it| binder.condition(it, Place::From("a stream's filter")))
                .transpose()?,
            event_time: stream.time.is_ok().then_some(stream.schema.columns.len()),
            ..Input::new(shared.unwrap_or(new), types_of(&stream.row()))
        };
        if let Some(written) = &source.window {
            window::apply(&mut input, written, &stream, &mut binder)?;
        }
        input.read_at = stream.read_at().filter(|_| input.window.is_event_time());
        from.scope.relations.push(relation);
        self.add_unnests(from, source, &mut input, scope)?;
        from.width += input.types.len();
        from.inputs.push(input);
        from.streams.push(stream);
        Ok(())
    }

    fn add_lookup(
        &mut self,
        from: &mut From,
        join: &ast::Join,
        lookup: &ast::Lookup,
    ) -> Result<()> {
        let ast::Lookup { name, .. } = lookup;
        let Some((declared, source)) = self.script.data_sources.get(&name.key()) else {
            let message = format!("there is no DATASOURCE `{name}`");
            let known = self.script.data_sources.keys().map(String::as_str);
            return Err(Diagnostic::error(code::UNKNOWN_STREAM, name.span, message)
                .suggest(&name.text, known));
        };
        let outer = match (join.kind, &join.on, join.within) {
            (JoinKind::Comma | JoinKind::Cross | JoinKind::Inner, _, None) => false,
            (JoinKind::Left, None, None) => true,
            _ => {
                let message = "a DATASOURCE follows a comma, JOIN, or a LEFT JOIN with no ON";
                let error = unsupported(join.span, message);
                return Err(error.help("its QUERY says which rows match"));
            }
        };
        let columns = types::columns(&lookup.columns, self.script.user.dialect)?;
        let args = self.binder(&from.scope).bind_all(&lookup.args, Place::From("a QUERY"))?;
        from.scope.relations.push(Relation {
            alias: lookup.alias.as_ref().map(Name::key),
            stream: Some(name.key()),
            schema: Schema::new(columns.clone()).into(),
            offset: from.width,
        });
        from.width += columns.len();
        if let Some(on) = &join.on {
            let on = self.binder(&from.scope).condition(on, Place::From("ON"))?;
            Expr::require(&mut from.condition, [on]);
        }
        let query = self.configuration.fill(&lookup.query)?;
        self.remarks.extend(strings::unfilled_reference(&query, lookup.query.span));
        let (name, source) = (declared.text.clone(), source.clone());
        let (table, condition) = (None, None);
        from.lookup =
            Some(LookupSpec { name, source, columns, query, table, args, condition, outer });
        Ok(())
    }
}
