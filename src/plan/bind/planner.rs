//! Plans each stream in turn, and keeps what has been planned so far.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::advice::Succession;
use super::catalog::Entry;
use super::names::{self, Names};
use super::nested::swapped_fields;
use super::script::{Declared, Kind, Script};
use super::stream::{Results, Stream, widest_columns};
use super::{Bound, Configuration, Options, Written, sql, types};
use crate::code;
use crate::descriptor::user::Function;
use crate::plan::logical::{NodeId, Op, Plan, Stage, StageId};
use crate::settings::MAX_TASKS;
use crate::syntax::ast::{self, CreateTable, Dialect, Name, Query, Rows, SetOperator, Statement};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::Column;

/// Many INSERTs into a stream with many readers multiply.
const MAX_CONNECTIONS: usize = 100_000;

pub struct Planner<'a> {
    pub text: &'a str,
    pub script: &'a Script<'a>,
    pub configuration: &'a Configuration,
    pub remarks: &'a mut Vec<Diagnostic>,
    pub names: Names<'a>,
    pub plan: Plan,
    pub places: HashMap<String, Written>,
    /// By lower-case name.
    pub streams: HashMap<String, Rc<Stream>>,
    pub successions: HashMap<NodeId, Succession>,
    pub tables: super::table::Planned,
    pub created: sql::Tables,
    /// The user's functions that tables' computed columns call.
    pub table_functions: HashMap<String, Function>,
    pub shared: sql::Shared,
    /// The lower-case names of the streams that something reads.
    read: HashSet<String>,
    /// By their places. The INSERTs of `FROM (…) INSERT … INSERT …` share one.
    subqueries: HashMap<Span, Rc<Stream>>,
    /// The last nodes of subqueries and views, which do not run unless something reads them.
    inner: HashSet<NodeId>,
    connections: usize,
}

