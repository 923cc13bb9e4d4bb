//! The SQL dialect's rules for expressions: what each operator and function takes and gives.
//!
//! They compose the functions of `expr`, which know no refinements. CQL uses these rules for the
//! functions that it lacks.

mod aggregates;
mod choice;
pub mod coercion;
mod collections;
mod json;
pub mod literals;
mod numbers;
mod operators;
mod planned;
mod strings;
mod times;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::expr::Typed;
use super::types;
use crate::code;
use crate::expr::{Expr, FunctionHelp};
use crate::syntax::ast::{Dialect, Name};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Column, Refinement, Type, Value, Zone};

pub use aggregates::AGGREGATES;

type Rule = fn(&Site, Vec<Typed>) -> Result<Typed>;

/// A function whose rule needs more than the runtime's types.
struct Function {
    /// Only the name, for an operator or a function that is listed elsewhere.
    signature: &'static str,
    help: &'static str,
    rule: Rule,
}

impl Function {
    const fn new(signature: &'static str, help: &'static str, rule: Rule) -> Function {
        Function { signature, help, rule }
    }

    const fn unlisted(name: &'static str, rule: Rule) -> Function {
        Function { signature: name, help: "", rule }
    }

    fn name(&self) -> &'static str {
        self.signature.split_once('(').map_or(self.signature, |(name, _)| name)
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    [
        operators::FUNCTIONS,
        choice::FUNCTIONS,
        collections::FUNCTIONS,
        numbers::FUNCTIONS,
        strings::FUNCTIONS,
        times::FUNCTIONS,
        json::FUNCTIONS,
        planned::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name(), function)).collect());
    BY_NAME.get(name).copied()
}

/// The scalar functions that the SQL dialect adds, or gives another meaning.
pub fn functions() -> impl Iterator<Item = FunctionHelp> {
    let listed = all().filter(|function| !function.help.is_empty());
    let ruled =
        listed.map(|it| FunctionHelp { name: it.name(), signature: it.signature, help: it.help });
    ruled.chain(crate::expr::sql_functions())
}

/// One use of an operator or a function.
#[derive(Clone)]
pub struct Site<'a> {
    pub dialect: Dialect,
    pub zone: &'a Zone,
    pub span: Span,
    pub name: &'a str,
    /// As `ast::Call` has them.
    pub words: &'a [(usize, Name)],
    pub returning: Option<Column>,
    /// The types of the arguments, for messages.
    pub given: Vec<Column>,
}

