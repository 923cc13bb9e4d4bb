//! Finds the words of a statement that are keywords only where they stand.
//!
//! One token of lookahead cannot tell `OVER (…)` from the alias `over`, nor a bracket around a query
//! from one around a value. This pass can look both ways, and gives the grammar other tokens.

mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::ast::Dialect;
use super::{Keyword, Result, Span, Token, unsupported};
use table::{PHRASES, Place, REFUSALS, UNITS};

const QUERY_BRACKET: Token = Token::Phrase("(#query");

/// The words of phrases, for the shell to complete.
pub fn phrase_words<'a>() -> impl Iterator<Item = &'a str> {
    let words = PHRASES.iter().flat_map(|(_, rule, _)| rule.split([' ', '|', '?', '!']));
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()))
}

pub fn is_unit(word: &str) -> bool {
    let word = word.to_ascii_uppercase();
    UNITS.contains(&word.trim_start_matches("SQL_TSI_").trim_end_matches('S'))
}

struct Rule {
    place: Place,
    before: Vec<&'static str>,
    phrase: Vec<&'static str>,
    after: Vec<&'static str>,
    /// The terminal, or else the message and help.
    outcome: std::result::Result<&'static str, (&'static str, &'static str)>,
}

/// The rules for each first word of a phrase, or for its class.
static RULES: LazyLock<HashMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let refusals = REFUSALS.iter().map(|&(place, rule, why, help)| (place, rule, Err((why, help))));
    let phrases = PHRASES.iter().map(|&(place, rule, terminal)| (place, rule, Ok(terminal)));
    let mut rules = HashMap::<_, Vec<_>>::new();
    for (place, rule, outcome) in refusals.chain(phrases) {
        let parts: Vec<&str> = rule.split(['{', '}']).collect();
        let part = |index: usize| parts[index].split_whitespace().collect::<Vec<_>>();
        for first in part(1)[0].split('|') {
            let rule = Rule { place, before: part(0), phrase: part(1), after: part(2), outcome };
            rules.entry(if first.starts_with('<') { "" } else { first }).or_default().push(rule);
        }
    }
    rules
});

/// What is known of the statement, or of one pair of brackets in it.
#[derive(Default)]
struct Level {
    /// The phrase or word before the bracket.
    owner: String,
    may_be_query: bool,
    in_query: bool,
    in_match: bool,
    after_window: bool,
    /// An INSERT or a WITH has been seen, so a query may follow a name or a bracket.
    awaits_query: bool,
    /// A query may follow AS.
    defines: bool,
}

struct Scan<'a> {
    text: &'a str,
    dialect: Dialect,
    /// The tokens as they were lexed, but that each token of a phrase is that phrase.
    tokens: Vec<(Token, Span)>,
    level: Level,
    outer: Vec<Level>,
    /// The last bracket that closed an UNNEST, where an alias may come with brackets of its own.
    unnest_end: Option<usize>,
    is_table: bool,
}

/// The tokens for the grammar, in which each phrase is one.
pub fn find(text: &str, tokens: &[(Token, Span)], dialect: Dialect) -> Result<Vec<(Token, Span)>> {
    use Keyword::*;
    if let [(Token::Keyword(SET | GET), _), ..] | [_, (Token::Keyword(APPLICATION), _), ..] = tokens
        && !matches!(tokens[0].0, Token::Keyword(SELECT | FROM | WITH | DESC) | Token::Word)
    {
        return Ok(tokens.to_vec());
    }
    let (level, outer) = Default::default();
    let tokens = tokens.to_vec();
    let mut scan = Scan { text, dialect, tokens, level, outer, unnest_end: None, is_table: false };
    let (mut found, mut at) = (Vec::with_capacity(scan.tokens.len()), 0);
    while at < scan.tokens.len() {
        let end = scan.take_phrase(at)?;
        found.push((scan.tokens[at].0, scan.span(at, end)));
        scan.pass(at);
        at = end;
    }
    mark_query_brackets(&mut found);
    Ok(found)
}

