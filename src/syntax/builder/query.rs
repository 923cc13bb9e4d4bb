//! The grammar's actions for queries.

use super::super::ast::*;
use super::super::{Diagnostic, MAX_DEPTH, Result, Span, too_deep};
use super::Builder;
use crate::code;

/// ORDER BY, LIMIT and OFFSET.
pub struct Ordering {
    pub span: Span,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Limit>,
    pub offset: Option<Count>,
}

impl Ordering {
    fn is_empty(&self) -> bool {
        self.order_by.is_empty() && self.limit.is_none() && self.offset.is_none()
    }

    /// A tail that has only this.
    pub fn into_tail(self) -> Tail {
        let Ordering { span, order_by, limit, offset } = self;
        let (filter, group_by, having, windows, qualify) = Default::default();
        Tail { filter, group_by, having, windows, qualify, order_by, limit, offset, end: span.end }
    }

    fn of(self, query: Query) -> Query {
        if self.is_empty() {
            return query;
        }
        let (span, rows) = (self.span, Rows::Subquery(query.into()));
        select_from(span, rows, Vec::new(), self.into_tail())
    }
}

/// One branch of a set operation.
pub enum Term {
    Select(Box<Select>),
    /// Any other query, and what follows it.
    Other(Query, Box<Ordering>),
}

/// UNION, INTERSECT or EXCEPT, whether it has ALL, and its place.
pub type Operator = (SetOperator, bool, Span);

/// `SELECT *, more… FROM rows`.
fn select_from(span: Span, rows: Rows, more: Vec<Item>, tail: Tail) -> Query {
    let items = std::iter::once(Item::Star(None, span)).chain(more).collect();
    let head = Head { span, distinct: None, items };
    Query::Select(Box::new(Select { head, from: only(rows), tail: tail.into(), parallel: None }))
}

/// `SELECT *, more… FROM rows`, with no other clause.
pub fn select_all(span: Span, rows: Rows, more: Vec<Item>) -> Query {
    let ordering = Ordering { span, order_by: Vec::new(), limit: None, offset: None };
    select_from(span, rows, more, ordering.into_tail())
}

/// A FROM clause that has just these rows.
pub fn only(rows: Rows) -> Box<FromClause> {
    Box::new(FromClause { first: Source::of(rows).into(), joins: Vec::new(), combine: None })
}

impl Builder<'_> {
    pub fn query(&self, first: Term, rest: Vec<(Operator, Term)>) -> Result<Query> {
        let (operators, rest): (Vec<_>, Vec<_>) = rest.into_iter().unzip();
        let (mut branches, mut whole) = (Vec::new(), None);
        for (index, term) in std::iter::once(first).chain(rest).enumerate() {
            let (query, ordering) = match term {
                Term::Select(mut select)
                    if self.dialect == Dialect::Sql && !operators.is_empty() =>
                {
                    let ordering = take_ordering(&mut select.tail);
                    (Query::Select(select), ordering)
                }
                Term::Select(select) => (Query::Select(select), None),
                Term::Other(query, ordering) => {
                    (query, Some(*ordering).filter(|it| !it.is_empty()))
                }
            };
            if let Some(ordering) = ordering.as_ref().filter(|_| index < operators.len()) {
                let message =
                    "ORDER BY and LIMIT come after the last branch, and apply to them all";
                let error = Diagnostic::error(code::SYNTAX, ordering.span, message);
                return Err(error.help("to apply them to one branch, put it in brackets with them"));
            }
            branches.push(query);
            whole = ordering;
        }
        let query = set_operations(branches, operators)?;
        Ok(match whole {
            Some(ordering) => ordering.of(query),
            None => query,
        })
    }
}

fn take_ordering(tail: &mut Tail) -> Option<Ordering> {
    let keys = tail.order_by.iter().map(|key| key.value.span);
    let counts = tail.limit.iter().map(|it| it.rows).chain(tail.offset).map(|it| it.span);
    let span = keys.chain(counts).next()?;
    let order_by = std::mem::take(&mut tail.order_by);
    let span = Span::new(span.start, tail.end);
    Some(Ordering { span, order_by, limit: tail.limit.take(), offset: tail.offset.take() })
}

