//! `successAfter`: the folders that wait for their `_SUCCESS`.
//!
//! Each has a note at the destination, from which a later process knows of it, with checkpoints
//! or without.

use std::collections::BTreeMap;

use anyhow::Result;

use super::destination::Destination;
use super::folder_time::FolderTime;
use super::folders::Partitioning;
use crate::properties::Values;
use crate::value::{Column, Value};

/// What a note's name starts with.
pub const NOTE: &str = ".earliest.";
pub const SUCCESS: &str = "_SUCCESS";

pub struct Success {
    after: i64,
    from: Start,
    /// By folder.
    waiting: BTreeMap<String, Waiting>,
}

/// `successFrom`: what a folder's wait is counted from.
enum Start {
    /// The event time of its earliest row.
    Rows,
    Folder(FolderTime),
    /// When its first row came. The wait is then by the clock too.
    Clock,
}

struct Waiting {
    earliest: i64,
    stored: Option<i64>,
}

impl Success {
    /// None if there is no `successAfter`.
    pub fn of(
        values: &Values,
        columns: &[Column],
        partitioning: &Partitioning,
        has_checkpoints: bool,
    ) -> Result<Option<Success>> {
        let Some(mut after) = values.duration("successAfter") else { return Ok(None) };
        let from = match values.choice("successFrom") {
            Some("folder") => Start::Folder(
                FolderTime::new(values, columns, partitioning.places())
                    .map_err(anyhow::Error::msg)?,
            ),
            Some("clock") => Start::Clock,
            _ => Start::Rows,
        };
        // A folder that goes on getting rows would have its part finished at every flush.
        if matches!(from, Start::Clock) && !has_checkpoints {
            after = after.max(values.duration("rollInterval").unwrap_or(after));
        }
        // Rows may still come with the watermark's own time.
        let after = i64::try_from(after.as_millis()).unwrap_or(i64::MAX).max(1);
        Ok(Some(Success { after, from, waiting: BTreeMap::new() }))
    }

    /// Goes back to what is stored.
    pub fn load(&mut self, from: &dyn Destination) -> Result<()> {
        self.waiting.clear();
        let mut found = from.notes()?;
        found.sort();
        for (folder, earliest) in found {
            if self.waiting.contains_key(&folder) {
                from.remove_note(&folder, earliest)?;
                continue;
            }
            self.waiting.insert(folder, Waiting { earliest, stored: Some(earliest) });
        }
        Ok(())
    }

    /// Starts the wait of a row's folder, unless that goes by event time. The error is the reason
    /// to reject the row.
    pub fn note_folder(&mut self, folder: &str, row: &[Value]) -> Result<(), String> {
        match &self.from {
            Start::Rows => {}
            _ if self.waiting.contains_key(folder) => {}
            Start::Folder(time) => self.note(folder, time.of(row)?),
            Start::Clock => self.note(folder, jiff::Timestamp::now().as_millisecond()),
        }
        Ok(())
    }

    pub fn note(&mut self, folder: &str, time: i64) {
        match self.waiting.get_mut(folder) {
            Some(waiting) => waiting.earliest = waiting.earliest.min(time),
            None => {
                _ = self.waiting.insert(folder.into(), Waiting { earliest: time, stored: None })
            }
        }
    }

    /// Makes what was noted durable.
    pub fn store(&mut self, to: &dyn Destination) -> Result<()> {
        for (folder, Waiting { earliest, stored }) in &mut self.waiting {
            if *stored != Some(*earliest) {
                to.add_note(folder, *earliest)?;
                stored.replace(*earliest).map_or(Ok(()), |old| to.remove_note(folder, old))?;
            }
        }
        Ok(())
    }

    fn now(&self, watermark: i64) -> i64 {
        let by_clock = matches!(self.from, Start::Clock) && watermark < i64::MAX;
        if by_clock { jiff::Timestamp::now().as_millisecond() } else { watermark }
    }

    pub fn is_due(&self, watermark: i64) -> bool {
        let now = self.now(watermark);
        self.waiting.values().any(|it| it.earliest.saturating_add(self.after) <= now)
    }

    /// Gives the notes whose time has come. Their folders' parts must be seen before `_SUCCESS` is.
    pub fn take_due(&mut self, watermark: i64, to: &dyn Destination) -> Result<Vec<(String, i64)>> {
        self.store(to)?;
        let (now, after) = (self.now(watermark), self.after);
        let is_due = |_: &String, it: &mut Waiting| it.earliest.saturating_add(after) <= now;
        Ok(self.waiting.extract_if(.., is_due).map(|(folder, it)| (folder, it.earliest)).collect())
    }
}
