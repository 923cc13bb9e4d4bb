//! `/*+ OPTIONS('key' = 'value', …) */` after a table's name, which gives it options for that use.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Table;
use crate::code;
use crate::plan::bind::planner::Planner;
use crate::syntax::ast::{Dialect, Name, Property, Statement};
use crate::syntax::{Diagnostic, Result, Span, tokens};

static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*/\*\+\s*(?i:(OPTIONS)\s*\()?"));
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*('(?:[^']|'')*'|`[^`]*`|[\w.]+)\s*=\s*('(?:[^']|'')*')\s*(?:,|(\)\s*\*/))")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Warns of each such hint that follows anything but a table's name, such as its alias.
pub fn misplaced_hints(text: &str, statements: &[Statement], dialect: Dialect) -> Vec<Diagnostic> {
    let tables = statements.iter().filter_map(|statement| match statement {
        Statement::CreateTable(table) => Some(&table.name),
        _ => None,
    });
    let Some(first) = tables.clone().next().filter(|_| text.contains("/*+")) else {
        return Vec::new();
    };
    let names: HashSet<String> = tables.map(Name::key).collect();
    let warning = |(_, word): (_, Span)| {
        let options = START.captures(&text[word.end..])?.get(1)?;
        let span = Span::new(word.end + options.start(), word.end + options.end());
        let is_table = names.contains(&text[word.start..word.end].trim_matches('`').to_lowercase());
        let help = "OPTIONS goes straight after a table's name, before any alias";
        (!is_table).then(|| Diagnostic::warning(span, "this hint is ignored").help(help))
    };
    tokens(dialect, text, first.span.start).filter_map(warning).collect()
}

impl Planner<'_> {
    /// The table with the options of any hint after `at`, and a digest of those, which is empty if
    /// there are none. Two uses with the same digest have the same options.
    pub fn hinted<'t>(&mut self, table: &'t Table, at: Span) -> Result<(Cow<'t, Table>, String)> {
        let (mut table, mut pairs) = (Cow::Borrowed(table), Vec::new());
        for Property { key, value } in self.options_after(at)? {
            let value = Name { text: self.configuration.fill(&value)?, span: value.span };
            pairs.push(format!("{}={}", key.key(), value.text));
            table.to_mut().set_option(Property { key, value });
        }
        pairs.sort();
        let digest = format!("-{:08x}", crc32fast::hash(pairs.join("\n").as_bytes()));
        Ok((table, if pairs.is_empty() { String::new() } else { digest }))
    }

    fn options_after(&mut self, at: Span) -> Result<Vec<Property>> {
        let after = |place: usize| self.text.get(place..).unwrap_or_default();
        let Some(start) = START.captures(after(at.end)) else { return Ok(Vec::new()) };
        let mut place = at.end + start.get_match().end();
        let span = Span::new(place - start[0].trim_start().len(), place);
        let help = "a table's hint is /*+ OPTIONS('key' = 'value', …) */";
        if start.get(1).is_none() {
            let comment = after(place).split("*/").next().unwrap_or_default();
            if comment.to_uppercase().contains("OPTIONS") {
                let message = "OPTIONS must be a table's only hint";
                return Err(Diagnostic::error(code::SYNTAX, span, message).help(help));
            }
            self.remarks.push(Diagnostic::warning(span, "this hint is ignored").help(help));
            return Ok(Vec::new());
        }
        let mut options = Vec::new();
        while let Some(pair) = PAIR.captures(after(place)) {
            options.push(Property { key: name(&pair, 1, place), value: name(&pair, 2, place) });
            if pair.get(3).is_some() {
                return Ok(options);
            }
            place += pair.get_match().end();
        }
        Err(Diagnostic::error(code::SYNTAX, span, "this hint cannot be read").help(help))
    }
}

/// A group of a match in the text from `offset`, without its quotes.
fn name(found: &Captures, group: usize, offset: usize) -> Name {
    let (written, range) = (&found[group], found.get(group).map_or(0..0, |it| it.range()));
    let text = match written.as_bytes()[0] {
        b'\'' => written[1..written.len() - 1].replace("''", "'"),
        _ => written.trim_matches('`').into(),
    };
    Name { text, span: Span::new(offset + range.start, offset + range.end) }
}
