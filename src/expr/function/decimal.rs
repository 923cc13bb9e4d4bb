//! The operators on decimals of no declared size, which give NULL past `Decimal::MAX_DIGITS`.

use crate::value::Decimal;

pub fn add(a: &Decimal, b: &Decimal) -> Option<Decimal> {
    Decimal::bounded(a.plus(b))
}

pub fn subtract(a: &Decimal, b: &Decimal) -> Option<Decimal> {
    Decimal::bounded(a.minus(b))
}

pub fn multiply(a: &Decimal, b: &Decimal) -> Option<Decimal> {
    Decimal::bounded(a.times(b))
}

/// Keeps the larger scale, and rounds half up.
pub fn divide(a: &Decimal, b: &Decimal) -> Option<Decimal> {
    Decimal::bounded(a.divided_by(b, a.scale().max(b.scale()))?)
}

pub fn remainder(a: &Decimal, b: &Decimal) -> Option<Decimal> {
    Decimal::bounded(a.remainder(b)?)
}

/// The whole part of the quotient.
pub fn quotient(a: &Decimal, b: &Decimal) -> Option<i64> {
    // Without the remainder, there is nothing to round.
    Some(a.minus(&a.remainder(b)?).divided_by(b, 0)?.whole_part())
}
