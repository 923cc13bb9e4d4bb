//! A part that is being written, to a file on a local disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};

use super::part::Stage;
use crate::storage::{page_cache, sync_folder};

pub const BUFFER_BYTES: usize = 128 << 10;
/// The disk is set to work each time that a part has grown by so much.
const WRITE_BACK_BYTES: u64 = 8 << 20;

pub struct OpenPart {
    /// Within the root.
    pub folder: String,
    pub name: String,
    pub stage: Stage,
    pub file: File,
    /// The folder that `file` is in.
    pub place: PathBuf,
    /// Whole records that belong at the end of the file.
    pub buffer: Vec<u8>,
    written: u64,
    /// How much of it is durable, if its name is.
    pub durable: Option<u64>,
    /// A write or a sync has failed. It may end in half a record, and a second sync may succeed
    /// although bytes are lost, so it is left for a successor to trim.
    is_broken: bool,
    pub began: Instant,
}

pub fn failure(folder: &Path) -> String {
    format!("cannot write to {}", folder.display())
}

impl OpenPart {
    pub fn new(folder: &str, name: String, stage: Stage, file: File, place: PathBuf) -> OpenPart {
        OpenPart {
            folder: folder.into(),
            name,
            stage,
            file,
            place,
            buffer: Vec::new(),
            written: 0,
            durable: None,
            is_broken: false,
            began: Instant::now(),
        }
    }

    pub fn length(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn write_out(&mut self) -> Result<()> {
        let written = match self.is_broken {
            true => Err(io::Error::other("an earlier write has failed")),
            false => self.file.write_all(&self.buffer),
        };
        self.check(written)?;
        if self.length() / WRITE_BACK_BYTES > self.written / WRITE_BACK_BYTES {
            page_cache::start_writing(&self.file);
        }
        self.written = self.length();
        self.buffer.clear();
        self.buffer.shrink_to(2 * BUFFER_BYTES);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.write_out()?;
        let synced = match self.durable.replace(self.written) {
            None => self.file.sync_data().and_then(|()| sync_folder(&self.place)),
            Some(length) if length < self.written => self.file.sync_data(),
            Some(_) => Ok(()),
        };
        self.check(synced)
    }

    fn check(&mut self, done: io::Result<()>) -> Result<()> {
        self.is_broken |= done.is_err();
        done.with_context(|| failure(&self.place))
    }
}
