//! One version of a file in a store, which is read as a file on a disk is.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use bytes::Bytes;
use twox_hash::XxHash64;

use super::Remote;
use crate::connector::file::listing::Listed;
use crate::format::{RandomAccess, inaccessible};
use crate::storage::Entry;

/// A window doubles while a file is read in order, as far as its part of the budget allows.
const LEAST_WINDOW: u64 = 1 << 20;
const LARGEST_WINDOW: u64 = 8 << 20;
const ALL_WINDOWS: u64 = 32 << 20;

/// The size of a block on HDFS is a multiple of this.
const BLOCK_UNIT: u64 = 1 << 20;

/// How many files share the budget for windows.
static OPEN: AtomicU64 = AtomicU64::new(0);

/// A file as it was listed.
pub struct Object {
    at: Remote,
    tag: String,
    /// Differs for each file, and for each content that it has had.
    pub version: u64,
}

impl Object {
    /// A store has no inodes, so the path stands for one.
    pub fn listed(at: Remote, entry: &Entry) -> Listed {
        let inode = XxHash64::oneshot(0, at.path.as_bytes());
        let version = XxHash64::oneshot(inode ^ entry.size, entry.version.as_bytes());
        Listed {
            path: at.url().into(),
            inode: (0, inode),
            born: None,
            modified: (entry.modified.max(0) as u64).saturating_mul(1_000_000),
            size: entry.size,
            object: Some(Arc::new(Object { at, tag: entry.version.clone(), version })),
        }
    }

    /// The file that has this name now.
    pub fn now_at(at: &Remote) -> Result<Option<Listed>> {
        let file = at.stat()?.filter(|entry| !entry.is_folder);
        Ok(file.map(|entry| Object::listed(at.clone(), &entry)))
    }

    pub fn successor(&self) -> Result<Option<Listed>> {
        Object::now_at(&self.at)
    }
}

/// Clones share their offset, as those of a `File` do.
#[derive(Clone)]
pub struct OpenObject {
    shared: Arc<Shared>,
    offset: Arc<AtomicU64>,
}

struct Shared {
    object: Arc<Object>,
    listed: Listed,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    start: u64,
    bytes: Bytes,
}

impl Window {
    fn at(&self, offset: u64) -> Option<Bytes> {
        let within = offset.checked_sub(self.start).filter(|at| *at < self.bytes.len() as u64)?;
        Some(self.bytes.slice(within as usize..))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

impl OpenObject {
    /// It asks the store for nothing yet.
    pub fn new(object: &Arc<Object>, listed: &Listed) -> OpenObject {
        OPEN.fetch_add(1, Relaxed);
        let (object, listed) = (object.clone(), listed.clone());
        let shared = Arc::new(Shared { object, listed, window: Mutex::default() });
        OpenObject { shared, offset: Arc::default() }
    }

    pub fn listed(&self) -> &Listed {
        &self.shared.listed
    }

    /// The same bytes, with an offset of their own.
    pub fn rewound(&self) -> OpenObject {
        OpenObject { shared: self.shared.clone(), offset: Arc::default() }
    }

    /// HDFS lists a file that is being written by its full blocks, which may end within a record.
    /// Hardly any finished file has such a size.
    pub fn is_unfinished(&self) -> bool {
        self.listed().size.is_multiple_of(BLOCK_UNIT)
    }

    fn window(&self) -> MutexGuard<'_, Window> {
        self.shared.window.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (Object { at, tag, .. }, length) = (&*self.shared.object, range.end - range.start);
        let piece = at.files.read(&at.path, Some(tag), range).map_err(inaccessible)?;
        if piece.bytes.len() as u64 != length {
            return Err(inaccessible(io::Error::other("it is shorter than it is listed as")));
        }
        Ok(piece.bytes)
    }

    /// Moves the window to an offset within the file.
    fn slide(&self, window: &mut Window, start: u64) -> io::Result<Bytes> {
        let held = window.bytes.len() as u64;
        let wanted = if start == window.start + held { held * 2 } else { 0 };
        let allowed = LARGEST_WINDOW.min(ALL_WINDOWS / OPEN.load(Relaxed).max(1));
        let end = self.listed().size.min(start + wanted.min(allowed).max(LEAST_WINDOW));
        window.bytes = self.fetch(start..end)?;
        window.start = start;
        Ok(window.bytes.clone())
    }
}

impl RandomAccess for OpenObject {
    fn size(&self) -> io::Result<u64> {
        Ok(self.listed().size)
    }

    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end = offset.checked_add(length as u64).filter(|end| *end <= self.listed().size);
        let (end, mut window) = (end.ok_or(ErrorKind::UnexpectedEof)?, self.window());
        if length == 0 {
            return Ok(Bytes::new());
        } else if window.bytes.is_empty() && end <= LEAST_WINDOW {
            // So a small file takes one request, however it is read.
            self.slide(&mut window, 0)?;
        }
        match window.at(offset).filter(|held| held.len() >= length) {
            Some(held) => Ok(held.slice(..length)),
            None => self.fetch(offset..end),
        }
    }

    fn read_ahead(&self) -> u64 {
        LEAST_WINDOW
    }
}

impl Read for OpenObject {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let (offset, mut window) = (self.offset.load(Relaxed), self.window());
        if offset >= self.listed().size {
            return Ok(0);
        }
        let held = window.at(offset).map_or_else(|| self.slide(&mut window, offset), Ok)?;
        let count = (&held[..]).read(into)?;
        self.offset.store(offset + count as u64, Relaxed);
        Ok(count)
    }
}

impl Seek for OpenObject {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(by) => self.offset.load(Relaxed).checked_add_signed(by),
            SeekFrom::End(by) => self.listed().size.checked_add_signed(by),
        };
        let offset = offset.ok_or(ErrorKind::InvalidInput)?;
        self.offset.store(offset, Relaxed);
        Ok(offset)
    }
}
