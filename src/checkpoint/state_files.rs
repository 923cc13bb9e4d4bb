//! The files under `state/`, which never change, and which checkpoints share.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{CheckpointId, Part, Record, Store};

const STATE: &str = "state";

/// How a head names a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateFile {
    pub name: String,
    pub bytes: u64,
    pub crc32: u32,
}

impl StateFile {
    pub fn of(name: String, content: &[u8]) -> StateFile {
        StateFile { name, bytes: content.len() as u64, crc32: crc32fast::hash(content) }
    }

    pub(super) fn path(&self) -> String {
        format!("{STATE}/{}", self.name)
    }

    pub(super) fn is_new_in(&self, id: CheckpointId) -> bool {
        written_for(&self.name) == Some(id)
    }
}

/// Gives names that no other task, or other start of this one, gives. Each starts with the first
/// checkpoint that can use the file, so that it is not taken for waste before then.
pub struct FileNames {
    task: String,
    pub(super) next: CheckpointId,
    count: std::cell::Cell<u64>,
}

impl FileNames {
    pub fn new(part: &Part, attempt: u64, next: CheckpointId) -> FileNames {
        let task = format!("{}.{}.{attempt:x}", part.component, part.index);
        FileNames { task, next, count: 0.into() }
    }

    pub(super) fn another(&self) -> String {
        self.count.update(|count| count + 1);
        format!("{}.{}.{}", self.next, self.task, self.count.get())
    }
}

fn written_for(name: &str) -> Option<CheckpointId> {
    name.split_once('.')?.0.parse().ok()
}

impl Store {
    pub fn write_state_file(&self, file: &StateFile, content: &[u8]) -> Result<()> {
        let written = self.files.create(&file.path()).and_then(|mut new| {
            new.write_all(content)?;
            new.finish(true)
        });
        written.map(drop).with_context(|| self.failure("write", &file.path()))
    }

    pub fn read_state_file(&self, file: &StateFile) -> Result<Vec<u8>> {
        let (path, mut content) = (file.path(), Vec::new());
        let read = self.files.open(&path).and_then(|mut it| it.read_to_end(&mut content));
        read.with_context(|| self.failure("read", &path))?;
        let check = || {
            ensure!(content.len() as u64 >= file.bytes, "it is cut short");
            ensure!(crc32fast::hash(&content) == file.crc32, "its checksum is wrong");
            Ok(())
        };
        check().with_context(|| self.damaged(&path))?;
        Ok(content)
    }

    /// A file may have been written long ago. If it has gone since, a checkpoint that needs it must
    /// not count. That is an error, unless the checkpoint itself has been given up.
    pub(super) fn has_state_files(
        &self,
        id: CheckpointId,
        names: &BTreeSet<String>,
    ) -> Result<bool> {
        if names.is_empty() {
            return Ok(true);
        }
        let found = BTreeSet::from_iter(self.list(STATE)?);
        match names.difference(&found).next() {
            None => Ok(true),
            Some(_) if self.newest()?.1.is_obsolete(id) => Ok(false),
            Some(name) => {
                Err(anyhow!("it is missing").context(self.damaged(&format!("{STATE}/{name}"))))
            }
        }
    }

    /// The paths of the files that no checkpoint which is kept uses, and no later one can.
    pub(super) fn unused_state_files(&self, record: &Record) -> Result<Vec<String>> {
        let mut names = self.list(STATE)?;
        names.retain(|name| match crate::storage::unfinished_stem(name) {
            // Its writer may be alive, if it has yet to hear of the newest generation.
            Some(id) => {
                id.parse().is_ok_and(|id: CheckpointId| id.generation + 1 < record.generation)
            }
            None => written_for(name).is_some_and(|id| !record.may_complete(id)),
        });
        for id in record.kept.iter().rev() {
            if !names.is_empty() {
                // A newer record may have let it go. Then the next pruning will know better.
                let Ok(manifest) = self.manifest(*id) else { return Ok(Vec::new()) };
                names.retain(|name| !manifest.files.contains(name));
            }
        }
        Ok(names.iter().map(|name| format!("{STATE}/{name}")).collect())
    }
}
