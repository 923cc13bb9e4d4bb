//! Packaging, submitting and managing applications on real Storm clusters.

mod edits;
mod failures;
mod flights;
mod force;
mod health;
mod kerberos;
mod large_state;
mod lifecycle;
mod local;
mod redeploy;
mod secure;
mod storm_1;
mod tally;
mod versions;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::Value;

use crate::support::app::{finished_rows, sorted};
use crate::support::cluster::{Cluster, succeed};

/// Counts and sums by key on two workers, from the file `IN` into the folder `OUT`.
const KEYED_SCRIPT: &str = r#"
    SET streaming.storm.worker.number = 2;
    CREATE INPUT STREAM bids (auction INT, price LONG)
        SOURCE FileInput PROPERTIES (path = "${env:IN}");
    CREATE OUTPUT STREAM totals SINK FileOutput PROPERTIES (path = "${env:OUT}");
    INSERT INTO totals SELECT auction, count(*), sum(price)
        FROM bids[ROWS 100 BATCH PARTITION BY auction] GROUP BY auction PARALLEL 3;
    SUBMIT APPLICATION keyed;"#;
const AUCTIONS: u64 = 50;
const BIDS: u64 = AUCTIONS * 100;

/// The one jar that every cluster gets.
static KEYED_JAR: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::write(dir.join("keyed.cql"), KEYED_SCRIPT).unwrap();
    let mut package = Command::new(env!("CARGO_BIN_EXE_stormcql"));
    succeed(package.args(["package", "keyed.cql", "-o", "keyed.jar"]).current_dir(dir));
    dir.join("keyed.jar")
});

/// The keyed job's input, and its sorted results.
fn keyed_bids() -> (String, Vec<String>) {
    let mut input = String::from("not a bid but ${java:version}\n");
    (0..BIDS).for_each(|bid| writeln!(input, "{},{bid}", bid % AUCTIONS).unwrap());
    let total = |auction| (auction..BIDS).step_by(AUCTIONS as usize).sum::<u64>();
    (input, sorted((0..AUCTIONS).map(|a| format!("{a},100,{}", total(a))).collect()))
}

/// Whether a line of Storm's log tells of the keyed job's reject, and leaves its text as text.
fn tells_of_the_reject(line: &str) -> bool {
    line.contains(" WARN ") && line.contains("{env:IN}:1") && line.contains("{java:version}")
}

/// Submits the keyed jar as `storm jar` does, checks its results, and gives its status.
fn run_keyed_job(cluster: &Cluster, arguments: &[&str]) -> Value {
    let (input, expected) = keyed_bids();
    let (input, output) = (cluster.write("bids.txt", input), cluster.work().join("totals"));
    let mut submit = cluster.storm_jar(&KEYED_JAR);
    let submitted = succeed(submit.args(arguments).env("IN", input).env("OUT", &output));
    assert_eq!(String::from_utf8_lossy(&submitted.stdout), "Submitted keyed\n");
    assert_eq!(String::from_utf8_lossy(&submitted.stderr), "");

    cluster.wait_until("the totals are written", || finished_rows(&output).len() >= expected.len());
    assert_eq!(finished_rows(&output), expected);

    let mut status = Value::Null;
    cluster.wait_until("the status counts every row", || {
        status = cluster.status("keyed");
        component(&status, "bids")["rejected"] == 1
            && component(&status, "totals")["rows_in"] == AUCTIONS
    });
    assert_eq!(status["slots"].as_array().unwrap().len(), 2);
    status
}

fn component<'a>(status: &'a Value, id: &str) -> &'a Value {
    let components = status["components"].as_array().unwrap();
    let found = components.iter().find(|component| component["id"] == id);
    found.unwrap_or_else(|| panic!("no {id} in {status}"))
}

/// Runs a command that must fail, with one line that has the given words in it.
fn assert_refused(command: &mut Command, words: &str) {
    let start = Instant::now();
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(1), "{printed}");
    assert!(printed.contains(words), "{printed}");
    assert_eq!(printed.trim().lines().count(), 1, "{printed}");
    print!("after {:.1?}: {printed}", start.elapsed());
}
