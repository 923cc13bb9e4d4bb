//! The grammar's actions for strings, bytes and intervals.

use super::super::ast::*;
use super::super::{Diagnostic, MAX_DURATION_DAYS, Result, Span, parameters};
use super::Builder;
use crate::code;

impl Builder<'_> {
    pub fn string(&mut self, start: usize, end: usize) -> Result<Name> {
        let span = Span::new(start, end);
        let quote = char::from(self.text.as_bytes()[end - 1]);
        let (prefix, mut rest) = self.text[start..end - 1].split_once(quote).unwrap_or_default();
        let has_escapes =
            prefix.eq_ignore_ascii_case("e") || prefix.is_empty() && self.dialect == Dialect::Cql;
        let mut text = String::with_capacity(rest.len());
        let mut odd_escape = false;
        while let Some(c) = rest.chars().next() {
            let (c, length) = match c {
                '\\' if prefix.ends_with('&') => code_point(rest).ok_or_else(|| {
                    let message = "a backslash here does not start the code of a character";
                    Diagnostic::error(code::SYNTAX, span, message)
                        .help(r"write \00E9 or \+01F600, and \\ for a backslash")
                })?,
                '\\' if !prefix.is_empty()
                    && has_escapes
                    && let Some(it) = c_escape(rest) =>
                {
                    it
                }
                '\\' if has_escapes => match escape(rest) {
                    Escape::Known(c, length) => (c, length),
                    Escape::Unknown(c) => {
                        odd_escape = true;
                        (c, 1 + c.len_utf8())
                    }
                    Escape::HalfPair => {
                        let message = "a `\\u` escape here is half of a surrogate pair";
                        return Err(Diagnostic::error(code::SYNTAX, span, message));
                    }
                },
                _ if c == quote => (c, 2),
                _ => (c, c.len_utf8()),
            };
            text.push(c);
            rest = &rest[length..];
        }
        if text.contains(parameters::OPENING) {
            let message = "inside quotes, `${param:…}` is just text";
            let help = "write it without quotes; for a part of a property's value, \
                        SET name = ${param:NAME} and write ${conf:name} there";
            self.warnings.push(Diagnostic::warning(span, message).help(help));
        }
        if odd_escape {
            let message = "a backslash in this string starts no escape, and is dropped";
            let help = "write `\\\\` for a backslash, or use a raw string: r'…'";
            self.warnings.push(Diagnostic::warning(span, message).help(help));
        }
        Ok(Name { text, span })
    }

    /// A string as a value. In SQL, `"…"` is more likely meant as a name.
    pub fn string_literal(&self, string: Name) -> Result<ExprKind> {
        if self.dialect == Dialect::Sql && self.text[string.span.start..].starts_with('"') {
            let message = "double quotes have no meaning in a SQL expression";
            let help = "write a string as '…', and a name as `…`";
            return Err(Diagnostic::error(code::SYNTAX, string.span, message).help(help));
        }
        Ok(ExprKind::String(string.text))
    }

    /// `x'…'`.
    pub fn bytes(&self, start: usize, end: usize) -> Result<ExprKind> {
        let digits = &self.text[start + 2..end - 1];
        let byte = |at| hex(digits, at, 2).and_then(|code| u8::try_from(code).ok());
        let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
        bytes.map(ExprKind::Bytes).ok_or_else(|| {
            let message = "each byte here must be two hexadecimal digits";
            Diagnostic::error(code::SYNTAX, Span::new(start, end), message)
        })
    }
}

/// The number that `length` hexadecimal digits from `at` on make.
fn hex(text: &str, at: usize, length: usize) -> Option<u32> {
    let digits = text.get(at..at + length).filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 16).ok()
}

/// Reads an escape of `U&'…'`: the character, and the bytes that stood for it.
fn code_point(text: &str) -> Option<(char, usize)> {
    if text.starts_with(r"\\") {
        return Some(('\\', 2));
    } else if text.starts_with(r"\+") {
        return Some((char::from_u32(hex(text, 2, 6)?)?, 8));
    }
    let unit = |at: usize| {
        hex(text.get(at..)?.strip_prefix('\\')?, 0, 4).and_then(|it| u16::try_from(it).ok())
    };
    let c = char::decode_utf16(std::iter::once(unit(0)?).chain(unit(5))).next()?.ok()?;
    Some((c, 5 * c.len_utf16()))
}

