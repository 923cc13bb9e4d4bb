//! FileOutput through crashes, on a disk and in a store.

use std::collections::BTreeSet;

use anyhow::Result;

use super::store::TestStore;
use super::*;
use crate::format::tests::Properties;
use crate::properties::Configured;
use crate::storage::{FileSystem, Local};
use crate::value::Value;

struct Output {
    store: std::sync::Arc<TestStore>,
    spec: SinkSpec,
}

impl Output {
    fn new(is_remote: bool, serde: &str, more: Properties) -> Output {
        let store = TestStore::new();
        let path =
            if is_remote { store.url_of("out") } else { format!("{}/out", store.path().display()) };
        let mut spec =
            sink_spec("FileOutput", &[&[("path", &*path)], more].concat(), &[("header", "true")]);
        if serde != "CsvSerDe" {
            spec.serde = Configured::new(serde, &[]);
        }
        Output { store, spec }
    }

    fn random(rng: &mut fastrand::Rng, is_remote: bool) -> Output {
        let mut more =
            vec![("partitionBy", "text"), ("maxOpenParts", *rng.choice(&["2", "9"]).unwrap())];
        more.extend(
            rng.choice([None, Some(("rollInterval", "1 h")), Some(("rollSize", "20"))]).unwrap(),
        );
        more.extend(rng.choice([None, None, Some(("compression", "gzip"))]).unwrap());
        Output::new(is_remote, rng.choice(["CsvSerDe", "ParquetSerDe"]).unwrap(), &more)
    }

    fn open(&self, checkpoints: bool, run: &str) -> Result<Box<dyn Sink>> {
        let place = Place { checkpoints, run: run.into(), ..place(0, 1) };
        crate::connector::file::open_output(&self.spec, &place)
    }

    /// The ids that a reader sees, in order.
    fn seen(&self) -> Vec<i64> {
        let path = self.store.path().to_str().unwrap();
        let spec = source_spec("FileInput", &[("path", path), ("recursive", "true")], &[]);
        let out = read_all(&SourceSpec { serde: self.spec.serde.clone(), ..spec }).unwrap();
        assert!(out.rejects.is_empty() && out.unreadable.is_empty(), "{:?}", out.unreadable);
        let mut ids = out.ids();
        ids.sort();
        ids
    }

    fn files(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let files = Local.list_all(self.store.path().to_str().unwrap()).unwrap();
        let mut names =
            Vec::from_iter(files.into_iter().map(|it| it.name).filter(|it| is_wanted(it)));
        names.sort();
        names
    }

    fn hidden(&self) -> Vec<String> {
        self.files(|name| name.contains("/."))
    }

    /// The store fails from some request on, which is a crash of whoever asks.
    fn crash_within(&self, requests: u64) {
        let first = self.store.requests() + requests;
        self.store.fail(move |request| request > first);
    }
}

/// Each takes many syncs of the disk.
fn seeds() -> u64 {
    std::env::var("STORMCQL_FILE_SEEDS").map_or(10, |it| it.parse().unwrap())
}

fn write(sink: &mut dyn Sink, ids: std::ops::Range<i64>) -> Result<()> {
    for id in ids {
        sink.write(&[Value::Long(id), ["a", "b/c", "d"][id as usize % 3].into()])?.unwrap();
    }
    Ok(())
}

#[test]
fn with_checkpoints_each_row_is_seen_once_although_rows_come_before_publishing() {
    for seed in 0..seeds() {
        let mut rng = fastrand::Rng::with_seed(seed);
        let output = Output::random(&mut rng, seed % 2 == 0);
        // The last complete checkpoint, and how many rows it covers.
        let mut complete = (Vec::new(), 0);
        for generation in 1..=4 {
            let is_last = generation == 4;
            output.crash_within(if is_last { 1 << 30 } else { rng.u64(..40) });
            let mut run = || -> Result<()> {
                let mut sink = output.open(true, "run")?;
                sink.recover(&complete.0)?;
                sink.discard(generation)?;
                assert!(output.seen().into_iter().eq(0..complete.1), "seed {seed}");
                let (mut next, mut prepared) = (complete.1, Vec::new());
                for rounds_left in (0..rng.u8(1..5)).rev() {
                    let is_end = is_last && rounds_left == 0;
                    let barrier = next + rng.i64(0..6);
                    write(&mut *sink, next..barrier)?;
                    sink.advance(0, is_end);
                    prepared.extend(sink.prepare()?);
                    next = if is_end { barrier } else { barrier + rng.i64(0..6) };
                    write(&mut *sink, barrier..next)?;
                    sink.flush()?;
                    // Otherwise it is declined.
                    if is_end || rng.u8(..4) > 0 {
                        complete = (std::mem::take(&mut prepared), barrier);
                        if !is_last && rng.u8(..5) == 0 {
                            break;
                        }
                        sink.publish(&complete.0)?;
                    }
                    let seen = output.seen();
                    assert!(
                        seen.is_sorted_by(|a, b| a < b) && seen.last() < Some(&complete.1),
                        "seed {seed}"
                    );
                }
                Ok(())
            };
            let failure = run().err().map(|error| format!("{error:#}"));
            assert!(
                failure.as_ref().is_none_or(|it| it.ends_with("is away")),
                "seed {seed}: {failure:?}"
            );
        }
        assert!(output.seen().into_iter().eq(0..complete.1), "seed {seed}");
        assert_eq!(output.hidden(), [""; 0], "seed {seed}");
    }
}

