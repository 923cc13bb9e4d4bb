//! Comparisons, three-valued logic, and the functions that choose among their arguments.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::HashSet;

use super::Typing::{self, Alike, Branches, Fixed, Operands};
use super::{Function, MANY, Parameter};
use crate::code;
use crate::expr::EvalContext;
use crate::expr::node::{Call, Compiled, Node};
use crate::value::{Type, Value};

const COMPARISON: Typing = Alike((2, 2), Some(Type::Boolean));
const CONNECTIVE: Typing = Operands((1, MANY), Parameter::Boolean, code::LOGIC_ON_NON_BOOLEAN);

pub const FUNCTIONS: &[Function] = &[
    Function::operator("=", COMPARISON, |call| comparison(call, Ordering::is_eq)),
    Function::operator("<>", COMPARISON, |call| comparison(call, Ordering::is_ne)),
    Function::operator("<", COMPARISON, |call| comparison(call, Ordering::is_lt)),
    Function::operator("<=", COMPARISON, |call| comparison(call, Ordering::is_le)),
    Function::operator(">", COMPARISON, |call| comparison(call, Ordering::is_gt)),
    Function::operator(">=", COMPARISON, |call| comparison(call, Ordering::is_ge)),
    Function::operator("<=>", COMPARISON, |call| {
        let [a, b] = call.nodes();
        Ok(Node::test(move |row, cx| Some(a.get(row, cx) == b.get(row, cx))))
    }),
    Function::operator("between", Alike((3, 3), Some(Type::Boolean)), between),
    Function::operator("in", Alike((2, MANY), Some(Type::Boolean)), is_in),
    Function::operator("is_null", Fixed(&[Parameter::Any], 1, Type::Boolean), |call| {
        let [a] = call.nodes();
        Ok(Node::test(move |row, cx| Some(a.get(row, cx).is_null())))
    }),
    Function::operator(
        "not",
        Operands((1, 1), Parameter::Boolean, code::NOT_ON_NON_BOOLEAN),
        |call| {
            let [a] = call.nodes();
            Ok(Node::test(move |row, cx| a.truth(row, cx).map(|truth| !truth)))
        },
    ),
    Function::operator("and", CONNECTIVE, |call| connective(call, false)),
    Function::operator("or", CONNECTIVE, |call| connective(call, true)),
    Function::operator("case", Branches, case),
    Function::named("if(condition, a, b)", "a if the condition is TRUE, else b", Branches, case),
    Function::named(
        "coalesce(a, …)",
        "The first argument that is not NULL",
        Alike((1, MANY), None),
        |call| Ok(Node::compute(move |row, cx| present(&call, row, cx).next())),
    ),
    Function::named("nullif(a, b)", "NULL if a equals b, else a", Alike((2, 2), None), |call| {
        call.binary(|a, b| (a != b).then(|| a.clone()))
    }),
    Function::named(
        "greatest(a, …)",
        "The greatest argument; NULLs are skipped",
        Alike((1, MANY), None),
        |call| Ok(Node::compute(move |row, cx| first_most(&call, row, cx, Ordering::Greater))),
    ),
    Function::named(
        "least(a, …)",
        "The least argument; NULLs are skipped",
        Alike((1, MANY), None),
        |call| Ok(Node::compute(move |row, cx| first_most(&call, row, cx, Ordering::Less))),
    ),
];

#[inline(always)]
fn compare(a: &Value, b: &Value, holds: impl Fn(&Value, &Value) -> bool) -> Option<bool> {
    (!a.is_null() && !b.is_null()).then(|| holds(a, b))
}

/// AND, which FALSE decides, or OR, which TRUE decides. Later operands are then not computed.
#[inline(always)]
fn decide(truths: impl IntoIterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let mut result = Some(!decisive);
    for truth in truths {
        match truth {
            None => result = None,
            Some(truth) if truth == decisive => return Some(decisive),
            Some(_) => {}
        }
    }
    result
}

fn comparison(call: Call, holds: impl Fn(Ordering) -> bool + Send + Sync + 'static) -> Compiled {
    let [a, b] = call.nodes();
    if matches!(call.types[0], Type::Int | Type::Long) || call.types[0].is_temporal() {
        if let (Node::Column(column), Some(b)) = (&a, b.constant().and_then(Value::as_integer)) {
            let column = *column;
            return Ok(Node::test(move |row, _| Some(holds(row[column].as_integer()?.cmp(&b)))));
        }
        return Ok(Node::test(move |row, cx| {
            let (a, b) = (a.integer(row, cx), b.integer(row, cx));
            Some(holds(a?.cmp(&b?)))
        }));
    }
    Ok(Node::test(move |row, cx| compare(&a.get(row, cx), &b.get(row, cx), |a, b| holds(a.cmp(b)))))
}

fn connective(call: Call, decisive: bool) -> Compiled {
    Ok(Node::test(move |row, cx| decide(call.args.iter().map(|arg| arg.truth(row, cx)), decisive)))
}

fn between(call: Call) -> Compiled {
    let [value, low, high] = call.nodes();
    Ok(Node::test(move |row, cx| {
        let value = value.get(row, cx);
        let above = compare(&value, &low.get(row, cx), |a, b| a >= b);
        decide([above, compare(&value, &high.get(row, cx), |a, b| a <= b)], false)
    }))
}

fn is_in(mut call: Call) -> Compiled {
    let value = call.args.remove(0);
    let constants: HashSet<Value> = call.args.iter().filter_map(Node::constant).cloned().collect();
    call.args.retain(|item| item.constant().is_none());
    let if_absent = (!constants.contains(&Value::Null)).then_some(false);
    Ok(Node::test(move |row, cx| match &*value.get(row, cx) {
        Value::Null => None,
        value if constants.contains(value) => Some(true),
        value => {
            let equal = |item: &Node| compare(value, &item.get(row, cx), |a, b| a == b);
            decide(call.args.iter().map(equal).chain([if_absent]), true)
        }
    }))
}

fn case(call: Call) -> Compiled {
    fn chosen<'a>(call: &'a Call, row: &[Value], cx: &EvalContext) -> Option<&'a Node> {
        call.args.chunks(2).find_map(|branch| match branch {
            [condition, result] => (condition.truth(row, cx) == Some(true)).then_some(result),
            otherwise => otherwise.first(),
        })
    }
    Ok(match call.result {
        Type::Timestamp => {
            Node::Timestamp(Arc::new(move |row, cx| chosen(&call, row, cx)?.integer(row, cx)))
        }
        _ => Node::compute(move |row, cx| Some(chosen(&call, row, cx)?.get(row, cx).into_owned())),
    })
}

/// The arguments that are not NULL.
fn present(call: &Call, row: &[Value], cx: &EvalContext) -> impl Iterator<Item = Value> {
    call.args.iter().map(|arg| arg.get(row, cx).into_owned()).filter(|value| !value.is_null())
}

fn first_most(call: &Call, row: &[Value], cx: &EvalContext, direction: Ordering) -> Option<Value> {
    present(call, row, cx)
        .reduce(|most, next| if next.cmp(&most) == direction { next } else { most })
}
