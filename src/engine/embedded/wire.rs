//! What the shim and this process say to each other. `stormcql.embedded.Wire` has the same numbers.
//!
//! A frame is its kind (one byte), its length (four) and its body. Numbers are big-endian. Both ends
//! come from one jar, so none of this is a stored format.

use std::io::{ErrorKind, Read, Write};

use anyhow::{Context, Result};

/// From the shim: the JSON of a `Setup`.
pub const SETUP: u8 = 1;
/// From the shim: its number, the clock, its flags, and then tuples, each the number of the task
/// that sent it (four bytes) and a field for each column. One without tuples only tells the time.
pub const BATCH: u8 = 2;
/// The JSON of a `Ready`.
pub const READY: u8 = 3;
/// Rows of the oldest batch that is not done. Each is the place of the tuple that caused it, or -1
/// (four bytes), its output's number (four), and its fields.
pub const ROWS: u8 = 4;
/// The oldest batch that was not done has given all its rows.
pub const DONE: u8 = 5;
/// The number of the last batch that a complete checkpoint holds.
pub const SAVED: u8 = 6;
/// JSON, about once a second.
pub const FIGURES: u8 = 7;
/// The JSON of why the process is about to end.
pub const FAILED: u8 = 8;

/// A batch's flags: Storm tracks its tuples, and a checkpoint is to follow it.
pub const ANCHORED: u8 = 1;
pub const CHECKPOINT: u8 = 2;

/// What each field starts with. Text, bytes, lists and maps go on with a count of four bytes.
pub mod tag {
    pub const NULL: u8 = 0;
    pub const INT: u8 = 1;
    pub const LONG: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const BOOLEAN: u8 = 5;
    pub const TEXT: u8 = 6;
    pub const BYTES: u8 = 7;
    pub const LIST: u8 = 8;
    pub const MAP: u8 = 9;
    /// From the shim: the text of any other object, as user code gives it.
    pub const JSON: u8 = 10;
}

/// None once the shim has closed the pipe.
pub fn read_frame(from: &mut impl Read) -> Result<Option<(u8, Vec<u8>)>> {
    let mut head = [0; 5];
    match from.read_exact(&mut head) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let [kind, length @ ..] = head;
    let length = u32::from_be_bytes(length) as usize;
    let mut body = Vec::with_capacity(length.min(1 << 20));
    let is_whole = from.take(length as u64).read_to_end(&mut body)? == length;
    Ok(is_whole.then_some((kind, body)))
}

pub fn write_frame(to: &mut impl Write, kind: u8, body: &[u8]) -> Result<()> {
    let length = i32::try_from(body.len()).context("a row is larger than the limit of 2 GiB")?;
    to.write_all(&[kind])?;
    to.write_all(&length.to_be_bytes())?;
    Ok(to.write_all(body)?)
}

/// What is left of a frame's body.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

const CUT_SHORT: &str = "a batch is cut short";

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().context(CUT_SHORT)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        Ok(u32::from_be_bytes(self.take()?) as usize)
    }

    #[inline]
    pub fn long(&mut self) -> Result<i64> {
        Ok(i64::from_be_bytes(self.take()?))
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        let length = self.count()?;
        let (bytes, rest) = self.0.split_at_checked(length).context(CUT_SHORT)?;
        self.0 = rest;
        std::str::from_utf8(bytes).context("a batch is not UTF-8")
    }
}
