//! Resuming from checkpoints, and stores that are damaged or cannot be written.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use crate::folder::Folder;
use crate::support::app::{App, finished_rows, sorted};
use crate::support::daemon::unused_port;

pub const INPUT: &str = "SET stormcql.checkpoint.uri = 'store';
    CREATE INPUT STREAM s (k STRING, n LONG) SOURCE FileInput PROPERTIES (path = 'in.csv');";
pub const TOTALS: &str = "SELECT k, sum(n) FROM s GROUP BY k";

/// An application that has run once, over `a,1` and `b,2`.
pub fn after_one_run() -> Folder {
    let folder = Folder::new().with("app.cql", format!("{INPUT} {TOTALS}"));
    assert_eq!(run_on(&folder, "a,1\nb,2\n", &[]), ["a,1", "b,2"]);
    folder
}

pub fn arguments<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["run", "app.cql", "--engine", "direct"], more].concat()
}

pub fn add_rows(folder: &Folder, rows: &str) {
    let input = fs::File::options().create(true).append(true).open(folder.path().join("in.csv"));
    input.unwrap().write_all(rows.as_bytes()).unwrap();
}

#[track_caller]
fn run_on(folder: &Folder, rows: &str, more: &[&str]) -> Vec<String> {
    add_rows(folder, rows);
    sorted(folder.prints(&arguments(more)).lines().map(String::from).collect())
}

fn stored(folder: &Folder, pattern: &str) -> Vec<PathBuf> {
    let pattern = folder.path().join("store/app/checkpoints").join(pattern);
    glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect()
}

