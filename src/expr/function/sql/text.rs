//! Functions of strings. Positions and lengths count characters, and the first is 1.

use crate::expr::function::Parameter::{Any, Binary, Text, Whole};
use crate::expr::function::Typing::{self, Custom, Fixed};
use crate::expr::function::text::{self, split_chars};
use crate::expr::function::{Function, Resolved, fixed};
use crate::expr::node::{Call, Compiled, MAX_TEXT_BYTES, Node, append, build_text};
use crate::value::{Decimal, Type, UTC, Value};

const OF_TEXT: Typing = Fixed(&[Text], 1, Type::String);
const TRIMMING: Typing = Fixed(&[Text, Text], 1, Type::String);
const COUNTED: Typing = Fixed(&[Text, Whole], 2, Type::String);
const PADDING: Typing = Fixed(&[Text, Whole, Text], 2, Type::String);
const REPLACING: Typing = Fixed(&[Text, Text, Text], 3, Type::String);
const TEST: Typing = Fixed(&[Any], 1, Type::Boolean);
const AFFIX: Typing = Custom(|types| {
    let wanted = fixed(&[Text, Text], 2, types).or_else(|| fixed(&[Binary, Binary], 2, types))?;
    Some((wanted, Type::Boolean))
});

pub const FUNCTIONS: &[Function] = &[
    Function::named(
        "sql_substr(s, from[, n])",
        "n characters, or the rest; a negative from counts from the end, and a negative n gives NULL",
        Fixed(&[Text, Whole, Whole], 2, Type::String),
        |call| {
            call.or_default(2, Value::Long(i64::MAX)).ternary(|s, from, n| {
                Some(
                    text::substr(s.as_str()?, from.as_long()?, n.as_long().filter(|n| *n >= 0)?)
                        .into(),
                )
            })
        },
    ),
    Function::named("left(s, n)", "The first n characters", COUNTED, |call| {
        call.binary(|s, n| Some(split_chars(s.as_str()?, n.as_long()?).0.into()))
    }),
    Function::named("right(s, n)", "The last n characters", COUNTED, |call| {
        call.binary(|s, n| {
            Some(
                split_chars(s.as_str()?, length(s.as_str()?).saturating_sub(n.as_long()?)).1.into(),
            )
        })
    }),
    Function::named(
        "btrim(s[, characters])",
        "Without spaces, or those characters, at either end",
        TRIMMING,
        |call| trim(call, true, true),
    ),
    Function::named(
        "ltrim(s[, characters])",
        "As btrim, but only at the start",
        TRIMMING,
        |call| trim(call, true, false),
    ),
    Function::named("rtrim(s[, characters])", "As btrim, but only at the end", TRIMMING, |call| {
        trim(call, false, true)
    }),
    Function::named(
        "sql_lpad(s, n, fill)",
        "Filled on the left, or cut, to n characters; NULL if n is negative or fill is empty",
        PADDING,
        |call| pad(call, true),
    ),
    Function::named("sql_rpad(s, n, fill)", "As lpad, but filled on the right", PADDING, |call| {
        pad(call, false)
    }),
    Function::named(
        "initcap(s)",
        "Each run of ASCII letters and digits with a capital, and the rest in lower case",
        OF_TEXT,
        |call| call.unary(|s| Some(initcap(s.as_str()?).as_str().into())),
    ),
    Function::named("reverse(s)", "From its end to its start", OF_TEXT, |call| {
        call.unary(|s| Some(Value::String(s.as_str()?.chars().rev().collect())))
    }),
    Function::named("repeat(s, n)", "n times over", COUNTED, |call| {
        call.binary(|s, n| {
            let (s, n) = (s.as_str()?, n.as_long()?.max(0) as usize);
            (s.len().checked_mul(n)? <= MAX_TEXT_BYTES).then(|| s.repeat(n).as_str().into())
        })
    }),
    Function::named(
        "sql_replace(s, from, to)",
        "With every occurrence of from replaced; '' occurs around each character",
        REPLACING,
        |call| call.ternary(|s, from, to| text::replace(s.as_str()?, from.as_str()?, to.as_str()?)),
    ),
    Function::named(
        "translate(s, from, to)",
        "Each character of from becomes the one at its place in to, or is dropped",
        REPLACING,
        |call| {
            call.ternary(|s, from, to| {
                Some(translate(s.as_str()?, from.as_str().unwrap_or(""), to.as_str().unwrap_or("")))
            })
        },
    ),
    Function::named(
        "overlay(s PLACING new FROM at[ FOR n])",
        "With new in place of n characters, or of as many as it has",
        Fixed(&[Text, Text, Whole, Whole], 3, Type::String),
        overlay,
    ),
    Function::named(
        "locate(part, s[, from])",
        "The position of the first occurrence, or 0",
        Fixed(&[Text, Text, Whole], 2, Type::Int),
        |call| {
            call.or_default(2, Value::Long(1)).ternary(|part, s, from| {
                Some(Value::Int(instr(s.as_str()?, part.as_str()?, from.as_long()?.max(1), 1)))
            })
        },
    ),
    Function::named(
        "sql_instr(s, part[, from[, nth]])",
        "The position of the nth occurrence, or 0; a negative from searches backwards",
        Fixed(&[Text, Text, Whole, Whole], 2, Type::Int),
        |call| {
            let [s, part, from, nth] =
                call.or_default(2, Value::Long(1)).or_default(3, Value::Long(1)).nodes();
            Ok(Node::compute(move |row, cx| {
                let (s, part, nth) =
                    (s.get(row, cx), part.get(row, cx), nth.integer(row, cx).filter(|it| *it > 0)?);
                Some(Value::Int(instr(
                    s.as_str()?,
                    part.as_str()?,
                    from.integer(row, cx)?,
                    nth as usize,
                )))
            }))
        },
    ),
    Function::named(
        "startswith(s, start)",
        "Whether a string, or BYTES, starts so",
        AFFIX,
        |call| call.binary(|s, start| Some(Value::Boolean(bytes(s)?.starts_with(bytes(start)?)))),
    ),
    Function::named("endswith(s, end)", "Whether it ends so", AFFIX, |call| {
        call.binary(|s, end| Some(Value::Boolean(bytes(s)?.ends_with(bytes(end)?))))
    }),
    Function::named(
        "concat_ws(separator, s, …)",
        "The strings that are not NULL, with separators",
        Custom(all_text),
        concat_ws,
    ),
    Function::named(
        "split_index(s, separator, n)",
        "The nth part, from 0, or NULL; the separator may be a character's code",
        Custom(|types| {
            let forms: [&[_]; 2] = [&[Text, Text, Whole], &[Text, Whole, Whole]];
            Some((forms.iter().find_map(|form| fixed(form, 3, types))?, Type::String))
        }),
        |call| call.ternary(split_index),
    ),
    Function::named(
        "ascii(s)",
        "The code of its first character, or 0",
        Fixed(&[Text], 1, Type::Int),
        |call| call.unary(|s| Some(Value::Int(s.as_str()?.chars().next().map_or(0, |c| c as i32)))),
    ),
    Function::named(
        "chr(n)",
        "The character whose code is n modulo 256; '' if n is negative",
        Fixed(&[Whole], 1, Type::String),
        |call| {
            call.unary(|n| {
                n.as_long().map(|n| {
                    Value::String((n >= 0).then_some(char::from(n as u8)).into_iter().collect())
                })
            })
        },
    ),
    Function::named("is_alpha(s)", "Whether it has letters, and nothing else", TEST, |call| {
        test(call, |s| s.chars().all(char::is_alphabetic))
    }),
    Function::named("is_digit(s)", "Whether it has digits, and nothing else", TEST, |call| {
        test(call, |s| s.bytes().all(|byte| byte.is_ascii_digit()))
    }),
    Function::named("is_decimal(s)", "Whether it is a number", TEST, |call| {
        test(call, |s| s.trim_ascii().parse::<Decimal>().is_ok())
    }),
];