/// Reads an escape that `E'…'` has and CQL's strings lack.
fn c_escape(text: &str) -> Option<(char, usize)> {
    let coded = |length| Some((char::from_u32(hex(text, 2, length)?)?, 2 + length));
    match text.as_bytes().get(1)? {
        b'f' => Some(('\u{c}', 2)),
        b'x' => coded(2).or_else(|| coded(1)),
        b'U' => coded(8),
        _ => None,
    }
}

enum Escape {
    /// The character, and the bytes that stood for it.
    Known(char, usize),
    Unknown(char),
    HalfPair,
}

/// Reads the escape whose backslash `text` starts with.
fn escape(text: &str) -> Escape {
    let unit = |at: usize| {
        hex(text.get(at..)?.strip_prefix("\\u")?, 0, 4).and_then(|it| u16::try_from(it).ok())
    };
    if let Some(first) = unit(0) {
        return match char::decode_utf16(std::iter::once(first).chain(unit(6))).next() {
            Some(Ok(c)) => Escape::Known(c, 6 * c.len_utf16()),
            _ => Escape::HalfPair,
        };
    }
    if let [_, a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] = *text.as_bytes() {
        return Escape::Known(char::from((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0')), 4);
    }
    match text[1..].chars().next().expect("the lexer keeps a backslash with what follows") {
        'n' => Escape::Known('\n', 2),
        'r' => Escape::Known('\r', 2),
        't' => Escape::Known('\t', 2),
        'b' => Escape::Known('\u{8}', 2),
        '0' => Escape::Known('\0', 2),
        'Z' => Escape::Known('\u{1a}', 2),
        c @ ('\\' | '\'' | '"') => Escape::Known(c, 2),
        // LIKE reads these.
        '%' | '_' => Escape::Known('\\', 1),
        c => Escape::Unknown(c),
    }
}

/// The units of a duration, from the longest, with their milliseconds.
pub const UNITS: [(&str, i64); 5] = [
    ("DAY", 86_400_000),
    ("HOUR", 3_600_000),
    ("MINUTE", 60_000),
    ("SECOND", 1000),
    ("MILLISECOND", 1),
];

pub fn duration(parts: &[(Count, Name)]) -> Result<Duration> {
    let span = Span::new(parts[0].0.span.start, parts[parts.len() - 1].1.span.end);
    let mut millis = 0i64;
    for (count, unit) in parts {
        let Some((_, length)) = UNITS.iter().find(|(name, _)| is_unit(unit, name)) else {
            let error =
                Diagnostic::error(code::SYNTAX, unit.span, format!("`{unit}` is no unit of time"));
            return Err(error.help("the units are DAYS, HOURS, MINUTES, SECONDS and MILLISECONDS"));
        };
        millis = millis.saturating_add(length.saturating_mul(count.value.cast_signed()));
    }
    Ok(Duration { millis: limited(millis, span)?, span })
}

fn limited(millis: i64, span: Span) -> Result<i64> {
    if millis > MAX_DURATION_DAYS * UNITS[0].1 {
        let message = format!("a duration is limited to {MAX_DURATION_DAYS} days");
        return Err(Diagnostic::error(code::WINDOW, span, message));
    }
    Ok(millis)
}

/// The units of `INTERVAL '…' unit` beyond `UNITS`, with their months.
const MONTHS: [(&str, i64); 6] = [
    ("MILLENNIUM", 12_000),
    ("CENTURY", 1200),
    ("DECADE", 120),
    ("YEAR", 12),
    ("QUARTER", 3),
    ("MONTH", 1),
];

/// The fields that `unit TO unit` can run over, each with what is written before it.
const FIELDS: [&[(&str, char, i64)]; 2] = [
    &[("YEAR", ' ', 12), ("MONTH", '-', 1)],
    &[
        ("DAY", ' ', 86_400_000),
        ("HOUR", ' ', 3_600_000),
        ("MINUTE", ':', 60_000),
        ("SECOND", ':', 1000),
    ],
];

fn is_unit(word: &Name, unit: &str) -> bool {
    word.text.strip_suffix(['s', 'S']).unwrap_or(&word.text).eq_ignore_ascii_case(unit)
}

/// `INTERVAL [-] 'text' first [TO last]`.
pub fn interval(
    span: Span,
    negated: bool,
    text: Name,
    (first, last): (Name, Option<Name>),
) -> Result<ExprKind> {
    let fields = fields(&first, last.as_ref())?;
    let written = text.text.trim();
    let digits = written.strip_prefix(['-', '+']).unwrap_or(written);
    let Some(size) = interval_size(digits, &fields) else {
        let later = fields[1..].iter().map(|(_, before, _)| format!("{before}05"));
        let help = format!("write it like '1{}'", later.collect::<String>());
        let message = "this text does not fit the interval's units";
        return Err(Diagnostic::error(code::SYNTAX, text.span, message).help(help));
    };
    let sign = if negated != written.starts_with('-') { -1 } else { 1 };
    let in_months = MONTHS.iter().any(|(unit, _)| is_unit(&first, unit));
    match i32::try_from(size) {
        Ok(months) if in_months && months <= 120_000 => Ok(ExprKind::Months(sign * months)),
        _ if in_months => {
            Err(Diagnostic::error(code::WINDOW, span, "an interval is limited to 10000 years"))
        }
        _ => Ok(ExprKind::Interval(Duration {
            millis: i64::from(sign) * limited(size, span)?,
            span,
        })),
    }
}

/// `INTERVAL 1 HOUR 30 MINUTES`, or a count of one longer unit.
pub fn counted_interval(parts: &[(Count, Name)]) -> Result<ExprKind> {
    match parts {
        [(count, unit)] if UNITS.iter().all(|(name, _)| !is_unit(unit, name)) => {
            let text = Name { text: count.value.to_string(), span: count.span };
            interval(Span::new(count.span.start, unit.span.end), false, text, (unit.clone(), None))
        }
        _ => duration(parts).map(ExprKind::Interval),
    }
}

/// `INTERVAL times unit`, which is `times * INTERVAL '1' unit`.
pub fn multiplied_interval(times: Expr, unit: Name) -> Result<ExprKind> {
    let span = unit.span;
    let one = interval(span, false, Name { text: "1".into(), span }, (unit, None))?;
    Ok(ExprKind::Operator("*", vec![times, super::node(span.start, one, span.end)?]))
}

fn fields(first: &Name, last: Option<&Name>) -> Result<Vec<(&'static str, char, i64)>> {
    let Some(last) = last else {
        let mut all = MONTHS.into_iter().chain([("WEEK", 7 * UNITS[0].1)]).chain(UNITS);
        let (unit, size) = all.find(|(unit, _)| is_unit(first, unit)).ok_or_else(|| {
            Diagnostic::error(code::SYNTAX, first.span, format!("`{first}` is no unit of an interval"))
                .help("the units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND and MILLISECOND")
        })?;
        return Ok(vec![(unit, ' ', size)]);
    };
    let range = |fields: &[(&'static str, char, i64)]| {
        let place = |word| fields.iter().position(|(unit, ..)| is_unit(word, unit));
        let (from, to) = (place(first)?, place(last)?);
        (from < to).then(|| fields[from..=to].to_vec())
    };
    FIELDS.into_iter().find_map(range).ok_or_else(|| {
        let message = format!("an interval cannot go from {first} to {last}");
        Diagnostic::error(code::SYNTAX, last.span, message)
            .help("write YEAR TO MONTH, or two of DAY, HOUR, MINUTE and SECOND in that order")
    })
}

/// The months or milliseconds that the text stands for.
fn interval_size(text: &str, fields: &[(&str, char, i64)]) -> Option<i64> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let (mut rest, mut total) = (text, 0i64);
    if let Some((whole, fraction)) = text.split_once('.') {
        (fields.last()?.0 == "SECOND" && is_number(fraction)).then_some(())?;
        (rest, total) = (whole, format!("{fraction:0<3.3}").parse().ok()?);
    }
    for (index, (_, _, size)) in fields.iter().enumerate() {
        let digits;
        (digits, rest) = match fields.get(index + 1) {
            Some((_, before, _)) => rest.split_once(*before)?,
            None => (rest, ""),
        };
        let count = is_number(digits).then(|| digits.parse().unwrap_or(i64::MAX))?;
        let part = size.saturating_mul(count);
        // Only the first field may be as large as one of the unit before it.
        (index == 0 || part < fields[index - 1].2).then_some(())?;
        total = total.saturating_add(part);
    }
    Some(total)
}
