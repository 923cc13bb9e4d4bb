//! A JVM in a process group of its own, which ends with everything that it started.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Ctrl-C reaches only us, and the group is killed when this is dropped. If we die first, the JVM
/// sees its stdin close.
pub struct Jvm {
    child: Child,
    status: Option<ExitStatus>,
    log_file: PathBuf,
}

impl Jvm {
    /// Its stderr goes to the log file, and so does its stdout unless `talks`.
    pub fn start(mut java: Command, log_file: &Path, talks: bool) -> Result<Jvm> {
        let log = open_log(log_file)?;
        let stdout = if talks { Stdio::piped() } else { log.try_clone()?.into() };
        java.stdin(Stdio::piped()).stdout(stdout).stderr(log).process_group(0);
        let program = java.get_program().display().to_string();
        let child = java.spawn().with_context(|| format!("cannot run {program}"))?;
        Ok(Jvm { child, status: None, log_file: log_file.into() })
    }

    /// The pipes of one that talks.
    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin.take().zip(self.child.stdout.take())
    }

    /// How and why it has ended, if it has.
    pub fn failure(&mut self) -> Option<String> {
        let running = self.status.is_none() && matches!(self.child.try_wait(), Ok(None));
        (!running).then(|| self.end(Duration::ZERO))
    }

    /// Gives it some time to exit by itself, then kills the group, and says how it ended.
    pub fn end(&mut self, patience: Duration) -> String {
        self.kill_group(patience);
        let status = self.status.map_or("unknown status".into(), |status| status.to_string());
        let log = fs::read(&self.log_file).unwrap_or_default();
        let telling = |line: &&str| {
            !line.starts_with(char::is_whitespace)
                && (line.contains("Error") || line.contains("Exception"))
        };
        match String::from_utf8_lossy(&log).lines().rev().find(telling) {
            Some(line) => format!("ended ({status}); the last error in its log is: {line}"),
            None => format!("ended ({status})"),
        }
    }

    /// Acts only once, since the group's number may be reused afterwards.
    fn kill_group(&mut self, patience: Duration) {
        if self.status.is_none() {
            wait_until(patience, || !matches!(self.child.try_wait(), Ok(None)));
            adopt_orphans(true);
            self.signal_group(libc::SIGKILL);
            self.status = self.child.wait().ok();
            adopt_orphans(false);
            // Killed workers take a moment to go, and the caller may look for them at once.
            wait_until(Duration::from_millis(100), || {
                self.reap_group();
                !self.signal_group(0)
            });
        }
    }

    fn reap_group(&self) {
        let group = -(self.child.id() as libc::pid_t);
        // SAFETY: waitpid may be given no place for the status.
        while unsafe { libc::waitpid(group, std::ptr::null_mut(), libc::WNOHANG) } > 0 {}
    }

    fn signal_group(&self, signal: libc::c_int) -> bool {
        // SAFETY: killpg takes no pointers.
        unsafe { libc::killpg(self.child.id() as libc::pid_t, signal) == 0 }
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        self.kill_group(Duration::ZERO);
    }
}

/// Has the JVM's workers become our children as it dies. Otherwise they linger until init reaps
/// them, which a container's may never do.
fn adopt_orphans(_adopts: bool) {
    #[cfg(target_os = "linux")]
    // SAFETY: this touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, usize::from(_adopts), 0_usize, 0_usize, 0_usize)
    };
}

pub fn open_log(path: &Path) -> Result<File> {
    let log = File::options().create(true).append(true).open(path);
    log.with_context(|| format!("cannot write {}", path.display()))
}

fn wait_until(patience: Duration, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline && !done() {
        thread::sleep(Duration::from_millis(2));
    }
}
