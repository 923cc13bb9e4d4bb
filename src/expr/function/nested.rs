//! Building arrays, maps and rows, and reading their parts.

use regex_automata::meta::Regex;

use super::Parameter::{Text, Whole};
use super::Typing::{Custom, Given};
use super::{Function, Resolved, cast, fixed, matching, widest};
use crate::expr::node::{Call, Compiled, Node};
use crate::expr::pattern::Pattern;
use crate::value::{Column, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::operator("array", Custom(array_types), |call| gather(call, Value::array)),
    Function::operator("map", Custom(map_types), |call| {
        gather(call, |parts| Value::Map([].into()).with_parts(parts))
    }),
    Function::named(
        "row(a, …)",
        "A ROW of these values. A field that is a column or another field keeps its name",
        Custom(|types| {
            let fields = types.iter().zip(0..).map(|(ty, at)| Column::new(format!("_c{at}"), *ty));
            Some((types.into(), Type::row(fields.collect())))
        }),
        |call| gather(call, Value::row),
    ),
    Function::operator(
        "field",
        Given(|types, _| matches!(types, [Type::Row(_), Type::Int])),
        field,
    ),
    Function::operator("subscript", Custom(subscript_types), subscript),
    Function::operator(
        "cast",
        Given(|types, to| matches!(types, [from] if cast::is_allowed(*from, to))),
        cast::to_nested,
    ),
    Function::named(
        "cardinality(x)",
        "How many elements an array has, or how many keys a map",
        Custom(|types| {
            matches!(types, [Type::Array(_) | Type::Map(_) | Type::Null])
                .then(|| (types.into(), Type::Int))
        }),
        |call| {
            call.unary(|it| {
                let count = it.entries().map_or(it.parts()?.len(), <[_]>::len);
                Some(Value::Int(count.try_into().ok()?))
            })
        },
    ),
    Function::named(
        "map_keys(map)",
        "An array of its keys",
        Custom(|types| of_map(types, |[key, _]| key.clone())),
        |call| each_entry(call, |[key, _]| key.clone()),
    ),
    Function::named(
        "map_values(map)",
        "An array of its values",
        Custom(|types| of_map(types, |[_, value]| value.clone())),
        |call| each_entry(call, |[_, value]| value.clone()),
    ),
    Function::named(
        "map_entries(map)",
        "An array of ROW<key, value>",
        Custom(|types| of_map(types, |entry| Type::row(entry.to_vec()).into())),
        |call| each_entry(call, |entry| Value::row(entry.clone())),
    ),
    Function::named(
        "map_from_arrays(keys, values)",
        "The map of those keys to those values; NULL if their numbers differ",
        Custom(zipped_types),
        |call| call.binary(zipped),
    ),
    Function::named(
        "map_union(map, …)",
        "All their entries; where they share a key, the last one's",
        Custom(|types| match widest(types.iter().copied()).ok()? {
            wide @ Type::Map(_) => Some((vec![wide; types.len()], wide)),
            _ => None,
        }),
        |call| {
            Ok(Node::compute(move |row, cx| {
                let mut parts = Vec::new();
                for map in &call.args {
                    parts.extend_from_slice(map.get(row, cx).parts()?);
                }
                Some(Value::Map([].into()).with_parts(parts))
            }))
        },
    ),
    Function::named(
        "split(s, separator)",
        "An array of the parts between separators; with '' as the separator, of the characters",
        Custom(|types| Some((fixed(&[Text, Text], 2, types)?, Type::array(Type::String)))),
        |call| {
            call.binary(|text, separator| {
                let (text, separator) = (text.as_str()?, separator.as_str()?);
                let is_part = |part: &&str| !(part.is_empty() && separator.is_empty());
                let parts = text.split(separator).filter(|_| !text.is_empty()).filter(is_part);
                Some(Value::array(parts.map(Value::from)))
            })
        },
    ),
    Function::named(
        "str_to_map(s[, between_pairs, after_key])",
        "The map of text such as 'a=1,b=2'. Both separators are regular expressions",
        Custom(pairs_types),
        |call| str_to_map(call, matching::regex, true),
    ),
];

fn array_types(types: &[Type]) -> Option<Resolved> {
    let wide = widest(types.iter().copied()).ok()?;
    Some((vec![wide; types.len()], Type::array(wide)))
}