/// INTERSECT binds more tightly than UNION and EXCEPT.
fn set_operations(branches: Vec<Query>, operators: Vec<Operator>) -> Result<Query> {
    let mut branches = branches.into_iter();
    let mut run = Run::of(branches.next().expect("a query has a first branch"));
    let mut loose: Option<(Run, Operator)> = None;
    let close = |loose: Option<(Run, Operator)>, run: Run| match loose {
        Some((left, operator)) => left.then(operator, run.query),
        None => Ok(Run::of(run.query)),
    };
    for (operator, branch) in operators.into_iter().zip(branches) {
        if operator.0 == SetOperator::Intersect {
            run = run.then(operator, branch)?;
        } else {
            loose = Some((close(loose, run)?, operator));
            run = Run::of(branch);
        }
    }
    Ok(close(loose, run)?.query)
}

/// Set operations from left to right.
struct Run {
    query: Query,
    /// Whether `query` is the run's own, so that it may take more branches.
    is_open: bool,
}

impl Run {
    fn of(query: Query) -> Run {
        Run { query, is_open: false }
    }

    fn then(mut self, (operator, all, span): Operator, branch: Query) -> Result<Run> {
        match &mut self.query {
            Query::Set(set) if self.is_open && (set.operator, set.all) == (operator, all) => {
                set.branches.push(branch);
                return Ok(self);
            }
            // Each change of operator is a level that no bracket counts.
            query if self.is_open && query.depth() >= MAX_DEPTH => return Err(too_deep(span)),
            _ => {}
        }
        let set = SetOperation { operator, all, span, branches: vec![self.query, branch] };
        Ok(Run { query: Query::Set(set.into()), is_open: true })
    }
}

/// One row of VALUES, which starts at `start`.
pub fn row(start: usize, value: Expr) -> Vec<Expr> {
    // Brackets around a ROW make it one value.
    match value.kind {
        ExprKind::Tuple(items) if value.span.start == start && !items.is_empty() => items,
        ExprKind::Call(call)
            if value.span.start == start && call.name.key() == "row" && !call.args.is_empty() =>
        {
            call.args
        }
        _ => vec![value],
    }
}

pub fn multi_insert(
    from: Box<FromClause>,
    branches: Vec<(Name, Body)>,
    parallel: Option<Count>,
) -> Statement {
    let inserts = branches.into_iter().map(|(target, Body { head, tail })| {
        let select = Select { head, from: from.clone(), tail, parallel };
        insert(target, Vec::new(), Vec::new(), Query::Select(select.into()))
    });
    Statement::Insert(inserts.collect())
}

/// The values after PARTITION become the query's last columns.
pub fn insert(target: Name, fixed: Vec<(Name, Expr)>, columns: Vec<Name>, query: Query) -> Insert {
    let partition: Vec<Name> = fixed.iter().map(|(name, _)| name.clone()).collect();
    let values = fixed.into_iter().map(|(_, value)| Item::Expr(value, None));
    let query = match partition.first() {
        Some(first) => select_all(first.span, Rows::Subquery(query.into()), values.collect()),
        None => query,
    };
    Insert { target, columns, partition, query }
}

/// One argument of a window table function.
pub enum Argument {
    /// With what follows PARTITION BY.
    Rows(Rows, Option<Expr>),
    Value(Expr),
}

/// An argument, its place, and the name before its `=>`.
pub type Passed = (Option<Name>, Argument, Span);