impl Scan<'_> {
    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.tokens[start].1.start, self.tokens[end - 1].1.end)
    }

    fn written(&self, at: usize) -> &str {
        &self.text[self.tokens[at].1.start..self.tokens[at].1.end]
    }

    /// Marks the phrase that starts here, if one does, and gives its end or the token's.
    fn take_phrase(&mut self, at: usize) -> Result<usize> {
        match self.tokens[at].0 {
            Token::Concat if self.dialect == Dialect::Sql => {
                // In SQL it binds as tightly as `*`.
                self.tokens[at].0 = Token::Phrase("||#");
                return Ok(at + 1);
            }
            Token::Word | Token::Keyword(_) | Token::Quoted | Token::Colon => {}
            _ => return Ok(at + 1),
        }
        if self.follows(at, ".") || self.level.owner == "PROPERTIES" {
            return Ok(at + 1);
        }
        let word = self.written(at).to_ascii_uppercase();
        let rules = [&*word, ""].into_iter().filter_map(|first| RULES.get(first)).flatten();
        let mut fitting = rules.filter_map(|rule| Some((rule, self.end_of(rule, at)?)));
        let Some((rule, end)) = fitting.next() else { return Ok(at + 1) };
        let terminal = rule
            .outcome
            .map_err(|(message, help)| unsupported(self.span(at, end), message).help(help))?;
        self.tokens[at..end].iter_mut().for_each(|(token, _)| *token = Token::Phrase(terminal));
        Ok(end)
    }

    /// Where the rule's phrase ends, if the rule fits here.
    fn end_of(&self, rule: &Rule, at: usize) -> Option<usize> {
        self.holds(rule.place, at).then_some(())?;
        let start = at.cast_signed();
        let end = self.walk(rule.phrase.iter(), start, 1)?;
        self.walk(rule.after.iter(), end, 1)?;
        self.walk(rule.before.iter().rev(), start - 1, -1)?;
        Some(end.cast_unsigned())
    }

    /// Fits elements to the tokens from `at` on, in one direction, and gives the place after them.
    fn walk<'e>(
        &self,
        elements: impl Iterator<Item = &'e &'static str>,
        mut at: isize,
        step: isize,
    ) -> Option<isize> {
        for element in elements {
            let choices = element.trim_start_matches('!').trim_end_matches('?');
            if self.fits_any(at, choices) != element.starts_with('!') {
                at += step;
            } else if !element.ends_with('?') {
                return None;
            }
        }
        Some(at)
    }

    fn fits_any(&self, at: isize, choices: &str) -> bool {
        choices.split('|').any(|choice| match usize::try_from(at) {
            Err(_) => choice == "<start>",
            Ok(at) if at >= self.tokens.len() => choice == "<end>",
            Ok(at) => self.fits(at, choice),
        })
    }

    fn follows(&self, at: usize, choices: &str) -> bool {
        self.fits_any(at.cast_signed() - 1, choices)
    }

    fn fits(&self, at: usize, choice: &str) -> bool {
        use Token::*;
        let token = self.tokens[at].0;
        match choice {
            "<name>" => match token {
                Keyword(keyword) => keyword.can_be_alias(),
                _ => matches!(token, Word | Quoted),
            },
            "<string>" => token == String,
            "<parameter>" => token == Parameter,
            "<count>" => matches!(token, Number | Parameter),
            "<literal>" => matches!(token, String | Bytes | Number | Parameter),
            "<operator>" => matches!(token, Concat | Plus | Minus),
            "<unit>" => is_unit(self.written(at)),
            "<value>" => self.ends_value(at),
            // Where `word (…)` could not be an alias that names columns.
            "<aliased>" => self.ends_value(at) && !self.ends_unnest(at),
            "<close>" => token == Close && !self.ends_unnest(at),
            "<query>" => {
                let brackets = self.tokens[at..].iter().take_while(|it| it.0 == Open).count();
                let first = (at + brackets).cast_signed();
                let named =
                    self.fits_any(first, "WITH|TABLE") && self.fits_any(first + 1, "<name>");
                let listed = self.fits_any(first, "VALUES") && self.dialect == Dialect::Sql;
                brackets > 0 && (self.fits_any(first, "SELECT") || named || listed)
            }
            _ => self.written(at).eq_ignore_ascii_case(choice),
        }
    }

    fn ends_unnest(&self, at: usize) -> bool {
        self.unnest_end == Some(at) || self.fits(at, "ORDINALITY")
    }

    /// Whether an expression, a source or a type can end with this token.
    fn ends_value(&self, at: usize) -> bool {
        use Keyword::*;
        match self.tokens[at].0 {
            Token::Keyword(_) if self.follows(at, ".|AS") => true,
            Token::Keyword(NULL | TRUE | FALSE) => true,
            Token::Keyword(BY | THEN | ELSE | INTO | TODAY | STREAM) => false,
            Token::Keyword(keyword) => keyword.can_be_alias(),
            Token::Phrase(phrase) => matches!(
                phrase,
                "UNKNOWN"
                    | "JSON"
                    | "NULLS FIRST#"
                    | "ARRAY#"
                    | "TIME ZONE#"
                    | "two words#"
                    | "UNBOUNDED#"
                    | "ROWS#"
                    | "ROWS ONLY"
            ),
            Token::Close | Token::CloseBracket | Token::Word | Token::Quoted => true,
            _ => self.fits(at, "<literal>"),
        }
    }

    fn holds(&self, place: Place, at: usize) -> bool {
        let is_sql = self.dialect == Dialect::Sql;
        match place {
            Place::Anywhere => true,
            Place::Sql => is_sql,
            Place::QueryStart => self.may_start_query(at),
            Place::Query => self.level.in_query,
            Place::NoQuery => !self.level.in_query,
            Place::SqlType => is_sql && !self.level.in_query && !self.outer.is_empty(),
            Place::Table => self.is_table,
            Place::In(owners) => owners.contains(&&*self.level.owner),
            Place::Match => self.level.in_match,
        }
    }

    fn may_start_query(&self, at: usize) -> bool {
        let Some(last) = at.checked_sub(1) else { return true };
        let is_set_operator = |at: usize| {
            use Token::*;
            let token = self.tokens[at].0;
            matches!(token, Keyword(super::Keyword::UNION) | Phrase("INTERSECT#" | "EXCEPT#"))
        };
        let level = &self.level;
        match self.tokens[last].0 {
            Token::Open => level.may_be_query,
            Token::Phrase("EXECUTE#" | "PLAN FOR#") => true,
            Token::Keyword(Keyword::EXPLAIN) if last == 0 => true,
            Token::Keyword(Keyword::ALL | Keyword::DISTINCT) if last > 0 => {
                is_set_operator(last - 1)
            }
            _ if level.in_query => is_set_operator(last),
            Token::Keyword(Keyword::AS) => level.defines,
            _ => is_set_operator(last) || level.awaits_query && self.ends_value(last),
        }
    }

    /// Notes what a token says of those that follow.
    fn pass(&mut self, at: usize) {
        let level = &mut self.level;
        match self.tokens[at].0 {
            Token::Open | Token::OpenBracket => {
                let inner = self.level_opened(at);
                self.outer.push(std::mem::replace(&mut self.level, inner));
            }
            Token::Close | Token::CloseBracket => {
                self.unnest_end = (level.owner == "UNNEST").then_some(at);
                *level = self.outer.pop().unwrap_or_default();
            }
            Token::Semicolon => *level = Level::default(),
            Token::Keyword(Keyword::SELECT) | Token::Phrase("VALUES" | "TABLE#query") => {
                (level.in_query, self.is_table) = (true, false)
            }
            Token::Keyword(Keyword::FROM) if at == 0 => level.in_query = true,
            Token::Keyword(Keyword::INSERT) if self.outer.is_empty() => level.awaits_query = true,
            Token::Phrase("WITH#") => {
                (level.awaits_query, level.defines, level.in_query) = (true, true, false)
            }
            Token::Phrase("WINDOW#") => level.after_window = true,
            Token::Phrase(kind @ ("TABLE" | "VIEW")) if self.outer.is_empty() => {
                (level.defines, self.is_table) = (true, kind == "TABLE")
            }
            _ => {}
        }
    }

    fn level_opened(&self, at: usize) -> Level {
        let before = at.checked_sub(1).map(|last| (self.tokens[last].0, self.written(last)));
        let owner = match before {
            _ if self.level.after_window && self.follows(at, "AS") => "OVER".into(),
            Some((Token::Phrase(phrase), _)) => phrase.into(),
            Some((_, word)) => word.to_ascii_uppercase(),
            None => String::new(),
        };
        let in_from = self.level.in_query && self.follows(at, "FROM|JOIN");
        let is_sql_operand = self.dialect == Dialect::Sql && !self.follows(at, "<name>");
        let may_be_query = self.may_start_query(at)
            || in_from
            || matches!(&*owner, "LATERAL#" | "EXISTS#" | "ANY#")
            || is_sql_operand && !matches!(&*owner, "TUMBLE#" | "PATTERN")
            || self.fits(at, "<query>") && self.fits_any(at.cast_signed() + 1, "WITH")
            || self.level.owner == "TUMBLE#" && self.follows(at, "(|=>");
        // Joins in brackets are read as the FROM clause around them is.
        let in_query = in_from || self.level.in_query && self.follows(at, "(");
        let in_match = self.level.in_match || owner == "MATCH_RECOGNIZE";
        Level { owner, may_be_query, in_query, in_match, ..Level::default() }
    }
}

