//! One leaf column of one row group: a batch of its levels and values, and a place in those.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{self, ParquetError};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::chunk::Chunk;
use super::guard::guarded;
use super::pages::Pages;
use super::scalar::Stored;
use crate::format::{RandomAccess, Stop};
use crate::value::printable;

pub struct Leaf {
    /// Such as "row group 2, column `a.b`".
    place: String,
    values: Box<dyn Values>,
    /// The definition level of an entry that has a value.
    defined: i16,
    /// These are empty if the column can only have level 0.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    entries: usize,
    /// The next entry and the next value, now and at the record's start.
    at: (usize, usize),
    marked: (usize, usize),
}

fn damaged(place: &str, why: &str) -> Stop {
    Stop::Unreadable(format!("is damaged in {place} ({why})"))
}

impl Leaf {
    pub fn open(
        file: &Arc<dyn RandomAccess>,
        chunk: &ColumnChunkMetaData,
        group: usize,
        rows: u64,
    ) -> Result<Leaf, Stop> {
        let place = format!("row group {group}, column `{}`", chunk.column_path().string());
        let (place, size) = (printable(place), file.size()?);
        let unsupported = match chunk.compression() {
            _ if chunk.file_path().is_some() => Some("kept in another file"),
            Compression::BROTLI(_) => Some("compressed with Brotli"),
            Compression::LZO => Some("compressed with LZO"),
            _ => None,
        };
        if let Some(how) = unsupported {
            return Err(Stop::Unreadable(format!("has {place} {how}, which is not supported")));
        }
        let open = || {
            let (start, length) = chunk.byte_range();
            if start.saturating_add(length) > size {
                return Err(ParquetError::General("it lies past the file's end".into()));
            }
            let bytes = Arc::new(Chunk::new(file.clone(), start + length));
            let inner = SerializedPageReader::new(bytes, chunk, rows as usize, None)?;
            let pages = Box::new(Pages::new(inner, chunk));
            Ok(values_of(get_column_reader(chunk.column_descr_ptr(), pages)))
        };
        Ok(Leaf {
            values: guarded(open, |why| damaged(&place, why))?,
            place,
            defined: chunk.column_descr().max_def_level(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            entries: 0,
            at: (0, 0),
            marked: (0, 0),
        })
    }

    pub fn damaged(&self, why: &str) -> Stop {
        damaged(&self.place, why)
    }

    pub fn load(&mut self, rows: usize) -> Result<(), Stop> {
        let Leaf { place, values, definitions, repetitions, .. } = self;
        definitions.clear();
        repetitions.clear();
        let load = || values.load(rows, definitions, repetitions);
        let (loaded, _, entries) = guarded(load, |why| damaged(place, why))?;
        (self.entries, self.at) = (entries, (0, 0));
        match loaded == rows && self.repetition() == 0 {
            true => Ok(()),
            false => Err(self.damaged("it lacks some of the group's rows")),
        }
    }

    /// That of the next entry, if there is one.
    #[inline]
    pub fn definition(&self) -> Option<i16> {
        (self.at.0 < self.entries).then(|| self.definitions.get(self.at.0).copied().unwrap_or(0))
    }

    /// That of the next entry. It is 0 at a record's start, and at the batch's end.
    #[inline]
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.at.0).copied().unwrap_or(0)
    }

    #[inline]
    pub fn stored(&self) -> Option<Stored<'_>> {
        self.values.get(self.at.1).filter(|_| self.definition() == Some(self.defined))
    }

    /// The place of the next value in the batch.
    pub fn place(&self) -> usize {
        self.at.1
    }

    pub fn has_same_at(&self, one: usize, other: usize) -> bool {
        self.values.get(one) == self.values.get(other)
    }

    #[inline]
    pub fn advance(&mut self) {
        self.at.1 += usize::from(self.definition() == Some(self.defined));
        self.at.0 += 1;
    }

    #[inline]
    pub fn mark(&mut self) {
        self.marked = self.at;
    }

    pub fn rewind(&mut self) {
        self.at = self.marked;
    }
}

/// A batch's values, of whatever physical type.
trait Values {
    /// Gives the numbers of rows, values and entries.
    fn load(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> errors::Result<(usize, usize, usize)>;

    fn get(&self, index: usize) -> Option<Stored<'_>>;
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    stored: fn(&T::T) -> Stored<'_>,
}

impl<T: DataType> Values for Typed<T> {
    fn load(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> errors::Result<(usize, usize, usize)> {
        self.values.clear();
        self.reader.read_records(rows, Some(definitions), Some(repetitions), &mut self.values)
    }

    fn get(&self, index: usize) -> Option<Stored<'_>> {
        self.values.get(index).map(self.stored)
    }
}

fn values_of(reader: ColumnReader) -> Box<dyn Values> {
    use ColumnReader::*;
    fn typed<T: DataType>(
        reader: ColumnReaderImpl<T>,
        stored: fn(&T::T) -> Stored<'_>,
    ) -> Box<dyn Values> {
        Box::new(Typed { reader, values: Vec::new(), stored })
    }
    match reader {
        BoolColumnReader(reader) => typed(reader, |it| Stored::Boolean(*it)),
        Int32ColumnReader(reader) => typed(reader, |it| Stored::Int(*it)),
        Int64ColumnReader(reader) => typed(reader, |it| Stored::Long(*it)),
        Int96ColumnReader(reader) => typed(reader, |it| Stored::Long(it.to_millis())),
        FloatColumnReader(reader) => typed(reader, |it| Stored::Float(*it)),
        DoubleColumnReader(reader) => typed(reader, |it| Stored::Double(*it)),
        ByteArrayColumnReader(reader) => typed(reader, |it| Stored::Bytes(it.data())),
        FixedLenByteArrayColumnReader(reader) => typed(reader, |it| Stored::Bytes(it.data())),
    }
}