fn all_text(types: &[Type]) -> Option<Resolved> {
    Some((fixed(&vec![Text; types.len()], 1, types)?, Type::String))
}

fn length(s: &str) -> i64 {
    s.chars().count() as i64
}

pub(super) fn bytes(value: &Value) -> Option<&[u8]> {
    value.as_str().map(str::as_bytes).or(value.as_bytes())
}

/// Of any value's text. FALSE for NULL and for ''.
fn test(call: Call, holds: fn(&str) -> bool) -> Compiled {
    call.unary(move |value| {
        let text = value.to_text(&UTC);
        Some(Value::Boolean(!text.is_empty() && holds(&text)))
    })
}

fn trim(call: Call, at_start: bool, at_end: bool) -> Compiled {
    call.or_default(1, " ".into()).binary(move |s, characters| {
        let (s, characters) = (s.as_str()?, characters.as_str()?);
        let s = s.trim_start_matches(|c| at_start && characters.contains(c));
        Some(s.trim_end_matches(|c| at_end && characters.contains(c)).into())
    })
}

fn pad(call: Call, left: bool) -> Compiled {
    call.or_default(2, " ".into()).ternary(move |s, n, fill| {
        let (n, fill) =
            (n.as_long().filter(|n| *n >= 0)?, fill.as_str().filter(|it| !it.is_empty())?);
        text::padded(s.as_str()?, n, fill, left)
    })
}

