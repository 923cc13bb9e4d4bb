//! Compressed files, which are known by their names.

use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;

use super::gzip::Gunzip;
use super::opened::Opened;
use crate::format::RandomAccess;

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    pub fn of(path: &Path) -> Option<Packing> {
        let extension = path.extension()?;
        let known = [("gz", Packing::Gzip), ("zst", Packing::Zstd), ("zstd", Packing::Zstd)];
        known.into_iter().find(|(it, _)| extension.eq_ignore_ascii_case(it)).map(|(_, it)| it)
    }

    /// What to say, after "it", of a file that gave this error.
    pub fn complaint(self, error: &io::Error) -> String {
        let name = if self == Packing::Gzip { "gzip" } else { "zstd" };
        format!("is not a whole {name} file ({error})")
    }
}

/// The bytes of the file that was opened at `path`, decompressed if its name says so.
pub fn unpacked(file: Opened, path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match Packing::of(path) {
        Some(Packing::Gzip) => Box::new(Gunzip::new(file)),
        Some(Packing::Zstd) if file.size()? > 0 => Box::new(zstd::Decoder::new(file)?),
        _ => Box::new(file),
    })
}

/// As `unpacked`, for a reader that seeks. What is decompressed goes to a temporary file.
pub fn unpacked_file(file: Opened, path: &Path) -> io::Result<Opened> {
    if Packing::of(path).is_none() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut unpacked(file, path)?, &mut copy)?;
    copy.rewind().map(|()| Opened::Local(copy))
}

pub fn is_cut_short(error: &io::Error) -> bool {
    error.kind() == ErrorKind::UnexpectedEof
}
