//! What `delivery = 'exactly-once'` must do on every target.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::app::{App, Ended, sorted};
use super::daemon::succeed;
use super::database_checks::LOGIN;
use super::databases::{Database, Product};
use crate::side_by_side;

/// Copies a file of CSV to an output, exactly once.
pub struct Job {
    dir: TempDir,
    pub script: String,
}

impl Job {
    /// The output has the same columns, and this SINK clause but for its closing bracket.
    pub fn new(columns: &str, sink: &str) -> Job {
        let dir = TempDir::new().unwrap();
        let script = format!(
            "SET stormcql.checkpoint.uri = '{0}/store'; 
             CREATE INPUT STREAM s ({columns}) SERDE CsvSerDe SOURCE FileInput
                PROPERTIES (path = '{0}/in.csv', follow = '${{env:FOLLOW}}');
             CREATE OUTPUT STREAM o ({columns}) SINK {sink}, delivery = 'exactly-once');
             INSERT INTO o SELECT * FROM s;",
            dir.path().display()
        );
        Job { dir, script }
    }

    pub fn append(&self, text: &str) -> &Job {
        let file = File::options().create(true).append(true).open(self.dir.path().join("in.csv"));
        file.unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn append_numbers(&self, range: Range<usize>) -> &Job {
        self.append(&String::from_iter(range.map(|n| format!("{n}\n"))))
    }

    pub fn start(&self, follows: bool, arguments: &[&str]) -> App {
        // A run that ends takes one checkpoint, which has all its rows.
        let (follow, interval) = if follows { ("true", "500ms") } else { ("false", "1h") };
        let script = format!("SET stormcql.checkpoint.interval = '{interval}'; {}", self.script);
        App::start_with(&script, &[LOGIN[0], ("FOLLOW", follow)], arguments)
    }

    /// Runs it to the file's end, which must succeed.
    #[track_caller]
    pub fn run(&self) -> Ended {
        let ended = self.start(false, &[]).end();
        ended.sorted_rows();
        ended
    }

    pub fn store(&self) -> PathBuf {
        self.dir.path().join("store")
    }

    /// Leaves the store as a crash would that came just after the last transaction.
    pub fn lose_receipts(&self) {
        let receipts = glob::glob(self.store().join("**/*.published").to_str().unwrap()).unwrap();
        assert!(receipts.map(|path| fs::remove_file(path.unwrap()).unwrap()).count() > 0);
    }
}

/// Somewhere that holds numbers.
pub struct Target<'a> {
    /// The SINK clause, as `Job` takes it.
    pub sink: String,
    /// Rises as rows are written, and is quick to ask.
    pub size: &'a dyn Fn() -> i64,
    pub rows: &'a dyn Fn() -> Vec<String>,
}

