//! A task's budget, and the place of its file, on a cluster.

use std::fs;

use super::component;
use crate::support::app::{finished_rows, open_files};
use crate::support::cluster::{Cluster, kill_process};

const KEYS: usize = 20_000;

#[test]
#[ignore = "starts a Storm cluster"]
fn state_past_memory_mb_goes_to_the_workers_folder_and_survives_a_kill() {
    let cluster = Cluster::start();
    let script = "SET stormcql.memoryMb.s-to-seconds = 1;
        SET stormcql.checkpoint.uri = 'store'; SET stormcql.checkpoint.interval = '1s';
        CREATE INPUT STREAM s (k INT) SOURCE FileInput PROPERTIES (path = 'in.csv', follow = true);
        CREATE OUTPUT STREAM seconds SINK FileOutput PROPERTIES (path = 'out', rollInterval = '1s');
        INSERT INTO seconds SELECT k FROM s GROUP BY k HAVING count(*) = 2;
        SUBMIT APPLICATION large;";
    let keys = String::from_iter((0..KEYS).map(|key| format!("{key}\n")));
    cluster.write("large.cql", script);
    let input = cluster.write("in.csv", format!("{keys}0\n"));
    cluster.run(&["submit", "large.cql"]);
    let published = || finished_rows(&cluster.work().join("out"));
    cluster.wait_until("all keys are in a checkpoint", || published() == ["0"]);
    cluster.wait_until("status shows the file", || {
        component(&cluster.status("large"), "s-to-seconds")["state_disk_bytes"].as_i64() > Some(0)
    });
    assert!(cluster.run(&["status", "large"]).contains("ON DISK"));

    let spills = |id: u32| {
        let is_spill = |file: &std::path::PathBuf| file.to_string_lossy().ends_with("(deleted)");
        Some((id, open_files(id).into_iter().find(is_spill)?))
    };
    let (task, file) = cluster.task_processes("large").into_iter().find_map(spills).unwrap();
    let folder = file.parent().unwrap();
    assert!(folder.ends_with("tmp") && folder.with_file_name("pids").is_dir(), "{file:?}");
    let listing = || fs::read_dir(folder).unwrap().count();
    let before = listing();
    kill_process(task);

    let mut input = fs::File::options().append(true).open(input).unwrap();
    std::io::Write::write_all(&mut input, keys.as_bytes()).unwrap();
    cluster.wait_until("each key has come twice", || published().len() >= KEYS);
    assert!(published() == crate::support::app::sorted(keys.lines().map(String::from).collect()));
    assert_eq!(listing(), before);
}
