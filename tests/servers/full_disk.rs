//! Checkpoints, results and state on a file system that really runs out of room.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Output};

use crate::support::app::{finished_rows, sorted};

const KEYS: usize = 20_000;

/// Mounts 4 MiB of memory at `folder`, where only this thread and its children see it. It is gone
/// with them.
pub fn mount_small_disk(folder: &Path) {
    // SAFETY: unshare takes no pointers.
    let is_private = unsafe { libc::unshare(libc::CLONE_NEWNS) } == 0;
    assert!(is_private, "mounting takes root, or `unshare -r` around the tests");
    fs::create_dir(folder).unwrap();
    assert!(Command::new("mount").args(["--make-rprivate", "/"]).status().unwrap().success());
    let mut mount = Command::new("mount");
    assert!(
        mount
            .args(["-t", "tmpfs", "-o", "size=4m", "small"])
            .arg(folder)
            .status()
            .unwrap()
            .success()
    );
}

/// Fills the disk with a file, but for so many bytes.
fn fill(file: &Path, room: u64) {
    let mut file = File::create(file).unwrap();
    assert_eq!(file.write_all(&[0; 5 << 20]).unwrap_err().kind(), ErrorKind::StorageFull);
    file.set_len(file.metadata().unwrap().len() - room).unwrap();
}

/// Runs over one more row for each key. The disk fills at one place after another.
fn check_with(store: &str, out: &str, settings: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    mount_small_disk(&path("small"));
    let script = format!(
        "SET stormcql.checkpoint.uri = '{store}'; SET stormcql.checkpoint.retain = 1; {settings}
         CREATE INPUT STREAM s (k INT) SOURCE FileInput PROPERTIES (path = 'in.csv');
         CREATE OUTPUT STREAM counts SINK FileOutput PROPERTIES (path = '{out}');
         INSERT INTO counts SELECT k, count(*) FROM s GROUP BY k"
    );
    fs::write(path("app.cql"), script).unwrap();
    let run = || -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
        command
            .args(["run", "app.cql", "--engine", "direct"])
            .current_dir(&folder)
            .output()
            .unwrap()
    };
    let (mut input, mut expected) = (File::create(path("in.csv")).unwrap(), Vec::new());
    for (round, room) in (1..).zip([0, 4 << 10, 12 << 10, 64 << 10]) {
        input
            .write_all(String::from_iter((0..KEYS).map(|key| format!("{key}\n"))).as_bytes())
            .unwrap();
        fill(&path("small/filler"), room);
        let stopped = run();
        let said = String::from_utf8_lossy(&stopped.stderr);
        assert_eq!(stopped.status.code(), Some(1), "with {room} bytes free: {said}");
        assert!(said.contains("No space left on device") && said.contains("small/"), "{said}");
        assert_eq!(finished_rows(&path(out)), expected);

        fs::remove_file(path("small/filler")).unwrap();
        assert!(run().status.success());
        expected.extend((0..KEYS).map(|key| format!("{key},{round}")));
        expected = sorted(expected);
        assert_eq!(finished_rows(&path(out)), expected);
    }
    assert!(Command::new("umount").arg(path("small")).status().unwrap().success());
}

#[test]
#[ignore = "mounts a small file system, which takes root"]
fn a_full_store_stops_the_run_and_loses_nothing() {
    check_with("small/store", "out", "");
}

#[test]
#[ignore = "mounts a small file system, which takes root"]
fn a_full_output_folder_stops_the_run_and_loses_nothing() {
    check_with("store", "small/out", "");
}

#[test]
#[ignore = "mounts a small file system, which takes root"]
fn a_full_disk_for_large_state_stops_the_run_and_loses_nothing() {
    let settings =
        "SET stormcql.state.memory = '100 KiB'; SET stormcql.state.directory = 'small/spill';";
    check_with("store", "out", settings);
}
