//! Operators and functions on numbers.

use std::sync::Arc;

use bigdecimal::RoundingMode;

use super::Parameter::{Real, Whole};
use super::Typing::{self, Custom, Fixed, Operands};
use super::{Function, Resolved, cast, decimal, fixed};
use crate::code;
use crate::expr::EvalContext;
use crate::expr::node::{Call, Compiled, Node};
use crate::value::{Decimal, Type, Value};

pub(super) const NUMBERS: Typing = Operands((2, 2), Real, code::NOT_A_NUMBER);
const INTEGERS: Typing = Operands((2, 2), Whole, code::NOT_A_NUMBER);
pub(super) const SAME_NUMBER: Typing = Operands((1, 1), Real, code::ARGUMENTS);
const OF_DOUBLE: Typing = Fixed(&[Real], 1, Type::Double);

pub const FUNCTIONS: &[Function] = &[
    Function::operator("+", NUMBERS, |call| {
        binary(call, |a, b| Some(a.wrapping_add(b)), |a, b| Some(a + b), decimal::add)
    }),
    Function::operator("-", NUMBERS, |call| {
        binary(call, |a, b| Some(a.wrapping_sub(b)), |a, b| Some(a - b), decimal::subtract)
    }),
    Function::operator("*", NUMBERS, |call| {
        binary(call, |a, b| Some(a.wrapping_mul(b)), |a, b| Some(a * b), decimal::multiply)
    }),
    Function::operator("/", NUMBERS, |call| {
        binary(call, divide, |a, b| (b != 0.0).then(|| a / b), decimal::divide)
    }),
    Function::operator("%", NUMBERS, |call| {
        let integers = |a: i64, b| (b != 0).then(|| a.wrapping_rem(b));
        binary(call, integers, |a, b| (b != 0.0).then(|| a % b), decimal::remainder)
    }),
    Function::operator("div", Typing::Quotient, |call| call.binary(quotient)),
    Function::operator("&", INTEGERS, |call| bitwise(call, |a, b| a & b)),
    Function::operator("|", INTEGERS, |call| bitwise(call, |a, b| a | b)),
    Function::operator("^", INTEGERS, |call| bitwise(call, |a, b| a ^ b)),
    Function::operator("~", Operands((1, 1), Whole, code::NOT_A_NUMBER), |call| {
        unary(call, |n| !n, |x| x, Decimal::clone)
    }),
    Function::operator("negate", Operands((1, 1), Real, code::NOT_A_NUMBER), |call| {
        unary(call, i64::wrapping_neg, |x| -x, Decimal::negated)
    }),
    Function::named("abs(x)", "The absolute value", SAME_NUMBER, |call| {
        unary(call, i64::wrapping_abs, f64::abs, Decimal::abs)
    }),
    Function::named("floor(x)", "Rounds down, and keeps the type", SAME_NUMBER, |call| {
        unary(call, |n| n, f64::floor, |x| x.rescaled(0, RoundingMode::Floor))
    }),
    Function::named("ceil(x)", "Rounds up, and keeps the type", SAME_NUMBER, |call| {
        unary(call, |n| n, f64::ceil, |x| x.rescaled(0, RoundingMode::Ceiling))
    }),
    Function::named(
        "round(x[, places])",
        "Rounds half away from zero, and keeps the type; places may be negative",
        Custom(round_types),
        |call| call.or_default(1, Value::Long(0)).binary(|x, places| round(x, places.as_long()?)),
    ),
    Function::named("sqrt(x)", "The square root; NULL below 0", OF_DOUBLE, |call| {
        real(call, |x| x < 0.0, f64::sqrt)
    }),
    Function::named("ln(x)", "The natural logarithm; NULL from 0 down", OF_DOUBLE, |call| {
        real(call, |x| x <= 0.0, f64::ln)
    }),
    Function::named("log10(x)", "The logarithm to base 10; NULL from 0 down", OF_DOUBLE, |call| {
        real(call, |x| x <= 0.0, f64::log10)
    }),
    Function::named("exp(x)", "e to the power x", OF_DOUBLE, |call| {
        real(call, |_| false, f64::exp)
    }),
    Function::named(
        "pow(x, y)",
        "x to the power y; NULL where that is no real number",
        Fixed(&[Real, Real], 2, Type::Double),
        |call| {
            call.binary(|x, y| {
                let (x, y) = (x.as_double()?, y.as_double()?);
                let undefined = x == 0.0 && y < 0.0 || x < 0.0 && y.fract().abs() > 0.0;
                (!undefined).then(|| Value::Double(x.powf(y)))
            })
        },
    ),
];

