//! Says what is wrong where the parser stopped, in a user's terms.

use super::diagnostic::nearest;
use super::{Diagnostic, Keyword, Span, Token, habits};
use crate::code;

/// The parser met `tokens[at]`, or the statement's end, where it wanted one of `expected`.
pub fn unexpected(
    text: &str,
    tokens: &[(Token, Span)],
    at: usize,
    expected: &[String],
) -> Diagnostic {
    // A parameter only ever stands for a literal that is expected too.
    let names = expected.iter().map(|name| name.trim_matches('"')).filter(|name| *name != "Param");
    let (rare, mut expected): (Vec<&str>, Vec<&str>) =
        names.partition(|name| name.contains('#') || ["OVER", "MATCH_RECOGNIZE"].contains(name));
    if rare.contains(&"word#") {
        // Among a call's arguments, only TRY_CAST takes it.
        expected.retain(|name| *name != "AS");
    } else if expected.is_empty() {
        expected.extend(rare.iter().filter_map(|name| name.split('#').next()));
    }
    let slice = |span: Span| &text[span.start..span.end];
    let found = tokens.get(at);
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    let described = match found {
        None => "the end of the statement".into(),
        // It could be a password.
        Some((Token::String, _)) => "a string".into(),
        Some((_, span)) => format!("`{}`", slice(*span)),
    };
    let message = match wanted(&expected, at == 0) {
        Some(wanted) => format!("expected {wanted}, but found {described}"),
        None => format!("did not expect {described} here"),
    };
    let span = found.map_or(Span::new(end, end), |(_, span)| *span);
    let error = Diagnostic::error(code::SYNTAX, span, message);

    // A misspelt keyword may have passed for an alias, and then the word after it is refused.
    let keywords = || expected.iter().copied().filter(|word| is_keyword(word));
    let suspects = found.into_iter().chain(tokens[..at].last());
    let misspelt = suspects
        .filter(|(token, span)| *token == Token::Word && slice(*span).len() > 2)
        .find_map(|(_, span)| Some((slice(*span), nearest(slice(*span), keywords())?)));
    let takes_name = expected.contains(&"Quoted");
    let last = Vec::from_iter(tokens[..at].iter().rev().take(2).map(|(_, span)| slice(*span)));
    match (found, misspelt) {
        (Some((Token::Parameter, _)), _) => {
            error.help("a parameter stands for one literal, and never for a name or a keyword")
        }
        (Some(&(token, _)), _)
            if let Some(advice) = habits::advice_in_match(&tokens[..at], token, slice(span)) =>
        {
            error.help(advice)
        }
        _ if let Some(advice) = habits::advice_after(&last, slice(span)) => error.help(advice),
        (Some((Token::Keyword(keyword), _)), _) if at > 0 && starts_statement(*keyword) => {
            error.help("is a `;` missing before it?")
        }
        (Some((Token::Keyword(Keyword::FROM), _)), _) if expected.contains(&"NULL") => error,
        (Some((Token::Keyword(_), span)), _) if takes_name => error
            .help(format!("if it is meant as a name, write it in backticks: `{}`", slice(*span))),
        (_, Some((word, keyword))) if !takes_name => {
            error.help(format!("did you mean {keyword} for `{word}`?"))
        }
        _ => error,
    }
}

fn is_keyword(terminal: &str) -> bool {
    terminal.chars().all(|c| c.is_ascii_uppercase() || c == ' ')
}

fn starts_statement(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(keyword, CREATE | INSERT | SUBMIT | EXPLAIN | SET)
}

/// The few things that could have come, if they are few.
fn wanted(expected: &[&str], first: bool) -> Option<String> {
    let has = |name| expected.contains(&name);
    if first {
        return Some("a statement, such as CREATE, INSERT or SELECT".into());
    } else if has("PRIMARY KEY") && has("Quoted") {
        return Some("a column, WATERMARK FOR or PRIMARY KEY".into());
    } else if has("NULL") && has("Number") && has("(") {
        return Some("an expression".into());
    } else if has("Quoted") && has("String") && has("WHERE") && has("Number") && !has("-") {
        return Some("a key in quotes, or a name".into());
    } else if has("Quoted") {
        // After an expression or a source, a name is only one of many things that can come.
        return (!has("WHERE") && !has("FROM") || has("Number")).then(|| "a name".into());
    }
    if has("FROM") && has("WHERE") {
        // A SELECT need not have a FROM, but nearly all do.
        return Some("`,` or FROM".into());
    }
    let operator = has("DIV");
    let is_operator = |name: &str| {
        "+ - * / % || & | ^ = <> < <= > >= <=> . ( [ DIV AND OR NOT IS IN LIKE RLIKE REGEXP BETWEEN FILTER"
            .split(' ')
            .any(|operator| operator == name)
    };
    let listed = expected.iter().filter(|name| !(operator && is_operator(name)));
    let mut names: Vec<String> = listed
        .map(|name| match *name {
            "BareWord" => "a type or a unit of time".into(),
            "String" => "a string".into(),
            "Number" => "a number".into(),
            _ if is_keyword(name) => name.to_string(),
            _ => format!("`{name}`"),
        })
        .chain(operator.then(|| "an operator".into()))
        .collect();
    let last = names.pop()?;
    match names.len() {
        0 => Some(last),
        1..=8 => Some(format!("{} or {last}", names.join(", "))),
        _ => None,
    }
}
