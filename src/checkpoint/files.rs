//! The few things that a store asks of a file system.

use std::io::{self, Read};
use std::sync::Arc;

pub use crate::storage::NewFile;
use crate::storage::{FileSystem, join};

/// Paths are relative, with `/` between their parts.
pub trait Files: Send + Sync {
    /// For messages.
    fn location(&self) -> String;

    /// The names in a folder; none if there is no such folder.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;

    fn open(&self, path: &str) -> io::Result<Box<dyn Read>>;

    /// Starts a file, and the folders that it is in.
    fn create(&self, path: &str) -> io::Result<Box<dyn NewFile>>;

    /// Removes a file, or a folder and all in it. One that is already gone is no error.
    fn remove(&self, path: &str) -> io::Result<()>;
}

/// A folder that every supervisor sees.
pub struct Folder {
    pub files: Arc<dyn FileSystem>,
    pub path: String,
}

#[cfg(test)]
impl Folder {
    pub fn local(path: impl AsRef<std::path::Path>) -> Folder {
        Folder { files: Arc::new(crate::storage::Local), path: path.as_ref().display().to_string() }
    }
}

impl Files for Folder {
    fn location(&self) -> String {
        self.files.url(&self.path)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.files.list(&join(&self.path, folder))?.into_iter().map(|it| it.name).collect())
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn Read>> {
        Ok(self.files.clone().open(&join(&self.path, path))?)
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn NewFile>> {
        self.files.clone().create(&join(&self.path, path))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.files.remove_all(&join(&self.path, path))
    }
}
