//! Running the fixtures that released versions left. tests/released/README.md says what one holds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::app::{App, finished_rows};
use super::daemon::succeed;

pub fn path_of(fixture: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(fixture)
}

/// A copy of a fixture's files, where they can be changed.
pub struct Fixture(TempDir);

impl Fixture {
    pub fn copy(fixture: &str) -> Fixture {
        let folder = TempDir::new().unwrap();
        succeed(Command::new("cp").arg("-R").arg(path_of(fixture).join(".")).arg(folder.path()));
        Fixture(folder)
    }

    pub fn files(&self, pattern: &str) -> Vec<PathBuf> {
        glob::glob(self.path().join(pattern).to_str().unwrap()).unwrap().flatten().collect()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn results(&self) -> PathBuf {
        self.path().join("results")
    }

    pub fn stormcql(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
        command.args(args).current_dir(self.path());
        command
    }

    fn expected(&self) -> Vec<String> {
        let text = fs::read_to_string(self.0.path().join("expected.txt")).unwrap();
        text.lines().map(String::from).collect()
    }

    /// What its outputs show, sorted.
    fn rows(&self) -> Vec<String> {
        if !self.path().join("rows.sql").exists() {
            return finished_rows(&self.results());
        }
        App::spawn(self.stormcql(&["run", "rows.sql", "--engine=direct"])).end().sorted_rows()
    }

    pub fn runs_to_its_expected_rows(&self, args: &[String], variables: &[(&str, &str)]) {
        let mut command = self.stormcql(&["run", "--engine=direct"]);
        command.args(args).envs(variables.iter().copied());
        App::spawn(command).end().sorted_rows();
        assert_eq!(self.rows(), self.expected(), "{args:?}");
    }
}

/// As `resumed`, for a fixture that has published about half of its rows.
pub fn resumes(fixture: &str, tasks: [usize; 2], ordered: &[&str], variables: &[(&str, &str)]) {
    let copy = Fixture::copy(fixture);
    let (before, all) = (copy.rows().len(), copy.expected().len());
    assert!(all / 4 < before && before < all * 3 / 4);
    resumed(fixture, tasks, ordered, variables);
}

/// Resumes from the descriptor and from the script, with the number of tasks that wrote the
/// checkpoint and with another, and gives the copies that it ran in. The components in `ordered`
/// keep one task, and so their rows' order.
pub fn resumed(
    fixture: &str,
    tasks: [usize; 2],
    ordered: &[&str],
    variables: &[(&str, &str)],
) -> Vec<Fixture> {
    let script = if path_of(fixture).join("app.sql").exists() { "app.sql" } else { "app.cql" };
    let mut copies = Vec::new();
    for application in ["app.json", script] {
        for tasks in tasks {
            let copy = Fixture::copy(fixture);
            let tasks = format!("--set=streaming.common.parallel.number={tasks}");
            let mut args = vec![application.into(), tasks];
            args.extend(ordered.iter().map(|id| format!("--set=stormcql.parallel.{id}=1")));
            copy.runs_to_its_expected_rows(&args, variables);
            copies.push(copy);
        }
    }
    copies
}
