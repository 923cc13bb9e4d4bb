//! Reading one version of a file in pieces, each of which can be asked for again.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::{FileSystem, Piece};

/// Pieces grow while a file is read in order, so that a glance at its start stays cheap.
const FIRST_PIECE: u64 = 256 << 10;
const LARGEST_PIECE: u64 = 4 << 20;

/// After an error it is where it was, and may be read again.
pub struct Reader<F: ?Sized = dyn FileSystem> {
    files: Arc<F>,
    path: String,
    version: String,
    size: u64,
    position: u64,
    /// What follows `position`.
    fetched: Bytes,
    piece: u64,
}

impl<F: FileSystem + ?Sized> Reader<F> {
    /// Of the version that is there now.
    pub fn open(files: Arc<F>, path: &str) -> io::Result<Reader<F>> {
        let Piece { bytes: fetched, size, version } = files.read(path, None, 0..FIRST_PIECE)?;
        let path = path.into();
        Ok(Reader { files, path, version, size, position: 0, fetched, piece: FIRST_PIECE })
    }
}

impl<F: FileSystem + ?Sized> Read for Reader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fetched.is_empty() && self.position < self.size {
            let range = self.position..self.size.min(self.position + self.piece);
            self.fetched = self.files.read(&self.path, Some(&self.version), range)?.bytes;
            if self.fetched.is_empty() {
                let why = "it is shorter than it was listed as, so it may still be being written";
                return Err(io::Error::new(ErrorKind::UnexpectedEof, why));
            }
            self.piece = LARGEST_PIECE.min(self.piece * 4);
        }
        let count = buffer.len().min(self.fetched.len());
        self.fetched.copy_to_slice(&mut buffer[..count]);
        self.position += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Local, is_replaced};

    #[test]
    fn it_reads_as_a_file_does_until_the_file_is_replaced() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let path = format!("{}/file", folder.path().display());
        let mut expected = io::Cursor::new(vec![0; 3 << 20]);
        rng.fill(expected.get_mut());
        Local.put(&path, &mut expected.clone(), true).unwrap();
        let mut reader = Reader::open(Arc::new(Local), &path).unwrap();
        for _ in 0..100 {
            let (count, mut ours, mut theirs) = (rng.u64(..600_000), Vec::new(), Vec::new());
            (&mut reader).take(count).read_to_end(&mut ours).unwrap();
            Read::take(&mut expected, count).read_to_end(&mut theirs).unwrap();
            assert!(ours == theirs);
        }
        assert_eq!(expected.position(), 3 << 20);
        let mut reader = Reader::open(Arc::new(Local), &path).unwrap();
        Local.put(&path, &mut expected, true).unwrap();
        assert!(is_replaced(&reader.read_to_end(&mut Vec::new()).unwrap_err()));
    }
}
