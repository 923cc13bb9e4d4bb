//! The embedded Java shim, and a JVM that runs it and answers requests.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{Receiver, Sender};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::java::OR_DIRECT;
use super::process::{Jvm, open_log};

/// The start of the shim's lines among the JVM's output.
const MARK: &[u8] = b"stormcql:";
const LOG_CONFIGURATION: &str = include_str!("../../storm-conf/log4j2-local.xml");

/// The shim's Maven project: each file's path in it, and its content.
pub const SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/shim_sources.rs"));

/// The shim's jar.
pub fn jar() -> Result<&'static [u8]> {
    let jar = include_bytes!(concat!(env!("OUT_DIR"), "/shim.jar"));
    ensure!(
        !jar.is_empty(),
        "this stormcql was built without Java or Maven, so it cannot use Storm. Install a JDK and \
         Maven (such as the packages openjdk-17-jdk-headless and maven) and build it again. \
         {OR_DIRECT}"
    );
    Ok(jar)
}

/// Writes the shim's jar into a folder.
pub fn unpack(dir: &Path) -> Result<PathBuf> {
    write(dir.join("shim.jar"), jar()?)
}

pub fn write(path: PathBuf, content: impl AsRef<[u8]>) -> Result<PathBuf> {
    crate::storage::write(&path, content)?;
    Ok(path)
}

/// A `-D` option whose value is a path.
pub fn property(name: &str, path: &Path) -> std::ffi::OsString {
    let mut option = std::ffi::OsString::from(format!("-D{name}="));
    option.push(path);
    option
}

/// Options for a JVM whose files are in `dir`, and whose start matters more than its peak speed.
/// The caller adds `user_options` last.
pub fn add_common_options(java: &mut Command, dir: &Path, user_options: &[String]) -> Result<()> {
    // Java refuses to start with two collectors.
    if !user_options.iter().any(|option| option.starts_with("-XX:+Use") && option.ends_with("GC")) {
        java.arg("-XX:+UseSerialGC");
    }
    let logging = write(dir.join("log4j2.xml"), LOG_CONFIGURATION)?;
    java.args(["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"])
        .args(["-Dlog4j2.disable.jmx=true", "-Dfile.encoding=UTF-8"])
        .arg(property("log4j.configurationFile", &logging));
    Ok(())
}

/// A request that the shim or Storm refused.
#[derive(Debug, Deserialize)]
pub struct ShimError {
    /// StreamCQL's code, such as 3002.
    pub code: Option<u16>,
    pub message: String,
}

impl fmt::Display for ShimError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ShimError {}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Ok(serde_json::Value),
    Error(ShimError),
    TaskFailed { run: String, reason: String },
}

type Answer = Result<serde_json::Value, ShimError>;
/// The first failure of a task, by run.
type TaskFailures = Arc<Mutex<HashMap<String, String>>>;

/// A JVM that runs the shim. It ends when this is dropped, or halts by itself if we die first.
pub struct Shim {
    jvm: Mutex<Jvm>,
    conversation: Mutex<(ChildStdin, Receiver<Answer>)>,
    task_failures: TaskFailures,
    pub log_file: PathBuf,
}

impl Shim {
    pub fn start(java: Command, log_file: PathBuf) -> Result<Shim> {
        let mut jvm = Jvm::start(java, &log_file, true)?;
        let (stdin, stdout) = jvm.take_pipes().expect("it was started to talk");
        let log = open_log(&log_file)?;
        let (sender, answers) = crossbeam_channel::unbounded();
        let task_failures = TaskFailures::default();
        let failures = task_failures.clone();
        thread::spawn(move || read_output(stdout, log, &sender, &failures));
        let conversation = Mutex::new((stdin, answers));
        Ok(Shim { jvm: Mutex::new(jvm), conversation, task_failures, log_file })
    }

    /// Sends a request and waits for its answer.
    pub fn call<T: DeserializeOwned>(&self, request: &serde_json::Value) -> Result<T> {
        let (stdin, answers) = &mut *lock(&self.conversation);
        // If the JVM is gone, its last answer or its exit says why.
        stdin.write_all(format!("{request}\n").as_bytes()).ok();
        match answers.recv() {
            Ok(answer) => serde_json::from_value(answer?).context("the shim's answer is malformed"),
            Err(_) => bail!("Storm's JVM {}", lock(&self.jvm).end(Duration::from_secs(2))),
        }
    }

    pub fn task_failure(&self, run: &str) -> Option<String> {
        lock(&self.task_failures).get(run).cloned()
    }

    /// Why the JVM has exited, if it has.
    pub fn failure(&self) -> Option<String> {
        lock(&self.jvm).failure().map(|how| format!("Storm's JVM {how}"))
    }
}

fn read_output(
    stdout: ChildStdout,
    mut log: File,
    answers: &Sender<Answer>,
    failures: &TaskFailures,
) {
    for text in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
        match text.strip_prefix(MARK).and_then(|json| serde_json::from_slice(json).ok()) {
            Some(Line::Ok(value)) => drop(answers.send(Ok(value))),
            Some(Line::Error(error)) => drop(answers.send(Err(error))),
            Some(Line::TaskFailed { run, reason }) => {
                lock(failures).entry(run).or_insert(reason);
            }
            None if text.is_empty() => {}
            None => drop(log.write_all(&[&text[..], b"\n"].concat())),
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The words of an environment variable that holds options for Java.
pub fn jvm_options(variable: &str) -> Result<Vec<String>> {
    let options = std::env::var(variable).unwrap_or_default();
    shell_words::split(&options).with_context(|| format!("cannot read {variable}"))
}

/// Fails if this program was built without the shim.
pub fn check_shim() -> Result<()> {
    jar().map(drop)
}
