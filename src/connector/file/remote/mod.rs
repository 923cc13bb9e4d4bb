//! Files on S3 and HDFS.

mod object;
mod search;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use crate::storage::{self, Address, Content, Entry, FileSystem};
use crate::value::printable;
pub use object::{Object, OpenObject};
pub use search::Search;

/// A file or a folder in a store. Errors other than `io::Error`s name it.
#[derive(Clone)]
pub struct Remote {
    files: Arc<dyn FileSystem>,
    path: String,
}

impl Remote {
    /// Each request is tried again for as long as `patience`.
    pub fn open(address: &Address, patience: Duration) -> Result<Remote> {
        #[cfg(test)]
        if let Some(files) = super::tests::store::holding(&address.path) {
            return Ok(Remote { files, path: address.path.clone() });
        }
        Ok(Remote { files: address.file_system(patience)?, path: address.path.clone() })
    }

    pub fn url(&self) -> String {
        self.files.url(&self.path)
    }

    /// Its path in the store.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Another path in the same store.
    pub fn at(&self, path: &str) -> Remote {
        Remote { files: self.files.clone(), path: path.into() }
    }

    pub fn join(&self, name: &str) -> Remote {
        if name.is_empty() { self.clone() } else { self.at(&storage::join(&self.path, name)) }
    }

    fn cannot(&self, act: &str) -> String {
        format!("cannot {act} {}", printable(self.url()))
    }

    pub fn list(&self) -> Result<Vec<Entry>> {
        self.files.list(&self.path).with_context(|| self.cannot("list"))
    }

    pub fn list_all(&self) -> Result<Vec<Entry>> {
        self.files.list_all(&self.path).with_context(|| self.cannot("list"))
    }

    pub fn stat(&self) -> Result<Option<Entry>> {
        self.files.stat(&self.path).with_context(|| self.cannot("read"))
    }

    /// Gives none if there is no such file.
    pub fn read(&self) -> Result<Option<Box<dyn io::Read + Send>>> {
        let opened = self.files.clone().open(&self.path);
        storage::unless_gone(opened.map(Some)).with_context(|| self.cannot("read"))
    }

    pub fn put(&self, content: &mut dyn Content) -> Result<()> {
        self.files.put(&self.path, content, true).map(drop).with_context(|| self.cannot("write"))
    }

    /// Gives false if the name is taken.
    pub fn put_if_absent(&self, content: &mut dyn Content) -> Result<bool> {
        self.files.put(&self.path, content, false).with_context(|| self.cannot("write"))
    }

    pub fn rename(&self, to: &Remote) -> io::Result<()> {
        self.files.rename(&self.path, &to.path)
    }

    pub fn remove(&self) -> Result<()> {
        self.files.remove(&self.path).with_context(|| self.cannot("remove"))
    }

    pub fn remove_all(&self) -> Result<()> {
        self.files.remove_all(&self.path).with_context(|| self.cannot("remove"))
    }
}

/// Whether a store's or a disk's error of this sort is the cause.
pub fn is_caused_by(error: &Error, sort: impl Fn(&io::Error) -> bool) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref()).any(sort)
}

/// Whether the same may succeed once the store is back. A disk's errors have a number.
pub fn is_away(error: &Error) -> bool {
    is_caused_by(error, |it| storage::is_away(it) && it.raw_os_error().is_none())
}

pub fn is_missing(error: &Error) -> bool {
    is_caused_by(error, |it| it.kind() == io::ErrorKind::NotFound)
}

pub fn is_url(path: &str) -> bool {
    Address::remote(path).is_some()
}
