//! Cuts a script into statements, and finds its dialect from what they declare.

use super::ast::{Dialect, Name};
use super::{Diagnostic, Result, Span, Token, tokens};
use crate::code;

/// The setting that names the dialect.
pub const DIALECT: &str = "stormcql.dialect";

/// The tokens of each statement from the byte `from` on, without its `;`. A STATEMENT SET keeps
/// those inside it.
pub fn split(text: &str, from: usize, dialect: Dialect) -> Vec<Vec<(Token, Span)>> {
    let all: Vec<_> = tokens(dialect, text, from).collect();
    let (mut statements, mut set_start, mut start) = (Vec::new(), None, 0);
    for part in all.split(|(token, _)| *token == Token::Semicolon) {
        let end = start + part.len();
        match set_start {
            Some(first) if part.len() == 1 && says(text, part, &["end"]) => {
                statements.push(all[first..end].to_vec());
                set_start = None;
            }
            None if opens_set(text, part) => set_start = Some(start),
            None if !part.is_empty() => statements.push(part.to_vec()),
            _ => {}
        }
        start = end + 1;
    }
    statements.extend(set_start.map(|first| all[first..].to_vec()));
    statements
}

/// Whether the text's last statement has its `;`, and any STATEMENT SET its END.
pub fn is_ended(text: &str, dialect: Dialect) -> bool {
    let last_token = tokens(dialect, text, 0).last();
    let last = split(text, 0, dialect).pop().and_then(|mut statement| statement.pop());
    last_token.is_none_or(|it| it.0 == Token::Semicolon && Some(it) != last)
}

fn opens_set(text: &str, tokens: &[(Token, Span)]) -> bool {
    let at = |skipped| says(text, tokens.get(skipped..).unwrap_or(&[]), &["statement", "set"]);
    let opens = |word: &&str| says(text, tokens, &[word]);
    ["begin", "execute", "explain", "statement"].iter().any(opens) && (0..4).any(at)
}

/// Whether the tokens start with these words.
fn says(text: &str, tokens: &[(Token, Span)], words: &[&str]) -> bool {
    let is = |(word, (_, span)): (&&str, &(Token, Span))| {
        text[span.start..span.end].eq_ignore_ascii_case(word)
    };
    tokens.len() >= words.len() && words.iter().zip(tokens).all(is)
}

/// What the statements so far say of their dialect.
#[derive(Clone, Default)]
pub struct Declared {
    stream: Option<Span>,
    table: Option<Span>,
    has_view: bool,
    setting: Option<Name>,
}

impl Declared {
    /// Takes note of one of the statements that `split` gives.
    pub fn note(&mut self, text: &str, tokens: &[(Token, Span)]) {
        let creates = |kind: &str| {
            let named = |words: &[&str]| {
                let span = || Span::new(tokens[0].1.start, tokens[words.len() - 1].1.end);
                says(text, tokens, words).then(span)
            };
            let mut kinds = ["temporary", "input", "output"].iter();
            named(&["create", kind]).or_else(|| kinds.find_map(|it| named(&["create", it, kind])))
        };
        self.stream = self.stream.or_else(|| creates("stream"));
        self.table = self.table.or_else(|| creates("table"));
        self.has_view |= creates("view").is_some();
        if let [_, key @ .., (Token::Equal, _), (_, span)] = tokens
            && says(text, tokens, &["set"])
        {
            let bare = |span: &Span| text[span.start..span.end].trim_matches(['\'', '"', '`']);
            let key: String = key.iter().map(|(_, span)| bare(span)).collect();
            if key.eq_ignore_ascii_case(DIALECT) {
                self.setting = Some(Name { text: bare(span).into(), span: *span });
            }
        }
    }

    /// What a scan of a script finds. The dialects differ in where a string or a comment ends, so
    /// it is read as SQL unless it is plainly CQL.
    pub fn scanning<T>(scan: impl Fn(Dialect) -> (Declared, T)) -> (Declared, T) {
        let as_cql = scan(Dialect::Cql);
        let is_cql = match &as_cql.0.setting {
            Some(setting) => setting.key() == "cql",
            None => as_cql.0.stream.is_some() && as_cql.0.table.is_none(),
        };
        if is_cql { as_cql } else { scan(Dialect::Sql) }
    }

    /// `given` is the setting's value from outside the script, which wins.
    pub fn dialect(&self, given: Option<&str>) -> Result<Dialect> {
        let written = self.setting.as_ref().map(|it| (&*it.text, Some(it.span)));
        match (given.map(|it| (it, None)).or(written), self.stream, self.table) {
            (Some((name, _)), ..) if name.eq_ignore_ascii_case("cql") => Ok(Dialect::Cql),
            (Some((name, _)), ..) if name.eq_ignore_ascii_case("sql") => Ok(Dialect::Sql),
            (Some((_, span)), ..) => {
                let message = format!("{DIALECT} must be 'cql' or 'sql'");
                Err(Diagnostic::error(code::PROPERTY_RANGE, span, message))
            }
            (None, Some(stream), Some(table)) => {
                let later = if stream.start > table.start { stream } else { table };
                let message = "a script that has both streams and tables must name its dialect";
                Err(Diagnostic::error(code::PROPERTY_MISSING, later, message).help(format!(
                    "add SET {DIALECT} = 'cql' or 'sql'; it decides what literals, types and functions mean"
                )))
            }
            (None, None, table) if table.is_some() || self.has_view => Ok(Dialect::Sql),
            (None, ..) => Ok(Dialect::Cql),
        }
    }
}

fn declared_in(text: &str) -> Declared {
    let scan = |dialect| {
        let mut declared = Declared::default();
        split(text, 0, dialect).iter().for_each(|tokens| declared.note(text, tokens));
        (declared, ())
    };
    Declared::scanning(scan).0
}

/// The dialect of a script that includes no file.
pub fn dialect_of(text: &str) -> Result<Dialect> {
    declared_in(text).dialect(None)
}

/// The dialect of a part of a script, if its own tables or streams show it.
pub fn evident_dialect(text: &str) -> Option<Dialect> {
    let declared = declared_in(text);
    declared.stream.or(declared.table).and(declared.dialect(None).ok())
}
