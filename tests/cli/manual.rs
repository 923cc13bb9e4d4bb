//! What the README, the manual and the examples say is true.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use regex::Regex;

use crate::folder::Folder;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(ROOT));
    let found: Vec<PathBuf> = glob::glob(&pattern).unwrap().flatten().collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

fn stormcql() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
    command.current_dir(ROOT);
    command
}

/// The text of each code block in this language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn read_page(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap()
}

#[test]
fn every_pages_cases_pass() {
    // The first `sql` block of each of these declares the inputs of all its cases.
    let sharing = ["recipes", "sql-updates", "sql-windows", "time"];
    let (mut folder, mut count) = (Folder::new(), 0);
    for path in files("docs/*.md") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        // Its case uses a file, which the tutorial's own test writes.
        if name == "tutorial" {
            continue;
        }
        let page = read_page(name);
        let declarations = if sharing.contains(&name) { blocks(&page, "sql")[0] } else { "" };
        for (number, case) in blocks(&page, "cqltest").iter().enumerate() {
            let file = format!("{name}-{number}.cqltest");
            folder = folder.with(&file, format!("{declarations}{case}"));
            count += 1;
        }
    }
    assert!(count >= 50, "only {count} cases were found");
    let run = stormcql().args(["test", "."]).current_dir(folder.path()).assert().success();
    let said = String::from_utf8_lossy(&run.get_output().stdout);
    assert!(said.ends_with(&format!("{count} passed, 0 failed\n")), "{said}");
}

#[test]
fn the_opening_scripts_that_are_no_cases_compile() {
    for name in ["checkpoints", "exactly-once", "landing", "parquet", "protobuf", "stores"] {
        let page = read_page(name);
        let file = format!("{name}.sql");
        Folder::new()
            .with(&file, blocks(&page, "sql")[0])
            .with("shop.proto", blocks(&page, "proto").concat())
            .prints(&["check", &file]);
    }
}

#[test]
fn the_tutorial_runs_as_it_shows() {
    let page = include_str!("../../docs/tutorial.md");
    let folder = Folder::new()
        .with("payments", blocks(page, "csv")[0])
        .with("takings.sql", blocks(page, "sql")[0])
        .with("takings.cqltest", blocks(page, "cqltest")[0]);
    assert_eq!(folder.prints(&["run", "takings.sql", "--engine=direct"]), blocks(page, "text")[0]);
    assert!(folder.prints(&["test", "takings.cqltest"]).ends_with("1 passed, 0 failed\n"));
    folder.with("takings.sql", blocks(page, "sql")[1]).prints(&["check", "takings.sql"]);
}

#[test]
fn the_readme_shows_its_example_and_that_examples_rows() {
    let readme = include_str!("../../README.md");
    let script = blocks(readme, "sql")[0];
    assert_eq!(script, include_str!("../../examples/orders.sql"));
    let page = include_str!("../../docs/sql.md");
    assert_eq!(
        [blocks(page, "sql")[0], blocks(page, "text")[0]],
        [script, blocks(readme, "text")[0]]
    );
    let run = stormcql().args(["run", "-", "--engine", "direct"]).write_stdin(script).assert();
    run.success().stdout(blocks(readme, "text")[0]);
}

#[test]
fn the_examples_compile_and_their_cases_pass() {
    stormcql().arg("check").args(files("examples/*.cql")).assert().success();
    stormcql().args(["test", "examples"]).assert().success();
}

#[test]
fn the_example_with_an_include_runs_as_the_manual_shows() {
    let mut run = stormcql();
    run.args(["run", "examples/large_sales.cql", "--engine=direct"]);
    let run = run.args(["--param", "least=5", "--param", "span=2 HOURS"]).assert();
    run.success().stdout(blocks(include_str!("../../docs/scripts.md"), "text")[0]);
}

#[test]
fn the_example_of_change_events_runs_as_the_manual_shows() {
    let page = include_str!("../../docs/cdc.md");
    assert!(include_str!("../../examples/enriched_orders.sql").ends_with(blocks(page, "sql")[0]));
    let run = stormcql().args(["run", "examples/enriched_orders.sql", "--engine=direct"]).assert();
    run.success().stdout(blocks(page, "text")[0]);
}

#[test]
fn the_checkpoint_example_goes_on_where_it_stopped() {
    let store = tempfile::tempdir().unwrap();
    let counts = |more: &[&str]| {
        let mut run = stormcql();
        run.args(["run", "--engine=direct", "--for=1s"]).args(more);
        let output = run.env("CHECKPOINTS", store.path()).assert().success();
        let rows = String::from_utf8_lossy(&output.get_output().stdout).into_owned();
        rows.lines()
            .map(|row| row.split(',').take(2).collect::<Vec<_>>().join(","))
            .collect::<Vec<_>>()
    };
    let first = counts(&["examples/resume.cql"]);
    let mut submit = stormcql();
    submit.args(["submit", "examples/resume_edited.cql", "--dry-run", "--allow-partial-state"]);
    let said = submit.env("CHECKPOINTS", store.path()).output().unwrap().stdout;
    let said = String::from_utf8(said).unwrap();
    let account = &said[said.find("Kept:").expect(&said)..];
    assert!(include_str!("../../docs/checkpoints.md").contains(account), "{account}");
    let second = counts(&["examples/resume.cql"]);
    let edited = counts(&["examples/resume_edited.cql", "--allow-partial-state"]);
    assert!(!second.is_empty() && !edited.is_empty());
    assert!(
        second.iter().chain(&edited).all(|count| !first.contains(count)),
        "{first:?} {second:?} {edited:?}"
    );
}

/// As GitHub names a heading's anchor.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter_map(|line| {
        line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#'))
    });
    let link = Regex::new(r"\]\(.*?\)").unwrap();
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let plain = |heading| link.replace_all(heading, "").chars().filter(is_kept).collect::<String>();
    headings.map(|heading| plain(heading).to_lowercase().replace(' ', "-")).collect()
}

#[test]
fn links_and_the_source_files_that_pages_name_exist() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let source = Regex::new(r"`((?:src|tests|examples|benches)/[\w/.]+)`").unwrap();
    let code = Regex::new(r"(?s)```.*?```|`[^`\n]*`").unwrap();
    let mut broken = Vec::new();
    for page in [files("README.md"), files("docs/*.md")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&code.replace_all(&text, "")) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor =
                |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
        let missing =
            source.captures_iter(&text).filter(|it| !Path::new(ROOT).join(&it[1]).exists());
        broken.extend(missing.map(|found| format!("{}: {}", page.display(), &found[0])));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
