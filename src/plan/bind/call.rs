//! Binds calls: of scalar functions, of aggregates, and of those that ask the window.

use std::sync::LazyLock;

use super::expr::{AGGREGATES, Binder, Place, Typed};
use super::standard::{self, Site};
use super::types;
use crate::code;
use crate::descriptor::Previous;
use crate::expr::aggregate::{Aggregate, aggregate_functions};
use crate::expr::{ContextValue, Expr, FunctionHelp, identical, scalar_functions};
use crate::syntax::ast::{Call, Dialect, ExprKind};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Type, Value};

/// A query keeps this many rows for `previous`, even without a window.
pub const MAX_PREVIOUS: i32 = 1_000_000;

/// The functions that the planner itself gives a meaning.
const OF_THE_WINDOW: [FunctionHelp; 4] = [
    FunctionHelp {
        name: "previous",
        signature: "previous(n, column)",
        help: "The value n rows earlier in the row's window, or NULL",
    },
    FunctionHelp {
        name: "row_number",
        signature: "row_number()",
        help: "The row's place, from 1, in its update after ORDER BY, within its LIMIT … BY group",
    },
    FunctionHelp {
        name: "window_start",
        signature: "window_start()",
        help: "The TIMESTAMP at which the span or batch starts",
    },
    FunctionHelp {
        name: "window_end",
        signature: "window_end()",
        help: "The TIMESTAMP just after the span or batch",
    },
];

/// Every built-in function, in order of name, with its meaning in a dialect.
pub fn built_in_functions(dialect: Dialect) -> &'static [FunctionHelp] {
    static ALL: LazyLock<[Vec<FunctionHelp>; 2]> = LazyLock::new(|| {
        let sql: Vec<_> =
            standard::functions().chain(standard::AGGREGATES.iter().copied()).collect();
        [[&OF_CQL[..], &sql[..]], [&sql[..], &OF_CQL[..]]].map(|meanings| {
            let mut all = meanings.concat();
            all.sort_by_key(|function| function.name);
            all.dedup_by_key(|function| function.name);
            all
        })
    });
    &ALL[usize::from(dialect == Dialect::Sql)]
}

static OF_CQL: LazyLock<Vec<FunctionHelp>> = LazyLock::new(|| {
    OF_THE_WINDOW.into_iter().chain(scalar_functions()).chain(aggregate_functions()).collect()
});

/// Whether CQL has a meaning of its own for the name.
pub fn is_cql_function(name: &str) -> bool {
    OF_CQL.iter().any(|function| function.name == name)
}

/// Whether a built-in is an aggregate. Both dialects have the same ones.
pub fn is_aggregate(name: &str) -> bool {
    static OF_CQL: LazyLock<Vec<FunctionHelp>> = LazyLock::new(aggregate_functions);
    OF_CQL.iter().chain(standard::AGGREGATES).any(|function| function.name == name)
}

