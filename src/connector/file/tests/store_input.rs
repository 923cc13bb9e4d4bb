//! FileInput in a store.

use std::time::{Duration, Instant};

use super::store::TestStore;
use super::*;
use crate::format::tests::{Properties, columns};
use crate::properties::Configured;
use crate::value::Value;

fn input(path: &str, more: Properties) -> SourceSpec {
    source_spec("FileInput", &[&[("path", path)], more].concat(), &[])
}

fn followed(path: &str) -> SourceSpec {
    input(path, &[("follow", "true"), ("listInterval", "10 ms")])
}

fn read_to_end(source: &mut dyn Source, out: &mut Collected) {
    while out.drain(source).unwrap() != Progress::Ended {}
}

/// Lines that hardly compress.
fn long_lines(ids: std::ops::Range<i64>) -> String {
    let text = |id| {
        let mut rng = fastrand::Rng::with_seed(id as u64);
        String::from_iter((0..1000).map(|_| rng.alphanumeric()))
    };
    ids.map(|id| format!("{id},{}\n", text(id))).collect()
}

#[test]
fn a_path_means_the_same_files_as_on_a_disk() {
    let store = TestStore::new();
    let names = "flat/part-10.csv flat/part-9.csv flat/.hidden flat/_SUCCESS flat/_meta flat/k=1/a.csv \
        table/d=1/h=2/a.csv table/d=1/h=10/a.csv table/d=1/odd/a.csv table/_temporary/a.csv \
        table/.staging/a.csv table/d=a%2Fb/b.txt odd/a[1].csv odd/a1.csv odd/[x]/a.csv";
    names.split(' ').zip(0..).for_each(|(name, id)| store.upload(name, lines([id])));
    let paths = "flat flat/ flat/part-9.csv flat/*.csv table table/d=1 table/**/* table/**/*.csv */*/a.csv \
        table/d=*/h=?/a.csv **/h=1*/**/a.csv odd/a[1].csv odd/a[0-9].csv odd/[x] missing missing/* flat/[";
    for path in paths.split(' ') {
        for more in [&[][..], &[("recursive", "true")], &[("pathPattern", ".*/a\\.csv")]] {
            let read = |path: &str| {
                let read = read_all(&input(path, more)).map(|out| out.ids());
                read.map_err(|error| error.to_string().replace("s3://test", ""))
            };
            let local = read(store.path().join(path).to_str().unwrap());
            let local =
                local.map_err(|why| why.replace("flat//", "flat/").replace("flat/ ", "flat "));
            assert_eq!(read(&store.url_of(path)), local, "{path} {more:?}");
        }
    }
    assert_eq!(read_all(&input(&store.url_of("table"), &[])).unwrap().ids(), [6, 7, 11]);
}

#[test]
fn an_empty_file_does_not_hide_the_folder_of_its_name() {
    let store = TestStore::new();
    store.upload("in/a.csv", lines([1]));
    store.upload("empty", "");
    store.mark_folders();
    assert_eq!(read_all(&input(&store.url_of("in"), &[])).unwrap().ids(), [1]);
    assert!(read_all(&input(&store.url_of("empty"), &[])).unwrap().rows.is_empty());
}

#[test]
fn a_failing_store_loses_and_rejects_nothing() {
    let store = TestStore::new();
    let text = long_lines(0..3000);
    store.upload("plain/k=7/a.csv", &text);
    store.upload("gzip/k=7/a.csv.gz", gzip(&text));
    store.upload("zstd/k=7/a.csv.zst", zstd::encode_all(text.as_bytes(), 1).unwrap());
    let mut spec = sink_spec("FileOutput", &[("path", &store.url_of("parquet/k=7"))], &[]);
    spec.serde = Configured::new("ParquetSerDe", &[]);
    let mut sink = crate::connector::file::open_output(&spec, &place(0, 1)).unwrap();
    for (line, id) in text.lines().zip(0..) {
        sink.write(&[Value::Long(id), line.into()]).unwrap().unwrap();
    }
    sink.finish().unwrap();

    for folder in ["plain", "gzip", "zstd", "parquet"] {
        let mut spec = input(&store.url_of(folder), &[]);
        (spec.columns, spec.needed) =
            (columns("id LONG, text STRING, k INT"), vec![true.into(); 3]);
        if folder == "parquet" {
            spec.serde = Configured::new("ParquetSerDe", &[]);
        }
        // Each request fails in its turn.
        for nth in 1.. {
            let failing = store.requests() + nth;
            store.fail(move |request| request == failing);
            let mut out = Collected::default();
            read_to_end(&mut *source(&spec, 0, 1).unwrap(), &mut out);
            assert!(out.ids().into_iter().eq(0..3000), "{folder} {nth}");
            assert!(out.rows.iter().all(|row| row.ends_with("|7")), "{folder} {nth}");
            assert!(out.rejects.is_empty() && out.unreadable.is_empty(), "{folder} {nth}");
            if store.requests() < failing {
                assert!((5..16).contains(&nth), "{folder} took {nth} requests");
                break;
            }
        }
    }
}

