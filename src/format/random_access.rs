//! Bytes that can be read from any offset, on a disk or on a server.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::{fmt, io};

use bytes::Bytes;

pub trait RandomAccess: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// The error is `UnexpectedEof` if it has fewer.
    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;

    /// How many bytes cost hardly more to get than one does.
    fn read_ahead(&self) -> u64 {
        8 << 10
    }
}

impl RandomAccess for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn bytes_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; length];
        self.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
    }
}

/// A server's error on its way through a decoder, which must not take it for damage.
#[derive(Debug)]
struct Inaccessible(io::Error);

impl fmt::Display for Inaccessible {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Inaccessible {}

/// Marks an error as one in getting at a file's bytes.
pub fn inaccessible(error: io::Error) -> io::Error {
    let is_end = error.kind() == io::ErrorKind::UnexpectedEof;
    io::Error::new(if is_end { io::ErrorKind::Other } else { error.kind() }, Inaccessible(error))
}

/// Whether an error lies in a file's bytes, rather than in getting at them.
pub fn is_damage(error: &io::Error) -> bool {
    error.raw_os_error().is_none() && !error.get_ref().is_some_and(|it| it.is::<Inaccessible>())
}