#[test]
fn a_replacement_repeats_no_row_of_a_sink_that_is_chained_to_its_source() {
    let script = "SET 'stormcql.checkpoint.uri' = 'store'; SET 'stormcql.chaining' = 'true';
        CREATE TABLE s (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000');
        SELECT n FROM s;";
    let folder = Folder::new().with("app.cql", script);
    let mut old = App::spawn(folder.command(&arguments(&[])));
    old.await_rows(1);
    folder.prints(&["handover", "stop", "app.cql", "--name=app"]);
    let written = old.rows().len();
    drop(old);
    let first = App::spawn(folder.command(&arguments(&[]))).await_rows(1).remove(0);
    assert_eq!(first, (written + 1).to_string());
}

#[test]
fn a_source_that_waits_for_a_table_stops_and_repeats_no_row() {
    // The table never loads, since no broker is there.
    let script = format!(
        "SET 'stormcql.checkpoint.uri' = 'store';
        CREATE TABLE s (n BIGINT, now AS PROCTIME()) WITH ('connector' = 'datagen',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000');
        CREATE TABLE t (n BIGINT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'json',
            'properties.bootstrap.servers' = '127.0.0.1:{}', 'scan.startup.mode' = 'earliest-offset');
        CREATE VIEW counts AS SELECT n, COUNT(*) AS c FROM t GROUP BY n;
        SELECT n FROM s; SELECT c FROM s JOIN counts FOR SYSTEM_TIME AS OF s.now ON s.n = counts.n;",
        unused_port()
    );
    let folder = Folder::new().with("app.cql", &script);
    let run = |chaining: &str| {
        let ended = App::spawn(folder.command(&arguments(&["--for=1s", "--set", chaining]))).end();
        let is_clean = ended.code == Some(0) && !ended.messages.contains("incomplete");
        assert!(is_clean && ended.messages.contains("before a joined table"), "{}", ended.messages);
        ended.rows
    };
    assert_eq!(run("stormcql.chaining=false"), [""; 0]);
    let rows = [run("stormcql.chaining=true"), run("stormcql.chaining=true")];
    assert!(rows.iter().all(|it| !it.is_empty()));
    assert!(rows.concat().iter().zip(1..).all(|(row, n)| *row == n.to_string()));

    // What cannot be read again goes on to whatever does not wait for the table.
    let typed = "SET stormcql.dialect = 'sql'; CREATE INPUT STREAM c (n LONG) SOURCE ConsoleInput;
        CREATE VIEW s AS SELECT n, PROCTIME() AS now FROM c; CREATE TABLE t";
    let script = script.split_once("CREATE TABLE t").map(|(_, rest)| typed.to_string() + rest);
    let mut app = App::start_with(&script.unwrap(), &[], &["--for=1s"]);
    assert_eq!(app.feed("1\n2\n").end().sorted_rows(), ["1", "2"]);
}

#[test]
fn a_source_that_is_far_ahead_of_another_stops() {
    // No broker is there for the other. The row is printed when it is read, 400,000 rows ahead.
    let script = format!(
        "SET stormcql.chaining = true;
        CREATE INPUT STREAM s (n LONG) WATERMARK n SOURCE FileInput PROPERTIES (path = 'in.csv');
        CREATE INPUT STREAM t (n LONG) WATERMARK n SOURCE KafkaInput
            PROPERTIES (brokers = '127.0.0.1:{}', topic = 't');
        SELECT count(*) FROM (SELECT n FROM s UNION ALL SELECT n FROM t)[TUMBLE 1 DAY];
        SELECT n FROM s WHERE n = 420000000;",
        unused_port()
    );
    let rows: String = (0..1_000_000).map(|n| format!("{n}000\n")).collect();
    let folder = Folder::new().with("app.cql", script).with("in.csv", rows);
    let mut app = App::spawn(folder.command(&arguments(&[])));
    app.await_rows(1);
    app.signal(libc::SIGINT);
    let said = app.end().messages;
    assert!(said.contains("rows read") && !said.contains("stopping before"), "{said}");
}

#[test]
fn a_join_that_holds_equal_rows_apart_counts_each_once_through_restores() {
    let script = "SET 'stormcql.checkpoint.uri' = 'store';
        CREATE TABLE a (k INT, v INT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
        CREATE TABLE b (k INT) WITH ('connector' = 'filesystem', 'path' = 'b.csv', 'format' = 'csv');
        SELECT v FROM a JOIN b ON a.k = b.k;";
    // After so many distinct rows, the join adds the next without looking for their like.
    let rows: String = (1..5000).map(|k| format!("{k},0\n")).collect();
    for budget in ["100 MB", "1"] {
        let mut folder = Folder::new().with("app.cql", script).with("b.csv", "");
        let budget = format!("--set=stormcql.state.memory={budget}");
        let arguments = arguments(&[&budget]);
        add_rows(&folder, &(rows.clone() + "7,1\n7,0\n7,1\n"));
        folder.prints(&arguments);
        for run in 1..=3 {
            folder = folder.with("b.csv", "7\n".repeat(run));
            let joined = sorted(folder.prints(&arguments).lines().map(String::from).collect());
            assert_eq!(joined, ["0", "0", "1", "1"], "{budget}, run {run}");
        }
    }
}

#[test]
fn a_padded_row_is_retracted_although_its_like_had_a_match_that_expired() {
    let script = |hint: &str| {
        format!(
            "SET 'stormcql.checkpoint.uri' = 'store';
            CREATE TABLE a (k INT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
            CREATE TABLE b (k INT) WITH ('connector' = 'filesystem', 'path' = 'b.csv', 'format' = 'csv');
            SELECT {hint} a.k, b.k FROM a LEFT JOIN b ON a.k = b.k;"
        )
    };
    let run = |folder: &Folder, rows: &str| {
        add_rows(folder, rows);
        folder.prints(&arguments(&[]))
    };
    let expiring = script("/*+ STATE_TTL('b' = '1 ms') */");
    let folder = Folder::new().with("app.cql", expiring).with("b.csv", "");
    run(&folder, "0\n");
    let folder = folder.with("b.csv", "0\n");
    run(&folder, "");
    run(&folder, "1\n");
    let folder = folder.with("app.cql", script(""));
    let distinct: String = (2..5000).map(|k| format!("{k}\n")).collect();
    assert!(run(&folder, &(distinct + "0\n")).ends_with("+I,0,\n"));
    let last = run(&folder.with("b.csv", "0\n0\n"), "");
    assert!(last.starts_with("-D,0,\n"), "{last}");
}

#[test]
fn a_run_resumes_at_any_parallelism() {
    let folder = after_one_run();
    let three = ["--set", "streaming.common.parallel.number=3"];
    assert_eq!(run_on(&folder, "a,10\nb,20\nc,30\n", &three), ["a,11", "b,22", "c,30"]);
    assert_eq!(run_on(&folder, "c,1\n", &[]), ["c,31"]);
    assert_eq!(run_on(&folder, "", &[]), [""; 0]);
}

#[test]
fn from_chooses_among_the_checkpoints_that_are_kept() {
    let folder = after_one_run();
    let listed = folder.prints(&["checkpoints", "app.cql"]);
    let first = listed.lines().last().unwrap().split(' ').next().unwrap();
    assert_eq!(run_on(&folder, "a,10\n", &[]), ["a,11"]);
    assert_eq!(run_on(&folder, "", &["--from", first]), ["a,11"]);
    let afresh = ["--from", "none", "--set", "stormcql.checkpoint.retain=1"];
    assert_eq!(run_on(&folder, "", &afresh), ["a,1", "a,11", "b,2"]);
    assert_eq!(stored(&folder, "*").len(), 1);
    assert!(folder.fails(&arguments(&["--from", first])).contains("there is no checkpoint"));
}

#[test]
fn queries_come_and_go_and_results_may_be_reshaped() {
    let edited = format!(
        "{INPUT} CREATE OUTPUT STREAM counts SINK ConsoleOutput;
         INSERT INTO counts SELECT count(*) FROM s;
         SELECT upper(k), sum(n) * 2 FROM s GROUP BY k"
    );
    let folder = after_one_run().with("app.cql", edited);
    assert_eq!(run_on(&folder, "a,10\n", &[]), ["1", "A,22"]);
    let folder = folder.with("app.cql", format!("{INPUT} {TOTALS}"));
    assert_eq!(run_on(&folder, "a,100\n", &[]), ["a,111"]);
}

#[test]
fn state_stays_with_its_query_when_others_to_the_same_target_come_and_go() {
    let total = |key| format!("SELECT '{key}', sum(n) FROM s WHERE k = '{key}';");
    let folder = Folder::new().with("app.cql", format!("{INPUT} {}", total("b")));
    assert_eq!(run_on(&folder, "a,1\nb,2\n", &[]), ["b,2"]);
    let folder = folder.with("app.cql", format!("{INPUT} {} {}", total("a"), total("b")));
    assert_eq!(run_on(&folder, "a,10\nb,20\n", &[]), ["a,10", "b,22"]);
    let folder = folder.with("app.cql", format!("{INPUT} {}", total("b")));
    assert_eq!(run_on(&folder, "a,100\nb,200\n", &[]), ["b,222"]);
}

#[test]
fn a_damaged_file_is_named_and_nothing_is_loaded() {
    let folder = after_one_run();
    add_rows(&folder, "a,10\n");
    let files = [stored(&folder, "*/*"), stored(&folder, "../state/*")].concat();
    assert_eq!(files.len(), 5, "{files:?}");
    for path in files {
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() - 4] ^= 1;
        for damaged in [&whole[..whole.len() / 2], &flipped, &[]] {
            fs::write(&path, damaged).unwrap();
            let output = folder.command(&arguments(&[])).output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            let name = path.file_name().unwrap().to_str().unwrap();
            assert!(said.contains(&format!("{name} is damaged")), "{said}");
            assert!(output.status.code() == Some(1) && output.stdout.is_empty());
        }
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(run_on(&folder, "", &[]), ["a,11"]);
}

#[test]
fn lost_records_stop_a_run_until_from_says_where_to_start() {
    let empty_newest: fn(PathBuf) = |records| fs::write(records.join("99"), "").unwrap();
    let delete: fn(PathBuf) = |records| fs::remove_dir_all(records).unwrap();
    for (damage, named) in [(empty_newest, "records/99 is damaged"), (delete, "records is missing")]
    {
        for (from, expected) in [("1-1", &["a,11"][..]), ("none", &["a,1", "a,11", "b,2"])] {
            let folder = after_one_run();
            damage(folder.path().join("store/app/records"));
            let said = folder.fails(&arguments(&[]));
            assert!(said.contains(named) && said.contains("--from chooses one of 1-1"), "{said}");
            assert!(folder.fails(&arguments(&["--from", "7-7"])).contains("no checkpoint 7-7"));
            assert_eq!(run_on(&folder, "a,10\n", &["--from", from]), expected);
            assert_eq!(run_on(&folder, "a,100\n", &[]), ["a,111"]);
        }
    }
}

#[test]
fn a_store_that_cannot_be_written_stops_the_run_and_loses_nothing() {
    let script = format!(
        "{INPUT} CREATE OUTPUT STREAM totals SINK FileOutput PROPERTIES (path = 'out');
         INSERT INTO totals {TOTALS}"
    );
    let folder = Folder::new().with("app.cql", script);
    let published = || finished_rows(&folder.path().join("out"));
    run_on(&folder, "a,1\n", &[]);
    add_rows(&folder, "a,10\n");
    // The next run's first checkpoint cannot make its folder.
    fs::write(folder.path().join("store/app/checkpoints/2-2"), "").unwrap();
    assert!(folder.fails(&arguments(&[])).contains("checkpoints/2-2"));
    assert_eq!(published(), ["a,1"]);
    run_on(&folder, "", &[]);
    assert_eq!(published(), ["a,1", "a,11"]);
}

#[test]
fn two_applications_keep_apart_in_one_folder() {
    let other = format!("{INPUT} {TOTALS}; SUBMIT APPLICATION other");
    let folder = after_one_run().with("other.cql", other);
    assert_eq!(folder.prints(&["run", "other.cql", "--engine", "direct"]), "a,1\nb,2\n");
    assert_eq!(run_on(&folder, "a,10\n", &[]), ["a,11"]);
}

#[test]
fn a_second_run_takes_the_store_over_from_the_first() {
    let store = Folder::new();
    let variables = [("STORE", store.path().to_str().unwrap())];
    let script = "SET stormcql.checkpoint.uri = '${env:STORE}';
        CREATE INPUT STREAM s (n INT) SOURCE ConsoleInput; SELECT n FROM s";
    let mut first = App::start(script, &variables);
    first.feed("1\n").await_rows(1);
    assert_eq!(App::start(script, &variables).feed("2\n").end().sorted_rows(), ["2"]);
    first.await_message("another run of this application has taken over");
    assert_eq!(first.end().code, Some(1));
}

#[test]
fn a_source_that_starts_later_does_not_make_the_others_read_again() {
    let source = |n| {
        format!(
            "CREATE INPUT STREAM s{n} (a LONG) SOURCE RandomGen PROPERTIES (totalNumber = 1);
             SELECT {n} FROM s{n};"
        )
    };
    let sources: String = (0..8).map(source).collect();
    let folder =
        Folder::new().with("app.cql", format!("SET stormcql.checkpoint.uri = 'store'; {sources}"));
    assert_eq!(folder.prints(&arguments(&[])).lines().count(), 8);
    assert!(folder.path().join("store/app/checkpoints/1-1").exists());
}
