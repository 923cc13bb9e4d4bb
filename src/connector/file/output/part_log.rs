//! What keeps open parts safe in a store, where no file can be added to.
//!
//! A log is a folder of entries, named `.0`, `.1` and so on. Each is a line of JSON that lists all
//! of a task's open parts, and then the bytes that each has gained. So making them durable takes
//! one request, however many there are. The first entry has each part from its start.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::open_part::OpenPart;
use super::store::{spool, spooling};
use crate::connector::file::remote::{Remote, is_missing};

/// An entry takes about as long to read back as so many more bytes do.
const ENTRY_BYTES: u64 = 256 << 10;
/// So much waste is no reason to start another log.
const SLACK_BYTES: u64 = 64 * ENTRY_BYTES;

#[derive(Serialize, Deserialize)]
struct Header {
    /// What each part starts with, for a reader who finds the first entries gone.
    preamble: Vec<u8>,
    parts: Vec<Gain>,
}

#[derive(Serialize, Deserialize)]
struct Gain {
    folder: String,
    name: String,
    bytes: Range<u64>,
}

pub struct Log {
    pub folder: Remote,
    pub entries: u64,
    /// What it would take to read it back, in bytes.
    cost: u64,
    /// How many parts the last entry lists.
    listed: usize,
}

pub fn entry(log: &Remote, number: u64) -> Remote {
    log.join(&format!(".{number}"))
}

impl Log {
    /// The store hears nothing of it before its first entry.
    pub fn new(folder: Remote) -> Log {
        Log { folder, entries: 0, cost: 0, listed: 0 }
    }

    /// Whether it lacks something of these parts, or lists one that has been closed.
    pub fn is_behind(&self, parts: &[&mut OpenPart]) -> bool {
        self.listed != parts.len() || parts.iter().any(|part| part.durable != Some(part.length()))
    }

    /// Whether a new log would be much cheaper to keep and to read back.
    pub fn is_wasteful(&self, parts: &[&mut OpenPart]) -> bool {
        let needed: u64 = parts.iter().map(|part| part.length()).sum();
        self.entries > 0 && (parts.is_empty() || self.cost > 2 * needed + SLACK_BYTES)
    }

    pub fn append(&mut self, parts: &mut [&mut OpenPart], preamble: &[u8]) -> Result<()> {
        parts.iter_mut().try_for_each(|part| part.write_out())?;
        let gain = |part: &&mut OpenPart| Gain {
            folder: part.folder.clone(),
            name: part.name.clone(),
            bytes: part.durable.filter(|_| self.entries > 0).unwrap_or(0)..part.length(),
        };
        let header = Header { preamble: preamble.into(), parts: parts.iter().map(gain).collect() };
        let mut line = serde_json::to_vec(&header)?;
        line.push(b'\n');
        let mut file = spool()?;
        let mut fill = || {
            file.write_all(&line)?;
            for (part, Gain { bytes, .. }) in parts.iter_mut().zip(&header.parts) {
                // This leaves the part's file at its end again.
                part.file.seek(SeekFrom::Start(bytes.start))?;
                io::copy(&mut part.file, &mut file)?;
            }
            file.stream_position()
        };
        let size = fill().with_context(spooling)?;
        entry(&self.folder, self.entries).put(&mut file)?;
        parts.iter_mut().for_each(|part| part.durable = Some(part.length()));
        (self.entries, self.listed) = (self.entries + 1, parts.len());
        self.cost += size + ENTRY_BYTES;
        Ok(())
    }
}

/// An open part, as a log has it.
pub struct Replayed {
    pub folder: String,
    pub name: String,
    /// The bytes of the part that `file` has. Unless they are its first, a preamble comes before.
    pub bytes: Range<u64>,
    pub file: File,
}

/// The parts that the last of these entries lists. Gives none if an entry is not there.
pub fn replay(log: &Remote, numbers: Range<u64>) -> Result<Option<Vec<Replayed>>> {
    let mut parts = Vec::new();
    for entry in numbers.map(|number| entry(log, number)) {
        let Some(bytes) = entry.read()? else { return Ok(None) };
        parts = match apply(BufReader::new(bytes), parts) {
            Err(error) if is_missing(&error) && entry.stat()?.is_none() => return Ok(None),
            parts => parts.with_context(|| format!("cannot read {}", entry.url()))?,
        };
    }
    Ok(Some(parts))
}

fn apply(mut entry: impl BufRead, parts: Vec<Replayed>) -> Result<Vec<Replayed>> {
    let mut line = Vec::new();
    entry.read_until(b'\n', &mut line)?;
    let header: Header = serde_json::from_slice(&line).context("it is damaged")?;
    let mut known: HashMap<_, _> = parts.into_iter().map(|it| (it.name.clone(), it)).collect();
    let mut parts = Vec::new();
    for Gain { folder, name, bytes } in header.parts {
        let mut part = match known.remove(&name) {
            Some(part) => part,
            None => {
                let mut file = spool()?;
                if bytes.start > 0 {
                    file.write_all(&header.preamble).with_context(spooling)?;
                }
                Replayed { folder, name, bytes: bytes.start..bytes.start, file }
            }
        };
        let length = bytes.end.saturating_sub(bytes.start);
        let copied = io::copy(&mut entry.by_ref().take(length), &mut part.file)?;
        ensure!(part.bytes.end == bytes.start && copied == length, "it is damaged");
        part.bytes.end = bytes.end;
        parts.push(part);
    }
    Ok(parts)
}