#[test]
fn success_follows_the_rows_before_the_barrier_and_is_written_again_for_a_later_one() {
    for is_remote in [false, true] {
        let more = [("partitionBy", "text"), ("successAfter", "1 s"), ("rollInterval", "1 h")];
        let output = Output::new(is_remote, "CsvSerDe", &more);
        let successes = || output.files(|name| name.ends_with("_SUCCESS"));
        let write = |sink: &mut dyn Sink, id, folder: &str, time| {
            sink.write_timed(&[Value::Long(id), folder.into()], time).unwrap().unwrap()
        };
        let mut sink = output.open(true, "run").unwrap();
        sink.discard(1).unwrap();
        write(&mut *sink, 0, "a", 0);
        write(&mut *sink, 1, "b", 1000);
        sink.advance(1000, false);
        let first = sink.prepare().unwrap();
        write(&mut *sink, 2, "a", 0);
        sink.advance(2000, false);
        sink.flush().unwrap();
        assert!(successes().is_empty() && output.seen().is_empty());
        sink.publish(&first).unwrap();
        assert_eq!((successes(), output.seen()), (vec!["out/text=a/_SUCCESS".into()], vec![0]));

        fs::remove_file(output.store.path().join(&successes()[0])).unwrap();
        assert!(sink.awaits_checkpoint());
        let second = sink.prepare().unwrap();
        let mut successor = output.open(true, "run").unwrap();
        successor.recover(&second).unwrap();
        successor.discard(2).unwrap();
        assert_eq!((successes().len(), output.seen(), output.hidden()), (2, vec![0, 1, 2], vec![]));
    }
}

#[test]
fn without_checkpoints_every_flushed_row_comes_out_of_a_store() {
    for seed in 0..seeds() {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (output, mut flushed) = (Output::random(&mut rng, true), 0);
        for _ in 0..3 {
            output.crash_within(rng.u64(..30));
            let mut run = || -> Result<()> {
                let mut sink = output.open(false, rng.choice(["one", "another"]).unwrap())?;
                for _ in 0..5 {
                    let end = flushed + rng.i64(0..6);
                    write(&mut *sink, flushed..end)?;
                    sink.flush()?;
                    flushed = end;
                }
                Ok(())
            };
            assert!(
                run().err().is_none_or(|it| format!("{it:#}").ends_with("is away")),
                "seed {seed}"
            );
        }
        output.store.fail(|_| false);
        output.open(false, "last").unwrap().finish().unwrap();
        let seen = BTreeSet::from_iter(output.seen());
        assert!((0..flushed).all(|id| seen.contains(&id)), "seed {seed}");
        assert_eq!(output.hidden(), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_writer_that_is_taken_for_dead_repeats_nothing_if_it_ends_and_loses_nothing_if_it_dies() {
    // With 200 rows, it has started another log by then.
    for (ends, rows) in [(true, 5), (false, 5), (false, 200)] {
        let output = Output::new(true, "CsvSerDe", &[]);
        let mut old = output.open(false, "old").unwrap();
        for id in 0..rows {
            write(&mut *old, id..id + 1).unwrap();
            old.flush().unwrap();
            if id == 1 {
                output.open(false, "new").unwrap().finish().unwrap();
                assert_eq!(output.seen(), [0, 1]);
            }
        }
        assert!(output.hidden().len() < 70);
        if ends {
            old.finish().unwrap();
        }
        output.open(false, "last").unwrap().finish().unwrap();
        let mut seen = output.seen();
        if rows == 200 {
            seen.dedup();
        }
        assert!(seen.into_iter().eq(0..rows) && output.hidden().is_empty(), "{ends} {rows}");
    }
}

#[test]
fn a_flush_is_one_request_however_many_parts_are_open_and_none_without_rows() {
    for checkpoints in [false, true] {
        let output =
            Output::new(true, "ParquetSerDe", &[("partitionBy", "text"), ("rollInterval", "1 h")]);
        let mut sink = output.open(checkpoints, "run").unwrap();
        let before = output.store.requests();
        write(&mut *sink, 0..9).unwrap();
        for _ in 0..10 {
            sink.flush().unwrap();
            if checkpoints {
                let prepared = sink.prepare().unwrap();
                sink.publish(&prepared).unwrap();
            }
        }
        assert_eq!(output.store.requests() - before, 1);
    }
}

#[test]
fn a_log_that_has_lost_an_entry_is_named_and_not_published() {
    let output = Output::new(true, "CsvSerDe", &[("rollInterval", "1 h")]);
    let mut sink = output.open(true, "run").unwrap();
    let mut prepared = Vec::new();
    for id in 0..3 {
        write(&mut *sink, id..id + 1).unwrap();
        prepared = sink.prepare().unwrap();
    }
    fs::remove_file(output.store.path().join(&output.hidden()[1])).unwrap();
    let said = sink.recover(&prepared).unwrap_err().to_string();
    assert!(
        said.starts_with("cannot publish s3://") && said.ends_with("its 3 entries are gone"),
        "{said}"
    );
    assert!(output.seen().is_empty());
}
