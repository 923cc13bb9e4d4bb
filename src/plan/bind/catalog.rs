//! Which table, view or WITH query each name stands for, and which meaning each SELECT has.
//!
//! Unlike a stream, a table or a view exists only from its CREATE to its DROP.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::code;
use crate::syntax::ast::*;
use crate::syntax::{Diagnostic, Result, Span, unsupported};

/// How deep views may be built on views.
const MAX_VIEW_DEPTH: usize = 64;

#[derive(Clone)]
pub enum Entry<'a> {
    Table(&'a CreateTable),
    View(Rc<View<'a>>),
}

/// A view, or one query of a WITH.
pub struct View<'a> {
    pub named: &'a NamedQuery,
    is_created: bool,
    readers: Cell<usize>,
    /// Whether its query has CQL's meaning.
    pub is_cql: bool,
    depth: usize,
    sources: Vec<&'a Name>,
}

impl View<'_> {
    /// Whether several queries read it, or one that is added later could.
    pub fn is_shared(&self) -> bool {
        self.is_created || self.readers.get() > 1
    }
}

#[derive(Default)]
pub struct Catalog<'a> {
    dialect: Dialect,
    /// By lower-case name, what exists after the last statement.
    pub entries: IndexMap<String, Entry<'a>>,
    /// By the places of the names that stand for them.
    found: HashMap<Span, Entry<'a>>,
}

impl<'a> Catalog<'a> {
    pub fn of(statements: &'a [Statement], dialect: Dialect) -> Result<Catalog<'a>> {
        let mut catalog = Catalog { dialect, ..Catalog::default() };
        for statement in statements {
            match statement {
                Statement::CreateTable(table) => {
                    table.like.iter().for_each(|like| catalog.note(&like.table, &[]));
                    table.query.iter().try_for_each(|it| catalog.resolve(it, &mut Vec::new()))?;
                    catalog.create(&table.name, table.if_not_exists, Entry::Table(table))?;
                }
                Statement::CreateView { if_not_exists, view } => {
                    let entry = catalog.view(view, true, &mut Vec::new())?;
                    catalog.create(&view.name, *if_not_exists, Entry::View(entry))?;
                }
                Statement::Drop { is_view, if_exists, name } => {
                    catalog.drop(name, *is_view, *if_exists)?
                }
                Statement::Insert(inserts) => {
                    for insert in inserts {
                        catalog.note(&insert.target, &[]);
                        catalog.resolve(&insert.query, &mut Vec::new())?;
                    }
                }
                Statement::Select(query) => catalog.resolve(query, &mut Vec::new())?,
                Statement::UserCode(UserCode::Apply(apply)) => {
                    catalog.note(&apply.target, &[]);
                    let mut parts = Vec::new();
                    of_rows(&apply.source.rows, &mut parts);
                    catalog.resolve_all(parts, &mut Vec::new())?;
                }
                _ => {}
            }
        }
        Ok(catalog)
    }

    /// What the name stands for where it is written. None if that can only be a stream.
    pub fn find(&self, name: &Name) -> Option<&Entry<'a>> {
        self.found.get(&name.span)
    }

