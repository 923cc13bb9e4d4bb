//! Random queries over random inserts, updates and deletes give SQLite's answers.
//!
//! `STORMCQL_SEEDS=0..1000` runs other seeds, and `7..8` replays one.

mod edits;
mod outputs;
mod queries;
mod replay;
mod same_key;
mod tables;

use std::fs;
use std::ops::Range;

use crate::folder::Folder;
use outputs::Outputs;
use queries::{Generator, Query};
use tables::{DECLARATIONS, NAMES, Tables};

const QUERIES: usize = 4;

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("STORMCQL_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("STORMCQL_SEEDS is a range, such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

fn queries(seed: u64) -> Vec<Query> {
    let mut generator = Generator::new(seed);
    (0..QUERIES).map(|number| generator.query([1, 2, 2, 3][number % 4])).collect()
}

fn tasks(seed: u64) -> &'static str {
    ["--set=streaming.common.parallel.number=1", "--set=streaming.common.parallel.number=3"]
        [seed as usize % 2]
}

fn script(seed: u64, queries: &[Query]) -> String {
    let mut script = DECLARATIONS.to_string();
    if seed % 4 >= 2 {
        // Batches of a row or two overtake each other on their ways through different tasks.
        script += "SET 'stormcql.batchBytes' = '40';\n";
    }
    if seed.is_multiple_of(3) {
        script += "SET 'stormcql.state.memory' = '600';\n";
    }
    // A case can only feed a table that is read.
    script += "CREATE TABLE ignored (id BIGINT) WITH ('connector' = 'blackhole');\n";
    script.extend(NAMES.map(|name| format!("INSERT INTO ignored SELECT id FROM {name};\n")));
    script.extend(queries.iter().enumerate().map(|(number, it)| outputs::statements(number, it)));
    script
}

fn check_seeds(default: Range<u64>, check: fn(u64, &[Query]) -> Result<(), String>) {
    let failure = |seed| check(seed, &queries(seed)).err().map(|why| format!("seed {seed}: {why}"));
    let failures: Vec<String> = seeds(default).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn run(folder: &Folder, args: &[&str]) -> Result<String, String> {
    let output = folder.command(args).output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(printed) } else { Err(printed + &said) }
}

fn check_each_step(seed: u64, queries: &[Query]) -> Result<(), String> {
    const STEPS: usize = 50;
    let (mut tables, mut case) = (Tables::new(seed), script(seed, queries) + "----\n");
    case.extend((0..STEPS).map(|_| tables.change()).map(|(name, it)| format!("> {name} {it}\n")));
    let folder = Folder::new().with("random.cqltest", case + "end\n");
    run(&folder, &["test", "random.cqltest", "--bless", tasks(seed)])?;
    let blessed = fs::read_to_string(folder.path().join("random.cqltest")).unwrap();
    let (_, steps) = blessed.split_once("----\n").ok_or("the case has no steps")?;

    let (mut tables, mut outputs) = (Tables::new(seed), Outputs::new(queries));
    let mut step = "";
    for line in steps.lines() {
        if let Some((table, record)) = line.strip_prefix("< ").and_then(|it| it.split_once(' ')) {
            outputs.apply(table, record).map_err(|why| format!("at `{step}`, {why}"))?;
            continue;
        }
        outputs.check(&tables, false).map_err(|why| format!("after `{step}`, {why}"))?;
        match line.split(' ').next() {
            Some(">") => _ = tables.change(),
            Some("end") => {}
            _ => return Err(format!("{line}\n{}", script(seed, queries))),
        }
        step = line;
    }
    outputs.check(&tables, true)
}

/// Here many changes share a batch, and so are netted and aggregated before their grouping. The
/// files grow between two runs, of which the second resumes with another number of tasks.
fn check_files(seed: u64, queries: &[Query]) -> Result<(), String> {
    let (mut tables, mut outputs) = (Tables::new(seed), Outputs::new(queries));
    let mut folder = Folder::new().with("random.sql", script(seed, queries));
    outputs.create_tables(folder.path());
    let mut changes = Vec::new();
    for turn in 0..2 {
        changes.extend((0..100).map(|_| tables.change()));
        for name in NAMES {
            let records = changes.iter().filter(|it| it.0 == name).map(|it| format!("{}\n", it.1));
            folder = folder.with(&format!("{name}.json"), String::from_iter(records));
        }
        let settings = ["--set=stormcql.checkpoint.uri=store", tasks(seed + turn)];
        run(&folder, &[&["run", "random.sql", "--engine=direct"], &settings[..]].concat())?;
        outputs.read(folder.path())?;
        outputs.check(&tables, true).map_err(|why| format!("after run {turn}, {why}"))?;
    }
    Ok(())
}

#[test]
fn after_each_change_every_result_is_sqlites() {
    check_seeds(0..4, check_each_step);
}

#[test]
fn after_files_of_changes_and_a_resume_every_result_is_sqlites() {
    check_seeds(100..104, check_files);
}

/// A case cannot show this, since it nets each step's changes itself.
#[test]
fn an_update_of_only_columns_that_are_not_selected_is_not_sent() {
    let script = "CREATE TABLE s (k INT) WITH ('connector' = 'filesystem', 'path' = 's.csv', 'format' = 'csv');
        SET 'stormcql.batchBytes' = '1'; SET 'stormcql.partialAggregation' = 'false';
        SELECT k, COUNT(*) / 3 FROM s GROUP BY k;";
    let folder = Folder::new().with("app.sql", script).with("s.csv", "7\n".repeat(5));
    let printed = folder.prints(&["run", "app.sql", "--engine=direct"]);
    assert_eq!(printed, "+I,7,0\n-U,7,0\n+U,7,1\n");
}
