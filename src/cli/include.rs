//! Parses a script statement by statement, following its INCLUDEs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::script::{MAX_TEXT_BYTES, Overrides, Refusal, read_text, shown};
use super::transcript::Transcript;
use crate::code;
use crate::syntax::ast::{Command, Dialect, Name, Statement};
use crate::syntax::{self, Declared, Diagnostic, Parameters, Result, Span, Token};

const MAX_DEPTH: usize = 32;
/// Files that each include the next twice would double at every level.
const MAX_INCLUDES: usize = 10_000;

/// The dialect of a script and of all that it includes.
pub fn dialect(
    path: &Path,
    text: &str,
    overrides: &Overrides,
) -> std::result::Result<Dialect, Refusal> {
    let scan = |dialect| {
        let (mut transcript, mut declared) = (Transcript::default(), Declared::default());
        let mut all = Statements::of(path, text, dialect, &overrides.parameters, &mut transcript);
        // An INCLUDE that fails is reported when the script is parsed.
        while !all.is_done()
            && let Ok(tokens) = all.next_tokens(&mut transcript, &mut Vec::new())
        {
            declared.note(&transcript.text, &tokens.unwrap_or_default());
        }
        (declared, transcript)
    };
    let (declared, transcript) = Declared::scanning(scan);
    declared.dialect(overrides.dialect()).map_err(|error| transcript.refusal(&error))
}

fn extent(tokens: &[(Token, Span)]) -> Span {
    Span::new(tokens[0].1.start, tokens[tokens.len() - 1].1.end)
}

pub struct Statements<'a> {
    parameters: Parameters<'a>,
    dialect: Dialect,
    /// The script, and then each file that the one before is including.
    open: Vec<OpenFile>,
    /// What this application has included so far, with links resolved.
    seen: HashSet<PathBuf>,
    includes: usize,
    bytes: usize,
}

struct OpenFile {
    /// Its number in the transcript.
    number: usize,
    path: PathBuf,
    /// With links resolved. None for text that is in no file.
    identity: Option<PathBuf>,
    /// Where in the file the statement is that was taken last.
    taken: Span,
    rest: std::vec::IntoIter<Vec<(Token, Span)>>,
}

