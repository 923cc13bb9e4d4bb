//! A replay nets changes in other batches than the run that failed.

use std::fs;

use rusqlite::Connection;

use super::tables::answer;
use crate::checkpoints::arguments;
use crate::folder::Folder;
use crate::support::app::App;

fn script(follows: bool) -> String {
    let more = if follows { ", 'source.monitor-interval' = '1 s'" } else { "" };
    format!(
        "SET stormcql.checkpoint.uri = 'store'; SET stormcql.checkpoint.interval = '1 h';
         CREATE TABLE t (x INT PRIMARY KEY NOT ENFORCED, y INT)
             WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'debezium-json'{more});
         CREATE TABLE o (x INT PRIMARY KEY NOT ENFORCED, y INT)
             WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:o.db', 'table-name' = 'o');
         INSERT INTO o SELECT x, y FROM t;
         SELECT x, y FROM t;"
    )
}

/// Gives the table after a run to the end of these events.
fn run_on(folder: &Folder, file: &str, events: &[&str]) -> Vec<[Option<i64>; 3]> {
    add(folder, file, events);
    fs::write(folder.path().join("app.cql"), script(false)).unwrap();
    folder.prints(&arguments(&[]));
    answer(&Connection::open(folder.path().join("o.db")).unwrap(), "SELECT x, y, NULL FROM o")
}

fn add(folder: &Folder, file: &str, events: &[&str]) {
    fs::write(folder.path().join("in").join(file), events.join("\n") + "\n").unwrap();
}

#[test]
fn changes_that_a_replay_nets_away_do_not_stay_in_the_table() {
    let folder = Folder::new();
    fs::create_dir(folder.path().join("in")).unwrap();
    let database = Connection::open(folder.path().join("o.db")).unwrap();
    database.execute("CREATE TABLE o (x INT PRIMARY KEY, y INT CHECK (y < 9))", []).unwrap();
    let first = [[Some(1), Some(1), None]];
    assert_eq!(run_on(&folder, "1", &[r#"{"op":"c","after":{"x":1,"y":1}}"#]), first);

    // As if it had died between completing the checkpoint and writing its changes.
    database.execute("DELETE FROM o", []).unwrap();
    let receipts = glob::glob(folder.path().join("store/**/*.published").to_str().unwrap());
    assert!(receipts.unwrap().map(|path| fs::remove_file(path.unwrap()).unwrap()).count() > 0);
    add(&folder, "2", &[r#"{"op":"u","after":{"x":1,"y":2}}"#, r#"{"op":"c","after":{"x":2}}"#]);
    let folder = folder.with("app.cql", script(true));
    let mut killed = App::spawn(folder.command(&arguments(&[])));
    killed.await_rows(1);
    // It has then had the time to write what it should not.
    std::thread::sleep(std::time::Duration::from_millis(400));
    drop(killed);

    let undoing = [r#"{"op":"u","after":{"x":1,"y":1}}"#, r#"{"op":"d","before":{"x":2}}"#];
    assert_eq!(run_on(&folder, "3", &undoing), first);

    add(&folder, "4", &[r#"{"op":"c","after":{"x":3,"y":9}}"#]);
    let said = folder.command(&arguments(&[])).output().unwrap().stderr;
    let said = String::from_utf8_lossy(&said);
    assert!(said.contains(" 1 rejected") && said.contains("the record is: +I,3,9\n"), "{said}");
}
