//! Descriptors and checkpoints that earlier versions stored still open, and give the same results.

use std::fs;
use std::process::Command;

use crate::folder::Folder;
use crate::support::app::finished_rows;

fn results(folder: &Folder) -> Vec<String> {
    finished_rows(&folder.path().join("results"))
}

/// A copy of the files that a version left, where they can be changed.
fn copy_of(version: u32) -> Folder {
    let folder = Folder::new();
    let files = format!("{}/tests/released/{version}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(Command::new("cp").args(["-R", &files]).arg(folder.path()).status().unwrap().success());
    folder
}

#[test]
fn version_1_resumes_as_if_it_had_never_stopped() {
    let unbroken = copy_of(1);
    let before = results(&unbroken);
    fs::remove_dir_all(unbroken.path().join("results")).unwrap();
    unbroken.prints(&["run", "app.cql", "--engine=direct", "--from=none"]);
    let expected = results(&unbroken);
    assert!(100 < before.len() && before.len() + 100 < expected.len());

    for (application, tasks) in [("app.json", 1), ("app.cql", 3)] {
        let resumed = copy_of(1);
        let tasks = format!("--set=streaming.common.parallel.number={tasks}");
        let one_partition =
            ["--set=stormcql.parallel.random=1", "--set=stormcql.parallel.random-to-s=1"];
        resumed.prints(
            &[&["run", application, "--engine=direct", &tasks], &one_partition[..]].concat(),
        );
        assert_eq!(results(&resumed), expected, "{application}");
    }
}
