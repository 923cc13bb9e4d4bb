//! The conformance cases on the direct engine, and `stormcql test` itself.

use std::fs;

use crate::folder::Folder;

fn all_pass(setting: &str) {
    let mut test = assert_cmd::Command::new(env!("CARGO_BIN_EXE_stormcql"));
    let output = test.args(["test", "tests/cases", "--set", setting]).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let passed = printed.strip_suffix(" passed, 0 failed\n").and_then(|n| n.parse::<u32>().ok());
    assert!(passed.is_some_and(|passed| passed > 340), "{printed}");
}

#[test]
fn every_case_passes_with_one_task() {
    all_pass("streaming.common.parallel.number=1");
}

#[test]
fn every_case_passes_with_three_tasks() {
    all_pass("streaming.common.parallel.number=3");
}

#[test]
fn every_case_passes_when_chained() {
    all_pass("stormcql.chaining=true");
}

#[test]
fn every_case_passes_with_its_state_on_disk() {
    all_pass("stormcql.state.memory=1");
}

const DOUBLES: &str = "CREATE INPUT STREAM s (n INT) SOURCE ConsoleInput;
CREATE OUTPUT STREAM rs SINK ConsoleOutput;
INSERT INTO rs SELECT n * 2 FROM s;
";

#[test]
fn a_failure_shows_its_step_and_goes_into_the_junit_file() {
    let folder = Folder::new()
        .with("app.cql", DOUBLES)
        .with("good.cqltest", "use app.cql\n----\n> s 1\n< rs 2\n")
        .with("a&b.cqltest", "use app.cql\n----\n> s 1\n< rs 2\n> s 2\n< rs <5>\n");
    let output = folder.command(&["test", ".", "--junit", "out.xml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "FAILED a&b.cqltest: line 5: > s 2\n  expected:\n    < rs <5>\n  actual:\n    < rs 4\n\n\
         1 passed, 1 failed\n"
    );
    let xml = fs::read_to_string(folder.path().join("out.xml")).unwrap();
    for part in [r#"tests="2""#, r#"failures="1""#, "a&#38;b", "&#60;5&#62;"] {
        assert!(xml.contains(part), "{xml}");
    }
}

#[test]
fn bless_rewrites_only_what_is_expected_in_a_file_saved_on_windows() {
    let windows = |steps: &str| format!("\u{feff}{DOUBLES}----\n{steps}").replace('\n', "\r\n");
    let folder = Folder::new().with("a.cqltest", windows("# why\n> s 1\n< rs 9\n> s x\n> s 3\n"));
    folder.prints(&["test", "a.cqltest", "--bless"]);
    let blessed = fs::read_to_string(folder.path().join("a.cqltest")).unwrap();
    let expected = windows("# why\n> s 1\n< rs 2\n> s x\n! s\n> s 3\n< rs 6\n");
    assert_eq!(blessed.trim_start_matches('\u{feff}'), expected.trim_start_matches('\u{feff}'));
    assert_eq!(folder.prints(&["test", "a.cqltest"]), "1 passed, 0 failed\n");
}

#[test]
fn a_failure_says_why_a_record_was_rejected_however_many_were_before() {
    let steps = "> s x\n! s\n".repeat(20) + "> s many\n";
    let folder = Folder::new().with("a.cqltest", format!("{DOUBLES}----\n{steps}"));
    let printed =
        String::from_utf8(folder.command(&["test", "."]).output().unwrap().stdout).unwrap();
    let actual = printed.split_once("actual:\n    ! s: ").map_or("", |(_, reason)| reason);
    assert!(actual.contains("many") && actual.contains("INT"), "{printed}");
}

#[test]
fn bless_keeps_parameters_metadata_and_true_reasons() {
    let script =
        format!("{DOUBLES}INSERT INTO inner_ SELECT n + ${{param:p}} FROM s;\n----\nparam p=1\n");
    let steps = "watch inner_\n> s{\"partition\": 1} 1\n< gone 1\n> s x\n! s: INT\n< rs 0\n> s y\n! s: late\n";
    let folder = Folder::new()
        .with("a.cqltest", format!("{script}{steps}"))
        .with("b.cqltest", "SELECT ${param:p} FROM s\n----\nparam p=1\nerror CQL-04000\n");
    folder.prints(&["test", ".", "--bless"]);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let kept =
        "watch inner_\n> s{\"partition\": 1} 1\n< inner_ 2\n< rs 2\n> s x\n! s: INT\n> s y\n! s: ";
    assert!(read("a.cqltest").starts_with(&format!("{script}{kept}")), "{}", read("a.cqltest"));
    assert!(read("b.cqltest").ends_with("param p=1\nerror CQL-04008\n"));
    assert_eq!(folder.prints(&["test", "."]), "2 passed, 0 failed\n");
}

#[test]
fn a_case_that_checks_nothing_or_is_malformed_fails() {
    let cases = [
        ("----\n", "it has no steps"),
        ("----\n< rs 2\n", "line 5: there is no step above it"),
        ("----\n> t 1\n", "line 5: > t 1"),
        ("----\nerror CQL-04012\n", "but the script compiles"),
        ("> s 1\n", "there is no line ----"),
        ("----\n> s{\"key\": 1} 1\n", "no column of s reads METADATA 'key'"),
        ("----\n> s{key} 1\n", "line 5: expected `> STREAM{"),
        ("----\nwatch t\n> s 1\n", "there is no stream, table or view t to watch"),
        ("----\nwatch s\n> s 1\n< rs 2\n", "    < s 1\n"),
    ];
    for (steps, why) in cases {
        let folder = Folder::new().with("a.cqltest", format!("{DOUBLES}{steps}"));
        let output = folder.command(&["test", "a.cqltest"]).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(printed.contains(why) && printed.ends_with("0 passed, 1 failed\n"), "{printed}");
    }
    assert!(Folder::new().fails(&["test", "."]).contains("there is no .cqltest file"));
}
