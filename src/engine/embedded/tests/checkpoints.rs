//! What a task comes back with.

use tempfile::TempDir;

use super::wire::CHECKPOINT;
use super::*;
use crate::task::Replaced;

fn saving(folder: &TempDir, script: &str) -> String {
    format!("SET stormcql.checkpoint.uri = '{}';{script}", folder.path().display())
}

#[test]
fn a_new_process_goes_on_from_the_last_batch_saved_and_the_old_one_can_save_no_more() {
    let folder = TempDir::new().unwrap();
    let mut setup = setup(&saving(&folder, WORDS), 1, &[from("spout", "word", "word")]);
    let mut old = Shim::start(&setup).unwrap();
    old.rows(0, json!([[0, "a"], [0, "b"]]));
    old.rows(CHECKPOINT, json!([[0, "a"]]));
    old.rows(0, json!([[0, "a"]]));
    assert_eq!(old.saved, 2);

    let mut new = Shim::start(&setup).unwrap();
    assert_eq!(new.saved, 2);
    assert_eq!(new.rows(0, json!([[0, "a"], [0, "b"]])), json!([["a", 3], ["b", 2]]));
    assert!(old.send(CHECKPOINT, json!([])).unwrap_err().is::<Replaced>());
    new.rows(CHECKPOINT, json!([]));

    // Another submission has the state, but none of those batches, and the first cannot come back.
    let first = setup.clone();
    (setup.task.run, setup.task.shim) = ("t-2".into(), "b".into());
    let mut next = Shim::start(&setup).unwrap();
    assert_eq!((next.saved, next.rows(0, json!([[0, "b"]]))), (0, json!([["b", 3]])));
    assert!(Shim::start(&first).err().unwrap().is::<Replaced>());
}

#[test]
fn state_that_has_gone_to_disk_comes_back_too() {
    let folder = TempDir::new().unwrap();
    let script = saving(&folder, &format!("SET stormcql.state.memory = '300';{WORDS}"));
    let setup = setup(&script, 1, &[from("spout", "word", "word")]);
    let words = || Value::from_iter((0..200).map(|n| json!([0, format!("w{n}")])));
    for count in 1..4 {
        let rows = Shim::start(&setup).unwrap().rows(CHECKPOINT, words());
        let rows = rows.as_array().unwrap();
        assert!(rows.len() == 200 && rows.iter().all(|row| row[1] == count), "{rows:?}");
    }
}

#[test]
fn tuples_that_storm_replays_after_a_workers_death_are_not_late() {
    let keeps_late = SUMS.replace("rejects =", "lateRows = 'keep', rejects =");
    for script in [SUMS, &keeps_late] {
        let folder = TempDir::new().unwrap();
        let mut setup = setup(&saving(&folder, script), 1, &[from("spout", "k v ts", "k")]);
        let mut old = Shim::start(&setup).unwrap();
        assert_eq!(
            old.rows(CHECKPOINT, json!([[0, "a", 1, 1], [0, "a", 2, 12]])),
            json!([["a", 1]])
        );

        setup.task.shim = "b".into();
        let mut new = Shim::start(&setup).unwrap();
        assert_eq!(new.rows(CHECKPOINT, json!([[0, "a", 8, 25], [0, "a", 16, 31]])), json!([]));
        assert_eq!(new.rows(0, json!([[0, "a", 4, 13]])), json!([]));
        // What was late before is late still.
        assert_eq!(new.send(0, json!([[0, "a", 99, 2]])).unwrap()[0][1], 1);
        new.clock = 1000;
        assert_eq!(new.rows(0, json!([])), json!([["a", 6], ["a", 8]]), "{script}");
    }
}

#[test]
fn state_is_not_handed_to_tasks_that_storm_gives_other_keys() {
    let folder = TempDir::new().unwrap();
    let script =
        WORDS.replace("word STRING", "word STRING, g INT").replace("BY word", "BY word, g");
    let start = |run: &str, (index, tasks), keys: &str, more: &str| {
        let script = saving(&folder, &format!("{more}{script}"));
        let mut setup = setup(&script, tasks, &[from("spout", "word g", keys)]);
        (setup.task.run, setup.task.shim, setup.task.index) = (run.into(), run.into(), index);
        Shim::start(&setup)
    };
    let count =
        |shim: Result<Shim>| shim.unwrap().rows(CHECKPOINT, json!([[0, "a", 1]]))[0][1].clone();
    assert_eq!(count(start("1", (0, 2), "word", "")), 1);
    assert_eq!(count(start("1", (1, 2), "word", "")), 1);
    assert_fails(start("2", (0, 3), "word", ""), "taken by 2 tasks, with words on word");
    assert_fails(start("2", (2, 3), "word", ""), "now it has 3 tasks");
    assert_fails(start("3", (1, 2), "g", ""), "now it has 2 tasks, with words on g");
    assert_eq!(count(start("4", (1, 2), "word", "")), 2);
    assert_eq!(count(start("5", (1, 3), "g", "SET stormcql.checkpoint.from = 'none';")), 1);
}

#[test]
fn a_script_without_state_takes_no_checkpoints_and_a_folder_has_to_be_absolute() {
    let script = format!("SET stormcql.checkpoint.uri = 'saved';{WORDS}");
    assert_fails(described(&script), "has to be absolute");
    let (spout, unset) = ([from("spout", "word", "word")], "${env:STORMCQL_UNSET:-saved}");
    assert_fails(described(&script.replace("saved", &format!("in/{unset}"))), "has to be absolute");
    let variable = script.replace("saved", unset);
    assert_eq!(described(&variable).unwrap()["checkpoint_millis"], 10_000);
    assert_fails(Shim::start(&setup(&variable, 1, &spout)), "has to be absolute");
    let stateless = script.replace(", count(*) AS n FROM words GROUP BY word", " FROM words");
    assert_eq!(described(&stateless).unwrap()["checkpoint_millis"], 0);
    Shim::start(&setup(&stateless, 1, &spout)).unwrap();
}