impl Target<'_> {
    #[track_caller]
    fn assert_holds(&self, numbers: impl Iterator<Item = usize>) {
        let expected = sorted(numbers.map(|n| n.to_string()).collect());
        let actual = sorted((self.rows)());
        let first_wrong = actual.iter().zip(&expected).find(|(a, b)| a != b);
        assert_eq!((actual.len(), first_wrong), (expected.len(), None));
    }

    /// Each signal comes as soon as a checkpoint's first rows do, so that most hit its middle. The
    /// next run has other tasks, and starts beside this one unless that was killed.
    pub fn survives(&self, signals: &[i32]) {
        const ROWS: usize = 12_000;
        let (job, mut earlier) = (Job::new("n INT", &self.sink), Vec::<App>::new());
        for (round, signal) in signals.iter().enumerate() {
            job.append_numbers(round * ROWS..(round + 1) * ROWS);
            let (size, tasks) =
                ((self.size)(), format!("stormcql.parallel.o={}", [2, 3, 1][round % 3]));
            let mut app = job.start(true, &["--set", &tasks]);
            app.wait_until("more rows", |_| (self.size)() > size);
            earlier.iter().for_each(|app| app.signal(libc::SIGCONT));
            app.wait_until("its own rows", |_| (self.size)() as usize > round * ROWS);
            app.signal(*signal);
            earlier.push(app);
        }
        job.run();
        self.assert_holds(0..signals.len() * ROWS);
        // One that wakes now finds that all is written, and that it has lost the store.
        for app in &mut earlier {
            app.signal(libc::SIGCONT);
            assert_ne!(app.end().code, Some(0));
        }
        self.assert_holds(0..signals.len() * ROWS);
    }

    /// `forget` drops the target's markers.
    pub fn needs_either_a_marker_or_a_receipt(&self, forget: impl Fn()) {
        let job = Job::new("n INT", &self.sink);
        job.append_numbers(0..10).run();
        job.lose_receipts();
        job.run();
        self.assert_holds(0..10);

        job.append_numbers(10..20).run();
        forget();
        job.run();
        self.assert_holds(0..20);

        // Neither a store that has gone back nor a new one may take these markers for its own.
        let copy = job.dir.path().join("copy");
        succeed(Command::new("cp").arg("-r").arg(job.store()).arg(&copy));
        job.append_numbers(20..30).run();
        fs::remove_dir_all(job.store()).unwrap();
        fs::rename(copy, job.store()).unwrap();
        job.run();
        self.assert_holds((0..30).chain(20..30));
        fs::remove_dir_all(job.store()).unwrap();
        job.run();
        self.assert_holds((0..30).chain(20..30).chain(0..30));
    }
}

pub fn check_database(database: &Database) {
    side_by_side!(database =>
        kills_and_rivals_leave_each_row_once,
        either_a_marker_or_a_receipt_will_do,
        a_refused_row_is_rejected_alone_and_the_rest_keep_their_values,
    );
}

pub fn table_sink(database: &Database, table: &str) -> String {
    format!("RDBOutput PROPERTIES ({}, table = '{table}'", database.login())
}

fn with_table(database: &Database, table: &str, more: &str, check: impl Fn(&Target)) {
    database.query(&format!("create table {table} (n int)"));
    check(&Target {
        sink: table_sink(database, table) + more,
        size: &|| database.query(&format!("select count(*) from {table}"))[0].parse().unwrap(),
        rows: &|| database.query(&format!("select n from {table}")),
    });
}

fn kills_and_rivals_leave_each_row_once(database: &Database) {
    // Nothing takes a SQLite file's lock from a process that is frozen.
    let freeze = if database.product == Product::Sqlite { 0 } else { libc::SIGSTOP };
    let signals = [libc::SIGKILL, freeze, 0, libc::SIGKILL];
    with_table(database, "killed", ", timeout = '3 s'", |target| target.survives(&signals));
}

fn either_a_marker_or_a_receipt_will_do(database: &Database) {
    with_table(database, "marked", ", progressTable = 'marks'", |target| {
        target.needs_either_a_marker_or_a_receipt(|| _ = database.query("delete from marks"));
    });
}

fn a_refused_row_is_rejected_alone_and_the_rest_keep_their_values(database: &Database) {
    let decimal = if database.product == Product::Sqlite { "text" } else { "decimal(30,1)" };
    database.query(&format!(
        "create table choosy (n int check (n % 700 <> 5), m {decimal}, s varchar(9))"
    ));
    let job = Job::new("n INT, m DECIMAL, s STRING", &table_sink(database, "choosy"));
    let line = |n| format!("{n},-123456789012345678901.5,é'{n}\n");
    let messages = job.append(&String::from_iter((0..=1405).map(line))).run().messages;
    assert!(messages.contains("3 rejected") && messages.contains("705"), "{messages}");
    let kept = (0..1405).filter(|n| n % 700 != 5).map(|n| line(n).trim().replace(',', "|"));
    assert_eq!(database.query("select * from choosy order by n"), Vec::from_iter(kept));
    job.lose_receipts();
    assert!(job.run().messages.contains(" 0 rejected"));
    assert_eq!(database.query("select count(*) from choosy"), ["1403"]);
}
