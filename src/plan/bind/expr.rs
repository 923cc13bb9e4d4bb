//! Resolves and types expressions.

use std::collections::HashMap;

use super::advice::strings;
use super::scope::Scope;
use super::standard::{Site, coercion, literals};
use super::user::Declarations;
use super::{nested, types};
use crate::code;
use crate::descriptor::Previous;
use crate::expr::aggregate::Aggregate;
use crate::expr::{ContextValue, Expr, MAX_DEPTH};
use crate::syntax::ast::{self, Dialect, ExprKind, Name, TypeName};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type, Value, Zone};

/// Until all of a SELECT is bound, the width of its joined row is not known. Meanwhile its nth
/// aggregate is the column `AGGREGATES + n`.
pub const AGGREGATES: usize = usize::MAX / 2;

/// An alias, or the operand of a CASE, is copied for each use, and copies of copies multiply.
const MAX_COPIED_TERMS: usize = 1_000_000;

const WITHOUT_BRACKETS: [&str; 6] =
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "pi"];

/// The part of a SELECT that an expression is in, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Somewhere in the FROM clause, as messages call it.
    From(&'static str),
    Where,
    GroupBy,
    /// The arguments of an aggregate.
    Aggregate,
    Select,
    Having,
    /// ORDER BY or LIMIT … BY.
    Ordering,
}

impl Place {
    pub fn reads_results(self) -> bool {
        matches!(self, Place::Select | Place::Having | Place::Ordering)
    }

    /// Refuses `what` here.
    pub fn refuse(self, what: &str, span: Span) -> Diagnostic {
        let place = match self {
            Place::From(part) => part,
            Place::Where => "WHERE",
            Place::GroupBy => "GROUP BY",
            Place::Aggregate => "an aggregate",
            Place::Select => "SELECT",
            Place::Having => "HAVING",
            Place::Ordering => "ORDER BY or LIMIT",
        };
        unsupported(span, format!("{what} cannot be used in {place}"))
    }
}

/// An expression, and its type as a column would have it. The column's name means nothing.
#[derive(Clone, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub column: Column,
}

impl From<Expr> for Typed {
    fn from(expr: Expr) -> Typed {
        Typed { column: expr.ty().into(), expr }
    }
}

/// How many terms a query has copied.
#[derive(Default)]
pub struct Copies(usize);

impl Copies {
    /// Refuses the copy that takes the query past its limit.
    pub fn count(&mut self, expr: &Expr, span: Span) -> Result<()> {
        expr.walk(&mut |_| self.0 += 1);
        if self.0 <= MAX_COPIED_TERMS {
            return Ok(());
        }
        let message = format!("this expands to more than the limit of {MAX_COPIED_TERMS} terms");
        Err(unsupported(span, message))
    }
}

/// Refuses an expression that is this deep once its aliases and functions are expanded.
pub fn check_depth(depth: usize, span: Span) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    let message = format!("once expanded, this nests deeper than the limit of {MAX_DEPTH} levels");
    Err(unsupported(span, message))
}

/// The index of the select item that a key of GROUP BY or ORDER BY means, if it is a bare number.
pub fn item_numbered(key: &ast::Expr, items: usize) -> Result<Option<usize>> {
    let digits = match &key.kind {
        ExprKind::Number(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits,
        _ => return Ok(None),
    };
    let Some(position) = digits.parse().ok().filter(|it| (1..=items).contains(it)) else {
        let message = format!("there is no select item {digits}; they go from 1 to {items}");
        return Err(Diagnostic::error(code::UNKNOWN_COLUMN, key.span, message));
    };
    Ok(Some(position - 1))
}

pub struct Binder<'a> {
    pub dialect: Dialect,
    /// What has been found for the parts of expressions that only a query can give a meaning, such
    /// as subqueries and calls with OVER.
    pub planned: HashMap<*const ast::Expr, Typed>,
    pub scope: &'a Scope,
    pub zone: &'a Zone,
    pub user: &'a Declarations<'a>,
    pub remarks: &'a mut Vec<Diagnostic>,
    /// The width of a joined row without its `previous` values.
    pub width: usize,
    /// Why `previous` cannot be used, if it cannot.
    pub no_previous: Option<&'static str>,
    /// Whether the window has a start and an end.
    pub bounded: bool,
    /// The select items by lower-case name, once they are bound.
    pub aliases: Vec<(String, Typed)>,
    pub group_by: Vec<Expr>,
    pub previous: Vec<Previous>,
    pub aggregates: Vec<Aggregate>,
    /// Inside a SQL function: its arguments, by the lower-case names of its parameters.
    pub arguments: Option<Vec<(String, Typed)>>,
    /// The depths of the bodies that are being expanded, added up.
    pub expanding: usize,
    pub copies: Copies,
}