impl<'a> Planner<'a> {
    pub fn new(
        text: &'a str,
        script: &'a Script<'a>,
        configuration: &'a Configuration,
        plan: Plan,
        remarks: &'a mut Vec<Diagnostic>,
    ) -> Planner<'a> {
        Planner {
            text,
            script,
            configuration,
            remarks,
            names: Names::new(
                text,
                configuration.dialect,
                script.streams.keys().map(String::as_str),
            ),
            plan,
            places: HashMap::new(),
            streams: HashMap::new(),
            successions: HashMap::new(),
            tables: Default::default(),
            created: Default::default(),
            table_functions: HashMap::new(),
            shared: Default::default(),
            inner: HashSet::new(),
            read: HashSet::new(),
            subqueries: HashMap::new(),
            connections: 0,
        }
    }

    pub fn run(mut self, statements: &[Statement], options: &Options) -> Result<Bound> {
        self.plan_all(statements, options)?;
        if !options.unfinished {
            self.warn_of_loose_ends();
        }
        self.check_state_names()?;
        self.plan.find_roots();
        self.plan.roots.retain(|root| !self.inner.contains(root));
        Ok(Bound { plan: self.plan, places: self.places })
    }

    pub fn plan_all(&mut self, statements: &[Statement], options: &Options) -> Result<()> {
        let script = self.script;
        // Inputs come first, because they also define the streams of their rejected records.
        for stream in script.streams.values() {
            if let Kind::Input(endpoint) = stream.kind {
                self.input(endpoint)?;
            }
        }
        for statement in statements {
            if let Statement::CreateTable(table) = statement
                && !self.has_query(table)
            {
                self.table(table)?;
            }
        }
        for stream in script.in_order()? {
            self.stream(stream)?;
        }
        statements.iter().try_for_each(|statement| self.statement(statement, options))?;
        self.write_tables()
    }

    /// Whether a query gives the table its columns.
    fn has_query<'t>(&self, mut table: &'t CreateTable) -> bool
    where
        'a: 't,
    {
        let like = |table: &CreateTable| self.script.catalog.find(&table.like.as_ref()?.table);
        while let (None, Some(Entry::Table(other))) = (&table.query, like(table)) {
            table = other;
        }
        table.query.is_some()
    }

    /// Plans what a statement does, but for streams, which have been planned.
    fn statement(&mut self, statement: &Statement, options: &Options) -> Result<()> {
        let catalog = &self.script.catalog;
        match statement {
            Statement::CreateTable(created) => {
                let table = self.table(created)?;
                let is_new = catalog.find(&created.name).is_some()
                    && !options.filled.contains(&created.name.span);
                if let Some(query) = created.query.as_ref().filter(|_| is_new) {
                    let name = |column: Column| Name { text: column.name, span: query.span() };
                    let names: Vec<Name> = self.columns_of(query)?.into_iter().map(name).collect();
                    self.insert(table, created.name.span, (&names, 0), query)?;
                }
            }
            Statement::CreateView { view, .. } => {
                if let Some(Entry::View(view)) = catalog.find(&view.name) {
                    self.check_view(view)?;
                }
            }
            Statement::Insert(inserts) => {
                for ast::Insert { target, columns, partition, query } in inserts {
                    match catalog.find(target) {
                        Some(Entry::Table(created)) => {
                            let table = self.table(created)?;
                            let columns = table.inserted(columns, partition, target.span)?;
                            self.insert(table, target.span, (&columns, partition.len()), query)?
                        }
                        None if self.script.streams.contains_key(&target.key()) => {}
                        _ => return Err(self.no_such_table(target)),
                    }
                }
            }
            Statement::Select(query) => self.print(query)?,
            _ => {}
        }
        Ok(())
    }

    pub fn no_such_table(&self, name: &Name) -> Diagnostic {
        let (catalog, key) = (&self.script.catalog, name.key());
        let refuse = |message| Diagnostic::error(code::UNKNOWN_STREAM, name.span, message);
        match (catalog.find(name), catalog.entries.contains_key(&key)) {
            (Some(_), _) => refuse(format!("`{name}` is a view, and not a table")),
            (None, true) => {
                refuse(format!("`{name}` is only created later")).help("move its CREATE up")
            }
            (None, false) => refuse(format!("there is no table `{name}`")).suggest(
                &key,
                catalog.entries.keys().chain(self.streams.keys()).map(String::as_str),
            ),
        }
    }

    fn stream(&mut self, stream: &Declared) -> Result<()> {
        let Declared { name, kind, feeders, applied } = stream;
        let declared = match kind {
            Kind::Input(_) => {
                let Some(span) = stream.fed_at() else { return Ok(()) };
                let message = format!("`{name}` is an input stream, so no INSERT can feed it");
                return Err(unsupported(span, message));
            }
            Kind::Output(endpoint) => {
                types::endpoint_columns(&endpoint.columns, self.script.user.dialect)?
            }
            Kind::Inner(columns) => types::columns(columns, self.script.user.dialect)?,
            Kind::Implied => Vec::new(),
        };
        let target = format!("`{name}`");
        let mut parts = self.queries(feeders.iter().copied(), &names::of_stream(&name.text))?;
        for apply in applied {
            parts.push(self.apply(apply)?);
        }
        let columns = match declared.is_empty() && !parts.is_empty() {
            true => widest_columns(&target, &parts)?,
            false => declared,
        };
        self.warn_of_swapped_fields(&parts, &columns);
        if let Kind::Output(endpoint) = kind {
            self.output(endpoint, names::of_stream(&name.text), columns.clone(), &parts)?;
        }
        if parts.is_empty() {
            return Ok(());
        }
        match Stream::merge(&target, columns, &parts) {
            Ok(stream) => drop(self.streams.insert(name.key(), Rc::new(stream))),
            // A text output takes values that its columns cannot hold. It is then not readable.
            Err(_) if matches!(kind, Kind::Output(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Plans the queries that write to the stream or sink whose id is `target`.
    pub fn queries<'s>(
        &mut self,
        queries: impl Iterator<Item = &'s Query>,
        target: &str,
    ) -> Result<Vec<Results>> {
        let (mut parts, catalog) = (Vec::new(), &self.script.catalog);
        for query in queries {
            self.branches(query, &|names, it| names.of_query(it, target, catalog), &mut parts)?;
        }
        Ok(parts)
    }

    /// Plans each branch of a UNION ALL that has CQL's meaning, or else the query as a whole.
    fn branches(
        &mut self,
        query: &Query,
        id_of: &dyn Fn(&mut Names, &Query) -> String,
        parts: &mut Vec<Results>,
    ) -> Result<()> {
        match (query, self.script.catalog.is_cql(query)) {
            (Query::With(_, query), true) => self.branches(query, id_of, parts)?,
            (Query::Set(set), true) if set.operator == SetOperator::Union && set.all => {
                set.branches.iter().try_for_each(|branch| self.branches(branch, id_of, parts))?
            }
            (Query::Set(set), true) => {
                let word = format!("{:?}", set.operator).to_uppercase();
                let message = format!("{word} would have to remember every row for ever");
                return Err(unsupported(set.span, message).help(
                    "write UNION ALL; a `[FIRST t PARTITION BY …]` window removes duplicates",
                ));
            }
            (Query::Select(select), true) => {
                let id = id_of(&mut self.names, query);
                parts.push(self.select(select, id)?);
            }
            _ => {
                let id = id_of(&mut self.names, query);
                parts.push(self.sql_results(query, id)?);
            }
        }
        Ok(())
    }

    /// The stream that a source of the query `reader` stands for.
    pub fn rows(&mut self, source: &ast::Source, reader: &str) -> Result<Rc<Stream>> {
        let name = match &source.rows {
            Rows::Stream(name) => name,
            Rows::Subquery(query) => {
                let alias =
                    source.alias.as_ref().map_or("sub".into(), |it| names::of_stream(&it.text));
                return self.subquery(query, &format!("{reader}.{alias}"));
            }
            _ => {
                let message =
                    "a SELECT with a [window] reads streams, tables, views and subqueries";
                return Err(unsupported(source.span(), message).help("put this in a subquery"));
            }
        };
        match self.script.catalog.find(name) {
            None => self.named(name),
            Some(Entry::View(view)) if view.is_cql && view.named.columns.is_empty() => {
                self.subquery(&view.named.query, &names::of_stream(&view.named.name.text))
            }
            Some(_) => {
                let parts = vec![self.named_results(name)?];
                self.unite(parts)
            }
        }
    }

    /// The stream of a query's results. The ids of its stages start with `id`.
    pub fn subquery(&mut self, query: &Query, id: &str) -> Result<Rc<Stream>> {
        if let Some(planned) = self.subqueries.get(&query.extent()) {
            return Ok(planned.clone());
        }
        let mut parts = Vec::new();
        self.branches(query, &|names, it| names.claim(id.into(), it), &mut parts)?;
        let stream = self.unite(parts)?;
        self.subqueries.insert(query.extent(), stream.clone());
        Ok(stream)
    }

    fn unite(&mut self, parts: Vec<Results>) -> Result<Rc<Stream>> {
        let target = "the first SELECT of the UNION";
        let columns = widest_columns(target, &parts)?;
        self.warn_of_swapped_fields(&parts, &columns);
        self.inner.extend(parts.iter().map(|part| part.node));
        Stream::merge(target, columns, &parts).map(Rc::new)
    }

    fn warn_of_swapped_fields(&mut self, parts: &[Results], columns: &[Column]) {
        for part in parts {
            let pairs = part.columns.iter().zip(columns).zip(&part.spans);
            self.remarks.extend(pairs.filter_map(|((a, b), at)| swapped_fields(a.ty, b.ty, *at)));
        }
    }

    pub fn named(&mut self, name: &Name) -> Result<Rc<Stream>> {
        let key = name.key();
        if let Some(stream) = self.streams.get(&key) {
            self.read.insert(key);
            return Ok(stream.clone());
        }
        let refuse = |message| Diagnostic::error(code::UNKNOWN_STREAM, name.span, message);
        Err(match self.script.streams.get(&key) {
            Some(it) if it.fed_at().is_none() => refuse(format!("no INSERT feeds `{name}`")),
            Some(_) => refuse(format!("`{name}` is an output whose rows do not fit its types")),
            None if self.script.data_sources.contains_key(&key) => {
                refuse(format!("`{name}` is a DATASOURCE, not a stream"))
                    .help(format!("write FROM s, DATASOURCE {name} [SCHEMA (…), QUERY (…)]"))
            }
            None if self.configuration.dialect == Dialect::Sql => self.no_such_table(name),
            None => {
                let known = self.script.streams.keys().chain(self.streams.keys());
                refuse(format!("there is no stream `{name}`"))
                    .suggest(&key, known.map(String::as_str))
            }
        })
    }

    /// Adds a stage, with what the script says of it.
    pub fn add_stage(&mut self, stage: Stage, written: Written) -> Result<StageId> {
        if let Some(count) =
            written.parallel.filter(|it| !(1..=MAX_TASKS as u64).contains(&it.value))
        {
            let message = format!("PARALLEL must be from 1 to {MAX_TASKS}");
            return Err(Diagnostic::error(code::PROPERTY_RANGE, count.span, message));
        }
        let parallel = written.parallel.map(|count| count.value as usize);
        let state_name = written.state_name.as_ref().map(|name| name.text.clone());
        self.places.insert(stage.id.clone(), written);
        Ok(self.plan.add_stage(Stage { parallel, state_name, ..stage }))
    }

    pub fn count_connections(&mut self, more: usize, span: Span) -> Result<()> {
        self.connections += more;
        if self.connections <= MAX_CONNECTIONS {
            return Ok(());
        }
        let message =
            format!("an application is limited to {MAX_CONNECTIONS} connections between its parts");
        Err(unsupported(span, message))
    }

    fn warn_of_loose_ends(&mut self) {
        let outputs = || {
            let all = self.script.streams.values();
            all.filter(|it| matches!(it.kind, Kind::Output(_)) && it.fed_at().is_none())
        };
        for (key, stream @ Declared { name, kind, .. }) in &self.script.streams {
            let warn = |what: &str| Diagnostic::warning(name.span, format!("{what} `{name}`"));
            self.remarks.push(match kind {
                Kind::Output(_) | Kind::Inner(_) if stream.fed_at().is_none() => {
                    warn("no INSERT feeds")
                }
                _ if self.read.contains(key) => continue,
                Kind::Output(_) => continue,
                Kind::Implied => {
                    warn("nothing reads").suggest(key, outputs().map(|it| &*it.name.text))
                }
                Kind::Input(_) | Kind::Inner(_) => warn("nothing reads"),
            });
        }
        for node in &self.plan.nodes {
            let (Op::Scan(scan), Some(stage)) = (&node.op, node.stage) else { continue };
            let unread = |name: &&str| !self.read.contains(&name.to_lowercase());
            if let Some(name) = scan.spec.connector.get("rejects").filter(unread) {
                let message = format!("nothing reads `{name}`, the stream of rejected records");
                self.remarks.push(Diagnostic::warning(
                    self.places[&self.plan.stages[stage].id].span,
                    message,
                ));
            }
        }
    }
}
