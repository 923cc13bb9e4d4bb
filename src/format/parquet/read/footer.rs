//! A file's footer, which has its schema and says where its columns are.

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use super::guard::guarded;
use crate::format::{RandomAccess, Stop};
use crate::value::varint;

const MAGIC: &[u8; 4] = b"PAR1";
const LONGEST: u64 = 256 << 20;
/// The crate builds a schema by recursion, so a deeper one could overflow the stack.
const DEEPEST: usize = 128;

pub fn read(file: &dyn RandomAccess) -> Result<ParquetMetaData, Stop> {
    let bytes = |start: u64, length: u64| file.bytes_at(start, length as usize).map(Vec::from);
    let size = file.size()?;
    let head = bytes(0, size.min(4))?;
    if head == b"PARE" {
        return Err(Stop::Unreadable("is encrypted".into()));
    } else if !MAGIC.starts_with(&head) {
        return Err(Stop::Unreadable("is not a Parquet file, which starts with PAR1".into()));
    }
    let end = if size >= 12 { bytes(size - 8, 8)? } else { Vec::new() };
    let Some((length, _)) = end.split_first_chunk().filter(|(_, magic)| magic == MAGIC) else {
        return Err(Stop::CutShort(format!("ends at byte {size}, without Parquet's footer")));
    };
    let length = u64::from(u32::from_le_bytes(*length));
    let damaged = |why: &str| Stop::Unreadable(format!("is damaged in its footer ({why})"));
    if length > size - 12 {
        return Err(damaged("it would be longer than the file"));
    } else if length > LONGEST {
        let limit = LONGEST >> 20;
        return Err(Stop::Unreadable(format!("has a footer past the limit of {limit} MiB")));
    }
    let footer = bytes(size - 8 - length, length)?;
    match Thrift(&footer).schema_depth() {
        None => return Err(damaged("its schema cannot be decoded")),
        Some(..=DEEPEST) => {}
        Some(_) => {
            let why = format!("has a schema that nests past the limit of {DEEPEST} levels");
            return Err(Stop::Unreadable(why));
        }
    }
    let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&footer), damaged)?;
    match metadata.row_groups().iter().position(|group| !is_counted_rightly(group)) {
        Some(at) => Err(damaged(&format!("row group {} has a wrong count of rows", at + 1))),
        None => Ok(metadata),
    }
}

/// A query that reads no column has only this count to go by.
fn is_counted_rightly(group: &RowGroupMetaData) -> bool {
    let rows = group.num_rows();
    rows >= 0
        && group.columns().first().map_or(rows == 0, |chunk| {
            let repeats = chunk.column_descr().max_rep_level() > 0;
            chunk.num_values() == rows || repeats && chunk.num_values() > rows
        })
}

pub fn unsigned(rest: &mut &[u8]) -> Option<u64> {
    varint::take(rest).ok()?
}

/// What is left of some bytes in Thrift's compact protocol.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    const STRUCT: u8 = 12;

    /// The schema is a list of its nodes, each before its children.
    fn schema_depth(&mut self) -> Option<usize> {
        const SCHEMA: i64 = 2;
        const CHILDREN: i64 = 5;
        let mut id = 0;
        while let kind = self.field(&mut id)?
            && id != SCHEMA
        {
            self.skip(kind, 0)?;
        }
        // For each group that is open, its children to come.
        let (mut open, mut deepest) = (Vec::<i64>::new(), 0);
        for _ in 0..self.list()?.0 {
            let (mut id, mut children) = (0, 0);
            while let kind @ 1.. = self.field(&mut id)? {
                match id {
                    CHILDREN => children = self.signed()?,
                    _ => self.skip(kind, 0)?,
                }
            }
            while open.pop_if(|left| *left <= 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(children);
            deepest = deepest.max(open.len());
        }
        Some(deepest)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn unsigned(&mut self) -> Option<u64> {
        unsigned(&mut self.0)
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(varint::unzigzag)
    }

    /// Gives the next field's kind, which is 0 at a struct's end, and sets its number.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let byte = self.byte()?;
        *id = match byte {
            0 => *id,
            1..16 => self.signed()?,
            _ => id.checked_add((byte >> 4).into())?,
        };
        Some(byte & 15)
    }

    /// Its length, and its elements' kind.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.byte()?;
        Some((if byte >> 4 == 15 { self.unsigned()? } else { (byte >> 4).into() }, byte & 15))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > DEEPEST => return None,
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.unsigned().map(drop),
            7 => 8,
            8 => self.unsigned()?,
            9 | 10 => {
                // In a list, a boolean takes a byte.
                let (length, kind) = self.list()?;
                return (0..length).try_for_each(|_| self.skip(kind.max(3), depth + 1));
            }
            Thrift::STRUCT => {
                while let kind @ 1.. = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..length.try_into().ok()?).map(drop)
    }
}