fn initcap(s: &str) -> String {
    let mut in_word = false;
    let cased = |c: char| match std::mem::replace(&mut in_word, c.is_ascii_alphanumeric()) {
        true => c.to_ascii_lowercase(),
        false => c.to_ascii_uppercase(),
    };
    s.chars().map(cased).collect()
}

fn translate(s: &str, from: &str, to: &str) -> Value {
    let translated = |c: char| match from.chars().position(|other| other == c) {
        Some(place) => to.chars().nth(place),
        None => Some(c),
    };
    Value::String(s.chars().filter_map(translated).collect())
}

fn overlay(call: Call) -> Compiled {
    let ([s, new, at], count) = (call.nodes(), call.args.get(3).cloned());
    Ok(Node::compute(move |row, cx| {
        let (s, new, at) = (s.get(row, cx), new.get(row, cx), at.integer(row, cx)?);
        let (s, new) = (s.as_str()?, new.as_str()?);
        let count = count.as_ref().map_or(Some(length(new)), |count| count.integer(row, cx))?;
        if !(1..=length(s)).contains(&at) {
            return Some(s.into());
        }
        let (before, rest) = split_chars(s, at - 1);
        build_text(|out| {
            [before, new, split_chars(rest, count).1].iter().try_for_each(|it| append(out, it))
        })
    }))
}

/// Occurrences may overlap.
fn instr(s: &str, part: &str, from: i64, nth: usize) -> i32 {
    let position = |at: usize| length(&s[..at]) as i32 + 1;
    let found = match from {
        0 => None,
        _ if part.is_empty() => Some(0),
        1.. => {
            let find = |start: usize| Some(start + s[start..].find(part)?);
            let next = |at: &usize| find(s.ceil_char_boundary(at + 1));
            std::iter::successors(find(split_chars(s, from - 1).0.len()), next).nth(nth - 1)
        }
        _ => {
            let first = split_chars(s, length(s) + from + 1).0.rfind(part);
            let next = |at: &usize| s[..s.floor_char_boundary(at + part.len() - 1)].rfind(part);
            std::iter::successors(first, next).nth(nth - 1)
        }
    };
    found.map_or(0, position)
}

fn concat_ws(call: Call) -> Compiled {
    Ok(Node::compute(move |row, cx| {
        let separator = call.args[0].get(row, cx);
        let separator = separator.as_str()?;
        let parts = call.args[1..].iter().map(|arg| arg.get(row, cx)).filter(|it| !it.is_null());
        build_text(|out| {
            parts.enumerate().try_for_each(|(index, part)| {
                append(out, if index > 0 { separator } else { "" })?;
                append(out, part.as_str()?)
            })
        })
    }))
}

fn split_index(s: &Value, separator: &Value, n: &Value) -> Option<Value> {
    let (s, n) = (s.as_str().filter(|s| !s.is_empty())?, usize::try_from(n.as_long()?).ok()?);
    let part = match separator {
        Value::Long(code) => s.split(char::from(u8::try_from(*code).ok()?)).nth(n),
        _ => match separator.as_str()? {
            "" => s.split(char::is_whitespace).nth(n),
            // Searching for a byte needs no preparing.
            separator if let [byte] = *separator.as_bytes() => {
                let mut ends = memchr::memchr_iter(byte, s.as_bytes());
                let start = n.checked_sub(1).map_or(Some(0), |it| Some(ends.nth(it)? + 1))?;
                s.get(start..ends.next().unwrap_or(s.len()))
            }
            separator => s.split(separator).nth(n),
        },
    };
    part.map(Value::from)
}
