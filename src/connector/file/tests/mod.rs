//! FileInput and FileOutput, on real folders.

mod follow;
mod input;
mod output;
mod recovery;
mod resume;
pub mod store;
mod store_input;
mod whole;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::connector::testing::*;
use crate::connector::*;

fn append(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_ref())
        .unwrap();
}

fn lines(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter().map(|id| format!("{id},x\n")).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn set_time(path: &Path, time: SystemTime) {
    fs::File::open(path).unwrap().set_modified(time).unwrap();
}

/// Appends at a given hour, since a test is quicker than the file system's clock.
fn write_at(path: &Path, text: String, hour: i64) {
    append(path, text);
    set_time(path, SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(hour as u64 * 3600));
}

/// Makes room for a log's next `.1`, as logrotate does, and gives that path.
fn renumber(log: &Path, ending: &str) -> PathBuf {
    let numbered = |number: u8| PathBuf::from(format!("{}.{number}{ending}", log.display()));
    for number in (1..9).rev().filter(|number| numbered(*number).exists()) {
        fs::rename(numbered(number), numbered(number + 1)).unwrap();
    }
    numbered(1)
}

fn rotate_by_renaming(log: &Path) {
    fs::rename(log, renumber(log, "")).unwrap();
}

fn rotate_and_compress(log: &Path) {
    let archive = renumber(log, ".gz");
    append(&archive, gzip(&fs::read_to_string(log).unwrap()));
    set_time(&archive, fs::metadata(log).unwrap().modified().unwrap());
    fs::remove_file(log).unwrap();
}

fn rotate_by_copying(log: &Path) {
    let copy = renumber(log, "");
    fs::copy(log, &copy).unwrap();
    set_time(&copy, fs::metadata(log).unwrap().modified().unwrap());
    fs::write(log, "").unwrap();
}

fn input_at(path: impl AsRef<Path>, follow: bool) -> SourceSpec {
    let properties = [("path", path.as_ref().to_str().unwrap()), ("follow", &follow.to_string())];
    source_spec("FileInput", &properties, &[])
}

fn read_all(spec: &SourceSpec) -> anyhow::Result<Collected> {
    let mut out = Collected::default();
    out.drain(&mut *source(spec, 0, 1)?)?;
    Ok(out)
}