impl Binder<'_> {
    pub fn call(&mut self, call: &Call, place: Place, span: Span) -> Result<Typed> {
        let name = call.name.key();
        if call.over.is_some() {
            return Err(place.refuse("a call with OVER", span));
        } else if let Some(function) = self.user.function(&name, call.name.span.start) {
            return self.user_call(function, call, place, span);
        } else if is_aggregate(&name) {
            return self.aggregate(call, place, span);
        }
        self.check_scalar(call, span)?;
        match name.as_str() {
            "previous" => self.previous(call, place, span),
            "row" => self.row(&call.args, place, span),
            "row_number" => self.context(ContextValue::RowNumber, call, place, span),
            "window_start" => self.context(ContextValue::WindowStart, call, place, span),
            "window_end" => self.context(ContextValue::WindowEnd, call, place, span),
            _ => {
                let args = self.typed_all(&call.args, place)?;
                self.scalar(&name, call, args, span)
            }
        }
    }

    fn check_scalar(&self, call: &Call, span: Span) -> Result<()> {
        let name = call.name.key();
        let names = || built_in_functions(self.dialect).iter().map(|function| function.name);
        if !names().any(|known| known == name) {
            let message = format!("there is no function `{}`", call.name);
            let error = Diagnostic::error(code::UNKNOWN_FUNCTION, call.name.span, message);
            if self.user.function_names().any(|known| known == name) {
                return Err(error.help("a function exists from the end of its CREATE to its DROP, and cannot call itself"));
            }
            if ["tumble", "hop", "session"].contains(&name.as_str()) {
                return Err(error.help("a window follows its stream: FROM s[TUMBLE 1 MINUTE]"));
            }
            let built_in = Expr::call(&name, Vec::new(), self.zone).err().and_then(|it| it.help);
            let error = if built_in.is_some() {
                Diagnostic { help: built_in, ..error }
            } else {
                error.suggest(&name, names())
            };
            return Err(error.suggest(&name, self.user.function_names()));
        } else if call.distinct || call.star || call.filter.is_some() {
            let message = format!("`{name}` is no aggregate, so it takes no DISTINCT, * or FILTER");
            return Err(Diagnostic::error(code::ARGUMENTS, span, message));
        }
        Ok(())
    }

    /// CQL's functions take no words, so a call that has any is the SQL dialect's.
    fn scalar(&mut self, name: &str, call: &Call, args: Vec<Typed>, span: Span) -> Result<Typed> {
        if call.words.is_empty() && call.returning.is_none() {
            return self.operate(name, args, span);
        }
        let returning =
            call.returning.as_ref().map(|it| types::resolve(it, Dialect::Sql)).transpose()?;
        Site { words: &call.words, returning, ..self.site(name, span) }.bind(args)
    }

    /// Adds what the call needs to `aggregates`, and gives its value over their results.
    pub fn aggregate(&mut self, call: &Call, place: Place, span: Span) -> Result<Typed> {
        if !place.reads_results() {
            let error = place.refuse("an aggregate", span);
            return Err(if place == Place::Where {
                error.help("HAVING filters on aggregates")
            } else {
                error
            });
        }
        let columns = if call.star { Some(self.scope.star(None)?) } else { None };
        let star = columns.map(|columns| columns.into_iter().map(|(_, value)| value).collect());
        let args = self.typed_all(&call.args, Place::Aggregate)?;
        let filter =
            call.filter.as_ref().map(|it| self.condition(it, Place::Aggregate)).transpose()?;
        let name = call.name.key();
        if self.dialect == Dialect::Sql || !is_cql_function(&name) || !call.words.is_empty() {
            let site = Site { words: &call.words, ..self.site(&name, span) };
            return self.standard_aggregate(site, star, args, (call.distinct, filter));
        }
        let args = args.into_iter().map(|arg| arg.expr).collect();
        let aggregate =
            Aggregate::new(&name, star, args, call.distinct, filter).map_err(types::at(span))?;
        if name == "sum" && aggregate.ty == Type::Int && !self.aggregates.contains(&aggregate) {
            let message = "the sum of an INT is an INT, which wraps around past 2,147,483,647";
            let help = "sum a LONG instead: sum(tolong(…))";
            self.remarks.push(Diagnostic::warning(span, message).help(help));
        }
        Ok(self.result_of(aggregate).into())
    }

    /// The column that has an aggregate's result. Equal calls share one.
    pub fn result_of(&mut self, aggregate: Aggregate) -> Expr {
        let ty = aggregate.ty;
        let known = self.aggregates.iter().position(|other| identical(other, &aggregate));
        self.aggregates.extend(known.is_none().then_some(aggregate));
        Expr::Column(AGGREGATES + known.unwrap_or(self.aggregates.len() - 1), ty)
    }

    fn previous(&mut self, call: &Call, place: Place, span: Span) -> Result<Typed> {
        if let Some(why) = self.no_previous {
            let message = format!("`previous` cannot be used {why}");
            return Err(Diagnostic::error(code::PREVIOUS, span, message));
        } else if let Place::From(_) = place {
            let Diagnostic { message, .. } = place.refuse("`previous`", span);
            return Err(Diagnostic::error(code::PREVIOUS, span, message));
        }
        let usage = |span| {
            let message =
                format!("`previous` takes a number of rows from 0 to {MAX_PREVIOUS}, and a column");
            Diagnostic::error(code::ARGUMENTS, span, message).help("as in previous(1, price)")
        };
        let [back, value] = &call.args[..] else { return Err(usage(span)) };
        let ExprKind::Number(digits) = &back.kind else { return Err(usage(back.span)) };
        let back = match types::number(digits, back.span)? {
            Value::Int(rows @ 0..=MAX_PREVIOUS) => rows as usize,
            Value::Long(rows) if rows <= MAX_PREVIOUS.into() => rows as usize,
            _ => return Err(usage(back.span)),
        };
        let Typed { expr: value, column } = self.typed(value, Place::From("`previous`"))?;
        if back == 0 {
            return Ok(Typed { expr: value, column });
        }
        let (ty, previous) = (value.ty(), Previous { back, value });
        let known = self.previous.iter().position(|other| identical(other, &previous));
        self.previous.extend(known.is_none().then_some(previous));
        let expr = Expr::Column(self.width + known.unwrap_or(self.previous.len() - 1), ty);
        Ok(Typed { expr, column })
    }

    fn context(&self, value: ContextValue, call: &Call, place: Place, span: Span) -> Result<Typed> {
        let what = format!("{}()", call.name.key());
        let allowed = match value {
            ContextValue::RowNumber => place == Place::Select,
            _ => place.reads_results() || place == Place::GroupBy,
        };
        if !call.args.is_empty() {
            Err(Diagnostic::error(code::ARGUMENTS, span, format!("{what} takes no arguments")))
        } else if !allowed {
            Err(place.refuse(&what, span).help("select it, and use it in an outer query"))
        } else if value != ContextValue::RowNumber && !self.bounded {
            let message = format!("{what} needs a TUMBLE, HOP, SESSION or RANGE … BATCH window");
            let help = "a window follows its stream, as in FROM orders[TUMBLE 1 MINUTE]";
            Err(Diagnostic::error(code::WINDOW, span, message).help(help))
        } else {
            self.site("", span).adopt(Expr::Context(value).into())
        }
    }
}
