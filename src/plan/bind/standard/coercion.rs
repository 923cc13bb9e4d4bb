//! Which types meet in which, and which casts there are.

use super::{Site, exprs, literal};
use crate::code;
use crate::expr::Expr;
use crate::plan::bind::expr::Typed;
use crate::syntax::ast::Dialect;
use crate::syntax::{Diagnostic, Result};
use crate::value::{Column, MAX_PRECISION, Refinement, Type, Value};

pub fn is_number(column: &Column) -> bool {
    column.ty.is_number() && !column.is_interval()
}

pub fn is_integer(column: &Column) -> bool {
    matches!(column.ty, Type::Int | Type::Long) && !column.is_interval()
}

/// The narrowest type that values of both have, named as the first is.
pub fn common_type(a: &Column, b: &Column) -> Option<Column> {
    let digits = a.fraction_digits().max(b.fraction_digits());
    let common = match (a.ty, b.ty) {
        _ if a.has_type_of(b) || b.ty == Type::Null => a.clone(),
        (Type::Null, _) => b.clone(),
        _ if is_number(a) && is_number(b) => common_number(a, b),
        (Type::String, Type::String) | (Type::Bytes, Type::Bytes) => {
            let varying =
                if a.ty == Type::String { Refinement::VarChar } else { Refinement::VarBinary };
            let longer = a.length().zip(b.length()).map(|(a, b)| varying(a.0.max(b.0)));
            Column { refinement: longer, ..a.clone() }
        }
        (Type::Time, Type::Time) => Column::refined(Type::Time, Refinement::Time(digits)),
        (Type::Timestamp, Type::Date) => a.clone(),
        (Type::Date, Type::Timestamp) => b.clone(),
        (Type::Timestamp, Type::Timestamp) if a.is_wall_clock() && b.is_wall_clock() => {
            Column::wall_clock(digits)
        }
        (Type::Timestamp, Type::Timestamp) => Column::instant(digits),
        _ => {
            let pairs = a.ty.paired_parts(b.ty).filter(|_| a.refinement == b.refinement)?;
            let parts: Vec<Column> =
                pairs.map(|(a, b)| common_type(a, b)).collect::<Option<_>>()?;
            let ty = match a.ty {
                Type::Array(_) => Type::array(parts[0].clone()),
                Type::Map(_) => Type::map(parts[0].clone(), parts[1].clone()),
                _ => Type::row(parts),
            };
            Column { ty, ..a.clone() }
        }
    };
    Some(common.named(&a.name))
}

fn common_number(a: &Column, b: &Column) -> Column {
    match (a.ty.min(b.ty), a.ty.max(b.ty), a.digits().zip(b.digits())) {
        (Type::Float | Type::Double, Type::Decimal, _) => Type::Double.into(),
        (_, Type::Decimal, Some(((p1, s1), (p2, s2)))) => {
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(MAX_PRECISION - whole);
            Column::decimal(whole + scale, scale)
        }
        (_, Type::Int | Type::Long, Some((own, other))) => if own < other { b } else { a }.clone(),
        (_, wide, _) => wide.into(),
    }
}

/// Whether a value is converted without a CAST, as for a sink's column.
pub fn is_implicit(from: &Column, to: &Column) -> bool {
    match (from.ty, to.ty) {
        (Type::Null, _) => true,
        _ if let Some(mut pairs) = from.ty.paired_parts(to.ty) => {
            from.refinement == to.refinement && pairs.all(|(from, to)| is_implicit(from, to))
        }
        _ if from.is_interval() || to.is_interval() => from.refinement == to.refinement,
        (_, Type::Int | Type::Long) => is_integer(from) && from.digits() <= to.digits(),
        (Type::Double, Type::Float) => false,
        (_, Type::Float | Type::Double | Type::Decimal) => from.ty.is_number(),
        (Type::Timestamp, Type::Date | Type::Time) => from.is_wall_clock(),
        _ => from.ty == to.ty,
    }
}

fn is_explicit(from: &Column, to: &Column) -> bool {
    match (from.ty, to.ty) {
        (Type::Null, _) | (_, Type::String) => true,
        _ if let Some(mut pairs) = from.ty.paired_parts(to.ty) => {
            from.refinement == to.refinement && pairs.all(|(from, to)| is_explicit(from, to))
        }
        _ if from.is_interval() || to.is_interval() => from.ty == to.ty,
        (Type::String, _) => !to.ty.is_nested(),
        (_, Type::Boolean) => from.ty == Type::Boolean || from.ty.is_number(),
        _ if to.ty.is_number() => from.ty.is_number() || from.ty == Type::Boolean,
        (Type::Timestamp, _) => to.ty.is_temporal(),
        (Type::Date | Type::Time, Type::Timestamp) => true,
        _ => from.ty == to.ty,
    }
}

/// Whether the runtime's own cast, which knows no refinements, does all that is needed.
fn is_plain(from: &Column, to: &Column) -> bool {
    let holds = |(p1, s1): (u32, u32), (p2, s2): (u32, u32)| s1 == s2 && p1 <= p2;
    match (from.ty, to.ty) {
        _ if from.ty == Type::Null || from.has_type_of(to) => true,
        _ if let Some(mut pairs) = from.ty.paired_parts(to.ty) => {
            pairs.all(|(a, b)| is_plain(a, b))
        }
        _ if from.ty.is_number() && to.ty.is_number() => match to.digits() {
            Some(room) if to.refinement.is_some() => {
                from.digits().is_some_and(|it| holds(it, room))
            }
            _ => to.scale.is_none() || to.scale == from.scale,
        },
        (Type::String, Type::String) | (Type::Bytes, Type::Bytes) => match to.length() {
            Some((room, is_fixed)) => !is_fixed && from.length().is_some_and(|it| it.0 <= room),
            None => true,
        },
        (Type::Time, Type::Time) | (Type::Timestamp, Type::Timestamp) => {
            from.is_wall_clock() == to.is_wall_clock()
                && to.fraction_digits() >= from.fraction_digits().min(3)
        }
        _ => false,
    }
}

