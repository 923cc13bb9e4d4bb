//! State that passes its budget goes to disk, and changes no result.

use std::fs;

use fastrand::Rng;
use regex::Regex;

use crate::folder::Folder;
use crate::support::app::{App, Ended, finished_rows, open_files, sorted};

const ROWS: u64 = 3_000;
const LIMIT: &str = "--set=stormcql.state.maxBytes=64KiB";
const BUDGET: &str = "--set=stormcql.state.memory=16KiB";

/// The rows span a minute, and are up to 5 s out of order. The watermark is 20 s behind them.
fn rows(seed: u64, ids: std::ops::Range<u64>) -> String {
    let mut rng = Rng::with_seed(seed);
    let row =
        |id| format!("{id},{},{},{}\n", rng.u64(..2_000), rng.u64(..9), id * 20 + rng.u64(..5_000));
    ids.map(row).collect()
}

fn tables() -> Folder {
    Folder::new().with("a.csv", rows(1, 0..ROWS)).with("b.csv", rows(2, 0..ROWS))
}

fn sql(query: &str) -> String {
    let table = |name: &str, key: &str| {
        format!(
            "CREATE TABLE {name} (id BIGINT, k BIGINT, v BIGINT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3),
                 WATERMARK FOR ts AS ts - INTERVAL '20' SECOND {key})
             WITH ('connector' = 'filesystem', 'path' = '{}.csv', 'format' = 'csv');\n",
            &name[..1]
        )
    };
    [table("a", ""), table("b", ""), table("b_by_key", ", PRIMARY KEY (k) NOT ENFORCED")].concat()
        + query
}

fn cql(query: &str) -> String {
    let stream = |name: &str| {
        format!(
            "CREATE INPUT STREAM {name} (id LONG, k LONG, v LONG, ms LONG) WATERMARK ms DELAY 20 SECONDS
                 SOURCE FileInput PROPERTIES (path = '{name}.csv');\n"
        )
    };
    stream("a") + &stream("b") + query
}

fn run(folder: &Folder, script: &str, settings: &[&str]) -> Ended {
    fs::write(folder.path().join("app.sql"), script).unwrap();
    let mut command = folder.command(&["run", "app.sql", "--engine=direct", "--profile"]);
    command.arg("--set=stormcql.batchBytes=1000").args(settings).env("TZ", "UTC");
    App::spawn(command).end()
}

/// Each script's state is too large for the limit, unless it has a budget. `results` gives what
/// must be the same as with neither.
fn check(scripts: impl IntoIterator<Item = String>, results: fn(&Ended) -> Vec<String>) {
    let folder = tables();
    for script in scripts {
        let stopped = run(&folder, &script, &[LIMIT]).messages;
        assert!(stopped.contains("past stormcql.state.maxBytes"), "{script}\n{stopped}");
        let (whole, spilled) =
            (run(&folder, &script, &[]), run(&folder, &script, &[LIMIT, BUDGET]));
        assert!(spilled.messages.contains(" on disk"), "{script}\n{}", spilled.messages);
        assert!(whole.rows.len() >= 20, "{script}\n{}", whole.messages);
        assert!(results(&spilled) == results(&whole), "{script}");
        check_each_step(&script);
    }
}

/// Files are read before time has moved much. Here it moves with each row, and so does the TTL.
fn check_each_step(script: &str) {
    let (mut rng, mut case) = (Rng::with_seed(3), format!("{script}\n----\n"));
    let second = [" b_by_key FOR", "JOIN b", "TABLE b,"].iter().position(|it| script.contains(it));
    let tables = ["a", second.map_or("a", |it| ["b_by_key", "b", "b"][it])];
    for id in 0..200 {
        let (k, v, ms) = (rng.u64(..30), rng.u64(..9), id * 600 + rng.u64(..25_000));
        case += &format!("> {} {id},{k},{v},{ms}\n", tables[rng.usize(..2)]);
        case += if id % 10 == 0 { "+ 1000\n" } else { "" };
    }
    let folder = Folder::new().with("steps.cqltest", case + "end\n");
    let test = ["test", ".", "--set=stormcql.state.ttl=4s"];
    folder.prints(&[&test[..], &["--bless"]].concat());
    let spilled = folder.command(&test).arg("--set=stormcql.state.memory=2KiB").output().unwrap();
    assert!(spilled.status.success(), "{script}\n{}", String::from_utf8_lossy(&spilled.stdout));
}