fn map_types(types: &[Type]) -> Option<Resolved> {
    let (entries, []) = types.as_chunks::<2>() else { return None };
    let [key, value] = [0, 1].map(|side| widest(entries.iter().map(|entry| entry[side])).ok());
    Some(([key?, value?].repeat(entries.len()), Type::map(key?, value?)))
}

pub(super) fn zipped_types(types: &[Type]) -> Option<Resolved> {
    let [Type::Array([key]), Type::Array([value])] = *types else { return None };
    Some((types.into(), Type::map(key.clone(), value.clone())))
}

pub(super) fn zipped(keys: &Value, values: &Value) -> Option<Value> {
    let (keys, values) = (keys.parts()?, values.parts()?);
    let entries = keys.iter().cloned().zip(values.iter().cloned());
    (keys.len() == values.len()).then(|| Value::map(entries))
}

fn subscript_types(types: &[Type]) -> Option<Resolved> {
    match *types {
        [array @ Type::Array([element]), index] => {
            Some((vec![array, Whole.take(index)?], element.ty))
        }
        [map @ Type::Map([key, value]), wanted] => {
            let wide = key.ty.widest(wanted)?;
            let map = if wide == key.ty { map } else { Type::map(wide, value.clone()) };
            Some((vec![map, wide], value.ty))
        }
        _ => None,
    }
}

/// For a function that makes an element of each of a map's entries.
fn of_map(types: &[Type], element: fn(&[Column; 2]) -> Column) -> Option<Resolved> {
    let [Type::Map(entry)] = types else { return None };
    Some((types.into(), Type::array(element(entry))))
}

fn each_entry(call: Call, element: fn(&[Value; 2]) -> Value) -> Compiled {
    call.unary(move |map| Some(Value::array(map.entries()?.iter().map(element))))
}

fn gather(call: Call, build: fn(Vec<Value>) -> Value) -> Compiled {
    Ok(Node::compute(move |row, cx| {
        Some(build(call.args.iter().map(|arg| arg.get(row, cx).into_owned()).collect()))
    }))
}

fn field(call: Call) -> Compiled {
    let index = call.args[1].constant().and_then(Value::as_integer).map(|index| index as usize);
    let fits =
        |index: &usize| call.types[0].parts().get(*index).map(|it| it.ty) == Some(call.result);
    let index = index.filter(fits).ok_or("its ROW has no such field")?;
    match call.args[0] {
        Node::Column(column) => Ok(Node::Field(column, index)),
        _ => call.unary(move |row| row.parts()?.get(index).cloned()),
    }
}

fn subscript(call: Call) -> Compiled {
    if let Type::Map(_) = call.types[0] {
        return call.binary(|map, wanted| {
            let entry = map.entries()?.iter().find(|[key, _]| key == wanted && !key.is_null());
            Some(entry?[1].clone())
        });
    } else if call.args[1].constant().and_then(Value::as_long).is_some_and(|index| index < 1) {
        return Err("an array's elements are numbered from 1".into());
    }
    call.binary(|array, index| {
        array.parts()?.get(usize::try_from(index.as_long()?).ok()?.checked_sub(1)?).cloned()
    })
}

pub(super) fn pairs_types(types: &[Type]) -> Option<Resolved> {
    let wanted = fixed(&[Text, Text, Text], 1, types).filter(|_| types.len() != 2)?;
    Some((wanted, Type::map(Type::String, Type::String)))
}

/// With `empty_is_key`, the text '' has one key, which is ''.
pub(super) fn str_to_map(
    call: Call,
    regex: fn(&str) -> Result<Regex, String>,
    empty_is_key: bool,
) -> Compiled {
    let [text, between, after] = call.or_default(1, ",".into()).or_default(2, "=".into()).nodes();
    let (between, after) = (Pattern::new(between, regex)?, Pattern::new(after, regex)?);
    Ok(Node::compute(move |row, cx| {
        let text = text.get(row, cx);
        let text = text.as_str()?;
        let mut pairs: Vec<&str> =
            between.apply(row, cx, |it| Some(it.split(text).map(|at| &text[at]).collect()))?;
        // As in Flink, empty pairs at the end are none.
        while !(empty_is_key && text.is_empty()) && pairs.pop_if(|pair| pair.is_empty()).is_some() {
        }
        after.apply(row, cx, |after| {
            Some(Value::map(pairs.iter().map(|pair| match after.find(pair) {
                Some(at) => (pair[..at.start()].into(), pair[at.end()..].into()),
                None => ((*pair).into(), Value::Null),
            })))
        })
    }))
}