impl Site<'_> {
    /// The call that it stands for.
    pub fn bind(mut self, args: Vec<Typed>) -> Result<Typed> {
        self.given = args.iter().map(|arg| arg.column.clone()).collect();
        let value = match find(self.name) {
            Some(function) => (function.rule)(&self, args)?,
            None => plain(&self, args)?,
        };
        self.in_dialect(value)
    }

    /// In CQL no type has a refinement, a TIMESTAMP is an instant, and no function fails.
    pub fn in_dialect(&self, mut value: Typed) -> Result<Typed> {
        if self.dialect == Dialect::Sql {
            return Ok(value);
        } else if value.column.is_wall_clock() && self.name != "wall_clock" {
            value = self.convert(value, &Column::instant(3))?;
        }
        if !["on_time", "single_value"].contains(&self.name) {
            value.expr.forgo_failures();
        }
        self.label(value.expr, value.column.unrefined())
    }

    /// Another operator or function, in the same place.
    fn apply(&self, name: &str, args: impl IntoIterator<Item = Typed>) -> Result<Typed> {
        let args: Vec<Typed> = args.into_iter().collect();
        match find(name) {
            Some(function) => (function.rule)(&Site { name, words: &[], ..self.clone() }, args),
            None => self.typed(name, args.into_iter().map(|arg| arg.expr)),
        }
    }

    /// A call of a function of the runtime.
    fn call(&self, function: &str, args: impl IntoIterator<Item = Expr>) -> Result<Expr> {
        let args: Vec<Expr> = args.into_iter().collect();
        let fits = Expr::takes(function, &args);
        Expr::call(function, args, self.zone).map_err(|error| match fits {
            true => types::at(self.span)(error),
            false => Diagnostic { severity: types::at(self.span)(error).severity, ..self.misfit() },
        })
    }

    /// As `call`, for a result whose type needs no refinement.
    fn typed(&self, function: &str, args: impl IntoIterator<Item = Expr>) -> Result<Typed> {
        let expr = self.call(function, args)?;
        let column = expr.ty().into();
        self.label(expr, column)
    }

    /// Gives a value the type that it is known to have. A constant becomes a literal, so that the
    /// planner can read it.
    fn label(&self, expr: Expr, column: Column) -> Result<Typed> {
        let expr = expr.cast(column.ty, None).map_err(types::at(self.span))?;
        let is_small = !column.ty.is_nested() && !matches!(column.ty, Type::String | Type::Bytes);
        let of_literals = matches!(&expr, Expr::Call { args, .. } if args.iter().all(|it| matches!(it, Expr::Literal(_))));
        let value = (is_small && of_literals).then(|| expr.constant(self.zone)).flatten();
        Ok(Typed { expr: value.filter(|it| !it.is_null()).map_or(expr, Expr::Literal), column })
    }

    /// The arguments, if there are just so many.
    fn exactly<const N: usize>(&self, args: Vec<Typed>) -> Result<[Typed; N]> {
        args.try_into().map_err(|_| self.misfit())
    }

    fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|(_, it)| it.text == word)
    }

    fn refuse(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code::ARGUMENTS, self.span, message)
    }

    /// Refuses the arguments' types.
    fn misfit(&self) -> Diagnostic {
        let types: Vec<String> = self.given.iter().map(Column::sql).collect();
        let listed =
            super::call::built_in_functions(Dialect::Sql).iter().find(|it| it.name == self.name);
        let title = match self.name {
            _ if listed.is_some() => self.name.into(),
            "negate" => "`-`".into(),
            "plus" => "`+`".into(),
            "subscript" => "`[…]`".into(),
            name => format!("`{}`", name.replace('_', " ").to_uppercase()),
        };
        let error = self.refuse(format!("{title} does not take ({})", types.join(", ")));
        Diagnostic { help: listed.map(|it| format!("write {}", it.signature)), ..error }
    }
}

/// A function that the runtime types by itself. It takes a TIMESTAMP for an instant.
fn plain(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    if args.iter().any(|arg| arg.column.is_interval()) {
        return Err(site.misfit());
    }
    let has_wall_clock = args.iter().any(|arg| arg.column.is_wall_clock());
    let as_instant = |arg: Typed| match arg.column.is_wall_clock() {
        true => Ok(site.convert(arg, &Column::instant(3))?.expr),
        false => Ok(arg.expr),
    };
    let args = args.into_iter().map(as_instant).collect::<Result<Vec<_>>>()?;
    let own = format!("sql_{}", site.name);
    let value = site.typed(if Expr::exists(&own) { &own } else { site.name }, args)?;
    let value = site.adopt(value)?;
    match value.column.ty == Type::Timestamp && has_wall_clock {
        true => site.convert(value, &Column::wall_clock(3)),
        false => Ok(value),
    }
}

impl Site<'_> {
    /// Gives the result of a function that knows only CQL's types the nearest type of the dialect.
    pub fn adopt(&self, value: Typed) -> Result<Typed> {
        match value.column.ty {
            _ if value.column.refinement.is_some() || self.dialect == Dialect::Cql => Ok(value),
            Type::Decimal => self.convert(value, &Column::decimal(38, 18)),
            Type::Time => self.label(value.expr, Column::refined(Type::Time, Refinement::Time(0))),
            Type::Timestamp => self.label(value.expr, Column::instant(3)),
            _ => Ok(value),
        }
    }
}

fn literal(value: impl Into<Value>) -> Expr {
    Expr::Literal(value.into())
}

fn exprs(args: Vec<Typed>) -> impl Iterator<Item = Expr> {
    args.into_iter().map(|arg| arg.expr)
}