#[test]
fn a_file_that_is_replaced_while_it_is_read_is_never_mixed_with_the_new_one() {
    for (new, expected) in [(5000..8000, 5000..8000), (0..4000, 0..4000)] {
        let store = TestStore::new();
        store.upload("a.csv", long_lines(0..3000));
        let mut source = source(&input(&store.url_of("a.csv"), &[]), 0, 1).unwrap();
        let mut out = Collected::default();
        source.read(Duration::ZERO, &mut out).unwrap();
        store.upload("a.csv", long_lines(new));
        read_to_end(&mut *source, &mut out);
        let ids = out.ids();
        let (old, rest) = ids.split_at(ids.len() - expected.clone().count());
        assert!(
            old.iter().copied().eq(0..old.len() as i64)
                && rest.iter().copied().eq(expected.clone())
        );
        // Only one that starts as the old one did is read on from where that was left.
        assert_eq!(old.is_empty(), expected.start == 0);
        assert!(out.rejects.is_empty());
    }
}

#[test]
fn an_archive_is_read_on_only_if_it_was_added_to() {
    let store = TestStore::new();
    let (spec, mut position) = (input(&store.url_of("a.csv.gz"), &[]), Position::new());
    let mut read = |bytes: &[u8]| {
        store.upload("a.csv.gz", bytes);
        let (mut source, mut out) = (source(&spec, 0, 1).unwrap(), Collected::default());
        source.seek(&position).unwrap();
        read_to_end(&mut *source, &mut out);
        position = source.position();
        out.rows.len()
    };
    let [first, second, other] = [0..5, 5..8, 10..12].map(|ids| gzip(&long_lines(ids)));
    assert_eq!(read(&first), 5);
    assert_eq!(read(&[&first[..], &second].concat()), 3);
    assert_eq!(read(&[first, other].concat()), 7);
}

#[test]
fn resuming_asks_only_for_the_files_that_have_changed() {
    let store = TestStore::new();
    (0..20).for_each(|id| store.upload(&format!("in/{id}.csv.gz"), gzip(&lines([id]))));
    for (name, id) in [("grows", 20), ("other", 21), ("same", 22), ("open.tmp", 23)] {
        store.upload(&format!("in/{name}"), lines([id]));
    }
    let spec = input(&store.url_of("in"), &[]);
    let (mut out, mut position) = (Collected::default(), Position::new());
    for index in 0..2 {
        let mut source = source(&spec, index, 2).unwrap();
        read_to_end(&mut *source, &mut out);
        position.extend(source.position());
    }
    assert_eq!(out.rows.len(), 24);

    store.upload("in/grows", lines([20, 30]));
    store.upload("in/other", lines([31]));
    store.upload("in/same", lines([22]));
    store.upload("in/open", lines([23, 32]));
    fs::remove_file(store.path().join("in/open.tmp")).unwrap();
    let (mut out, before) = (Collected::default(), store.requests());
    let mut source = source(&spec, 0, 1).unwrap();
    source.seek(&position).unwrap();
    read_to_end(&mut *source, &mut out);
    assert_eq!(out.ids(), [30, 32, 31]);
    assert!(store.requests() - before < 16, "{}", store.requests() - before);
}

#[test]
fn followed_files_are_whole_and_are_read_as_they_come_and_change() {
    let store = TestStore::new();
    let (mut source, mut out) =
        (source(&followed(&store.url_of("in")), 0, 1).unwrap(), Collected::default());
    let mut expect = |ids: &[i64]| {
        out.wait_for(&mut *source, |out| out.rows.len() >= ids.len());
        assert_eq!(out.ids(), ids);
        out.rows.clear();
    };
    store.upload("in/b.csv._COPYING_", lines([9]));
    store.upload("in/a.csv", "1,no line end");
    expect(&[1]);
    store.upload("in/a.csv", "2,of its size");
    expect(&[2]);
    store.upload("in/log.tmp", lines([3]));
    expect(&[3]);
    store.upload("in/log.tmp", lines([3, 4]));
    expect(&[4]);
    store.upload("whole", lines([3, 4, 5]));
    fs::remove_file(store.path().join("in/log.tmp")).unwrap();
    fs::rename(store.path().join("whole"), store.path().join("in/log")).unwrap();
    expect(&[5]);
    store.upload("in/c.csv", lines([6]));
    expect(&[6]);
    assert!(out.rejects.is_empty());
}

#[test]
fn a_store_that_cannot_be_listed_holds_the_watermark_until_it_is_back() {
    let store = TestStore::new();
    store.upload("in/a.csv", lines([1]));
    let (mut source, mut out) =
        (source(&followed(&store.url_of("in")), 0, 1).unwrap(), Collected::default());
    let is_held = |out: &Collected| out.partitions.iter().any(|it| it.1 == PartitionState::Behind);
    out.wait_for(&mut *source, |out| out.ids() == [1] && !is_held(out));
    store.fail(|_| true);
    store.upload("in/b.csv", lines([2]));
    out.wait_for(&mut *source, is_held);
    store.fail(|_| false);
    out.wait_for(&mut *source, |out| out.ids() == [1, 2] && !is_held(out));
}

#[test]
fn a_quiet_store_is_hardly_asked() {
    let store = TestStore::new();
    (0..50).for_each(|id| store.upload(&format!("in/{id}.csv"), lines([id])));
    let mut source = source(&input(&store.url_of("in"), &[("follow", "true")]), 0, 1).unwrap();
    let mut out = Collected::default();
    assert_eq!(out.drain(&mut *source).unwrap(), Progress::Waiting);
    let (began, before) = (Instant::now(), store.requests());
    out.wait_for(&mut *source, |_| began.elapsed() > Duration::from_millis(1500));
    assert!(out.rows.len() == 50 && store.requests() - before <= 1 + began.elapsed().as_secs());
}
