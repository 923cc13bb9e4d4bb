//! Which files a `path` means, and which task reads each.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::folders::Folder;
use super::remote::Object;
use super::unpack::Packing;
use super::walk::{self, Hidden, Match};
use crate::connector::escaped;
use crate::storage::split;

/// A file's device and inode. Once the file is deleted and closed, another may get the same.
pub type Inode = (u64, u64);

/// Times are in nanoseconds since 1970.
#[derive(Clone)]
pub struct Listed {
    pub path: PathBuf,
    pub inode: Inode,
    /// When it was made, if its file system says.
    pub born: Option<u64>,
    pub modified: u64,
    pub size: u64,
    /// It is in a store, and `path` is its URL.
    pub object: Option<Arc<Object>>,
}

impl Listed {
    /// Gives none for what is not a file, or is no longer there.
    pub fn at(path: PathBuf) -> Result<Option<Listed>> {
        match fs::metadata(&path) {
            Ok(found) => Ok(found.is_file().then(|| Listed::new(path, &found))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn new(path: PathBuf, found: &Metadata) -> Listed {
        let nanos = |time: io::Result<SystemTime>| {
            time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
        };
        Listed {
            path,
            inode: (found.dev(), found.ino()),
            born: nanos(found.created()),
            modified: nanos(found.modified()).unwrap_or(0),
            size: found.size(),
            object: None,
        }
    }

    /// In a store, what tells this file with this content from any other.
    pub fn version(&self) -> Option<u64> {
        self.object.as_ref().map(|object| object.version)
    }

    /// Its size, and something else that changes when it is written to.
    pub fn stamp(&self) -> (u64, u64) {
        (self.size, self.version().unwrap_or(self.modified))
    }

    pub fn absolute(&self) -> io::Result<PathBuf> {
        if self.object.is_some() { Ok(self.path.clone()) } else { std::path::absolute(&self.path) }
    }

    /// Its path as text, in which bytes that are not UTF-8 stay distinct.
    pub fn name(&self) -> String {
        escaped(self.path.as_os_str().as_encoded_bytes())
    }

    /// As `name`, without any `.gz` or `.zst`.
    pub fn plain_path(&self) -> String {
        let mut name = self.name();
        name.truncate(name.rfind('.').filter(|_| self.is_packed()).unwrap_or(name.len()));
        name
    }

    pub fn is_packed(&self) -> bool {
        Packing::of(&self.path).is_some()
    }
}

/// A number that picks a file's task. It depends on the path alone, so that tasks which list a
/// folder at different moments still agree.
pub fn lot(path: &str, follow: bool) -> u64 {
    let (folder, name) = split(path);
    let (folder, name) = (folder.strip_suffix('/').unwrap_or(folder).as_bytes(), name.as_bytes());
    let hash = |name: &[u8]| u64::from(crc32fast::hash(&[folder, b"/", name].concat()));
    if follow {
        // `app.log`, `app.log.1` and `app-2024-02-09.log` may be one file at different times.
        let stem = name.iter().take_while(|byte| !byte.is_ascii_digit() && **byte != b'.');
        return hash(&stem.copied().filter(|byte| !b"-_".contains(byte)).collect::<Vec<_>>());
    }
    // Numbered files go to the tasks in turn, which is more even than any hash.
    let (digits, rest): (Vec<u8>, Vec<u8>) = name.iter().partition(|byte| byte.is_ascii_digit());
    let numbers = name.split(|byte| !byte.is_ascii_digit()).filter(|_| !digits.is_empty());
    let value = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |n: u32, digit| n.wrapping_mul(10).wrapping_add((digit - b'0').into()))
    };
    hash(&rest) + numbers.map(|digits| u64::from(value(digits))).sum::<u64>()
}

pub fn is_glob(path: &str) -> bool {
    walk::has_wildcard(path) && !Path::new(path).exists()
}

pub struct Listing {
    pub files: Vec<Listed>,
    /// The first folder that looks like a piece of a partitioned table, but is left out.
    pub unread_folder: Option<PathBuf>,
}

/// The files of a folder or else of its partitions, the matches of a glob, or one file, in the order
/// of their names. A symbolic link to a file that is there already is left out, and with `follow` a hard one too.
pub fn list(path: &str, follow: bool, hidden: Hidden) -> Result<Listing> {
    let mut unread_folder = None;
    let matches = if is_glob(path) {
        walk::glob(path, hidden)?
    } else if Path::new(path).is_dir() {
        let entries = walk::folder(path, hidden)?;
        let is_flat = entries.iter().any(|entry| entry.path.is_file());
        let entries = if is_flat { entries } else { walk::partitions(path, hidden)? };
        let is_unread = |entry: &&PathBuf| match is_flat {
            true => is_partition(entry),
            false => entry.parent() != Some(Path::new(path)) && is_plain_name(entry),
        };
        let unread = entries.iter().map(|entry| &entry.path).filter(is_unread);
        unread_folder = unread.filter(|entry| entry.is_dir()).min().cloned();
        entries
    } else {
        vec![Match { path: path.into(), is_link: false }]
    };
    Ok(Listing { files: files(matches, follow)?, unread_folder })
}

/// As `list`, but a folder means all that lies in it at any depth, as it does to Hadoop.
pub fn list_all(path: &str, follow: bool) -> Result<Listing> {
    if !Path::new(path).is_dir() {
        return list(path, follow, Hidden::Underscored);
    }
    Ok(Listing { files: files(walk::tree(path)?, follow)?, unread_folder: None })
}

fn files(mut matches: Vec<Match>, follow: bool) -> Result<Vec<Listed>> {
    matches.sort_by_cached_key(|it| natural_key(&it.path));
    let mut files = Vec::new();
    for Match { path, is_link } in matches {
        files.extend(Listed::at(path)?.map(|file| (file, is_link)));
    }
    let direct: HashSet<Inode> = files.iter().filter(|it| !it.1).map(|it| it.0.inode).collect();
    let mut seen = HashSet::new();
    files.retain(|(file, is_link)| match is_link {
        true => !direct.contains(&file.inode) && seen.insert(file.inode),
        false => !follow || seen.insert(file.inode),
    });
    Ok(files.into_iter().map(|(file, _)| file).collect())
}

pub fn is_partition(path: &Path) -> bool {
    path.file_name().and_then(|name| Folder::named(name.as_encoded_bytes())).is_some()
}

/// Neither a partition's name, nor one such as `_temporary`, which holds no data.
fn is_plain_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    !is_partition(path) && !name.as_encoded_bytes().starts_with(b"_")
}

/// Puts `part-9` before `part-10`.
pub fn natural_key(path: &Path) -> Vec<u8> {
    let mut key = Vec::new();
    let bytes = path.as_os_str().as_encoded_bytes();
    for run in bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        // No name has a zero, and hardly any a number of 255 digits.
        key.push(if run[0].is_ascii_digit() { run.len() as u8 } else { u8::MAX });
        key.extend_from_slice(run);
        key.push(0);
    }
    key
}

pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// The folder that a path, or the part of a glob before its first wildcard, lies in.
pub fn folder_of(path: &Path) -> &Path {
    let folder = path.ancestors().skip(1).find(|folder| !is_glob(&folder.to_string_lossy()));
    folder.filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
