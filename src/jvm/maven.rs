//! Running Maven.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs the program `maven` in a project's folder. A failure is the first error that it printed.
pub fn run(maven: &Path, project: &Path, arguments: &[&str]) -> Result<()> {
    let output = Command::new(maven)
        .args(["--batch-mode", "--quiet"])
        .args(arguments)
        .current_dir(project)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", maven.display()))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let first_error = printed.lines().find_map(|line| line.split_once("[ERROR] "));
    let reason = first_error.map_or(printed.trim(), |(_, reason)| reason);
    ensure!(output.status.success(), "{reason}");
    Ok(())
}
