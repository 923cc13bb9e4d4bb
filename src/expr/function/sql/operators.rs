//! Casts, division, and what the planner and the binder compose other things from.

use std::cmp::Ordering;

use crate::expr::Expr;
use crate::expr::conversion::Conversion;
use crate::expr::failure::{catch, raise, shown};
use crate::expr::function::Parameter::{Any, Moment, Real, Text, Whole};
use crate::expr::function::Typing::{self, Alike, Custom, Fixed, Given};
use crate::expr::function::arithmetic::{self, NUMBERS};
use crate::expr::function::{
    Function, MANY, Resolved, array, cast, decimal, fixed, nested, widest,
};
use crate::expr::node::{Call, Compiled, Node};
use crate::value::calendar::{WallTime, add_months};
use crate::value::{Column, Type, Value};

/// A value, and both types as SQL spells them.
const CAST: Typing = Given(|types, _| matches!(types, [_, Type::String, Type::String]));

const FLOATS: Typing = Fixed(&[Real, Real], 2, Type::Boolean);

pub const FUNCTIONS: &[Function] = &[
    Function::operator("sql_cast", CAST, |call| {
        let conversion = conversion(&call)?;
        call.unary(move |value| conversion.apply(value).map_or_else(raise, Some))
    })
    .failing_if(|args, to| args.first().is_some_and(|it| Conversion::can_fail(it.ty(), to))),
    Function::operator("try_cast", CAST, |call| {
        let conversion = conversion(&call)?;
        call.unary(move |value| conversion.apply(value).ok())
    }),
    // NULL where its argument fails.
    Function::operator("try", Alike((1, 1), None), |call| {
        let [value] = call.nodes();
        Ok(Node::compute(move |row, cx| catch(|| value.get(row, cx).into_owned()).ok()))
    }),
    Function::operator("divide", NUMBERS, |call| {
        let integers = |a: i64, b| if b == 0 { by_zero(a) } else { Some(a.wrapping_div(b)) };
        arithmetic::binary(call, integers, |a, b| Some(a / b), decimal::divide)
    })
    .failing_if(may_divide_by_zero),
    Function::operator("remainder", NUMBERS, |call| {
        let integers = |a: i64, b| if b == 0 { by_zero(a) } else { Some(a.wrapping_rem(b)) };
        arithmetic::binary(call, integers, |a, b| Some(a % b), decimal::remainder)
    })
    .failing_if(may_divide_by_zero),
    Function::operator("float_<", FLOATS, |call| float_order(call, Ordering::is_lt)),
    Function::operator("float_<=", FLOATS, |call| float_order(call, Ordering::is_le)),
    Function::operator("float_>", FLOATS, |call| float_order(call, Ordering::is_gt)),
    Function::operator("float_>=", FLOATS, |call| float_order(call, Ordering::is_ge)),
    Function::operator("sql_greatest", Alike((1, MANY), None), |call| {
        most(call, Ordering::Greater)
    }),
    Function::operator("sql_least", Alike((1, MANY), None), |call| most(call, Ordering::Less)),
    Function::operator("add_months", Fixed(&[Moment, Whole], 2, Type::Timestamp), |call| {
        call.binary(|time, months| {
            let wall = WallTime::at(time.millis()?, 0);
            let days = add_months(wall.days, months.as_long()?.try_into().ok()?);
            WallTime { days, ..wall }.instant(0).map(Value::Timestamp)
        })
    }),
    // The clock, under a name by which the planner knows processing time.
    Function::operator("proctime", Fixed(&[Whole], 1, Type::Timestamp), |call| {
        call.unary(|clock| clock.millis().map(Value::Timestamp))
    }),
    Function::operator("wall_clock", Fixed(&[Moment], 1, Type::Timestamp), |call| {
        let zone = call.zone.clone();
        call.unary(move |time| time.wall_time(&zone)?.instant(0).map(Value::Timestamp))
    }),
    Function::operator("on_time", Fixed(&[Any, Any], 2, Type::Boolean), on_time).failing(),
    // What UNNEST takes to repeat a row so many times.
    Function::operator(
        "copies",
        Custom(|types| Some((fixed(&[Whole], 1, types)?, Type::array(Type::Boolean)))),
        |call| call.unary(|n| Some(Value::Array((0..n.as_long()?).map(|_| Value::Null).collect()))),
    ),
    // A value that must not be NULL, and the reason to reject its row if it is.
    Function::operator("required", Fixed(&[Any, Any], 2, Type::Boolean), |call| {
        let [value, reason] = call.nodes();
        Ok(Node::test(move |row, cx| match value.get(row, cx).is_null() {
            true => raise(reason.get(row, cx).as_str().unwrap_or_default()),
            false => Some(true),
        }))
    })
    .failing(),
    // The number of rows of a scalar subquery, and a value of one of them.
    Function::operator(
        "single_value",
        Custom(|types| Some((fixed(&[Whole, Any], 2, types)?, types[1]))),
        |call| {
            call.binary(|rows, value| match rows.as_long()? {
                ..=1 => Some(value.clone()),
                rows => raise(format!("there are {rows} rows where one value is expected")),
            })
        },
    )
    .failing(),
    // What stands for ERROR in a clause such as ERROR ON EMPTY.
    Function::operator("fail", Fixed(&[Text], 1, Type::Null), |call| {
        call.unary(|reason| raise(reason.as_str()?))
    })
    .failing(),
    Function::operator("elt", Custom(choice_types), |call| {
        Ok(Node::compute(move |row, cx| {
            let nth = usize::try_from(call.args[0].integer(row, cx)?).ok().filter(|it| *it > 0)?;
            Some(call.args.get(nth)?.get(row, cx).into_owned())
        }))
    }),
    Function::operator("sql_map_from_arrays", Custom(nested::zipped_types), |call| {
        call.binary(|keys, values| match (keys.parts()?.len(), values.parts()?.len()) {
            (a, b) if a != b => raise(format!("a map cannot be made of {a} keys and {b} values")),
            _ => nested::zipped(keys, values),
        })
    })
    .failing(),
    Function::operator("sql_element", Custom(array::of_element), |call| {
        call.unary(|array| match array.parts()? {
            [] => None,
            [only] => Some(only.clone()),
            _ => raise(format!("{} has more than one element", shown(array))),
        })
    })
    .failing(),
];

