//! What every `FileSystem` promises.

use std::io::{Cursor, ErrorKind, Read, Write};
use std::sync::{Arc, Barrier};

use stormcql::storage::{FileSystem, Local, Reader, is_replaced};

use crate::support::app::sorted;
use crate::support::stores::{get, names, put};

type Files = Arc<dyn FileSystem>;

#[test]
fn a_local_folder_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    check(&(Arc::new(Local) as Files), folder.path().to_str().unwrap());
}

pub fn check(files: &Files, root: &str) {
    folders_are_listed_and_removed(files, &format!("{root}/folders"));
    names_are_taken_as_they_are(files, &format!("{root}/names"));
    a_read_is_of_one_version(files, &format!("{root}/large"));
    one_of_racing_writers_wins(files, &format!("{root}/race"));
}

/// Larger than a part on S3, and than a block of the tests' HDFS.
pub fn large() -> Vec<u8> {
    let mut bytes = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn folders_are_listed_and_removed(files: &Files, root: &str) {
    let at = |name: &str| format!("{root}/{name}");
    assert_eq!(files.list(root).unwrap(), []);
    assert_eq!(files.stat(&at("1/a")).unwrap(), None);
    assert_eq!(files.clone().open(&at("1/a")).err().unwrap().kind(), ErrorKind::NotFound);
    for (name, content) in [("1/a", "one"), ("1/b/c", "two"), ("10/a", "three"), ("empty", "")] {
        put(files, &at(name), content);
    }
    let listed = files.list(root).unwrap().into_iter();
    let listed = listed.map(|it| format!("{}{}", it.name, if it.is_folder { "/" } else { "" }));
    assert_eq!(sorted(listed.collect()), ["1/", "10/", "empty"]);
    assert_eq!(names(files, &at("1")), ["a", "b/c"]);
    assert_eq!(get(files, &at("empty")), b"");

    let found = files.stat(&at("10/a")).unwrap().unwrap();
    assert_eq!((&*found.name, found.size), ("a", 5));
    assert!((jiff::Timestamp::now().as_millisecond() - found.modified).abs() < 600_000);
    assert_eq!(files.list(&at("10")).unwrap()[0].version, found.version);
    for (range, expected) in [(1..3, "hr"), (3..9, "ee"), (5..9, ""), (7..9, "")] {
        let piece = files.read(&at("10/a"), Some(&found.version), range).unwrap();
        assert_eq!((&piece.bytes[..], piece.size), (expected.as_bytes(), 5));
    }

    files.rename(&at("1/a"), &at("10/a")).unwrap();
    files.rename(&at("10/a"), &at("10/new/a")).unwrap();
    assert_eq!(get(files, &at("10/new/a")), b"one");
    assert_eq!(files.rename(&at("1/a"), &at("10/new/a")).unwrap_err().kind(), ErrorKind::NotFound);
    for _ in 0..2 {
        files.remove_all(&at("1")).unwrap();
        files.remove(&at("empty")).unwrap();
        assert_eq!(names(files, root), ["10/new/a"]);
    }
    files.remove_all(&at("10/new/a")).unwrap();
    assert_eq!(names(files, root), [""; 0]);
}

fn names_are_taken_as_they_are(files: &Files, root: &str) {
    let odd = [".hidden", "a b+c", "day=1%2F2/[x]{y}", "q?#*&<'\">", "é日本~"];
    for name in odd {
        put(files, &format!("{root}/{name}.0"), name);
        files.rename(&format!("{root}/{name}.0"), &format!("{root}/{name}")).unwrap();
        assert_eq!(get(files, &format!("{root}/{name}")), name.as_bytes());
    }
    assert_eq!(names(files, root), odd);
    assert_eq!(names(files, &format!("{root}/day=1%2F2")), ["[x]{y}"]);
    files.remove_all(root).unwrap();
    assert_eq!(names(files, root), [""; 0]);
}

fn a_read_is_of_one_version(files: &Files, path: &str) {
    let mut file = files.clone().create(path).unwrap();
    file.write_all(&large()).unwrap();
    assert_eq!(files.stat(path).unwrap(), None);
    assert!(file.finish(true).unwrap());
    assert!(get(files, path) == large());

    let mut reader = Reader::open(files.clone(), path).unwrap();
    put(files, path, vec![7; large().len()]);
    let mut read = Vec::new();
    assert!(is_replaced(&reader.read_to_end(&mut read).unwrap_err()));
    assert!(large().starts_with(&read));
}

fn one_of_racing_writers_wins(files: &Files, root: &str) {
    for round in 0..3 {
        let (path, start) = (&format!("{root}/{round}"), &Barrier::new(4));
        let winners: Vec<u8> = std::thread::scope(|scope| {
            let race = |writer| {
                start.wait();
                files.put(path, &mut Cursor::new([writer]), false).unwrap().then_some(writer)
            };
            let writers = [1, 2, 3, 4].map(|writer| scope.spawn(move || race(writer)));
            writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
        });
        assert_eq!(get(files, path), winners);
    }
    assert_eq!(names(files, root), ["0", "1", "2"]);
}
