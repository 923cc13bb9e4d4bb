//! The bytes of one column of one row group, fetched in pieces that suit where the file is.

use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::format::RandomAccess;

/// Few pages have a longer header.
const HEADER_BYTES: u64 = 1 << 10;
/// Fewer bytes than this are read again, which is cheaper than to join them to the rest.
const WORTH_KEEPING: usize = 64 << 10;

#[derive(Clone)]
pub struct Chunk {
    file: Arc<dyn RandomAccess>,
    /// The offset in the file at which it ends, which the file has.
    end: u64,
    /// The last piece, with its offset.
    held: Arc<Mutex<(u64, Bytes)>>,
}

impl Chunk {
    pub fn new(file: Arc<dyn RandomAccess>, end: u64) -> Chunk {
        Chunk { file, end, held: Arc::default() }
    }

    /// At least so many bytes from `start` on.
    fn piece(&self, start: u64, least: usize) -> io::Result<Bytes> {
        let needed = start.checked_add(least as u64).filter(|needed| *needed <= self.end);
        let past = || io::Error::new(ErrorKind::UnexpectedEof, "a page lies past the column's end");
        let needed = needed.ok_or_else(past)?;
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let within = start.checked_sub(held.0).filter(|at| *at <= held.1.len() as u64);
        let mut kept = within.map(|at| held.1.slice(at as usize..)).unwrap_or_default();
        if kept.len() >= least {
            return Ok(kept);
        } else if kept.len() < WORTH_KEEPING {
            kept.clear();
        }
        let from = start + kept.len() as u64;
        let to = needed.max(self.end.min(from + self.file.read_ahead()));
        let more = self.file.bytes_at(from, (to - from) as usize)?;
        *held = (start, if kept.is_empty() { more } else { [kept, more].concat().into() });
        Ok(held.1.clone())
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for Chunk {
    type T = Rest;

    fn get_read(&self, start: u64) -> Result<Rest> {
        let ahead = self.piece(start, self.end.saturating_sub(start).min(HEADER_BYTES) as usize)?;
        Ok(Rest { chunk: self.clone(), next: start + ahead.len() as u64, ahead })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.piece(start, length)?.slice(..length))
    }
}

/// A chunk from some offset on.
pub struct Rest {
    chunk: Chunk,
    ahead: Bytes,
    /// The offset after `ahead`.
    next: u64,
}

impl Read for Rest {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.next < self.chunk.end {
            self.ahead = self.chunk.piece(self.next, 1)?;
            self.next += self.ahead.len() as u64;
        }
        let count = into.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut into[..count]);
        Ok(count)
    }
}
