//! What the compiler has to say about a place in a script.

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

/// StreamCQL's error codes, of those that the compiler itself gives.
pub mod code {
    pub const PROPERTY_MISSING: u16 = 2000;
    pub const PROPERTY_TYPE: u16 = 2001;
    pub const PROPERTY_RANGE: u16 = 2002;
    pub const SYNTAX: u16 = 4000;
    pub const UNSUPPORTED: u16 = 4001;
    pub const FILE_NOT_FOUND: u16 = 4004;
    pub const UNKNOWN_STREAM: u16 = 4008;
    pub const UNKNOWN_COLUMN: u16 = 4012;
    pub const AMBIGUOUS_COLUMN: u16 = 4013;
    pub const COLUMN_COUNT: u16 = 4015;
    pub const NOT_A_CONDITION: u16 = 4021;
    pub const NOT_A_NUMBER: u16 = 4023;
    pub const COMBINE_WINDOW: u16 = 4027;
    pub const NATURAL_JOIN: u16 = 4036;
    pub const TWO_UNIDIRECTIONS: u16 = 4037;
    pub const DEFINED_TWICE: u16 = 4044;
    pub const INCOMPARABLE: u16 = 4045;
    pub const PREVIOUS: u16 = 4049;
    pub const SORTED_JOIN: u16 = 4050;
    pub const BAD_DESCRIPTOR: u16 = 5005;
    pub const UNKNOWN_FUNCTION: u16 = 6000;
    pub const ARGUMENTS: u16 = 6005;
    pub const EXCLUDE_NOW: u16 = 7001;
    pub const WINDOW: u16 = 7002;
    pub const SORTED_BATCH: u16 = 7003;
}
