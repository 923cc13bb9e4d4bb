//! A file that is open for reading, on a disk or in a store.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::listing::Listed;
use super::remote::OpenObject;
use crate::format::RandomAccess;

pub enum Opened {
    Local(File),
    Remote(OpenObject),
}

impl Opened {
    /// In a store, it is the version that was listed, and only reading finds if that has gone.
    pub fn of(file: &Listed) -> io::Result<Opened> {
        match &file.object {
            Some(object) => Ok(Opened::Remote(OpenObject::new(object, file))),
            None => File::open(&file.path).map(Opened::Local),
        }
    }

    /// What it says of itself now.
    pub fn listed(&self, path: PathBuf) -> io::Result<Listed> {
        match self {
            Opened::Local(file) => Ok(Listed::new(path, &file.metadata()?)),
            Opened::Remote(object) => Ok(object.listed().clone()),
        }
    }

    /// As `Listed::version`.
    pub fn version(&self) -> Option<u64> {
        match self {
            Opened::Local(_) => None,
            Opened::Remote(object) => object.listed().version(),
        }
    }

    /// Whether its end may lie in the middle of a record that is being written.
    pub fn may_grow(&self) -> bool {
        match self {
            Opened::Local(_) => true,
            Opened::Remote(object) => object.is_unfinished(),
        }
    }

    /// The two share their offset.
    pub fn try_clone(&self) -> io::Result<Opened> {
        match self {
            Opened::Local(file) => file.try_clone().map(Opened::Local),
            Opened::Remote(object) => Ok(Opened::Remote(object.clone())),
        }
    }

    /// The file that was opened at `path`, from its start and with an offset of its own.
    pub fn reopen(&self, path: &Path) -> io::Result<Opened> {
        match self {
            Opened::Local(_) => File::open(path).map(Opened::Local),
            Opened::Remote(object) => Ok(Opened::Remote(object.rewound())),
        }
    }

    pub fn offset(&self) -> io::Result<u64> {
        match self {
            Opened::Local(file) => Seek::stream_position(&mut &*file),
            Opened::Remote(object) => object.clone().stream_position(),
        }
    }

    fn inner(&self) -> &dyn RandomAccess {
        match self {
            Opened::Local(file) => file,
            Opened::Remote(object) => object,
        }
    }
}

impl RandomAccess for Opened {
    fn size(&self) -> io::Result<u64> {
        self.inner().size()
    }

    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.inner().bytes_at(offset, length)
    }

    fn read_ahead(&self) -> u64 {
        self.inner().read_ahead()
    }
}

impl Read for Opened {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Opened::Local(file) => file.read(into),
            Opened::Remote(object) => object.read(into),
        }
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Opened::Local(file) => file.seek(to),
            Opened::Remote(object) => object.seek(to),
        }
    }
}