impl<'a> Binder<'a> {
    pub fn new(
        scope: &'a Scope,
        zone: &'a Zone,
        user: &'a Declarations<'a>,
        remarks: &'a mut Vec<Diagnostic>,
    ) -> Binder<'a> {
        Binder {
            dialect: user.dialect,
            planned: HashMap::new(),
            scope,
            zone,
            user,
            remarks,
            width: 0,
            no_previous: None,
            bounded: false,
            aliases: Vec::new(),
            group_by: Vec::new(),
            previous: Vec::new(),
            aggregates: Vec::new(),
            arguments: None,
            expanding: 0,
            copies: Copies::default(),
        }
    }

    /// An expression, with all that the dialect knows of its type.
    pub fn typed(&mut self, expr: &ast::Expr, place: Place) -> Result<Typed> {
        if let Some(planned) = self.planned.get(&std::ptr::from_ref(expr)) {
            return Ok(planned.clone());
        }
        let span = expr.span;
        match &expr.kind {
            ExprKind::Column(None, name) => self.bare_name(name, place),
            ExprKind::Column(Some(of), name) => self.qualified(of, name, place),
            ExprKind::Field(row, name) => nested::field(self.typed(row, place)?, name),
            ExprKind::Subscript(of, items) => self.subscript(of, items, place, span),
            ExprKind::Tuple(fields) => self.row(fields, place, span),
            ExprKind::Operator(name, operands) => self.operator(name, operands, place, span),
            ExprKind::Call(call) => self.call(call, place, span),
            ExprKind::Case(case) => self.case(case, place, span),
            ExprKind::Cast(cast) => self.cast("cast", cast, place, span),
            ExprKind::TryCast(cast) => self.cast("try_cast", cast, place, span),
            _ => self.literal(expr, place),
        }
    }

    pub fn typed_all(&mut self, exprs: &[ast::Expr], place: Place) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.typed(expr, place)).collect()
    }

    pub fn bind(&mut self, expr: &ast::Expr, place: Place) -> Result<Expr> {
        self.typed(expr, place).map(|typed| typed.expr)
    }

    /// A place at which the SQL dialect's rules apply.
    pub fn site<'s>(&self, name: &'s str, span: Span) -> Site<'s>
    where
        'a: 's,
    {
        let (dialect, zone) = (self.dialect, self.zone);
        Site { dialect, zone, span, name, words: &[], returning: None, given: Vec::new() }
    }

    /// The type that values of both can be converted to, as the branches of a UNION are.
    pub fn common_type(&self, a: &Column, b: &Column) -> Option<Column> {
        match self.dialect {
            Dialect::Cql => Some(Column::new(&a.name, a.ty.widest(b.ty)?)),
            Dialect::Sql => coercion::common_type(a, b),
        }
    }

    /// The value as a column of another type takes it, without a CAST.
    pub fn assign(&mut self, value: Typed, to: &Column, span: Span) -> Result<Typed> {
        if self.dialect == Dialect::Sql {
            return self.site("", span).assign(value, to);
        }
        let expr = value.expr.cast(to.ty, to.scale).map_err(types::at(span))?;
        Ok(Typed { expr, column: to.clone() })
    }

    fn literal(&mut self, expr: &ast::Expr, place: Place) -> Result<Typed> {
        let span = expr.span;
        let value = match &expr.kind {
            ExprKind::Null => Value::Null,
            ExprKind::Boolean(truth) => Value::Boolean(*truth),
            ExprKind::Bytes(bytes) => Value::Bytes(bytes[..].into()),
            ExprKind::String(text) => {
                self.remarks.extend(strings::unfilled_reference(text, span));
                text.as_str().into()
            }
            ExprKind::Number(text) => return self.number(text, span),
            ExprKind::Interval(_) | ExprKind::Months(_) if self.dialect == Dialect::Cql => {
                let message = "an INTERVAL can only be added to a TIMESTAMP, or taken from one";
                return Err(Diagnostic::error(code::NOT_A_NUMBER, span, message));
            }
            ExprKind::Interval(interval) => return Ok(literals::millis(interval.millis)),
            ExprKind::Months(months) => return Ok(literals::months(*months)),
            ExprKind::Time(time) => {
                let column = types::resolve(&time.0, Dialect::Sql)?;
                return self.site("", span).time_literal(column, &time.1.text);
            }
            _ => return Err(place.refuse("a subquery", span)),
        };
        Ok(Expr::Literal(value).into())
    }

    pub fn number(&self, written: &str, span: Span) -> Result<Typed> {
        match self.dialect {
            Dialect::Cql => Ok(Expr::Literal(types::number(written, span)?).into()),
            Dialect::Sql => literals::number(written, span),
        }
    }

    fn cast(
        &mut self,
        name: &str,
        cast: &(ast::Expr, TypeName),
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let to = types::resolve(&cast.1, self.dialect)?;
        types::warn_of_precision(&cast.1, self.remarks);
        let value = self.typed(&cast.0, place)?;
        self.convert(name, value, to, span)
    }

    /// CAST or TRY_CAST, which are the same in CQL.
    pub fn convert(&mut self, name: &str, value: Typed, to: Column, span: Span) -> Result<Typed> {
        self.remarks.extend(nested::swapped_fields(value.column.ty, to.ty, span));
        if self.dialect == Dialect::Sql {
            let is_literal = matches!(value.expr, Expr::Literal(_));
            let value = self.site(name, span).cast(value, &to)?;
            if let Some(reason) =
                is_literal.then(|| value.expr.certain_failure(self.zone)).flatten()
            {
                let message = format!("this rejects every row that reaches it: {reason}");
                self.remarks.push(Diagnostic::warning(span, message));
            }
            return Ok(value);
        } else if to.ty == Type::Boolean {
            self.warn_of_truthy_text(&value.expr, span);
        }
        Ok(Typed { expr: value.expr.cast(to.ty, to.scale).map_err(types::at(span))?, column: to })
    }

    pub fn bind_all(&mut self, exprs: &[ast::Expr], place: Place) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.bind(expr, place)).collect()
    }

    pub fn condition(&mut self, expr: &ast::Expr, place: Place) -> Result<Expr> {
        let Typed { expr: condition, column } = self.typed(expr, place)?;
        if matches!(column.ty, Type::Boolean | Type::Null) {
            return condition.cast(Type::Boolean, None).map_err(types::at(expr.span));
        }
        let message = format!("expected a condition, but this is of type {}", self.spell(&column));
        Err(Diagnostic::error(code::NOT_A_CONDITION, expr.span, message))
    }

    /// A type, as the dialect spells it.
    pub fn spell(&self, column: &Column) -> String {
        if self.dialect == Dialect::Sql { column.sql() } else { column.ty.to_string() }
    }

    /// As `name`, or else a function that needs no brackets.
    fn bare_name(&mut self, name: &Name, place: Place) -> Result<Typed> {
        self.name(None, name, place).or_else(|error| match &*name.key() {
            key if WITHOUT_BRACKETS.contains(&key) => self.operate(key, Vec::new(), name.span),
            _ => Err(error),
        })
    }

    /// A column, an alias, or inside a SQL function a parameter.
    pub fn name(&mut self, of: Option<&Name>, name: &Name, place: Place) -> Result<Typed> {
        match self.arguments {
            Some(_) => self.argument(of, name, place),
            None => self.column(of, name, place),
        }
    }

    /// After SELECT a bare name may be an alias. It wins in ORDER BY, and in HAVING unless the
    /// query groups by the column of that name; elsewhere the column does.
    fn column(&mut self, of: Option<&Name>, name: &Name, place: Place) -> Result<Typed> {
        let column = self.scope.column(of, name);
        let key = name.key();
        let alias = self.aliases.iter().position(|(alias, _)| of.is_none() && *alias == key);
        match (alias, place, column) {
            (Some(alias), Place::Ordering, _) | (Some(alias), _, Err(_)) => {
                self.item(alias, place, name.span)
            }
            (Some(alias), Place::Having, Ok(column)) if !self.group_by.contains(&column) => {
                self.item(alias, place, name.span)
            }
            (.., column) => Ok(self.described(column?)),
        }
    }

    /// A column of the scope, with its refinement.
    fn described(&self, expr: Expr) -> Typed {
        let column = expr.as_column().and_then(|index| self.scope.describe(index));
        Typed { column: column.cloned().unwrap_or_else(|| expr.ty().into()), expr }
    }

    /// A copy of a select item, for use in another clause.
    pub fn item(&mut self, index: usize, place: Place, span: Span) -> Result<Typed> {
        let item = self.aliases[index].1.clone();
        self.copies.count(&item.expr, span)?;
        if item.expr.reads(ContextValue::RowNumber) {
            return Err(place.refuse("row_number()", span).help("filter on it in an outer query"));
        } else if !place.reads_results() && !item.expr.lies_in(&(0..AGGREGATES)) {
            return Err(place.refuse("an aggregate", span));
        }
        Ok(item)
    }

    pub fn warn_of_truthy_text(&mut self, value: &Expr, span: Span) {
        if value.ty() == Type::String {
            let message = "every string but the empty one is cast to TRUE, even 'false'";
            let help = "compare it instead: lower(…) = 'true'";
            self.remarks.push(Diagnostic::warning(span, message).help(help));
        }
    }
}
