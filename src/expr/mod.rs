//! Typed expressions, functions and accumulators.

pub mod aggregate;
mod algebra;
mod conversion;
mod display;
pub mod external;
pub mod failure;
mod function;
pub mod list;
mod node;
mod pattern;
mod program;
#[cfg(test)]
mod tests;
mod typing;

use serde::{Deserialize, Serialize};

use crate::value::{Type, Value};

pub use algebra::identical;
pub use function::cast::convert;
pub use function::{IN_UTC, scalar_functions, sql_functions};
pub use program::Program;

/// An expression whose names are resolved and whose operands have been cast to fit.
/// Descriptors store it, so its JSON is a released format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expr {
    Column(usize, Type),
    Literal(Value),
    Context(ContextValue),
    /// A function, an operator or a cast. AND, OR, CASE and IN are calls with many arguments.
    Call {
        function: String,
        args: Vec<Expr>,
        #[serde(rename = "type")]
        ty: Type,
    },
}

/// What an expression can ask of the operator that evaluates it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextValue {
    /// `currenttimemillis()`: the processing time of the row or update. A LONG.
    Clock,
    WindowStart,
    WindowEnd,
    /// A LONG.
    RowNumber,
    /// The event time of the result row, as a LONG.
    EventTime,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct EvalContext {
    pub clock: i64,
    pub window_start: i64,
    pub window_end: i64,
    pub row_number: i64,
    pub event_time: i64,
}

/// How deep an expression may be. Casts, aliases and functions make it deeper than its text.
pub const MAX_DEPTH: usize = 600;

impl EvalContext {
    /// For a row of this processing time.
    #[inline]
    pub fn at(clock: i64) -> EvalContext {
        EvalContext { clock, ..EvalContext::default() }
    }

    #[inline(always)]
    fn get(&self, wanted: ContextValue) -> Value {
        match wanted {
            ContextValue::Clock => Value::Long(self.clock),
            ContextValue::WindowStart => Value::Timestamp(self.window_start),
            ContextValue::WindowEnd => Value::Timestamp(self.window_end),
            ContextValue::RowNumber => Value::Long(self.row_number),
            ContextValue::EventTime => Value::Long(self.event_time),
        }
    }
}

/// Why operands do not fit, with StreamCQL's error code.
#[derive(Debug, PartialEq)]
pub struct TypeError {
    pub code: u16,
    pub message: String,
    pub help: Option<String>,
}

impl Expr {
    pub fn ty(&self) -> Type {
        match self {
            Expr::Column(_, ty) | Expr::Call { ty, .. } => *ty,
            Expr::Literal(value) => value.ty(),
            Expr::Context(ContextValue::WindowStart | ContextValue::WindowEnd) => Type::Timestamp,
            Expr::Context(_) => Type::Long,
        }
    }

    /// Calls `visit` on this expression and on all inside it, outermost first.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        if let Expr::Call { args, .. } = self {
            args.iter().for_each(|arg| arg.walk(visit));
        }
    }

    /// Replaces each column by what `replacement` gives for its index and type.
    pub fn replace_columns(&mut self, replacement: &mut impl FnMut(usize, Type) -> Expr) {
        match self {
            Expr::Column(index, ty) => *self = replacement(*index, *ty),
            Expr::Call { args, .. } => {
                let starts_with_column = matches!(args.first(), Some(Expr::Column(..)));
                args.iter_mut().for_each(|arg| arg.replace_columns(replacement));
                if starts_with_column {
                    function::time::keep_elapsed(self);
                }
            }
            Expr::Literal(_) | Expr::Context(_) => {}
        }
    }
}

/// A built-in function, as `SHOW FUNCTIONS` lists it.
#[derive(Clone, Copy)]
pub struct FunctionHelp {
    pub name: &'static str,
    pub signature: &'static str,
    pub help: &'static str,
}

impl FunctionHelp {
    pub const fn new(signature: &'static str, help: &'static str) -> FunctionHelp {
        let mut bracket = 0;
        while signature.as_bytes()[bracket] != b'(' {
            bracket += 1;
        }
        FunctionHelp { name: signature.split_at(bracket).0, signature, help }
    }
}
