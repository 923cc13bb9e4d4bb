//! `package`, and what the Storm commands say before they start a JVM.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use tempfile::TempDir;

const STORMCQL: &str = env!("CARGO_BIN_EXE_stormcql");

fn folder() -> TempDir {
    let dir = TempDir::new().unwrap();
    let script = "CREATE INPUT STREAM s (a INT) SOURCE FileInput PROPERTIES (path = '${env:IN}');
                  SELECT a FROM s";
    fs::write(dir.path().join("app.cql"), script).unwrap();
    dir
}

/// Runs the command where nothing is installed, and gives its status and all that it printed.
fn run(dir: &TempDir, line: &str, env: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(STORMCQL);
    command.args(line.split(' ')).current_dir(dir).env_clear().env("HOME", dir.path());
    let output = command.env("PATH", dir.path()).envs(env.iter().copied()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

#[track_caller]
fn assert_outcome((status, printed): (i32, String), expected: i32, words: &str) {
    assert!(status == expected && printed.contains(words), "{status}: {printed}");
}

#[test]
fn a_jar_holds_the_shim_the_descriptor_and_this_program() {
    let dir = folder();
    let packaged = run(&dir, "package app.cql -o app.jar", &[("IN", "marker")]);
    assert_outcome(packaged, 0, "Its worker runs on ");
    let mut jar = zip::ZipArchive::new(File::open(dir.path().join("app.jar")).unwrap()).unwrap();
    let mut entry = |name: &str| {
        let mut bytes = Vec::new();
        jar.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    };
    assert_eq!(entry("stormcql/Main.class")[6..8], [0, 52], "the class file version of Java 8");
    let descriptor = String::from_utf8(entry("resources/stormcql/descriptor.json")).unwrap();
    assert!(descriptor.contains("${env:IN}") && !descriptor.contains("marker"));
    let worker = entry(&format!("resources/stormcql/workers/{}", std::env::consts::ARCH));
    assert!(worker == fs::read(STORMCQL).unwrap());
    let libraries = format!("resources/stormcql/libraries/{}", std::env::consts::ARCH);
    for name in ["libc/ld.so", "libc/libc.so.6", "libc/libresolv.so.2", "lib/libgcc_s.so.1"] {
        assert!(entry(&format!("{libraries}/{name}")).starts_with(b"\x7fELF"), "{name}");
    }
}

/// A small program that claims to be for this processor.
fn write_program(path: &Path, machine: u16) {
    let mut program = fs::read(which::which("true").unwrap()).unwrap();
    program[18..20].copy_from_slice(&machine.to_le_bytes());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, program).unwrap();
}

#[test]
fn a_jar_gets_the_other_workers_of_the_release_archive() {
    let dir = folder();
    let path = |name: &str| dir.path().join(name);
    let workers = path(concat!("archive/lib/stormcql/", env!("CARGO_PKG_VERSION")));
    write_program(&workers.join("x86_64"), elf::abi::EM_X86_64);
    write_program(&workers.join("aarch64"), elf::abi::EM_AARCH64);
    write_program(&path("archive/lib/stormcql/0.0.1/s390x"), elf::abi::EM_S390);
    fs::create_dir(path("archive/bin")).unwrap();
    // A copy made by this process could still be open in another test's child, and so be busy.
    Command::new("cp").arg(STORMCQL).arg(path("archive/bin")).assert().success();
    std::os::unix::fs::symlink("archive/bin/stormcql", path("link")).unwrap();

    let mut package = Command::new(path("link"));
    package.args(["package", "app.cql", "-o", "app.jar"]).current_dir(&dir).assert().success();
    let mut jar = zip::ZipArchive::new(File::open(path("app.jar")).unwrap()).unwrap();
    let index = jar.by_name("resources/stormcql/workers.json").unwrap();
    let index: BTreeMap<String, serde_json::Value> = serde_json::from_reader(index).unwrap();
    assert_eq!(Vec::from_iter(index.keys()), ["aarch64", "x86_64"]);
    let own = jar.by_name(&format!("resources/stormcql/workers/{}", std::env::consts::ARCH));
    assert_eq!(own.unwrap().size(), fs::metadata(STORMCQL).unwrap().len());
}

#[test]
fn package_takes_one_linux_worker_for_each_architecture() {
    let dir = folder();
    write_program(&dir.path().join("intel"), elf::abi::EM_X86_64);
    write_program(&dir.path().join("arm"), elf::abi::EM_AARCH64);
    let package = |workers: &str| run(&dir, &format!("package app.cql -o app.jar {workers}"), &[]);

    assert_outcome(package("--worker arm --worker arm"), 1, "are both for aarch64");
    assert_outcome(package("--worker app.cql"), 1, "app.cql is not a Linux program");
    assert_outcome(package("--worker absent"), 1, "cannot read the worker absent");
    let other = format!("--worker {}", which::which("true").unwrap().display());
    assert_outcome(package(&other), 1, "is not a stormcql that reads descriptors");
    assert!(!dir.path().join("app.jar").exists());

    assert_outcome(package("--worker intel --worker arm"), 0, "Linux aarch64 with glibc 2.");
    let jar = zip::ZipArchive::new(File::open(dir.path().join("app.jar")).unwrap()).unwrap();
    for architecture in ["x86_64", "aarch64"] {
        assert!(
            jar.index_for_name(&format!("resources/stormcql/workers/{architecture}")).is_some()
        );
    }
}

#[test]
fn package_does_not_overwrite_the_script() {
    let dir = folder();
    assert_outcome(run(&dir, "package app.cql -o ./app.cql", &[]), 1, "would overwrite app.cql");
    assert_outcome(run(&dir, "package app.cql -o no/app.jar", &[]), 1, "cannot write no/app.jar");
}

#[test]
fn what_is_missing_is_named_with_what_to_install() {
    let dir = folder();
    assert_outcome(run(&dir, "list", &[]), 1, "Install Java 17");
    assert_outcome(run(&dir, "run app.cql", &[("IN", "app.cql")]), 1, "--engine direct");
    assert_outcome(run(&dir, "doctor", &[]), 1, "Set STORM_HOME, or install Maven");
    assert_outcome(run(&dir, "cluster", &[("JAVA_HOME", "absent")]), 1, "JAVA_HOME is wrong");

    let java = dir.path().join("java");
    fs::write(&java, "#!/bin/sh\necho 'openjdk version \"1.8.0_412\"' >&2\n").unwrap();
    fs::set_permissions(&java, fs::Permissions::from_mode(0o755)).unwrap();
    assert_outcome(run(&dir, "list", &[]), 1, "install Maven");
    assert_outcome(run(&dir, "list", &[("STORM_HOME", ".")]), 1, "STORM_HOME is wrong");
    fs::create_dir(dir.path().join("lib")).unwrap();
    fs::write(dir.path().join("lib/storm-client-2.8.3.jar"), "").unwrap();
    assert_outcome(run(&dir, "list", &[("STORM_HOME", ".")]), 1, "2.8.3 cannot run on Java 8");
}

#[test]
fn the_test_model_builds_without_submitting() {
    let line = "submit app.cql --set streaming.common.istestmodel=true";
    assert_outcome(run(&folder(), line, &[]), 0, "Built app, but did not submit it");
}

#[test]
fn a_jar_checks_the_chosen_checkpoint_only_where_it_sees_the_store() {
    let dir = folder();
    let (input, store) = ([("IN", "in.csv")], "--set stormcql.checkpoint.uri=mount");
    let step = |step: &str, id: &str| {
        let from = format!("--set stormcql.checkpoint.from={id}");
        run(&dir, &format!("handover {step} app.cql --name app {store} {from}"), &input)
    };
    let warning = "warning: this machine sees no checkpoints in mount/app, so it is not checked \
                   that 3-17 is there and fits\n";
    assert_eq!(step("fit", "3-17"), (0, warning.into()));
    assert_eq!(step("start", "3-17"), (0, String::new()));
    assert_eq!(step("fit", "none"), (0, String::new()));

    fs::write(dir.path().join("in.csv"), "7\n").unwrap();
    assert_outcome(run(&dir, &format!("run app.cql --engine direct {store}"), &input), 0, "7\n");
    assert_outcome(step("fit", "3-17"), 0, r#"{"message":"there is no checkpoint 3-17"#);
}

#[test]
fn the_commands_warnings_and_errors_name_a_variable_and_not_its_value() {
    let dir = folder();
    fs::write(dir.path().join("marker.csv"), "1\nx\n").unwrap();
    for (file, status) in [("marker.csv", 0), ("marker-absent.csv", 1)] {
        let outcome = run(&dir, "run app.cql --engine direct", &[("IN", file)]);
        assert!(!outcome.1.contains("marker"), "{}", outcome.1);
        assert_outcome(outcome, status, "${env:IN}");
    }
}

#[test]
fn wrong_usage_has_status_2() {
    assert_outcome(run(&folder(), "list --nimbus a:1,b:2", &[]), 2, "the same port");
    assert_outcome(run(&folder(), "rebalance app --workers 0", &[]), 2, "--workers");
}

#[test]
fn the_library_has_the_workers_and_hides_no_resources() {
    let dir = folder();
    write_program(&dir.path().join("arm"), elf::abi::EM_AARCH64);
    let package = |more: &str| run(&dir, &format!("package --worker arm {more}"), &[]);

    assert_outcome(package("--library"), 2, "--output");
    assert_outcome(package("--library app.cql -o a.jar"), 2, "cannot be used with");
    assert_outcome(package("--library --set a=b -o a.jar"), 2, "cannot be used with");
    assert_outcome(package("--install app.cql"), 2, "--install");
    assert_outcome(package("--library -o arm"), 1, "would overwrite arm");
    let without_maven = run(&dir, "package --worker arm --library --install", &[("PATH", "")]);
    assert_outcome(without_maven, 1, "--install needs Maven");

    assert_outcome(package("--library -o a.jar"), 0, "Wrote a.jar");
    let jar = zip::ZipArchive::new(File::open(dir.path().join("a.jar")).unwrap()).unwrap();
    let names: Vec<String> = jar.file_names().map(|name| name.unwrap().into()).collect();
    for name in ["META-INF/stormcql/workers/aarch64", "stormcql/api/CqlApplication.class"] {
        assert!(names.contains(&name.into()), "{name}");
    }
    // Anything else could clash with the user's own files.
    let is_ours = |name: &String| name.starts_with("stormcql/") || name.starts_with("META-INF/");
    assert!(names.iter().all(is_ours), "{names:?}");
    assert_eq!(names.iter().filter(|name| name.ends_with("/pom.xml")).count(), 1);
}