    fn create(&mut self, name: &Name, if_not_exists: bool, entry: Entry<'a>) -> Result<()> {
        if !self.entries.contains_key(&name.key()) {
            self.entries.insert(name.key(), entry.clone());
            self.found.insert(name.span, entry);
        } else if !if_not_exists {
            let message = format!("there is a table or a view `{name}` already");
            return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message)
                .help("DROP it first, or write IF NOT EXISTS"));
        }
        Ok(())
    }

    fn drop(&mut self, name: &Name, is_view: bool, if_exists: bool) -> Result<()> {
        let [wanted, other] = if is_view { ["view", "TABLE"] } else { ["table", "VIEW"] };
        let message = format!("there is no {wanted} `{name}`");
        let error = Diagnostic::error(code::UNKNOWN_STREAM, name.span, message);
        match self.entries.shift_remove(&name.key()) {
            Some(entry) if matches!(entry, Entry::View(_)) == is_view => Ok(()),
            Some(_) => Err(error.help(format!("write DROP {other}"))),
            None if if_exists => Ok(()),
            None => Err(error.suggest(&name.text, self.entries.keys().map(String::as_str))),
        }
    }

    /// `with` has the WITH queries that are in scope, the innermost last.
    fn note(&mut self, name: &Name, with: &[Rc<View<'a>>]) {
        let key = name.key();
        let local = with.iter().rfind(|view| view.named.name.key() == key);
        let entry = local.cloned().map(Entry::View).or_else(|| self.entries.get(&key).cloned());
        if let Some(Entry::View(view)) = &entry {
            view.readers.update(|readers| readers + 1);
        }
        self.found.extend(entry.map(|entry| (name.span, entry)));
    }

    fn resolve(&mut self, query: &'a Query, with: &mut Vec<Rc<View<'a>>>) -> Result<()> {
        let outer = with.len();
        if let Query::With(queries, _) = query {
            for named in queries {
                let view = self.view(named, false, with)?;
                with.push(view);
            }
        }
        self.resolve_all(parts(query), with)?;
        with.truncate(outer);
        Ok(())
    }

    fn resolve_all(&mut self, parts: Vec<Part<'a>>, with: &mut Vec<Rc<View<'a>>>) -> Result<()> {
        parts.into_iter().try_for_each(|part| match part {
            Part::Name(name) => {
                self.note(name, with);
                Ok(())
            }
            Part::Query(query) => self.resolve(query, with),
        })
    }

    fn view(
        &mut self,
        named: &'a NamedQuery,
        is_created: bool,
        with: &mut Vec<Rc<View<'a>>>,
    ) -> Result<Rc<View<'a>>> {
        self.resolve(&named.query, with)?;
        let depth_of = |name: &Name| match self.find(name) {
            Some(Entry::View(view)) => view.depth,
            _ => 0,
        };
        let depth = 1 + names(&named.query).into_iter().map(depth_of).max().unwrap_or(0);
        if depth > MAX_VIEW_DEPTH {
            let message = format!("views are limited to {MAX_VIEW_DEPTH} levels, one on another");
            return Err(unsupported(named.name.span, message));
        }
        let (is_cql, sources) = (self.is_cql(&named.query), self.sources(&named.query));
        Ok(Rc::new(View { named, is_created, readers: Cell::new(0), is_cql, depth, sources }))
    }

    /// The streams and tables that a query reads, also through views, in the order of their names.
    pub fn sources<'q>(&self, query: &'q Query) -> Vec<&'q Name>
    where
        'a: 'q,
    {
        self.behind(names(query))
    }

    /// As `sources`, of one part of a FROM clause.
    pub fn sources_of<'q>(&self, rows: &'q Rows) -> Vec<&'q Name>
    where
        'a: 'q,
    {
        let mut parts = Vec::new();
        of_rows(rows, &mut parts);
        self.behind(parts.into_iter().flat_map(Part::names).collect())
    }

    fn behind<'q>(&self, names: Vec<&'q Name>) -> Vec<&'q Name>
    where
        'a: 'q,
    {
        let (mut sources, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for name in names {
            match self.find(name) {
                Some(Entry::View(view)) => {
                    sources.extend(view.sources.iter().filter(|it| seen.insert(it.span)))
                }
                _ => sources.push(name),
            }
        }
        sources
    }

    /// Whether every SELECT that gives the query its rows has CQL's meaning.
    pub fn is_cql(&self, query: &Query) -> bool {
        match query {
            Query::Select(select) => self.has_cql_meaning(select),
            Query::Values(..) => false,
            Query::Set(set) => {
                let unites = set.operator == SetOperator::Union && set.all;
                (unites || self.dialect == Dialect::Cql)
                    && set.branches.iter().all(|branch| self.is_cql(branch))
            }
            Query::With(_, query) => self.is_cql(query),
        }
    }

    fn has_cql_meaning(&self, select: &Select) -> bool {
        let from = &select.from;
        let only_in_cql = from.combine.is_some()
            || from.sources().any(|it| it.window.is_some() || it.unidirection.is_some())
            || from
                .joins
                .iter()
                .any(|it| it.within.is_some() || matches!(it.right, Joined::Lookup(_)));
        let is_stream = |source: &Source| {
            let is_plain = source.as_of.is_none() && source.pattern.is_none();
            is_plain
                && match &source.rows {
                    Rows::Stream(name) => match self.find(name) {
                        Some(Entry::View(view)) => view.is_cql,
                        entry => entry.is_none(),
                    },
                    Rows::Subquery(query) => self.is_cql(query),
                    Rows::Function(_) | Rows::Join(_) | Rows::Nothing(_) => false,
                }
        };
        let only_in_sql = || {
            let has_window = select.tail.group_by.iter().any(|key| group_window(key).is_some());
            has_window || select.tail.qualify.is_some() || first_over(select).is_some()
        };
        only_in_cql
            || self.dialect == Dialect::Cql && !only_in_sql() && from.sources().all(is_stream)
    }
}

