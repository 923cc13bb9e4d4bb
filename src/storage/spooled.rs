//! A new file for a server, kept here until it is whole, so that it can be sent more than once.

use std::io::{self, Write};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use super::{FileSystem, NewFile};

const IN_MEMORY: usize = 4 << 20;

pub struct Spooled<F: ?Sized> {
    files: Arc<F>,
    path: String,
    content: SpooledTempFile,
}

impl<F: ?Sized> Spooled<F> {
    pub fn new(files: Arc<F>, path: &str) -> Spooled<F> {
        Spooled { files, path: path.into(), content: SpooledTempFile::new(IN_MEMORY) }
    }
}

impl<F: ?Sized> Write for Spooled<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes).map_err(|error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!("cannot keep it in {} meanwhile: {error}", folder.display()))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FileSystem + ?Sized> NewFile for Spooled<F> {
    fn finish(mut self: Box<Self>, replace: bool) -> io::Result<bool> {
        self.files.put(&self.path, &mut self.content, replace)
    }
}
