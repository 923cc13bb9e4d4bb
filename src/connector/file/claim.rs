//! An entry of FileInput's position: how far a file was read, and how to know that file again.

use std::io::{self, ErrorKind, Read};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::listing::Listed;
use super::opened::Opened;
use super::unpack::unpacked;
use crate::connector::share::Share;
use crate::format::{Cursor, RandomAccess, Unclosed, Unended};

const SAMPLE_BYTES: u64 = 1024;

/// An offset, and the checksum of the KiB before it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample(u64, u32);

impl Sample {
    fn start(self) -> u64 {
        self.0.saturating_sub(SAMPLE_BYTES)
    }

    /// Gives none if the file is shorter.
    fn of(file: &Opened, end: u64) -> io::Result<Option<Sample>> {
        match file.bytes_at(end.saturating_sub(SAMPLE_BYTES), end.min(SAMPLE_BYTES) as usize) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|bytes| Some(Sample(end, crc32fast::hash(&bytes)))),
        }
    }

    fn fits(self, file: &Opened) -> io::Result<bool> {
        Ok(self.0 == 0 || Sample::of(file, self.0)? == Some(self))
    }

    fn fits_unpacked(self, archive: &Listed) -> io::Result<bool> {
        let text = unpacked(Opened::of(archive)?, &archive.path)?;
        let (mut text, mut bytes) = (text.take(self.0), vec![]);
        io::copy(&mut text.by_ref().take(self.start()), &mut io::sink())?;
        text.read_to_end(&mut bytes)?;
        Ok(text.limit() == 0 && crc32fast::hash(&bytes) == self.1)
    }
}

/// What is kept of a file for as long as it has given no row.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rowless {
    /// A checksum of how it was read. Read in another way, it may give rows.
    pub reading: u32,
    pub has_rejects: bool,
}

/// One share of a file has been read up to a record. Version 1 has the first five fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    /// The file's path, or if it has been rotated, the path that it was first seen at.
    pub path: String,
    pub inode: u64,
    /// The file's first bytes.
    pub head: Sample,
    pub share: Share,
    pub next: Cursor,
    /// The last bytes that were read, unless the file is compressed and on a disk.
    #[serde(default)]
    pub tail: Sample,
    pub born: Option<u64>,
    pub modified: Option<u64>,
    /// The times of a log's earlier rotations that could be taken for later ones, since they were
    /// written to or compressed after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<u64>,
    /// The name that its watermark is stored under.
    #[serde(default)]
    pub partition: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unended: Option<Unended>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unclosed: Option<Unclosed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rowless: Option<Rowless>,
    /// Since when `path` has not matched the file. The claim is kept in case it comes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent_since: Option<i64>,
    /// In a store, the version that the samples are known to fit, and the one that was read to
    /// its end. They save a request for each file that has not changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<u64>,
}

impl Claim {
    /// A claim to nothing of a file, which goes by `path`.
    pub fn new(path: String, file: &Listed, follow: bool) -> Claim {
        Claim {
            partition: partition(&path, file.inode.1, follow),
            path,
            inode: file.inode.1,
            head: Sample::default(),
            share: Share::ALL,
            next: Cursor::START,
            tail: Sample::default(),
            born: file.born,
            modified: Some(file.modified),
            earlier: Vec::new(),
            unended: None,
            unclosed: None,
            rowless: None,
            absent_since: None,
            sampled: None,
            finished: None,
        }
    }

    /// A file that gave no row is read again if `reading` has changed, since no row can come twice.
    pub fn load(entry: &serde_json::Value, reading: u32, follow: bool) -> Result<Claim> {
        let mut claim = Claim::deserialize(entry).context("the position is not FileInput's")?;
        if claim.partition.is_empty() {
            claim.partition = partition(&claim.path, claim.inode, follow);
        }
        if claim.rowless.is_some_and(|rowless| rowless.reading != reading) {
            (claim.next, claim.rowless) = (Cursor::START, None);
            (claim.unended, claim.unclosed) = (None, None);
        }
        Ok(claim)
    }

