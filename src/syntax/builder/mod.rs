//! The grammar's actions: from tokens and parts to nodes of the tree.

mod expr;
mod literal;
mod query;
mod table;

use super::ast::*;
use super::{Diagnostic, Parameters, Result, Span};
use crate::code;

pub use expr::*;
pub use literal::*;
pub use query::*;
pub use table::*;

/// Reads the text of tokens.
pub struct Builder<'a> {
    pub text: &'a str,
    pub dialect: Dialect,
    pub parameters: Parameters<'a>,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl Builder<'_> {
    pub fn word(&self, start: usize, end: usize) -> Name {
        Name { text: self.text[start..end].into(), span: Span::new(start, end) }
    }

    /// Several tokens as one word, such as `operator.kafka.topic`.
    pub fn joined(&self, start: usize, end: usize) -> Name {
        if super::lexer::bare_length(&self.text[start..end]) == end - start {
            return self.word(start, end);
        }
        let tokens = super::tokens(self.dialect, &self.text[..end], start);
        let parts = tokens.map(|(_, span)| self.text[span.start..span.end].trim_matches('`'));
        Name { text: parts.collect(), span: Span::new(start, end) }
    }

    pub fn quoted(&self, start: usize, end: usize) -> Result<Name> {
        let span = Span::new(start, end);
        let text = self.text[start + 1..end - 1].replace("``", "`");
        if text.is_empty() {
            return Err(Diagnostic::error(code::SYNTAX, span, "a name cannot be empty"));
        }
        Ok(Name { text, span })
    }

    pub fn count(&self, start: usize, end: usize) -> Result<Count> {
        let span = Span::new(start, end);
        let value = self.text[start..end].trim_end_matches(['l', 'L']).parse::<i64>();
        let value = value.map_err(|_| {
            Diagnostic::error(code::SYNTAX, span, "expected a whole number that fits a LONG")
        })?;
        Ok(Count { value: value.unsigned_abs(), span })
    }
}

pub fn show_functions(words: Vec<Name>) -> Result<Command> {
    let (extended, name) = flag_and_name("extended", words)?;
    Ok(Command::ShowFunctions { extended, name })
}

pub fn submit(words: Vec<Name>, path: Option<Name>) -> Result<Command> {
    let (force, name) = flag_and_name("force", words)?;
    Ok(Command::Submit { force, name, path })
}

/// Reads `[FLAG] [name]`, which one token of lookahead cannot tell apart.
fn flag_and_name(flag: &str, words: Vec<Name>) -> Result<(bool, Option<Name>)> {
    let mut words = words.into_iter().peekable();
    let bare = |word: &Name| word.span.end - word.span.start == flag.len();
    let flagged = words.next_if(|word| bare(word) && word.key() == flag).is_some();
    let name = words.next();
    match words.next() {
        None => Ok((flagged, name)),
        Some(extra) => {
            let message = format!("expected the end of the statement, but found `{extra}`");
            Err(Diagnostic::error(code::SYNTAX, extra.span, message))
        }
    }
}