/// Gives each bracket around a query a token of its own.
fn mark_query_brackets(tokens: &mut [(Token, Span)]) {
    use Keyword::*;
    use Token::{Close, Open, Phrase};
    // Going backwards, these are the closing brackets that are not yet opened, and the last that was.
    let (mut closes, mut inner_close) = (Vec::new(), 0);
    for at in (0..tokens.len()).rev() {
        let token = |at: usize| tokens.get(at).map(|(token, _)| *token);
        if tokens[at].0 == Close {
            closes.push(at);
        }
        if tokens[at].0 != Open {
            continue;
        }
        let is_query = match token(at + 1) {
            Some(Token::Keyword(SELECT) | Phrase("WITH#" | "VALUES" | "TABLE#query")) => true,
            Some(QUERY_BRACKET) => match token(inner_close + 1) {
                Some(Token::Keyword(UNION | ORDER | LIMIT)) => true,
                Some(Phrase("INTERSECT#" | "EXCEPT#" | "OFFSET#" | "FETCH FIRST#")) => true,
                // After a function's name, the outer bracket is the call's.
                Some(Close) => matches!(
                    at.checked_sub(1).and_then(token),
                    None | Some(
                        Open | Close
                            | Token::Keyword(FROM | JOIN | IN | AS | UNION | ALL)
                            | Phrase("INTERSECT#" | "EXCEPT#" | "EXISTS#" | "ANY#" | "LATERAL#")
                    )
                ),
                _ => false,
            },
            _ => false,
        };
        inner_close = closes.pop().unwrap_or(tokens.len());
        if is_query {
            tokens[at].0 = QUERY_BRACKET;
        }
    }
}
