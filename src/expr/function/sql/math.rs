//! Functions of numbers, which give NaN or an infinity where CQL's give NULL, and random values.

use std::f64::consts;
use std::sync::{Mutex, PoisonError};

use bigdecimal::RoundingMode;

use crate::expr::failure::raise;
use crate::expr::function::Parameter::{Real, Whole};
use crate::expr::function::Typing::{Custom, Fixed};
use crate::expr::function::arithmetic::{self, SAME_NUMBER};
use crate::expr::function::{Function, cast};
use crate::expr::node::{Call, Compiled, Node};
use crate::expr::{EvalContext, Expr};
use crate::value::{Type, UTC, Value};

macro_rules! of_double {
    ($signature:literal, $help:literal, $f:expr) => {
        Function::named($signature, $help, Fixed(&[Real], 1, Type::Double), |call| one(call, $f))
    };
}

pub const FUNCTIONS: &[Function] = &[
    of_double!("sql_sqrt(x)", "The square root", f64::sqrt),
    of_double!("sql_ln(x)", "The natural logarithm", f64::ln),
    of_double!("sql_log10(x)", "The logarithm to base 10", f64::log10),
    of_double!("log2(x)", "The logarithm to base 2", |x| x.ln() / consts::LN_2),
    of_double!("sin(x)", "The sine", f64::sin),
    of_double!("cos(x)", "The cosine", f64::cos),
    of_double!("tan(x)", "The tangent", f64::tan),
    of_double!("cot(x)", "The cotangent", |x| 1.0 / x.tan()),
    of_double!("asin(x)", "The arc sine", f64::asin),
    of_double!("acos(x)", "The arc cosine", f64::acos),
    of_double!("atan(x)", "The arc tangent", f64::atan),
    of_double!("sinh(x)", "The hyperbolic sine", f64::sinh),
    of_double!("cosh(x)", "The hyperbolic cosine", f64::cosh),
    of_double!("tanh(x)", "The hyperbolic tangent", f64::tanh),
    of_double!("degrees(x)", "Radians as degrees", f64::to_degrees),
    of_double!("radians(x)", "Degrees as radians", f64::to_radians),
    Function::named(
        "log([base, ]x)",
        "The logarithm, by default the natural one",
        Fixed(&[Real, Real], 1, Type::Double),
        |call| {
            if call.args.len() == 1 {
                one(call, f64::ln)
            } else {
                two(call, |base, x| x.ln() / base.ln())
            }
        },
    ),
    Function::named(
        "power(x, y)",
        "x to the power y",
        Fixed(&[Real, Real], 2, Type::Double),
        |call| two(call, f64::powf),
    ),
    Function::named(
        "atan2(y, x)",
        "The angle of the point (x, y)",
        Fixed(&[Real, Real], 2, Type::Double),
        |call| two(call, f64::atan2),
    ),
    Function::named("pi()", "The number π", Fixed(&[], 0, Type::Double), |_| {
        Ok(Node::Constant(Value::Double(consts::PI)))
    }),
    Function::named("e()", "The number e", Fixed(&[], 0, Type::Double), |_| {
        Ok(Node::Constant(Value::Double(consts::E)))
    }),
    Function::operator("sign", SAME_NUMBER, |call| {
        let of_float = |x: f64| if x == 0.0 { x } else { x.signum() };
        arithmetic::unary(call, i64::signum, of_float, |number| number.signum().into())
    }),
    Function::operator("truncate", Custom(arithmetic::round_types), |call| {
        call.or_default(1, Value::Long(0))
            .binary(|number, places| truncate(number, places.as_long()?))
    }),
    Function::named(
        "rand([seed])",
        "A DOUBLE from 0 up to 1, at random",
        Fixed(&[Whole], 0, Type::Double),
        |call| {
            let source = Source::new(call.args.first());
            Ok(Node::compute(move |row, cx| {
                source.draw(row, cx, Random::double).map(Value::Double)
            }))
        },
    )
    .random(),
    Function::named(
        "rand_integer([seed, ]bound)",
        "An INT from 0 up to the bound, at random",
        Fixed(&[Whole, Whole], 1, Type::Int),
        rand_integer,
    )
    .random()
    .failing_if(|args, _| {
        !matches!(args.last(), Some(Expr::Literal(Value::Long(1..=0x7fff_ffff))))
    }),
    Function::named(
        "uuid()",
        "A UUID of version 4, at random",
        Fixed(&[], 0, Type::String),
        |_| Ok(Node::compute(|_, _| uuid())),
    )
    .random(),
];

