//! Turning the script or descriptor that a command names into a descriptor.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::include::Statements;
use super::transcript::Transcript;
use crate::code;
use crate::compat::v1;
use crate::descriptor::{self, Descriptor};
use crate::operator;
use crate::plan;
use crate::plan::bind::{self, Bound, Options};
use crate::syntax::ast::Statement;
use crate::syntax::{self, Diagnostic, Severity, unsupported};

/// Far above any script, and below what a data file given by mistake could make us hold.
pub(super) const MAX_TEXT_BYTES: u64 = 256 << 20;

/// The arguments of every command that takes an application.
#[derive(clap::Args, Clone, Debug)]
pub struct Application {
    /// A script, in CQL or SQL, or a compiled descriptor, or - for standard input
    #[arg(value_name = "APP")]
    pub path: PathBuf,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Overrides {
    /// Override a setting, whatever the script's SET says
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// Give a value to the script's ${param:NAME}
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = key_and_value)]
    pub parameters: Vec<(String, String)>,
}

impl Overrides {
    /// What `--set` says that the dialect is.
    pub fn dialect(&self) -> Option<&str> {
        let given = self.set.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(syntax::DIALECT));
        given.map(|(_, value)| &**value)
    }
}

pub(super) fn key_and_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((key.trim().into(), value.into()))
}

impl Application {
    /// Compiles or reads the application, and prints its warnings on stderr.
    pub fn load(&self) -> Result<Descriptor> {
        let (descriptor, remarks) = self.read()?;
        for remark in remarks.iter().filter(|remark| remark.severity == Severity::Warning) {
            super::progress::say(format!("{}\n", remark.rendered));
        }
        if descriptor.components.is_empty() {
            bail!(
                "{} has no INSERT or SELECT, so there is nothing to run. SHOW, DESCRIBE and EXPLAIN act only in `stormcql shell`",
                shown(&self.path)
            );
        }
        Ok(descriptor)
    }

    /// Compiles or reads the application, and gives its warnings and notes too.
    pub fn read(&self) -> Result<(Descriptor, Vec<Remark>)> {
        let text = read_script(&self.path)?;
        Ok(compile_text(&self.path, &text, &[], &self.overrides)?)
    }
}

/// What messages call the file.
pub fn shown(path: &Path) -> String {
    if path == "-" { "<stdin>".into() } else { path.display().to_string() }
}

/// As `read_text`, with StreamCQL's code for a file that is not there.
pub fn read_script(path: &Path) -> Result<String> {
    let missing = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::NotFound;
    read_text(path).map_err(|error| {
        if !error.downcast_ref().is_some_and(missing) {
            return error;
        }
        let message = format!("there is no file {}", path.display());
        let mut error = Diagnostic::error(code::FILE_NOT_FOUND, None, message);
        if path.extension().is_none() {
            let in_sql = Some(path.with_extension("sql")).filter(|script| script.exists());
            let script = in_sql.unwrap_or_else(|| path.with_extension("cql"));
            error = error.help(format!("give the script's file, such as {}", script.display()));
        }
        Transcript::default().refusal(&error).into()
    })
}

/// A warning or a note, with the marked source.
pub struct Remark {
    pub severity: Severity,
    pub rendered: String,
}

/// A script that was refused. It displays as the whole message, with the marked source.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub rendered: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Refusal {}

/// Compiles a script without printing anything. `defaults` are settings that its SET overrides.
pub fn compile_quietly(
    file: &str,
    text: &str,
    defaults: &[(String, String)],
    overrides: &Overrides,
) -> Result<Descriptor, Refusal> {
    compile_text(Path::new(file), text, defaults, overrides).map(|(descriptor, _)| descriptor)
}

