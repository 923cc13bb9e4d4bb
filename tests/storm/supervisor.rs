//! What the shim mends in Storm's supervisor.

use std::env;

use assert_cmd::assert::OutputAssertExt;
use stormcql::storm::{Installation, Java, unpack_shim};

#[test]
fn a_supervisor_survives_losing_an_assignment_before_it_has_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let mut paths = Installation::find_or_fetch().unwrap().server_class_path();
    paths.extend([unpack_shim(folder.path()).unwrap(), folder.path().into()]);
    let class_path = env::join_paths(paths).unwrap();
    let java = Java::find().unwrap();

    let mut javac = std::process::Command::new(java.home().unwrap().join("bin/javac"));
    javac.args(["-proc:none", "-cp"]).arg(&class_path).arg("-d").arg(folder.path());
    javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storm/ReleaseSlot.java"));
    javac.assert().success();

    let mut release = java.command();
    release.current_dir(folder.path()).arg("-cp").arg(&class_path).arg("stormcql.ReleaseSlot");
    release.arg(folder.path().join("local")).assert().success();
}