/// The call, if a key of GROUP BY is `TUMBLE(time, INTERVAL …)` or one of its kin.
pub fn group_window(key: &Expr) -> Option<&Call> {
    let ExprKind::Call(call) = &key.kind else { return None };
    let is_interval = |it: &Expr| matches!(it.kind, ExprKind::Interval(_) | ExprKind::Months(_));
    let is_window = ["tumble", "hop", "session"].contains(&call.name.key().as_str());
    (is_window && call.args.get(1).is_some_and(is_interval)).then_some(call)
}

/// The place of a SELECT's first call with an OVER.
pub fn first_over(select: &Select) -> Option<Span> {
    fn find(expr: &Expr) -> Option<Span> {
        match &expr.kind {
            ExprKind::Call(call) if call.over.is_some() => Some(expr.span),
            kind => kind.children().into_iter().find_map(find),
        }
    }
    exprs(select).find_map(find)
}

/// The expressions of a SELECT, but for those in FROM.
fn exprs(select: &Select) -> impl Iterator<Item = &Expr> {
    let items = select.head.items.iter().filter_map(|item| match item {
        Item::Expr(expr, _) => Some(expr),
        Item::Star(..) => None,
    });
    let tail = &select.tail;
    let conditions = [&tail.filter, &tail.having, &tail.qualify].into_iter().flatten();
    let ordering = tail.order_by.iter().map(|key| &key.value);
    items.chain(conditions).chain(&tail.group_by).chain(ordering)
}

/// What a query reads directly.
enum Part<'q> {
    Name(&'q Name),
    Query(&'q Query),
}

impl<'q> Part<'q> {
    fn names(self) -> Vec<&'q Name> {
        match self {
            Part::Name(name) => vec![name],
            Part::Query(query) => names(query),
        }
    }
}

/// The names that a query and its subqueries read.
fn names(query: &Query) -> Vec<&Name> {
    parts(query).into_iter().flat_map(Part::names).collect()
}

fn parts(query: &Query) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    match query {
        Query::Select(select) => {
            of_from(&select.from, &mut parts);
            exprs(select).for_each(|expr| of_expr(expr, &mut parts));
        }
        Query::Values(_, rows) => rows.iter().flatten().for_each(|it| of_expr(it, &mut parts)),
        Query::Set(set) => parts.extend(set.branches.iter().map(Part::Query)),
        Query::With(_, query) => parts.push(Part::Query(query)),
    }
    parts
}

fn of_from<'q>(from: &'q FromClause, parts: &mut Vec<Part<'q>>) {
    from.sources().for_each(|source| of_rows(&source.rows, parts));
    from.joins.iter().flat_map(|join| &join.on).for_each(|on| of_expr(on, parts));
}

fn of_rows<'q>(rows: &'q Rows, parts: &mut Vec<Part<'q>>) {
    match rows {
        Rows::Stream(name) => parts.push(Part::Name(name)),
        Rows::Subquery(query) => parts.push(Part::Query(query)),
        Rows::Function(function) => of_rows(&function.rows, parts),
        Rows::Join(joined) => of_from(joined, parts),
        Rows::Nothing(_) => {}
    }
}

fn of_expr<'q>(expr: &'q Expr, parts: &mut Vec<Part<'q>>) {
    if let ExprKind::Subquery(subquery) = &expr.kind {
        parts.push(Part::Query(&subquery.query));
    }
    expr.kind.children().into_iter().for_each(|child| of_expr(child, parts));
}
