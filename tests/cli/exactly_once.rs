//! `delivery = 'exactly-once'`: what the compiler refuses, and writing to SQLite.

use std::fs;

use crate::support::app::App;
use crate::support::databases::{Database, Product};
use crate::support::once::{Job, check_database, table_sink};

#[test]
fn sqlite_gets_each_row_once() {
    let database = Database::start(Product::Sqlite);
    // Otherwise the test's own queries would keep the writers waiting.
    database.query("PRAGMA journal_mode = WAL");
    check_database(&database);
}

#[test]
fn what_cannot_be_exactly_once_is_refused() {
    let store = tempfile::tempdir().unwrap();
    let store = format!("SET stormcql.checkpoint.uri = '{}';", store.path().display());
    let kafka = "KafkaOutput PROPERTIES (brokers = '127.0.0.1:1', topic = 't'";
    let table = "RDBOutput PROPERTIES (url = 'jdbc:sqlite:unopened', table = 't'";
    let once = "delivery = 'exactly-once'";
    for (settings, sink, why) in [
        ("", format!("{kafka}, {once}"), "`o` cannot write exactly once without checkpoints"),
        ("", format!("{table}, delivery = ' Exactly-Once'"), "without checkpoints"),
        ("SET \"operator.kafka.delivery\" = 'exactly-once';", kafka.into(), "without checkpoints"),
        (&store, format!("{table}, delivery = 'once'"), "at-least-once"),
        (&store, format!("{table}, delivery = '${{env:HOW}}'"), "must be written out"),
        (&store, format!("{kafka}, {once}, kafka.acks = '1'"), "it must be all"),
        (&store, format!("{kafka}, {once}, kafka.enable.idempotence = 'false'"), "it must be true"),
    ] {
        let script = format!(
            "{settings} CREATE INPUT STREAM s (n INT) SOURCE ConsoleInput;
             CREATE OUTPUT STREAM o SINK {sink}); INSERT INTO o SELECT n FROM s"
        );
        App::start(&script, &[]).end().failed_with(&[why]);
    }
}

#[test]
fn an_edit_strands_no_staged_row() {
    let database = Database::start(Product::Sqlite);
    let count = |table| database.query(&format!("select count(*) from {table}")).remove(0);
    database.query("create table first (n int)");
    database.query("create table second (n int)");
    let mut job = Job::new("n INT", &table_sink(&database, "first"));
    let original = job.script.clone();
    job.append_numbers(0..10).run();
    // As if it had crashed after four of its rows.
    job.lose_receipts();
    database.query("delete from first where n >= 4");
    database.query("update stormcql_progress set marker = 4");

    let removed =
        original[..original.find("CREATE OUTPUT").unwrap()].to_owned() + "SELECT n FROM s";
    for edited in [
        original.replace("'first'", "'second'"),
        original.replace("exactly-once", "at-least-once"),
        removed.clone(),
    ] {
        job.script = edited;
        job.start(false, &[]).end().failed_with(&["(10, for table first", "--drop-state o"]);
    }
    // An output that is only renamed publishes them.
    job.script = original.replace("STREAM o ", "STREAM p ").replace("INTO o ", "INTO p ");
    job.run();
    assert_eq!(database.query("select count(*), count(distinct n) from first"), ["10|10"]);

    job.script = job.script.replace("'first'", "'second'");
    job.append_numbers(10..15).run();
    assert_eq!([count("first"), count("second")], ["10", "5"]);
    job.lose_receipts();
    job.script = removed;
    job.start(false, &[]).end().failed_with(&["--drop-state p"]);
    job.start(false, &["--drop-state", "p"]).end().sorted_rows();
}

#[test]
fn a_staged_file_that_is_damaged_fails_the_run() {
    let database = Database::start(Product::Sqlite);
    database.query("create table t (n int)");
    let job = Job::new("n INT", &table_sink(&database, "t"));
    job.append_numbers(0..10).run();
    job.lose_receipts();
    database.query("delete from t");
    database.query("delete from stormcql_progress");
    for file in fs::read_dir(job.store().join("app/state")).unwrap() {
        let path = file.unwrap().path();
        let bytes = Vec::from_iter(fs::read(&path).unwrap().into_iter().rev());
        fs::write(path, bytes).unwrap();
    }
    job.start(false, &[]).end().failed_with(&["is damaged", "checksum"]);
    assert_eq!(database.query("select count(*) from t"), ["0"]);
}

#[test]
fn the_example_keeps_a_ledger_and_its_totals() {
    let database = Database::start(Product::Sqlite);
    let script = include_str!("../../examples/exactly_once.sql");
    let tables = script.lines().filter_map(|line| line.strip_prefix("--     CREATE"));
    tables.for_each(|rest| _ = database.query(&format!("CREATE{}", rest.trim_end_matches('"'))));
    let (store, file) = (tempfile::tempdir().unwrap(), database.file());
    let variables = [("CHECKPOINTS", store.path()), ("DATABASE", &file)];
    let variables = variables.map(|(name, path)| (name, path.to_str().unwrap()));
    let start = || App::start(script, &variables);
    start().wait_until("a row", |_| database.query("select count(*) from ledger") != ["0"]);
    start().end().sorted_rows();
    assert_eq!(database.query("select count(*), count(distinct id) from ledger"), ["5000|5000"]);
    assert_eq!(
        database.query("select * from balances order by account"),
        database.query("select account, sum(amount) from ledger group by account order by account")
    );
}