/// A number, and values of one type.
fn choice_types(types: &[Type]) -> Option<Resolved> {
    let (nth, choices) = types.split_first().filter(|(_, choices)| !choices.is_empty())?;
    let wide = widest(choices.iter().copied()).ok()?;
    Some(([vec![Whole.take(*nth)?], vec![wide; choices.len()]].concat(), wide))
}

/// A type, of which a constant spells the rest.
pub(super) fn described(ty: Type, spelling: &Node) -> Result<Column, String> {
    let spelling = spelling.constant().and_then(Value::as_str);
    let column =
        if ty.is_nested() { Some(ty.into()) } else { spelling.and_then(Column::of_spelling) };
    column.filter(|it| it.ty == ty).ok_or_else(|| format!("{ty} is not spelled {spelling:?}"))
}

fn conversion(call: &Call) -> Result<Conversion, String> {
    let (from, to) =
        (described(call.types[0], &call.args[1])?, described(call.result, &call.args[2])?);
    let fits = cast::has_shape_of(from.ty, to.ty);
    fits.then(|| Conversion::new(&from, &to, &call.zone)).ok_or_else(|| "its types differ".into())
}

#[cold]
fn by_zero<T>(dividend: i64) -> Option<T> {
    divided_by_zero(&Value::Long(dividend))
}

pub(super) fn divided_by_zero<T>(dividend: &Value) -> Option<T> {
    raise(format!("{} is divided by zero", shown(dividend)))
}

pub(super) fn may_divide_by_zero(args: &[Expr], result: Type) -> bool {
    let is_safe = match args.get(1) {
        Some(Expr::Literal(Value::Decimal(divisor))) => !divisor.is_zero(),
        Some(Expr::Literal(divisor)) => divisor.as_integer() != Some(0),
        _ => false,
    };
    !is_safe && !matches!(result, Type::Float | Type::Double)
}

/// NaN is neither less nor greater than anything.
fn float_order(call: Call, holds: impl Fn(Ordering) -> bool + Send + Sync + 'static) -> Compiled {
    let [a, b] = call.nodes();
    Ok(Node::test(move |row, cx| {
        let (a, b) = (a.get(row, cx).as_double()?, b.get(row, cx).as_double()?);
        Some(a.partial_cmp(&b).is_some_and(&holds))
    }))
}

/// NULL if any argument is.
fn most(call: Call, direction: Ordering) -> Compiled {
    Ok(Node::compute(move |row, cx| {
        let mut most = call.args[0].get(row, cx);
        for arg in &call.args[1..] {
            let next = arg.get(row, cx);
            if most.is_null() || next.is_null() {
                return None;
            } else if next.cmp(&most) == direction {
                most = next;
            }
        }
        Some(most.into_owned())
    }))
}

fn on_time(call: Call) -> Compiled {
    let [time, read_at] = call.nodes();
    Ok(Node::test(move |row, cx| match (time.integer(row, cx), read_at.integer(row, cx)) {
        (None, _) => raise("late: its event time is NULL"),
        (Some(time), Some(watermark)) if time < watermark => {
            let behind = watermark.abs_diff(time);
            raise(format!("late: its event time is {behind} ms before its partition's watermark"))
        }
        _ => Some(true),
    }))
}
