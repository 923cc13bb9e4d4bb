//! Files on a local disk, on S3 and on HDFS, behind one blocking trait.

mod address;
mod durable;
mod hdfs;
mod local;
pub mod page_cache;
mod reader;
mod retries;
mod s3;
mod spooled;
mod tls;
mod variables;

use std::io::{self, ErrorKind, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

pub use address::Address;
use bytes::Bytes;
pub use durable::{create_folder, sync_folder, write, write_with};
pub use local::Local;
pub use reader::Reader;
pub use retries::{FOREVER, is_away};
pub use tls::read_authorities;
pub use variables::take_submitted_variables;

/// Paths have `/` between their parts, and start with one on a server. Names are taken as they are.
///
/// A server that is slow or failing is tried again, and is listed by `outage` meanwhile. When the
/// caller's patience runs out, the error `is_away`, and what was asked may or may not be done.
/// Errors leave it to the caller to name the path.
pub trait FileSystem: Send + Sync + 'static {
    /// The path as users write it.
    fn url(&self, path: &str) -> String;

    /// What is directly in a folder; nothing if there is no such folder.
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>>;

    /// The files in a folder and in those below it, named by their paths from there.
    fn list_all(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let (mut files, mut pending) = (Vec::new(), vec![String::new()]);
        while let Some(within) = pending.pop() {
            for entry in self.list(&join(folder, &within))? {
                let name = format!("{within}{}", entry.name);
                match entry.is_folder {
                    true => pending.push(name + "/"),
                    false => files.push(Entry { name, ..entry }),
                }
            }
        }
        Ok(files)
    }

    /// S3 has no folders, so there this finds only files.
    fn stat(&self, path: &str) -> io::Result<Option<Entry>>;

    /// The bytes of a range that is not empty, or as many of them as the file has. If `version`
    /// is given and the file has another, the error `is_replaced`.
    fn read(&self, path: &str, version: Option<&str>, range: Range<u64>) -> io::Result<Piece>;

    /// Reads a file from start to end, all of one version.
    fn open(self: Arc<Self>, path: &str) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Reader::open(self, path)?))
    }

    /// Stores all of `content` durably, in one step, with any folders that it needs. Without
    /// `replace`, does nothing and gives false if the name is taken; S3 then takes it from memory.
    fn put(&self, path: &str, content: &mut dyn Content, replace: bool) -> io::Result<bool>;

    /// As `put`, for content that is yet to be written. A server hears nothing before `finish`.
    fn create(self: Arc<Self>, path: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(spooled::Spooled::new(self, path)))
    }

    /// Moves a file, in place of any that has the new name. S3 takes two steps, a copy and a
    /// removal, and copies at most 5 GiB. `NotFound` means that the file itself is gone.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file. One that is already gone is no error.
    fn remove(&self, path: &str) -> io::Result<()>;

    /// Removes a file, or a folder and all in it. One that is already gone is no error.
    fn remove_all(&self, path: &str) -> io::Result<()>;
}

/// A file or a folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
    pub size: u64,
    /// In milliseconds since 1970. S3 may give whole seconds to `stat` and more to `list`.
    pub modified: i64,
    /// Changes when the content does.
    pub version: String,
}

/// Some of a file, with the size and the version of the whole.
#[derive(Debug)]
pub struct Piece {
    pub bytes: Bytes,
    pub size: u64,
    pub version: String,
}

/// What can be sent again from its start.
pub trait Content: Read + Seek {}

impl<T: Read + Seek> Content for T {}

/// A file that nobody sees until it is whole and durable.
pub trait NewFile: Write + Send {
    /// Gives it its name. Without `replace`, does nothing and gives false if the name is taken.
    fn finish(self: Box<Self>, replace: bool) -> io::Result<bool>;
}

/// Whether a file is no longer the version that was asked for.
pub fn is_replaced(error: &io::Error) -> bool {
    error.kind() == ErrorKind::StaleNetworkFileHandle
}

fn replaced() -> io::Error {
    io::Error::new(ErrorKind::StaleNetworkFileHandle, "it has been replaced while it was read")
}

pub fn join(folder: &str, name: &str) -> String {
    let separator = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{separator}{name}")
}

/// A path's folder, with its last `/`, and its name.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// A name that no other writer has, and that readers of its folder pass over.
fn temporary_beside(path: &str) -> String {
    format!("{}.tmp{}{}", split(path).0, unique(), temporary_ending(path))
}

fn temporary_ending(path: &str) -> String {
    let stem = split(path).1.chars().take_while(|c| *c != '.').take(40);
    String::from_iter(std::iter::once('.').chain(stem))
}

/// If it names a file that is unfinished, how its name was to start, up to the first dot. A
/// process that is killed leaves such files behind.
pub fn unfinished_stem(name: &str) -> Option<&str> {
    Some(name.strip_prefix(".tmp")?.split_once('.')?.1)
}

fn unique() -> String {
    use std::hash::{BuildHasher, RandomState};
    // Unlike `fastrand`, this is seeded by the system, so it differs between machines.
    format!("{:016x}", RandomState::new().hash_one(()))
}

/// Gives nothing, and no error, for a file that is not there. Another process may have taken it.
pub fn unless_gone<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

/// The next so many bytes, or what is left.
fn next_chunk(content: &mut dyn Content, most: u64) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    content.take(most).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