impl Site<'_> {
    /// CAST, or TRY_CAST if that is its name.
    pub fn cast(&self, value: Typed, to: &Column) -> Result<Typed> {
        let from = &value.column;
        if is_explicit(from, to) {
            return self.convert(value, to);
        }
        let error = self.refuse(format!("{} cannot be cast to {}", from.sql(), to.sql()));
        Err(match (from.ty, to.ty) {
            (_, Type::Timestamp) if is_number(from) => {
                error.help("write TO_TIMESTAMP_LTZ(x, 3) for milliseconds, and 0 for seconds")
            }
            (Type::Timestamp, _) if is_number(to) => {
                error.help("write EXTRACT(EPOCH FROM x) for seconds, or tolong(x) for milliseconds")
            }
            _ => error,
        })
    }

    /// The value as a column of another type takes it.
    pub fn assign(&self, value: Typed, to: &Column) -> Result<Typed> {
        let from = &value.column;
        if is_implicit(from, to) {
            return self.convert(value, to);
        }
        let error = self.refuse(format!("this is of the type {}, not {}", from.sql(), to.sql()));
        Err(if is_explicit(from, to) {
            error.help(format!("write CAST(… AS {})", to.sql()))
        } else {
            error
        })
    }

    /// A cast that is known to be allowed.
    pub fn convert(&self, Typed { expr, column: from }: Typed, to: &Column) -> Result<Typed> {
        if is_plain(&from, to) {
            return self.label(expr, to.clone());
        }
        let function = if self.name == "try_cast" { "try_cast" } else { "sql_cast" };
        let args = vec![expr, literal(&*from.sql()), literal(&*to.sql())];
        self.label(Expr::Call { function: function.into(), args, ty: to.ty }, to.clone())
    }

    /// The value as a STRING, whatever its type.
    pub(super) fn text(&self, value: Typed) -> Result<Expr> {
        Ok(self.convert(value, &Type::String.into())?.expr)
    }

    /// The type in which values meet. A string literal beside a date or a time is read as one.
    fn meeting_type(&self, values: &[Typed], is_text: impl Fn(&Typed) -> bool) -> Result<Column> {
        let mut common = Column::from(Type::Null);
        for next in values.iter().filter(|it| !is_text(it)).map(|it| &it.column) {
            let wider = match self.dialect {
                Dialect::Cql => common.ty.widest(next.ty).map(Column::from),
                Dialect::Sql => common_type(&common, next),
            };
            common = wider.ok_or_else(|| {
                let message = format!("{} and {} have no common type", common.sql(), next.sql());
                let error = Diagnostic::error(code::INCOMPARABLE, self.span, message);
                error.help("CAST one of them to the other's type")
            })?;
        }
        Ok(common)
    }

    /// Converts values of which one is to be the result, as the branches of a CASE.
    pub(super) fn unify(&self, values: Vec<Typed>) -> Result<(Vec<Expr>, Column)> {
        let has_time = values.iter().any(|it| it.column.ty.is_temporal());
        let is_text = |it: &Typed| has_time && matches!(it.expr, Expr::Literal(Value::String(_)));
        let common = self.meeting_type(&values, is_text)?;
        let converted = values.into_iter().map(|value| self.read_as(value, &common));
        Ok((exprs(converted.collect::<Result<_>>()?).collect(), common))
    }

    /// Converts values that are to be compared. A string beside any other scalar is read as that.
    pub(super) fn comparable(&self, values: Vec<Typed>) -> Result<Vec<Expr>> {
        let is_read = |it: &Column| is_number(it) || it.ty.is_temporal() || it.ty == Type::Boolean;
        let reads_text = values.iter().any(|it| is_read(&it.column));
        let is_text = |it: &Typed| reads_text && it.column.ty == Type::String;
        let has_text = values.iter().any(is_text);
        // No digit is to be lost, so only the kind of the type counts.
        let common = match self.meeting_type(&values, is_text)? {
            it if it.is_wall_clock() => Column::wall_clock(3),
            it if it.ty == Type::Time => Column::refined(Type::Time, Refinement::Time(3)),
            it if is_integer(&it) && has_text => Type::Decimal.into(),
            it => it.ty.into(),
        };
        let convert = |value: Typed| match (value.column.ty, common.ty) {
            (Type::Null, _) => Ok(value.expr),
            (Type::String, Type::Decimal) => {
                Ok(self.read_as(value, &Column::decimal(38, 18))?.expr)
            }
            _ => Ok(self.read_as(value, &common)?.expr),
        };
        values.into_iter().map(convert).collect()
    }

    /// As `convert`, but a literal that cannot be read is refused.
    pub(super) fn read_as(&self, value: Typed, to: &Column) -> Result<Typed> {
        let is_literal = matches!(value.expr, Expr::Literal(_));
        let converted = self.convert(value, to)?;
        match is_literal.then(|| converted.expr.certain_failure(self.zone)).flatten() {
            Some(reason) => Err(Diagnostic::error(code::INCOMPARABLE, self.span, reason)),
            None => Ok(converted),
        }
    }
}