/// An INT is computed as a LONG and a FLOAT as a DOUBLE. Narrowing then gives just what the
/// narrow arithmetic would have.
pub(super) fn binary(
    call: Call,
    integers: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
    floats: impl Fn(f64, f64) -> Option<f64> + Send + Sync + 'static,
    decimals: fn(&Decimal, &Decimal) -> Option<Decimal>,
) -> Compiled {
    use Value::*;
    if let ty @ (Type::Int | Type::Long) = call.types[0] {
        let [a, b] = call.nodes();
        let compute = move |row: &[Value], cx: &EvalContext| {
            let (a, b) = (a.integer(row, cx), b.integer(row, cx));
            integers(a?, b?)
        };
        return Ok(match ty {
            Type::Int => Node::Int(Arc::new(move |row, cx| compute(row, cx).map(|n| n as i32))),
            _ => Node::Long(Arc::new(compute)),
        });
    }
    call.binary(move |a, b| match (a, b) {
        (Float(a), Float(b)) => floats((*a).into(), (*b).into()).map(|x| Float(x as f32)),
        (Double(a), Double(b)) => floats(*a, *b).map(Double),
        (Decimal(a), Decimal(b)) => decimals(a, b).map(Decimal),
        _ => None,
    })
}

pub(super) fn unary(
    call: Call,
    integer: impl Fn(i64) -> i64 + Send + Sync + 'static,
    float: impl Fn(f64) -> f64 + Send + Sync + 'static,
    decimal: fn(&Decimal) -> Decimal,
) -> Compiled {
    call.unary(move |number| match number {
        Value::Int(n) => Some(Value::Int(integer((*n).into()) as i32)),
        Value::Long(n) => Some(Value::Long(integer(*n))),
        Value::Float(x) => Some(Value::Float(float((*x).into()) as f32)),
        Value::Double(x) => Some(Value::Double(float(*x))),
        Value::Decimal(number) => Some(Value::Decimal(decimal(number))),
        _ => None,
    })
}

fn bitwise(call: Call, f: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Compiled {
    binary(call, move |a, b| Some(f(a, b)), |_, _| None, |_, _| None)
}

fn real(call: Call, is_undefined: fn(f64) -> bool, f: fn(f64) -> f64) -> Compiled {
    call.unary(move |x| x.as_double().filter(|x| !is_undefined(*x)).map(|x| Value::Double(f(x))))
}

fn divide(a: i64, b: i64) -> Option<i64> {
    (b != 0).then(|| a.wrapping_div(b))
}

fn quotient(a: &Value, b: &Value) -> Option<Value> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => (*b != 0).then(|| Value::Int(a.wrapping_div(*b))),
        (Value::Long(a), Value::Long(b)) => divide(*a, *b).map(Value::Long),
        (Value::Decimal(a), Value::Decimal(b)) => decimal::quotient(a, b).map(Value::Long),
        (Value::Float(a), Value::Float(b)) => (*b != 0.0).then(|| Value::Long((a / b) as i64)),
        (Value::Double(a), Value::Double(b)) => (*b != 0.0).then(|| Value::Long((a / b) as i64)),
        _ => None,
    }
}

pub(super) fn round_types(types: &[Type]) -> Option<Resolved> {
    let mut wanted = fixed(&[Real, Whole], 1, types)?;
    wanted[0] = types[0];
    Some((wanted, types[0]))
}

fn round(number: &Value, places: i64) -> Option<Value> {
    // As printed, so that 2.675 rounds up although the nearest double is a little less.
    let by_digits = || Some(cast::to_decimal(number)?.rounded(places));
    // No LONG or DOUBLE has digits this far out, and a huge power of ten is slow to compute.
    let out_of_reach = places > 400;
    Some(match number {
        Value::Int(_) | Value::Long(_) if places >= 0 => number.clone(),
        Value::Int(_) => Value::Int(by_digits()?.whole_part() as i32),
        Value::Long(_) => Value::Long(by_digits()?.whole_part()),
        Value::Float(x) if !x.is_finite() || out_of_reach => number.clone(),
        Value::Double(x) if !x.is_finite() || out_of_reach => number.clone(),
        Value::Float(_) => Value::Float(cast::to_float(&by_digits()?)?),
        Value::Double(x) => {
            Value::Double(round_clear(*x, places).or_else(|| cast::to_float(&by_digits()?))?)
        }
        _ if places < 0 => Value::Decimal(by_digits()?.rounded(0)),
        _ => Value::Decimal(by_digits()?),
    })
}

/// Rounds without allocating, where the number is too far from a tie for an error to matter.
fn round_clear(x: f64, places: i64) -> Option<f64> {
    let shift = 10_i64.checked_pow(u32::try_from(places).ok()?)? as f64;
    let scaled = x * shift;
    let clear = scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 1e-3;
    // Adding zero turns -0.0 into the 0.0 that the digits give.
    (clear || places == 0).then(|| scaled.round() / shift + 0.0)
}
