//! `stormcql test`: runs `.cqltest` files.

pub mod case;
pub mod fluent;
mod junit;
mod net;
mod outcome;
pub mod session;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::engine::{Engine, EngineKind};
use super::interrupt::Interrupt;
use super::script::{self, Overrides, Refusal};
use super::{Reported, progress};
use crate::descriptor::Descriptor;
use crate::engine::host::{self, Mode};
use crate::storage;
use crate::value::{printable, printable_lines};
use case::{Case, Step};
use outcome::Outcome;
use session::Session;

#[derive(clap::Args)]
pub struct Test {
    /// .cqltest files, or folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// What to run them on
    #[arg(long, value_enum, default_value = "direct")]
    engine: EngineKind,
    /// Write what happens into the files, as what is expected
    #[arg(long)]
    bless: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

pub struct Verdict {
    path: PathBuf,
    failure: Option<String>,
    took: Duration,
}

pub fn execute(test: Test) -> Result<()> {
    let mut paths = Vec::new();
    for path in &test.paths {
        paths.extend(find_cases(path)?);
    }
    let engine = Engine::new(test.engine)?;
    let interrupt = Interrupt::catch()?;
    let mut verdicts = run_all(&test, &paths, &engine, &interrupt)?;
    interrupt.check()?;
    verdicts.sort_by(|a, b| a.path.cmp(&b.path));
    if let Some(file) = &test.junit {
        storage::write(file, junit::xml(&verdicts))?;
    }
    let failures = verdicts.iter().filter(|verdict| verdict.failure.is_some()).count();
    super::print(&format!("{} passed, {failures} failed\n", verdicts.len() - failures))?;
    if failures > 0 { Err(Reported.into()) } else { Ok(()) }
}

pub fn find_cases(path: &Path) -> Result<Vec<PathBuf>> {
    if !std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir()
    {
        return Ok(vec![path.into()]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&path.to_string_lossy()))
        .join("**/*.[cC][qQ][lL][tT][eE][sS][tT]");
    let found: Vec<_> = glob::glob(&pattern.to_string_lossy())?.collect::<Result<_, _>>()?;
    ensure!(!found.is_empty(), "there is no .cqltest file in {}", path.display());
    Ok(found)
}

/// How a case's failure is shown.
pub fn failed(path: &Path, failure: &str) -> String {
    format!("FAILED {}: {}", printable(path.display()), printable_lines(failure))
}

/// Runs several cases at a time, since each mostly waits, and prints failures as they come.
fn run_all(
    test: &Test,
    paths: &[PathBuf],
    engine: &Engine,
    interrupt: &Interrupt,
) -> Result<Vec<Verdict>> {
    let (next, (results, finished)) = (AtomicUsize::new(0), crossbeam_channel::unbounded());
    let at_once = std::thread::available_parallelism().map_or(1, usize::from).min(4) * 2;
    std::thread::scope(|scope| {
        for results in vec![results; at_once] {
            let next = &next;
            std::thread::Builder::new().stack_size(host::STACK_BYTES).spawn_scoped(
                scope,
                move || {
                    while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let started = Instant::now();
                        let failure =
                            run_case(path, &test.overrides, test.bless, engine, interrupt)
                                .err()
                                .map(|error| format!("{error:#}"));
                        let verdict =
                            Verdict { path: path.clone(), failure, took: started.elapsed() };
                        if interrupt.is_raised() || results.send(verdict).is_err() {
                            return;
                        }
                    }
                },
            )?;
        }
        let mut verdicts = Vec::new();
        for verdict in finished {
            if let Some(failure) = &verdict.failure {
                progress::clear();
                super::print(&(failed(&verdict.path, failure) + "\n\n"))?;
            }
            verdicts.push(verdict);
            progress::show(&format!("{} of {} cases…", verdicts.len(), paths.len()));
        }
        progress::clear();
        Ok(verdicts)
    })
}

/// The outer error is for a script that cannot be read, or watched.
pub fn compile(
    case: &Case,
    path: &Path,
    overrides: &Overrides,
) -> Result<Result<Descriptor, Refusal>> {
    let used = case.used_path().map(|used| path.with_file_name("").join(used));
    let text = used.as_deref().map_or_else(|| Ok(case.script.clone()), script::read_text)?;
    let file = used.as_deref().unwrap_or(path);
    let defaults = [("streaming.operator.timezone".into(), "UTC".into())];
    let mut overrides = overrides.clone();
    overrides.parameters.extend(case.parameters.iter().cloned());
    let compile = |text: &str| {
        script::compile_text(file, text, &defaults, &overrides).map(|(descriptor, _)| descriptor)
    };
    match compile(&text) {
        Ok(plain) => {
            let dialect = super::include::dialect(file, &text, &overrides)?;
            watch::with_outputs(case, (&text, dialect), plain, compile).map(Ok)
        }
        refused => Ok(refused),
    }
}

pub(super) fn run_case(
    path: &Path,
    overrides: &Overrides,
    blesses: bool,
    engine: &Engine,
    interrupt: &Interrupt,
) -> Result<()> {
    let text = script::read_text(path)?;
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    let case = Case::parse(&text)?;
    let bless = |text: String| {
        storage::write(path, text)?;
        progress::say(format!("blessed {}", printable(path.display())));
        Ok(())
    };
    let descriptor = match (compile(&case, path, overrides)?, case.refusal) {
        (Ok(descriptor), None) => descriptor,
        (Err(refusal), Some(code)) if refusal.code == code => return Ok(()),
        (Err(refusal), Some(_)) if blesses => {
            return bless(case::refused(&text, &case, refusal.code));
        }
        (Err(refusal), Some(code)) => {
            bail!("expected CQL-{code:05}, but the script is refused with:\n{refusal}")
        }
        (Err(refusal), None) => bail!("the script is refused:\n{refusal}"),
        (Ok(_), Some(code)) => bail!("expected CQL-{code:05}, but the script compiles"),
    };
    ensure!(!case.steps.is_empty(), "it has no steps, so it checks nothing");

    let running = engine.start(&descriptor, Mode::Test)?;
    let mut session = Session::start(&descriptor, running, session::START, case.partitions())?;
    let mut changes = Vec::new();
    for step in &case.steps {
        interrupt.check()?;
        let mut actual = session
            .take(&step.action)
            .with_context(|| format!("line {}: {}", step.line, step.text))?;
        if !actual.is_like(&step.expected, case.ordered) {
            if !case.ordered {
                // A step is easier to read if rows leave before others take their place.
                let adds = |record: &str| !record.starts_with("-U") && !record.starts_with("-D");
                actual.records.sort_by_cached_key(|it| (it.0.clone(), adds(&it.1), it.1.clone()));
            }
            ensure!(blesses, difference(step, &actual));
            let has_line_end =
                actual.records.iter().any(|(_, record)| record.contains(['\n', '\r']));
            ensure!(
                !has_line_end,
                "line {}: a case cannot hold a record with a line end in it",
                step.line
            );
            changes.push((step, actual.in_place_of(&step.expected)));
        }
    }
    if changes.is_empty() { Ok(()) } else { bless(case::blessed(&text, &changes)) }
}

pub fn difference(step: &Step, actual: &Outcome) -> String {
    format!("line {}: {}\n{}", step.line, step.text, actual.beside(&step.expected))
}
