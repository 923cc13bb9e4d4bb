//! `${param:NAME}`: one literal, whose value comes from outside the script.
//!
//! The grammar decides what kind of literal stands at the place, and the value is read as that
//! kind alone. So no value can change what a statement is.

use super::ast::{Count, Dialect, Duration, Expr, ExprKind, Name};
use super::builder::{self, Builder};
use super::{Diagnostic, Keyword, Result, Span, Token, tokens};
use crate::code;

pub(super) const OPENING: &str = "${param:";

/// Names and values. If a name is repeated, the last value holds.
pub type Parameters<'a> = &'a [(String, String)];

/// The name in `${param:…}`, and its default.
fn name_and_default(token: &str) -> (&str, Option<&str>) {
    let inside = &token[OPENING.len()..token.len() - 1];
    inside.split_once(":-").map_or((inside, None), |it| (it.0, Some(it.1)))
}

/// A warning for each parameter that is given and not used, since a default would hide the slip.
pub fn unused_parameters(text: &str, dialect: Dialect, parameters: Parameters) -> Vec<Diagnostic> {
    let used = || {
        let places = tokens(dialect, text, 0).filter(|(token, _)| *token == Token::Parameter);
        places.map(|(_, span)| name_and_default(&text[span.start..span.end]).0)
    };
    let is_unused = |name: &&String| used().all(|it| it.to_lowercase() != name.to_lowercase());
    let warning = |name: &String| {
        Diagnostic::warning(None, format!("the script has no parameter `{name}`"))
            .suggest(name, used())
    };
    parameters.iter().map(|(name, _)| name).filter(is_unused).map(warning).collect()
}

/// A parameter at one place in the script. Its value could be a password, so no message shows it.
struct Given<'a> {
    name: &'a str,
    value: &'a str,
    span: Span,
}

impl Given<'_> {
    fn refuse(&self, wanted: &str) -> Diagnostic {
        let message = format!("here the parameter `{}` must be {wanted}", self.name);
        Diagnostic::error(code::PROPERTY_TYPE, self.span, message)
    }

    /// The kind of token that all of `text` is, if it is just one.
    fn kind(text: &str) -> Option<Token> {
        let (token, span) = tokens(Dialect::Cql, text, 0).next()?;
        (span == Span::new(0, text.len())).then_some(token)
    }

    /// Runs one of the builder's readers over the value.
    fn read<T>(&self, read: impl FnOnce(&mut Builder) -> Result<T>) -> Option<T> {
        let (text, dialect) = (self.value, Dialect::Cql);
        read(&mut Builder { text, dialect, parameters: &[], warnings: &mut Vec::new() }).ok()
    }

    /// The value as it is, or what its quotes hold. A backslash is never an escape.
    fn text(&self) -> String {
        let inside = self.value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        match inside.filter(|inside| !inside.replace("''", "").contains('\'')) {
            Some(inside) => inside.replace("''", "'"),
            None => self.value.into(),
        }
    }
}

impl<'a> Builder<'a> {
    fn given(&self, start: usize, end: usize) -> Result<Given<'a>> {
        let (name, default) = name_and_default(&self.text[start..end]);
        let span = Span::new(start, end);
        let key = name.to_lowercase();
        let given = self.parameters.iter().rfind(|(name, _)| name.to_lowercase() == key);
        let value = given.map(|(_, value)| value.as_str()).or(default).ok_or_else(|| {
            Diagnostic::error(
                code::PROPERTY_MISSING,
                span,
                format!("the parameter `{name}` has no value"),
            )
            .help(format!("give it one with --param {name}=VALUE"))
        })?;
        Ok(Given { name, value, span })
    }

    /// In an expression: a number, TRUE, FALSE or NULL if the value is just that, or else a string.
    pub fn literal_parameter(&self, start: usize, end: usize) -> Result<ExprKind> {
        let given = self.given(start, end)?;
        let digits = given.value.strip_prefix('-').unwrap_or(given.value);
        // Codes such as 01234 and 10F would lose characters as numbers.
        let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
            || digits.ends_with(char::is_alphabetic);
        Ok(match (Given::kind(given.value), Given::kind(digits)) {
            (Some(Token::Number), _) if !is_code => ExprKind::Number(digits.into()),
            (_, Some(Token::Number)) if !is_code => {
                let number = builder::node(start, ExprKind::Number(digits.into()), end)?;
                ExprKind::Operator("negate", vec![number])
            }
            (Some(Token::Keyword(Keyword::TRUE)), _) => ExprKind::Boolean(true),
            (Some(Token::Keyword(Keyword::FALSE)), _) => ExprKind::Boolean(false),
            (Some(Token::Keyword(Keyword::NULL)), _) => ExprKind::Null,
            _ => ExprKind::String(given.text()),
        })
    }

    /// A key of GROUP BY or ORDER BY, where a bare number would choose a column.
    pub fn key(&self, key: Expr) -> Result<Expr> {
        let is_literal = matches!(key.kind, ExprKind::Number(_) | ExprKind::String(_));
        let written = self.text[key.span.start..].trim_start_matches(['(', ' ']);
        if is_literal && written.starts_with(OPENING) {
            let message = "a parameter stands for a value, and cannot choose a column";
            return Err(Diagnostic::error(code::SYNTAX, key.span, message));
        }
        Ok(key)
    }

    /// Where only a string can stand, such as a property's value or a path.
    pub fn text_parameter(&self, start: usize, end: usize) -> Result<Name> {
        let given = self.given(start, end)?;
        if given.value.contains("${") {
            return Err(given.refuse("plain text, with no `${` in it"));
        }
        Ok(Name { text: given.text(), span: given.span })
    }

    pub fn count_parameter(&self, start: usize, end: usize) -> Result<Count> {
        let given = self.given(start, end)?;
        let is_number = Given::kind(given.value) == Some(Token::Number);
        let count = given.read(|it| it.count(0, given.value.len())).filter(|_| is_number);
        let count = count.ok_or_else(|| given.refuse("a whole number, from 0"))?;
        Ok(Count { span: given.span, ..count })
    }

    pub fn duration_parameter(&self, start: usize, end: usize) -> Result<Duration> {
        let given = self.given(start, end)?;
        let words: Vec<Span> = tokens(Dialect::Cql, given.value, 0).map(|(_, span)| span).collect();
        let read = |it: &mut Builder| {
            let part = |[count, unit]: &[Span; 2]| {
                Ok((it.count(count.start, count.end)?, it.word(unit.start, unit.end)))
            };
            match words.as_chunks::<2>() {
                (parts @ [_, ..], []) => {
                    builder::duration(&parts.iter().map(part).collect::<Result<Vec<_>>>()?)
                        .map(Some)
                }
                _ => Ok(None),
            }
        };
        let duration = given.read(read).flatten();
        let duration = duration.ok_or_else(|| given.refuse("a duration, such as 5 MINUTES"))?;
        Ok(Duration { span: given.span, ..duration })
    }
}
