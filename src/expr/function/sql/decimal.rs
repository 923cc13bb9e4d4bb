//! Arithmetic whose result is a `DECIMAL(p, s)`: rounded half up, and NULL if it does not fit.
//!
//! Each function takes two exact numbers, and then p and s. Numbers that fit 128 bits are worked
//! out without allocating.

use bigdecimal::RoundingMode::HalfUp;

use super::operators::{divided_by_zero, may_divide_by_zero};
use crate::expr::function::Typing::{self, Custom};
use crate::expr::function::{Function, cast, decimal};
use crate::expr::node::{Call, Compiled};
use crate::value::{Decimal, Decimal128, MAX_PRECISION, Type, Value};

const OPERANDS: Typing = Custom(|types| {
    let is_exact = |ty: &Type| matches!(ty, Type::Int | Type::Long | Type::Decimal | Type::Null);
    matches!(types, [a, b, Type::Int, Type::Int] if is_exact(a) && is_exact(b))
        .then(|| (types.into(), Type::Decimal))
});

pub const FUNCTIONS: &[Function] = &[
    Function::operator("decimal_add", OPERANDS, |call| {
        operation(call, false, |a, b, _| a.plus(b), |a, b, _| decimal::add(a, b))
    }),
    Function::operator("decimal_subtract", OPERANDS, |call| {
        operation(call, false, |a, b, _| a.minus(b), |a, b, _| decimal::subtract(a, b))
    }),
    Function::operator("decimal_multiply", OPERANDS, |call| {
        operation(call, false, |a, b, _| a.times(b), |a, b, _| decimal::multiply(a, b))
    }),
    Function::operator("decimal_divide", OPERANDS, |call| {
        operation(call, true, Decimal128::divided_by, Decimal::divided_by)
    })
    .failing_if(may_divide_by_zero),
    Function::operator("decimal_remainder", OPERANDS, |call| {
        operation(call, true, |a, b, _| a.remainder(b), |a, b, _| decimal::remainder(a, b))
    })
    .failing_if(may_divide_by_zero),
];

/// `small` gives None where it overflows. Both are also given the result's scale.
fn operation(
    call: Call,
    divides: bool,
    small: impl Fn(Decimal128, Decimal128, i64) -> Option<Decimal128> + Send + Sync + 'static,
    large: fn(&Decimal, &Decimal, i64) -> Option<Decimal>,
) -> Compiled {
    let size = |index: usize| {
        let size = call.args[index].constant().and_then(Value::as_integer);
        let size = size.filter(|size| (0..=MAX_PRECISION.into()).contains(size));
        size.map(|size| size as u32).ok_or("a DECIMAL has no such size")
    };
    let (precision, scale) = (size(2)?, size(3)?);
    let places = i64::from(scale);
    call.binary(move |a, b| {
        let quick = || small(to_128(a)?, to_128(b)?, places)?.rescaled(places, HalfUp);
        if let Some(number) = quick() {
            return number.fits(precision).then(|| Value::Decimal(number.into()));
        } else if a.is_null() || b.is_null() {
            return None;
        }
        let (left, right) = (cast::to_decimal(a)?, cast::to_decimal(b)?);
        if divides && right.is_zero() {
            return divided_by_zero(a);
        }
        large(&left, &right, places)?.fitted(precision, scale).map(Value::Decimal)
    })
}

#[inline]
fn to_128(number: &Value) -> Option<Decimal128> {
    match number {
        Value::Decimal(number) => number.to_128(),
        _ => Some(Decimal128 { unscaled: number.as_integer()?.into(), scale: 0 }),
    }
}
