//! Hints: a comment that starts with `/*+`, straight after SELECT.

use std::sync::LazyLock;

use regex::Regex;

use super::planner::Planner;
use crate::code;
use crate::properties::parse_duration;
use crate::syntax::ast::{Name, Rows, Select, Source};
use crate::syntax::{Diagnostic, Result, Span};

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)^\s*/\*\+(.*?)\*/"));
static HINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^\s,(]+)\s*(?:\(([^)]*)\))?"));
static STATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^\s*['"]([a-z0-9_][a-z0-9_.-]{0,99})['"]\s*$"#));
static TTL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:['`]?([^'`=]+?)['`]?\s*=\s*)?'([^']*)'\s*$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A time to live, in which None is for ever.
type Ttl = Option<i64>;

#[derive(Default)]
pub struct Hints {
    /// What `STATE('name')` calls the query's state, in lower case.
    pub state_name: Option<Name>,
    /// From `STATE_TTL('table' = '1 d', …)`, by lower-case name, or `STATE_TTL('1 d')`.
    pub ttls: Vec<(Option<String>, Ttl, Span)>,
}

fn is_called(source: &Source, key: &str) -> bool {
    let own = if let Rows::Stream(name) = &source.rows { Some(name) } else { None };
    source.alias.iter().chain(own).any(|name| name.key() == key)
}

impl Hints {
    /// That of the rows which a join keeps of this side.
    pub fn ttl_of(&self, source: &Source) -> Option<Ttl> {
        let found =
            self.ttls.iter().find(|it| it.0.as_ref().is_some_and(|key| is_called(source, key)));
        found.map(|(_, ttl, _)| *ttl)
    }

    /// That of the whole query, which its only table can stand for.
    pub fn ttl(&self, select: &Select) -> Option<Ttl> {
        let whole = self.ttls.iter().find(|(name, ..)| name.is_none()).map(|(_, ttl, _)| *ttl);
        whole.or(self.ttl_of(&select.from.first).filter(|_| select.from.joins.is_empty()))
    }
}

impl Planner<'_> {
    pub fn hints(&mut self, select: &Select) -> Result<Hints> {
        let (start, mut hints) = (select.head.span.end, Hints::default());
        let Some(comment) = COMMENT.captures(&self.text[start..]).and_then(|it| it.get(1)) else {
            return Ok(hints);
        };
        let span = Span::new(start + comment.start() - 3, start + comment.end() + 2);
        for hint in HINT.captures_iter(comment.as_str()) {
            let args = hint.get(2).map_or("", |it| it.as_str());
            match (hint[1].to_uppercase().as_str(), STATE.captures(args)) {
                ("STATE", Some(name)) => {
                    hints.state_name = Some(Name { text: name[1].to_lowercase(), span })
                }
                ("STATE_TTL", _) => {
                    for arg in args.split(',') {
                        hints.ttls.push(time_to_live(arg, select, span)?);
                    }
                }
                _ => {
                    let help = "the hints are /*+ STATE('name') */, with a name of letters, digits, `_`, `-` and `.`, and /*+ STATE_TTL('table' = '1 d') */";
                    self.remarks.push(Diagnostic::warning(span, "this hint is ignored").help(help));
                }
            }
        }
        Ok(hints)
    }

    /// Ids name state too, so a hint can only take its own query's.
    pub fn check_state_names(&self) -> Result<()> {
        let mut taken = std::collections::HashSet::new();
        for stage in &self.plan.stages {
            let Some(name) = &self.places[&stage.id].state_name else { continue };
            let is_anothers = self.places.get(&name.text).is_some_and(|it| it.state_name.is_none());
            if is_anothers || !taken.insert(&name.text) {
                let message = format!("something else in this application has the state `{name}`");
                return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message));
            }
        }
        Ok(())
    }
}

fn time_to_live(arg: &str, select: &Select, span: Span) -> Result<(Option<String>, Ttl, Span)> {
    let refuse = |message: String| {
        Diagnostic::error(code::PROPERTY_TYPE, span, message).help(
            "write /*+ STATE_TTL('orders' = '1 d', 'customers' = '0') */, or STATE_TTL('1 d')",
        )
    };
    let parts = TTL.captures(arg).ok_or_else(|| refuse("this hint cannot be read".into()))?;
    let name = parts.get(1).map(|name| name.as_str().to_lowercase());
    if let Some(name) =
        name.as_ref().filter(|key| !select.from.sources().any(|it| is_called(it, key)))
    {
        return Err(refuse(format!("this SELECT reads nothing that is called `{name}`")));
    }
    let length = parse_duration(&parts[2]).and_then(|it| i64::try_from(it.as_millis()).ok());
    let length = length.ok_or_else(|| refuse(format!("`{}` is no duration", &parts[2])))?;
    Ok((name, Some(length).filter(|millis| *millis > 0), span))
}