impl<'a> Statements<'a> {
    /// `path` is where `text` came from. Without a folder, INCLUDEs start at the current one.
    pub fn of(
        path: &Path,
        text: &str,
        dialect: Dialect,
        parameters: Parameters<'a>,
        transcript: &mut Transcript,
    ) -> Statements<'a> {
        let (open, seen) = Default::default();
        let mut statements = Statements { parameters, dialect, open, seen, includes: 0, bytes: 0 };
        statements.open(path.into(), text.into(), None, transcript);
        statements
    }

    fn open(&mut self, path: PathBuf, text: String, at: Option<Span>, transcript: &mut Transcript) {
        let rest = syntax::split(&text, 0, self.dialect).into_iter();
        let number = transcript.add_file(shown(&path), text, at);
        let (identity, taken) = (path.canonicalize().ok(), Span::default());
        self.open.push(OpenFile { number, identity, path, taken, rest });
    }

    pub fn is_done(&self) -> bool {
        self.open.iter().all(|file| file.rest.len() == 0)
    }

    /// Whether the next statement is in an included file.
    pub fn is_including(&self) -> bool {
        self.open.iter().skip(1).any(|file| file.rest.len() > 0)
    }

    /// Whether a SUBMIT or an EXPLAIN APPLICATION is still to come in an open file.
    pub fn has_application_ahead(&self) -> bool {
        use syntax::Keyword::*;
        let mut rest = self.open.iter().flat_map(|file| file.rest.as_slice());
        rest.any(|tokens| {
            matches!(
                tokens[..],
                [(Token::Keyword(SUBMIT | EXPLAIN), _), (Token::Keyword(APPLICATION), _), ..]
            )
        })
    }

    /// Parses one statement, in the dialect that it and those before it make, and gives its place.
    /// An INCLUDE gives none: its file's statements come next.
    pub fn step(
        &mut self,
        declared: &mut Declared,
        given: Option<&str>,
        transcript: &mut Transcript,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<(Statement, Span)>> {
        self.read_as(declared.dialect(given)?, false, transcript);
        let mut next = self.next_tokens(transcript, warnings)?;
        if let Some(tokens) = &next {
            declared.note(&transcript.text, tokens);
            if self.read_as(declared.dialect(given)?, true, transcript) {
                next = self.next_tokens(transcript, warnings)?;
            }
        }
        let Some(tokens) = next else { return Ok(None) };
        Ok(Some((self.parse(&transcript.text, &tokens, warnings)?, extent(&tokens))))
    }

    /// Cuts up what is left again if the dialect is another, and says whether it is. `again` puts
    /// back the statement that was taken last.
    fn read_as(&mut self, dialect: Dialect, mut again: bool, transcript: &Transcript) -> bool {
        if std::mem::replace(&mut self.dialect, dialect) == dialect {
            return false;
        }
        for file in self.open.iter_mut().rev() {
            let start = if std::mem::take(&mut again) { file.taken.start } else { file.taken.end };
            file.rest = syntax::split(transcript.file(file.number), start, dialect).into_iter();
        }
        true
    }

    fn parse(
        &mut self,
        text: &str,
        tokens: &[(Token, Span)],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Statement> {
        let statement =
            syntax::parse_statement(text, tokens, self.dialect, self.parameters, warnings)?;
        if matches!(statement, Statement::Command(Command::Submit { .. })) {
            self.seen.clear();
        }
        Ok(statement)
    }

    /// Adds the next statement to the transcript, and gives its tokens unless it is an INCLUDE.
    fn next_tokens(
        &mut self,
        transcript: &mut Transcript,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Vec<(Token, Span)>>> {
        while self.open.pop_if(|file| file.rest.len() == 0).is_some() {}
        let Some(file) = self.open.last_mut() else { return Ok(None) };
        let Some(mut tokens) = file.rest.next() else { return Ok(None) };
        file.taken = extent(&tokens);
        transcript.add_statement(file.number, &mut tokens);
        let (text, dialect) = (&transcript.text, self.dialect);
        let include = syntax::parse_include(text, &tokens, dialect, self.parameters, warnings)?;
        let Some(written) = include else { return Ok(Some(tokens)) };
        let path = file.path.with_file_name("").join(&written.text);
        let text = self.read(&path, &written, warnings)?;
        self.open(path, text, Some(written.span), transcript);
        Ok(None)
    }

    /// Parses all that is left.
    pub fn all(
        mut self,
        transcript: &mut Transcript,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        while !self.is_done() {
            let Some(tokens) = self.next_tokens(transcript, warnings)? else { continue };
            statements.push(self.parse(&transcript.text, &tokens, warnings)?);
        }
        Ok(statements)
    }

    fn read(
        &mut self,
        path: &Path,
        written: &Name,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<String> {
        let refuse = |code, message: String| Diagnostic::error(code, written.span, message);
        let name = path.display();
        let identity = path.canonicalize().map_err(|error| {
            refuse(code::FILE_NOT_FOUND, format!("cannot include {name}: {error}"))
                .help("a relative path starts at the folder of the file that includes it")
        })?;
        if !identity.is_file() {
            return Err(refuse(code::FILE_NOT_FOUND, format!("{name} is not a file")));
        } else if self.open.iter().any(|file| file.identity.as_ref() == Some(&identity)) {
            return Err(refuse(code::UNSUPPORTED, format!("{name} would include itself")));
        }
        let text = read_text(&identity)
            .map_err(|error| refuse(code::FILE_NOT_FOUND, format!("{error:#}")))?;
        (self.includes, self.bytes) = (self.includes + 1, self.bytes + text.len());
        let limits = [
            (self.open.len() > MAX_DEPTH, format!("{MAX_DEPTH} levels")),
            (self.includes > MAX_INCLUDES, format!("{MAX_INCLUDES} files")),
            (self.bytes as u64 > MAX_TEXT_BYTES, format!("{} MiB", MAX_TEXT_BYTES >> 20)),
        ];
        if let Some((_, limit)) = limits.iter().find(|(is_passed, _)| *is_passed) {
            return Err(refuse(
                code::UNSUPPORTED,
                format!("this INCLUDE passes the limit of {limit}"),
            ));
        }
        if !self.seen.insert(identity) {
            let message = format!("{name} is included again, so its statements count twice");
            warnings.push(
                Diagnostic::warning(written.span, message)
                    .help("include it once, from the top file"),
            );
        }
        Ok(text)
    }
}
