//! `printf`, with the conversions of Java's formatter that numbers and strings need.

use std::sync::LazyLock;

use regex::Regex;

use crate::expr::function::Typing::Custom;
use crate::expr::function::text::split_chars;
use crate::expr::function::{Function, cast};
use crate::expr::node::{Node, append, build_text};
use crate::value::{Decimal, Type, Value, Zone};

pub const FUNCTIONS: &[Function] = &[Function::named(
    "printf(format, x, …)",
    "The arguments by a Java format of %s, %d, %f, %e, %x, %o, %b and %c; NULL if they do not fit it",
    Custom(|types| {
        matches!(types, [Type::String | Type::Null, ..]).then(|| (types.into(), Type::String))
    }),
    |call| {
        Ok(Node::compute(move |row, cx| {
            let args: Vec<Value> =
                call.args.iter().map(|arg| arg.get(row, cx).into_owned()).collect();
            build_text(|out| write(args[0].as_str()?, &args[1..], &call.zone, out))
        }))
    },
)];

/// What follows a `%`: an argument's number, flags, a width, a precision and a letter.
static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:([0-9]{1,4})\$)?([-+ 0,]*)([0-9]{1,4})?(?:\.([0-9]{1,4}))?([a-zA-Z%])";
    Regex::new(pattern).expect("the pattern is valid")
});

fn write(mut format: &str, args: &[Value], zone: &Zone, out: &mut Vec<u8>) -> Option<()> {
    let mut unread = args.iter();
    while let Some((plain, rest)) = format.split_once('%') {
        append(out, plain)?;
        let found = SPECIFIER.captures(rest)?;
        format = &rest[found[0].len()..];
        let number =
            |group: usize| found.get(group).and_then(|it| it.as_str().parse::<usize>().ok());
        let (flags, letter) = (&found[2], found[5].chars().next()?);
        let text = match letter {
            '%' => "%".into(),
            'n' => "\n".into(),
            _ => {
                let value = if let Some(nth) = number(1) {
                    args.get(nth.checked_sub(1)?)
                } else {
                    unread.next()
                };
                convert(value?, letter.to_ascii_lowercase(), flags, number(4), zone)?
            }
        };
        let text = if letter.is_ascii_uppercase() { text.to_uppercase() } else { text };
        let width = number(3).unwrap_or(0);
        let padded = if flags.contains('-') {
            format!("{text:width$}")
        } else if flags.contains('0') && !text.eq_ignore_ascii_case("null") {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+', ' '])));
            format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len()))
        } else {
            format!("{text:>width$}")
        };
        append(out, &padded)?;
    }
    append(out, format)
}

fn convert(
    value: &Value,
    letter: char,
    flags: &str,
    precision: Option<usize>,
    zone: &Zone,
) -> Option<String> {
    let places = precision.unwrap_or(6) as i64;
    let number = match (letter, value) {
        ('b', _) => {
            return Some((!matches!(value, Value::Null | Value::Boolean(false))).to_string());
        }
        ('s' | 'd' | 'f' | 'e' | 'x' | 'o' | 'c', Value::Null) => return Some("null".into()),
        ('s', _) => {
            return Some(
                split_chars(&value.to_text(zone), precision.map_or(i64::MAX, |it| it as i64))
                    .0
                    .into(),
            );
        }
        ('c', Value::Int(code)) => return Some(char::from_u32((*code).try_into().ok()?)?.into()),
        ('x', Value::Int(n)) => return Some(format!("{n:x}")),
        ('x', Value::Long(n)) => return Some(format!("{n:x}")),
        ('o', Value::Int(n)) => return Some(format!("{n:o}")),
        ('o', Value::Long(n)) => return Some(format!("{n:o}")),
        ('d', Value::Int(_) | Value::Long(_)) => value.to_text(zone),
        ('f' | 'e', Value::Float(_) | Value::Double(_) | Value::Decimal(_)) => {
            match cast::to_decimal(value) {
                Some(number) if letter == 'f' => number.rounded(places).to_big().to_plain_string(),
                Some(number) => scientific(&number, places),
                None => return Some(value.to_text(zone)),
            }
        }
        _ => return None,
    };
    Some(with_flags(number, flags))
}

fn scientific(number: &Decimal, places: i64) -> String {
    let exponent = |it: &Decimal| match it.is_zero() {
        true => 0,
        false => it.digits() as i64 - 1 - it.scale(),
    };
    let rounded = number.rounded(places - exponent(number));
    let exponent = exponent(&rounded);
    let (digits, scale) = rounded.to_big().as_bigint_and_exponent();
    let mantissa = bigdecimal::BigDecimal::new(digits, scale + exponent).with_scale(places);
    format!("{}e{exponent:+03}", mantissa.to_plain_string())
}

fn with_flags(mut number: String, flags: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    if flags.contains(',') {
        let end = number.find(['.', 'e']).unwrap_or(number.len());
        (start + 1..end).rev().skip(2).step_by(3).for_each(|at| number.insert(at, ','));
    }
    if let Some(sign) = flags.chars().find(|flag| start == 0 && matches!(flag, '+' | ' ')) {
        number.insert(0, sign);
    }
    number
}
