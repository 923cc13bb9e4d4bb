//! The command line.

mod checkpoints;
mod compile;
mod deploy;
mod edits;
mod engine;
mod include;
mod infer;
mod interrupt;
mod library;
mod live;
mod profile;
mod progress;
mod report;
mod run;
pub mod script;
mod shell;
mod stopped;
mod table;
pub mod test;
mod transcript;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::descriptor;
use crate::engine::{embedded, host, multilang};
use crate::syntax::ast::Dialect;
use compile::print;

/// Streaming SQL for Apache Storm
#[derive(Parser)]
#[command(name = "stormcql", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run an application on this machine, and print its rows
    Run(run::Run),
    /// Run .cqltest files
    Test(test::Test),
    #[command(flatten)]
    Compile(compile::Command),
    #[command(flatten)]
    Deploy(deploy::Command),
    /// List an application's checkpoints
    Checkpoints {
        #[command(flatten)]
        application: script::Application,
        /// The name that it was submitted under, if not the script's
        #[arg(long)]
        name: Option<String>,
    },
    /// Print a statement that declares a stream or a table for a file of JSON, CSV, Avro or Parquet
    Infer {
        /// The sample, here or at s3:// or hdfs://, which may be compressed as *.gz or *.zst
        file: std::path::PathBuf,
        /// Print a CREATE TABLE statement, for a script in SQL
        #[arg(long)]
        table: bool,
    },
    /// Run statements one by one, at a prompt or from a file
    Shell(shell::Shell),
    /// Print a script that completes these commands in your shell
    Completions { shell: clap_complete::Shell },
    /// Answer the Java library's requests
    #[command(hide = true)]
    Library,
    /// Run one task, for a CqlQueryBolt
    #[command(hide = true)]
    Bolt {
        /// The component and the task, for `ps` to show
        label: Vec<std::ffi::OsString>,
    },
    /// Run one task, for Storm
    #[command(hide = true)]
    Worker {
        /// Only print the version of the descriptors that this program reads
        #[arg(long)]
        probe: bool,
        /// The application, component and task, for `ps` to show
        #[arg(last = true)]
        label: Vec<std::ffi::OsString>,
    },
}

/// The error of a command that has already said what went wrong.
#[derive(Debug)]
struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("see above")
    }
}

impl std::error::Error for Reported {}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    match command {
        Command::Worker { .. } | Command::Bolt { .. } => {}
        // A case says which records are rejected, so those are no news.
        Command::Test(_) | Command::Library => log_to_stderr("stormcql=error"),
        _ => log_to_stderr("stormcql=warn"),
    }
    match execute(command) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if error.is::<interrupt::Interrupted>() => return interrupt::EXIT_STATUS.into(),
        Err(error) => say_why(&error),
    }
    ExitCode::FAILURE
}

fn say_why(error: &anyhow::Error) {
    if error.is::<script::Refusal>() {
        progress::say(error);
    } else if !error.is::<Reported>() && !error.is::<interrupt::Interrupted>() {
        progress::say(format!("error: {error:#}"));
    }
}

fn execute(command: Command) -> Result<()> {
    match command {
        Command::Run(run) => run::execute(run),
        Command::Test(test) => test::execute(test),
        Command::Compile(command) => compile::execute(command),
        Command::Deploy(command) => deploy::execute(command),
        Command::Checkpoints { application, name } => checkpoints::list(application, name),
        Command::Infer { file, table } => {
            let dialect = if table { Dialect::Sql } else { Dialect::Cql };
            print(&infer::statement(&file, dialect)?)
        }
        Command::Shell(shell) => shell::execute(shell),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stormcql", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Library => library::serve(),
        Command::Bolt { .. } => embedded::serve(),
        Command::Worker { probe: true, .. } => print(&format!("{}\n", descriptor::VERSION)),
        Command::Worker { probe: false, .. } => multilang::worker(),
    }
}

fn log_to_stderr(default: &str) {
    let clear = if progress::is_shown() { progress::CLEAR } else { "" };
    let mut logger = host::log_settings(default);
    logger.format(move |out, record| {
        let level = match record.level() {
            log::Level::Warn => "warning".into(),
            other => other.as_str().to_lowercase(),
        };
        let message = crate::properties::concealed(record.args());
        writeln!(out, "{clear}{level}: {}", crate::value::printable_lines(message))
    });
    logger.init();
}
