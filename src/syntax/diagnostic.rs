//! What the compiler has to say about a place in a script.

use crate::code;

/// A range of bytes in the script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start, end }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// A refusal, with StreamCQL's code.
    Error(u16),
    Warning,
    /// Worth knowing, but nothing to mend.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    /// None if the cause is outside the script, as `--set` is.
    pub span: Option<Span>,
    pub message: String,
    pub help: Option<String>,
}

pub type Result<T> = std::result::Result<T, Diagnostic>;

impl Diagnostic {
    pub fn error(code: u16, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error(code), ..Diagnostic::warning(span, message) }
    }

    pub fn warning(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        let (span, message) = (span.into(), message.into());
        Diagnostic { severity: Severity::Warning, span, message, help: None }
    }

    pub fn note(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Note, ..Diagnostic::warning(span, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the candidate that `word` most resembles, if any does.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(word, candidates) {
            Some(candidate) => self.help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }
}

/// The refusal of what is well formed, but cannot be done.
pub fn unsupported(span: impl Into<Option<Span>>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code::UNSUPPORTED, span, message)
}

/// The candidate that is at most a few slips of the hand from `word`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = (word.chars().count() / 3).clamp(1, 3);
    let alike = candidates.into_iter().filter(|other| other.len().abs_diff(word.len()) <= slips);
    let scored = alike.map(|other| (strsim::osa_distance(&word, &other.to_lowercase()), other));
    scored.filter(|(distance, _)| *distance <= slips).min().map(|(_, other)| other)
}