fn in_order(ended: &Ended) -> Vec<String> {
    assert_eq!(ended.code, Some(0), "{}", ended.messages);
    ended.rows.clone()
}

fn windows(function: &str, table: &str, lengths: &[u32]) -> String {
    let lengths = String::from_iter(lengths.iter().map(|it| format!(", INTERVAL '{it}' SECOND")));
    format!("TABLE({function}(TABLE {table}, DESCRIPTOR(ts){lengths}))")
}

#[test]
fn windows_close_in_the_same_order() {
    let totals = |from: String| {
        sql(&format!(
            "SELECT window_end, k, COUNT(*), COUNT(DISTINCT v), MAX(id), LAST_VALUE(v) FROM {from}
             GROUP BY window_start, window_end, k"
        ))
    };
    let scripts = [
        totals(windows("TUMBLE", "a", &[30])),
        totals(windows("HOP", "a", &[10, 30])),
        totals(windows("CUMULATE", "a", &[10, 40])),
        totals(windows("SESSION", "a PARTITION BY k", &[15])),
        sql(&format!("SELECT id, window_end FROM {}", windows("SESSION", "a PARTITION BY k", &[15]))),
        sql(&format!(
            "SELECT window_end, k, id FROM (SELECT *, ROW_NUMBER() OVER
                 (PARTITION BY window_start, window_end, k ORDER BY v, id) AS n FROM {}) WHERE n <= 2",
            windows("TUMBLE", "a", &[30])
        )),
        cql("SELECT 'k' || k, sum(v) FROM a[HOP 30 SECONDS EVERY 10 SECONDS] GROUP BY 'k' || k LIMIT 700"),
        cql("SELECT id, k FROM a[HOP 30 SECONDS EVERY 10 SECONDS]"),
    ];
    check(scripts, in_order);
}

#[test]
fn rows_that_wait_for_the_watermark_leave_in_the_same_order() {
    let over = |frame: &str| {
        sql(&format!("SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts {frame}) FROM a"))
    };
    let scripts = [
        over("RANGE BETWEEN INTERVAL '25' SECOND PRECEDING AND CURRENT ROW"),
        over("ROWS BETWEEN 2 PRECEDING AND CURRENT ROW"),
        over("RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"),
        cql("SELECT id FROM a[FIRST 30 SECONDS PARTITION BY k]"),
    ];
    check(scripts, in_order);
}

