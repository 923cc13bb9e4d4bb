//! Reading formats whose files describe themselves, and whose records are found by their number.

use std::io;
use std::sync::Arc;

use anyhow::Result;

use super::{RandomAccess, parquet};
use crate::properties::Configured;
use crate::value::{Column, Needed, Value, Zone};

/// Why no more of a file can be read. The text follows "it", and names the place but not the file.
#[derive(Debug)]
pub enum Stop {
    /// It lacks its end, which may be yet to be written: "has no footer".
    CutShort(String),
    /// It is damaged, or does not fit the stream: "is damaged in row group 2 (…)".
    Unreadable(String),
    /// Its bytes cannot be got at, which fails the task.
    Io(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        Stop::Io(error)
    }
}

/// What came of a record.
pub enum Record {
    /// The row is filled. It took about so many bytes.
    Read(usize),
    /// The reason to reject it. The next record is not affected.
    Rejected(String),
    /// There was none left.
    End,
}

/// One open file. `select` comes once, before `skip` and `next`.
pub trait FileReader {
    /// The names of the columns that the file has.
    fn names(&self) -> Vec<String>;

    /// Says what rows are to hold. A column that the file lacks is NULL, and the caller warns.
    fn select(&mut self, columns: &[Column], needed: &[Needed]) -> Result<(), Stop>;

    /// Passes over the file's first records, or all if it has no more than that.
    fn skip(&mut self, records: u64) -> Result<(), Stop>;

    /// Reads a record into a row of NULLs.
    fn next(&mut self, row: &mut [Value]) -> Result<Record, Stop>;

    /// How many records the file has, if it says.
    fn records(&self) -> Option<u64> {
        None
    }
}

pub type FileOpener = Box<dyn Fn(Arc<dyn RandomAccess>) -> Result<Box<dyn FileReader>, Stop>>;

/// Gives none for a SerDe whose records follow one another in a stream.
pub fn file_opener(serde: &Configured, zone: &Zone) -> Result<Option<FileOpener>> {
    if parquet::is_parquet(serde) {
        return parquet::opener(serde, zone).map(Some);
    }
    Ok(None)
}