    /// Its key in a position, which no other claim has.
    pub fn key(&self) -> String {
        let Claim { partition, inode, head, share, next, absent_since, .. } = self;
        format!(
            "{partition} {inode} {} {} {share}@{}",
            head.1,
            absent_since.unwrap_or(0),
            next.offset
        )
    }

    pub fn is_begun(&self) -> bool {
        self.next.offset > 0 || self.unended.is_some()
    }

    /// Whether a reader that goes on from here will come to that record again.
    pub fn returns_to(&self, record: &Unended) -> bool {
        record.start >= self.next.offset || self.unclosed.is_some_and(|it| it.start == record.start)
    }

    pub fn gave_rows(&self) -> bool {
        self.is_begun() && self.rowless.is_none()
    }

    /// Whether it knows none of the file's bytes, so that any file fits it.
    pub fn is_blank(&self) -> bool {
        self.head.0 == 0
    }

    /// Whether its records were read from a compressed file.
    pub fn is_of_archive(&self) -> bool {
        self.next.offset > 0 && self.tail == Sample::default()
    }

    pub fn forget_bytes(&mut self) {
        (self.head, self.tail) = Default::default();
    }

    /// Notes what the file looks like. `file` is what `open` says of itself.
    pub fn sample(&mut self, open: &Opened, file: &Listed) -> io::Result<()> {
        self.sample_to(open, file, if file.is_packed() { 0 } else { self.next.offset })
    }

    /// As `sample`, where the bytes that were read end at `tail`.
    pub fn sample_to(&mut self, open: &Opened, file: &Listed, tail: u64) -> io::Result<()> {
        (self.inode, self.born, self.modified) = (file.inode.1, file.born, Some(file.modified));
        for (sample, end) in [(&mut self.head, SAMPLE_BYTES), (&mut self.tail, tail)] {
            if sample.0 < end.min(file.size) {
                *sample = Sample::of(open, end.min(file.size))?.unwrap_or(*sample);
            }
        }
        self.sampled = open.version();
        Ok(())
    }

    /// Whether a file has the bytes that were read.
    pub fn fits(&self, open: &Opened) -> io::Result<bool> {
        let is_known = self.sampled.is_some() && self.sampled == open.version();
        Ok(is_known || self.head.fits(open)? && self.tail.fits(open)?)
    }

    /// As `fits`. A file that cannot be read may be the one, and reading it will say what is wrong.
    pub fn describes(&self, file: &Listed) -> bool {
        let fits = Opened::of(file).and_then(|open| self.fits(&open));
        fits.unwrap_or_else(|error| error.kind() != ErrorKind::NotFound)
    }

    /// Whether an archive holds the bytes that were read before it was made.
    pub fn is_packed_in(&self, file: &Listed) -> bool {
        let fits = |sample: &Sample| sample.fits_unpacked(file).unwrap_or(false);
        file.is_packed() && [self.head, self.tail].iter().all(fits)
    }

    /// Whether it is the very file, under whatever name. Devices are left out, since they have
    /// other numbers on other machines.
    pub fn is_inode_of(&self, file: &Listed) -> bool {
        self.inode == file.inode.1
            && self.born.zip(file.born).is_none_or(|(then, now)| then == now)
            && self.describes(file)
    }

    /// Whether a file in a store is the one that was read while its name had an ending such as
    /// `.tmp`, as Flume gives one that it is writing.
    pub fn is_finished_as(&self, file: &Listed) -> bool {
        let is_its_name =
            || self.path.rsplit_once('.').is_some_and(|(name, _)| name == file.name());
        file.object.is_some() && !self.is_blank() && is_its_name() && self.describes(file)
    }

    /// What was read is in this file now.
    pub fn move_to(&mut self, file: &Listed) {
        if file.is_packed() && !self.describes(file) {
            self.forget_bytes();
            // If this fails, so will reading it.
            _ = Opened::of(file).and_then(|open| self.sample(&open, file));
        }
        self.finished.take_if(|_| self.inode != file.inode.1);
        (self.inode, self.born, self.absent_since) = (file.inode.1, file.born, None);
    }
}

fn partition(path: &str, inode: u64, follow: bool) -> String {
    if follow { format!("{path} (inode {inode})") } else { path.into() }
}