#[test]
fn joins_and_patterns_give_the_same_rows() {
    let [a, b] = ["a", "b"].map(|table| windows("TUMBLE", table, &[30]));
    let scripts = [
        sql("SELECT a.id, b.id FROM a FULL JOIN b
             ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '5' SECOND AND a.ts + INTERVAL '9' SECOND"),
        sql(&format!(
            "SELECT x.id, y.id FROM (SELECT * FROM {a}) x FULL JOIN (SELECT * FROM {b}) y
             ON x.k = y.k AND x.window_start = y.window_start AND x.window_end = y.window_end"
        )),
        sql("SELECT a.id, r.id FROM a LEFT JOIN b_by_key FOR SYSTEM_TIME AS OF a.ts AS r ON a.k = r.k"),
        sql("SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES x.id AS p, y.id AS q
             AFTER MATCH SKIP PAST LAST ROW PATTERN (x y) WITHIN INTERVAL '20' SECOND DEFINE y AS y.v > x.v)"),
        cql("SELECT a.id, b.id FROM a LEFT JOIN b WITHIN 9 SECONDS ON a.k = b.k"),
        cql("SELECT a.id, b.id FROM a[TUMBLE 30 SECONDS] JOIN b[TUMBLE 30 SECONDS] ON a.k = b.k"),
    ];
    check(scripts, Ended::sorted_rows);
}

#[test]
fn results_that_update_add_up_to_the_same_table() {
    let queries = [
        "SELECT n, COUNT(*), MAX(k) FROM (SELECT k, SUM(v) AS n FROM a GROUP BY k) GROUP BY n",
        "SELECT CAST(k AS DECIMAL(9, 2)) / 7, COUNT(DISTINCT v) FROM a GROUP BY CAST(k AS DECIMAL(9, 2)) / 7",
        "SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND a.v < b.v",
        "SELECT k, id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v, id) AS n FROM a) WHERE n <= 2",
        "SELECT k, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY id DESC) AS n FROM a) WHERE n = 1",
    ];
    check(queries.map(sql), Ended::table);
}

/// Each run reads more rows, with another budget and number of tasks.
#[test]
fn a_checkpoint_holds_what_is_on_disk_and_is_restored_within_the_budget() {
    let script = sql(
        "SET 'stormcql.checkpoint.uri' = 'store'; SET 'stormcql.checkpoint.interval' = '50ms';
         CREATE TABLE sums (id BIGINT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
         INSERT INTO sums SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY PROCTIME() ROWS 2 PRECEDING) FROM a",
    );
    let (folder, mut input) = (Folder::new(), String::new());
    let three = "--set=streaming.common.parallel.number=3";
    for (turn, settings) in
        (0..).zip([&[LIMIT, BUDGET][..], &[LIMIT, BUDGET, three], &[], &[LIMIT, BUDGET]])
    {
        input += &rows(turn, turn * 1_500..(turn + 1) * 1_500);
        fs::write(folder.path().join("a.csv"), &input).unwrap();
        let ended = run(&folder, &script, settings);
        assert_eq!(ended.code, Some(0), "{}", ended.messages);
    }
    let mut earlier = vec![Vec::new(); 2_000];
    let sum = |line: &str| {
        let row = Vec::from_iter(line.split(',').map(|it| it.parse::<usize>().unwrap()));
        earlier[row[1]].push(row[2]);
        format!("{},{}", row[0], earlier[row[1]].iter().rev().take(3).sum::<usize>())
    };
    assert!(finished_rows(&folder.path().join("out")) == sorted(input.lines().map(sum).collect()));
}

/// The end of input has a Sort release all rows in one call, to the OVER in the same task.
#[test]
fn the_budget_holds_in_the_middle_of_a_long_release_and_parts_no_peers() {
    let script = sql("SET 'stormcql.state.memory' = '1 MiB';
        SELECT id, COUNT(*) OVER w, MAX(REPEAT('x', 40000) || CAST(id AS STRING)) OVER w > 'x' FROM a
        WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)");
    // Three rows share each time and key, and the keys come to 160 MB.
    let row = |id: u64| format!("{id},{},0,{}\n", id / 3, id / 3);
    let rows = String::from_iter((0..12_000).map(row));
    let folder = Folder::new().with("a.csv", rows).with("app.sql", script);
    let mut app = App::spawn(folder.command(&["run", "app.sql", "--engine=direct"]));
    let (in_use, mut peak) = (Regex::new(r"RssAnon:\s+(\d+) kB").unwrap(), 0);
    app.wait_until("the end", |app| {
        let status = fs::read_to_string(format!("/proc/{}/status", app.id())).unwrap_or_default();
        in_use.captures(&status).map(|it| peak = peak.max(it[1].parse().unwrap())).is_none()
    });
    assert!(in_order(&app.end()) == Vec::from_iter((0..12_000).map(|id| format!("{id},3,true"))));
    assert!((1..80_000).contains(&peak), "{peak} kB");
}

#[test]
fn one_large_key_that_every_row_needs_stays_in_memory_until_the_limit() {
    let folder = Folder::new().with("a.csv", rows(1, 0..10_000));
    let script =
        sql("SET 'stormcql.partialAggregation' = 'false'; SELECT COUNT(DISTINCT id) FROM a");
    let ended = run(&folder, &script, &[BUDGET]);
    assert_eq!(ended.table(), ["10000"]);
    let is_past_budget = Regex::new(r"\d{3}\.\d KiB \+ ").unwrap();
    assert!(is_past_budget.is_match(&ended.messages), "{}", ended.messages);
    run(&folder, &script, &[BUDGET, LIMIT]).failed_with(&["past stormcql.state.maxBytes"]);
}

#[test]
fn a_function_in_a_key_rejects_a_row_just_once() {
    let rows = String::from_iter((0..40).map(|id| format!("{id},{},0,{id}\n", id % 4)));
    let function = include_str!("../user/function.py");
    let folder = Folder::new().with("a.csv", rows).with("function.py", function);
    let script = cql("ADD FILE 'function.py';
        CREATE FUNCTION inverse(INT) RETURNS INT LANGUAGE PROCESS AS 'python3 function.py inverse';
        SELECT id FROM a[FIRST 30 SECONDS PARTITION BY inverse(toint(k))]");
    let settings = ["--set=stormcql.state.memory=1", "--set=stormcql.batchBytes=100"];
    let ended = run(&folder, &script, &settings);
    assert!(ended.messages.contains(" 10 rejected"), "{}", ended.messages);
}

const COUNTS: &str =
    "SET stormcql.state.memory = '1 KiB'; SET stormcql.state.directory = '${env:SPILL}';
    CREATE INPUT STREAM s (k INT) SOURCE ConsoleInput;
    SELECT k, count(*) FROM s GROUP BY k";

#[test]
fn the_file_has_no_name_so_that_a_kill_leaves_nothing() {
    let folder = Folder::new();
    let spill = folder.path().canonicalize().unwrap().join("spill");
    let mut app = App::start(COUNTS, &[("SPILL", spill.to_str().unwrap())]);
    app.feed(&String::from_iter((0..500).map(|key| format!("{key}\n")))).await_rows(500);
    app.wait_until("a file", |app| open_files(app.id()).iter().any(|it| it.starts_with(&spill)));
    app.signal(libc::SIGKILL);
    assert_eq!(app.end().code, None);
    assert_eq!(fs::read_dir(spill).unwrap().count(), 0);
}

#[test]
fn a_folder_that_cannot_be_used_is_named() {
    let mut app = App::start(&COUNTS.replace("${env:SPILL}", "app.cql/spill"), &[]);
    app.feed(&String::from_iter((0..500).map(|key| format!("{key}\n"))));
    app.end().failed_with(&["app.cql/spill: Not a directory", "stormcql.state.directory"]);
}

#[test]
fn the_example_runs_as_the_manual_shows() {
    let page = include_str!("../../docs/large-state.md");
    let script = include_str!("../../examples/large_state.sql");
    assert!(script.ends_with(crate::manual::blocks(page, "sql")[0]));
    let ended = App::start_with(script, &[], &["--profile"]).end();
    assert_eq!(ended.table(), ["1,80000", "2,20000"]);
    assert!(ended.messages.contains(" on disk"), "{}", ended.messages);
}

#[test]
fn a_place_that_is_not_what_its_writer_means_is_named() {
    let folder = Folder::new().with("app.sql", include_str!("../../examples/large_state.sql"));
    let said = folder.fails(&["check", "app.sql", "--set=stormcql.state.directory=s3://a/b"]);
    assert!(said.contains("a path on a local disk"), "{said}");
    let mut check = folder.command(&["check", "app.sql", "--set=s3.endpoint=http://127.0.0.1:1"]);
    let said = String::from_utf8(check.output().unwrap().stderr).unwrap();
    assert!(said.contains("AWS_ENDPOINT_URL"), "{said}");
}