/// No statement starts with a brace.
pub fn is_descriptor(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// Compiles a script, or reads a descriptor. `path` is where the text came from.
pub fn compile_text(
    path: &Path,
    text: &str,
    defaults: &[(String, String)],
    overrides: &Overrides,
) -> Result<(Descriptor, Vec<Remark>), Refusal> {
    let (mut transcript, mut remarks, file) = (Transcript::default(), Vec::new(), shown(path));
    let descriptor = if is_descriptor(text) {
        read_descriptor(&file, text, overrides, &mut remarks)
    } else {
        let name = name_of(&Path::new(&file).file_stem().unwrap_or_default().to_string_lossy());
        let dialect = super::include::dialect(path, text, overrides)?;
        let options =
            Options { defaults, overrides: &overrides.set, dialect, ..Options::default() };
        let statements =
            Statements::of(path, text, dialect, &overrides.parameters, &mut transcript);
        let statements = statements.all(&mut transcript, &mut remarks);
        remarks.extend(syntax::unused_parameters(&transcript.text, dialect, &overrides.parameters));
        statements.and_then(|all| compile(&transcript.text, &all, &name, &options, &mut remarks))
    };
    match descriptor {
        Ok(descriptor) => Ok((descriptor, transcript.remarks(remarks))),
        Err(error) => Err(transcript.refusal(&error)),
    }
}

/// Compiles statements that were parsed from `text`. `name` holds unless they give another.
pub fn compile(
    text: &str,
    statements: &[Statement],
    name: &str,
    options: &Options,
    remarks: &mut Vec<Diagnostic>,
) -> syntax::Result<Descriptor> {
    plan::finish(bind::bind(text, statements, name, options, remarks)?, remarks)
}

/// Reads a descriptor of any version, which messages call `file`.
pub(super) fn read_descriptor(
    file: &str,
    text: &str,
    overrides: &Overrides,
    remarks: &mut Vec<Diagnostic>,
) -> syntax::Result<Descriptor> {
    if !overrides.parameters.is_empty() {
        let message =
            "parameters are filled in when a script is compiled, and this is a descriptor";
        let error = unsupported(None, message);
        return Err(error.help("compile the script again with this --param"));
    }
    let refusal = |error: anyhow::Error| {
        Diagnostic::error(code::BAD_DESCRIPTOR, None, format!("{file}: {error:#}"))
            .help("`stormcql compile` makes a descriptor from a script")
    };
    if descriptor::version_of(text).map_err(refusal)? == 1 {
        let mut plan = v1::read_plan(text).map_err(refusal)?;
        plan::override_settings(&mut plan.settings, &overrides.set, remarks)?;
        return plan::finish(Bound { plan, places: Default::default() }, remarks);
    }
    let mut descriptor = Descriptor::from_json(text).map_err(refusal)?;
    descriptor.components.iter().try_for_each(operator::check).map_err(refusal)?;
    plan::reconfigure(&mut descriptor, &overrides.set, remarks)?;
    Ok(descriptor)
}

/// A file's stem, as a name that Storm accepts.
pub(super) fn name_of(stem: &str) -> String {
    let name = stem.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    match name.trim_matches('_') {
        "" => "application".into(),
        _ if stem == "<stdin>" => "stdin".into(),
        _ => name,
    }
}

/// Reads a file of text, as any editor saves it, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let name = shown(path);
    let cannot_read = || format!("cannot read {name}");
    let file: Box<dyn Read> = match path == "-" {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(path).with_context(cannot_read)?),
    };
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
    if bytes.starts_with(b"PK\x03\x04") {
        bail!(
            "{name} is a jar or a zip file, but this command takes the script. \
             A packaged application is submitted with `storm jar {name} stormcql.Main`"
        );
    }
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        bail!("{name} is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 without its byte order mark passes for UTF-8 that is full of NULs.
    let odd = |c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER;
    if let Some(at) = text.find(odd) {
        let line = text[..at].matches('\n').count() + 1;
        bail!("{name}:{line}: this is not {} text; save the file as UTF-8", encoding.name());
    }
    Ok(text.into_owned())
}
