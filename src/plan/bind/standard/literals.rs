//! Numbers, intervals and times, as the SQL dialect writes them.

use super::{Site, literal};
use crate::code;
use crate::expr::Expr;
use crate::plan::bind::expr::Typed;
use crate::plan::bind::types;
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Column, MAX_PRECISION, Refinement, Type, Value};

/// A number with a point is a DECIMAL, and one with an exponent a DOUBLE. CQL's suffixes work too.
pub fn number(written: &str, span: Span) -> Result<Typed> {
    let is_exact = !written.contains(|c: char| c.is_ascii_alphabetic());
    let value = match is_exact && written.parse::<i64>().is_err() {
        true => types::number(&format!("{written}BD"), span)?,
        false => types::number(written, span)?,
    };
    let Value::Decimal(number) = &value else { return Ok(Expr::Literal(value).into()) };
    let number = number.rounded(number.scale().max(0));
    let scale = number.scale() as u64;
    let precision = number.digits().max(scale + 1);
    if number.digits().max(scale) > MAX_PRECISION.into() {
        let message = format!("a DECIMAL has at most {MAX_PRECISION} digits");
        let error = Diagnostic::error(code::SYNTAX, span, message);
        return Err(error.help("a number with an exponent, as in 1.5E0, is a DOUBLE"));
    }
    let column = Column::decimal(precision as u32, scale as u32);
    Ok(Typed { expr: Expr::Literal(Value::Decimal(number)), column })
}

pub fn millis(millis: i64) -> Typed {
    Typed {
        expr: literal(Value::Long(millis)),
        column: Column::refined(Type::Long, Refinement::Millis),
    }
}

pub fn months(months: i32) -> Typed {
    Typed {
        expr: literal(Value::Int(months)),
        column: Column::refined(Type::Int, Refinement::Months),
    }
}

impl Site<'_> {
    /// `TIMESTAMP '…'` and its like, which have as many digits of a second as their text.
    pub fn time_literal(&self, mut column: Column, text: &str) -> Result<Typed> {
        let digits = text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(9) as u8);
        column.refinement = match (column.ty, column.is_wall_clock()) {
            (Type::Timestamp, true) => Some(Refinement::WallClock(digits)),
            (Type::Timestamp, false) => Some(Refinement::Instant(digits)),
            (Type::Time, _) => Some(Refinement::Time(digits)),
            _ => None,
        };
        self.in_dialect(self.read_as(literal(text).into(), &column)?)
    }
}