pub fn window_function(name: Name, passed: Vec<Passed>) -> Result<Rows> {
    let (own, form): (&[&str], _) = match &*name.key() {
        "tumble" => (&["size", "offset"], "size"),
        "hop" => (&["slide", "size", "offset"], "slide, size"),
        "cumulate" => (&["step", "size", "offset"], "step, size"),
        _ => (&["gap"], "gap"),
    };
    let function = name.text.to_uppercase();
    let refuse = |span: Span, message: &str| {
        Diagnostic::error(code::ARGUMENTS, span, message)
            .help(format!("write {function}(TABLE t, DESCRIPTOR(time), {form})"))
    };
    let parameters: Vec<&str> = ["data", "timecol"].iter().chain(own).copied().collect();
    let mut places: Vec<Option<(Argument, Span)>> = Vec::new();
    let mut more_keys = Vec::new();
    for (label, argument, span) in passed {
        let place = match (&label, &argument, &places[..]) {
            (Some(label), ..) => {
                parameters.iter().position(|it| *it == label.key()).ok_or_else(|| {
                    let message = format!("{function} has no argument `{label}`");
                    let help = format!("it has {}", parameters.join(", ").to_uppercase());
                    refuse(label.span, &message).help(help)
                })?
            }
            // PARTITION BY a, b
            (None, Argument::Value(key), [Some((Argument::Rows(_, Some(_)), _))])
                if matches!(key.kind, ExprKind::Column(..)) =>
            {
                more_keys.push(key.clone());
                continue;
            }
            (None, ..) => places.len(),
        };
        places.resize_with(places.len().max(place + 1), || None);
        if places[place].replace((argument, span)).is_some() {
            return Err(refuse(span, "this argument is given twice"));
        }
    }
    places.resize_with(places.len().max(2), || None);
    let mut arguments = places.into_iter().zip(parameters.iter().chain(std::iter::repeat(&"")));
    let mut next = || {
        let (argument, parameter) = arguments.next()?;
        let message = format!("{function} needs its argument {}", parameter.to_uppercase());
        Some(argument.ok_or_else(|| refuse(name.span, &message)))
    };
    let (rows, keys) = match next().transpose()? {
        Some((Argument::Rows(rows, keys), _)) => (rows, keys),
        Some((Argument::Value(Expr { kind: ExprKind::Subquery(it), .. }), _))
            if matches!(it.test, SubqueryTest::Scalar) =>
        {
            (Rows::Subquery(it.query.into()), None)
        }
        other => {
            let span = other.map_or(name.span, |(_, span)| span);
            return Err(refuse(span, "expected TABLE and a name, or a query in brackets"));
        }
    };
    let column = |expr: &Expr| match &expr.kind {
        ExprKind::Column(_, column) => Ok(column.clone()),
        _ => Err(refuse(expr.span, "expected the name of a column")),
    };
    let time = match next().transpose()? {
        Some((Argument::Value(Expr { kind: ExprKind::Call(call), .. }), _))
            if call.name.key() == "descriptor" && call.args.len() == 1 =>
        {
            column(&call.args[0])?
        }
        other => {
            let span = other.map_or(name.span, |(_, span)| span);
            return Err(refuse(span, "expected DESCRIPTOR, with the time's column in brackets"));
        }
    };
    let keys = keys.into_iter().flat_map(|keys| row(keys.span.start, keys)).chain(more_keys);
    let partition_by = keys.map(|key| column(&key)).collect::<Result<_>>()?;
    let value = |argument: Result<_>| match argument? {
        (Argument::Value(value), _) => Ok(value),
        (Argument::Rows(..), span) => Err(refuse(span, "expected an interval")),
    };
    let args = std::iter::from_fn(next).map(value).collect::<Result<_>>()?;
    Ok(Rows::Function(Box::new(WindowFunction { name, rows, partition_by, time, args })))
}

/// A sequence or a choice of patterns, or else the only one.
pub fn patterns(kind: fn(Vec<Pattern>) -> PatternKind, mut parts: Vec<Pattern>) -> Pattern {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let span = Span::new(parts[0].span.start, parts[parts.len() - 1].span.end);
    Pattern { kind: kind(parts), span }
}

pub fn repeat(
    span: Span,
    pattern: Pattern,
    (min, max): (u64, Option<u64>),
    reluctant: bool,
) -> Result<Pattern> {
    if max.is_some_and(|max| max < min) {
        let message = "the least number of repeats here is above the greatest";
        return Err(Diagnostic::error(code::SYNTAX, span, message));
    }
    Ok(Pattern { kind: PatternKind::Repeat { pattern: pattern.into(), min, max, reluctant }, span })
}