fn one(call: Call, f: fn(f64) -> f64) -> Compiled {
    call.unary(move |x| Some(Value::Double(f(x.as_double()?))))
}

fn two(call: Call, f: fn(f64, f64) -> f64) -> Compiled {
    call.binary(move |x, y| Some(Value::Double(f(x.as_double()?, y.as_double()?))))
}

/// By its printed digits, as `round` goes. NaN and the infinities have none, and stay.
fn truncate(number: &Value, places: i64) -> Option<Value> {
    let digits = cast::to_decimal(number).filter(|it| places < it.scale());
    let Some(digits) = digits else { return Some(number.clone()) };
    let cut = digits.rescaled(places, RoundingMode::Down);
    cast::convert(&Value::Decimal(cut.rounded(places.max(0))), number.ty(), &UTC)
}

fn uuid() -> Option<Value> {
    // The system's randomness, since these are used as keys, across tasks and restarts.
    let mut bytes = [0; 16];
    openssl::rand::rand_bytes(&mut bytes).ok()?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group]));
    Some(groups.join("-").as_str().into())
}

fn rand_integer(mut call: Call) -> Compiled {
    let bound = call.args.pop().ok_or("it needs a bound")?;
    let source = Source::new(call.args.first());
    Ok(Node::compute(move |row, cx| match bound.integer(row, cx)? {
        bound @ 1..=0x7fff_ffff => source.draw(row, cx, |it| Value::Int(it.below(bound) as i32)),
        bound => raise(format!("rand_integer needs a positive INT as its bound, not {bound}")),
    }))
}

/// A constant seed starts one sequence for all rows. One that varies starts one for each.
enum Source {
    Sequence(Mutex<Random>),
    Seed(Node),
}

impl Source {
    fn new(seed: Option<&Node>) -> Source {
        match seed {
            None => Source::Sequence(Mutex::new(Random::new(fastrand::i64(..)))),
            Some(Node::Constant(Value::Long(seed))) => {
                Source::Sequence(Mutex::new(Random::new(*seed)))
            }
            Some(seed) => Source::Seed(seed.clone()),
        }
    }

    fn draw<T>(
        &self,
        row: &[Value],
        cx: &EvalContext,
        f: impl FnOnce(&mut Random) -> T,
    ) -> Option<T> {
        Some(match self {
            Source::Sequence(random) => {
                f(&mut random.lock().unwrap_or_else(PoisonError::into_inner))
            }
            Source::Seed(seed) => f(&mut Random::new(seed.integer(row, cx)?)),
        })
    }
}

/// The generator that `java.util.Random` specifies, so that a seed gives the values that it does in Flink.
struct Random(i64);

impl Random {
    const MULTIPLIER: i64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Random {
        Random(seed ^ Random::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> i64 {
        self.0 = self.0.wrapping_mul(Random::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        self.0 >> (48 - count)
    }

    fn double(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_i64 << 53) as f64
    }

    fn below(&mut self, bound: i64) -> i64 {
        loop {
            let bits = self.bits(31);
            if bound.count_ones() == 1 {
                return (bits * bound) >> 31;
            } else if bits - bits % bound + bound <= 1 << 31 {
                return bits % bound;
            }
        }
    }
}
