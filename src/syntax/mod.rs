//! From text to statements with spans. Knows nothing of streams or types.

pub mod ast;
mod builder;
mod diagnostic;
mod dialect;
mod habits;
mod lexer;
mod parameters;
mod phrases;
#[cfg(test)]
mod tests;
mod token;
mod unexpected;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::type_complexity, unused_imports, reason = "it is generated")]
    grammar,
    "/cql.rs"
);

use lalrpop_util::ParseError;

use crate::code;
use ast::Dialect;
pub use builder::UNITS;
pub use diagnostic::{Diagnostic, Result, Severity, Span, nearest, unsupported};
pub use dialect::{DIALECT, Declared, dialect_of, evident_dialect, is_ended, split};
pub use lexer::{is_word_character, tokens};
pub use parameters::{Parameters, unused_parameters};
pub use phrases::phrase_words;
pub use token::{KEYWORDS, Keyword, Token};

/// How deep expressions and subqueries may nest. Everything that walks them relies on it.
pub const MAX_DEPTH: usize = 256;

/// Far from where adding a duration to a time could overflow.
pub const MAX_DURATION_DAYS: i64 = 100_000;

/// Parses a script that includes no file, and is given no parameters.
pub fn parse(text: &str, warnings: &mut Vec<Diagnostic>) -> Result<Vec<ast::Statement>> {
    let dialect = dialect_of(text)?;
    let parse = |tokens: &Vec<_>| parse_statement(text, tokens, dialect, &[], warnings);
    split(text, 0, dialect).iter().map(parse).collect()
}

/// The file that a statement includes, if it is an INCLUDE. No other statement starts with a word
/// that is no keyword, so `include` need not be one.
pub fn parse_include(
    text: &str,
    tokens: &[(Token, Span)],
    dialect: Dialect,
    parameters: Parameters,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<ast::Name>> {
    let mut builder = builder::Builder { text, dialect, parameters, warnings };
    match *tokens {
        [(_, word), ..] if !text[word.start..word.end].eq_ignore_ascii_case("include") => Ok(None),
        [_, (Token::String, path)] => builder.string(path.start, path.end).map(Some),
        [_, (Token::Parameter, path)] => builder.text_parameter(path.start, path.end).map(Some),
        [_, (Token::String | Token::Parameter, _), (_, span), ..]
        | [_, (_, span), ..]
        | [(_, span)] => {
            let message = "INCLUDE takes one file's path, in quotes, and then a `;`";
            Err(Diagnostic::error(code::SYNTAX, span, message))
        }
        [] => Ok(None),
    }
}

/// Parses one of the statements that `split` gives.
pub fn parse_statement(
    text: &str,
    tokens: &[(Token, Span)],
    dialect: Dialect,
    parameters: Parameters,
    warnings: &mut Vec<Diagnostic>,
) -> Result<ast::Statement> {
    let mut depth = 0usize;
    for &(token, span) in tokens {
        match token {
            Token::Open if depth == MAX_DEPTH => return Err(too_deep(span)),
            Token::Open => depth += 1,
            Token::Close => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let tokens = phrases::find(text, tokens, dialect)?;
    let checked = tokens.iter().map(|&(token, span)| match token {
        Token::Unclosed | Token::Stray => Err(bad_token(text, token, span)),
        _ => Ok((span.start, token, span.end)),
    });
    let mut builder = builder::Builder { text, dialect, parameters, warnings };
    grammar::StatementParser::new().parse(&mut builder, checked).map_err(|error| {
        let (start, expected) = match error {
            ParseError::User { error } => return error,
            ParseError::UnrecognizedToken { token, expected } => (token.0, expected),
            ParseError::UnrecognizedEof { expected, .. } => (text.len(), expected),
            ParseError::ExtraToken { token } => (token.0, Vec::new()),
            ParseError::InvalidToken { location } => (location, Vec::new()),
        };
        let at = tokens.partition_point(|(_, span)| span.start < start);
        unexpected::unexpected(text, &tokens, at, &expected)
    })
}

fn bad_token(text: &str, token: Token, span: Span) -> Diagnostic {
    let written = &text[span.start..span.end];
    let error = |message: String| Diagnostic::error(code::SYNTAX, span, message);
    match (token, written.chars().next()) {
        (Token::Unclosed, Some('/')) => error("this comment is never closed".into()),
        (Token::Unclosed, Some('`')) => error("this name's backtick is never closed".into()),
        (Token::Unclosed, _) => error("this string is never closed".into()),
        (_, Some('0'..='9' | '.')) => error(format!("`{written}` is not a number")),
        (_, Some('‘' | '’' | '“' | '”')) => {
            error(format!("{written} is a typographic quote")).help("strings take ' or \"")
        }
        (_, Some('#')) => error("`#` starts a comment only in CQL".into()).help("write `--`"),
        (_, Some('$')) => error("`$` has no meaning here".into())
            .help("${param:NAME} stands for a literal; any other `${…}` is filled in only inside the quoted value of a property or setting"),
        _ => error(format!("the character `{}` has no meaning here", written.escape_debug())),
    }
}

fn too_deep(span: Span) -> Diagnostic {
    let message = format!("this nests deeper than the limit of {MAX_DEPTH} levels");
    unsupported(span, message)
        .help("each operator of a chain such as a + b + c is a level; AND, OR and IN lists are not")
}
