//! Columns that Hive's `name=value` folders fill.

use std::path::Path;

use percent_encoding::percent_decode;

use crate::connector::{PartitionState, Reject, SourceOutput};
use crate::format::overflow::Standard;
use crate::value::json::Scalars;
use crate::value::{Block, Column, Type, Value, Zone, excerpt, parse_long, position_by_name};

/// What a METADATA column's item has before a folder's name.
pub const FOLDER_ITEM: &str = "folder.";
/// Hive's name for NULL.
pub(super) const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Folder {
    pub name: String,
    /// None is NULL.
    pub value: Option<Vec<u8>>,
}

impl Folder {
    /// Those that a file lies in, the innermost first.
    pub fn all_of(file: &Path) -> Vec<Folder> {
        let folders = file.parent().into_iter().flat_map(|folder| folder.iter().rev());
        folders.filter_map(|name| Folder::named(name.as_encoded_bytes())).collect()
    }

    pub fn named(name: &[u8]) -> Option<Folder> {
        let at = memchr::memchr(b'=', name).filter(|at| *at > 0)?;
        let (name, value) = (&name[..at], &name[at + 1..]);
        Some(Folder {
            name: percent_decode(name).decode_utf8_lossy().into(),
            value: (value != NULL.as_bytes()).then(|| percent_decode(value).collect()),
        })
    }

    pub(super) fn find(folders: &[Folder], name: &str) -> Option<usize> {
        position_by_name(folders.iter().map(|folder| &*folder.name), name)
    }

    /// `null` is `nullFolder`. The error follows "it", which is the file.
    pub(super) fn read(
        &self,
        column: &Column,
        null: Option<&str>,
        zone: &Zone,
    ) -> Result<Value, String> {
        let value = self.value.as_deref().filter(|value| Some(*value) != null.map(str::as_bytes));
        let Some(bytes) = value else { return Ok(Value::Null) };
        // Flink names a DATE's folder by its days since 1970.
        if let Some(days) = parse_long(bytes)
            .filter(|it| column.ty == Type::Date && null.is_some() && it.abs() < 1_000_000)
        {
            return Ok(Value::Date(days as i32));
        }
        let text = str::from_utf8(bytes).map_err(|_| format!("{} is not UTF-8", excerpt(bytes)));
        text.and_then(|text| Standard(zone).read(text, true, column)).map_err(|why| {
            format!("is in a folder that does not fit the column `{}` ({why})", column.name)
        })
    }
}

/// Columns' places, with what they read as in a record that leaves them out, where not NULL.
#[derive(Default)]
pub struct Unset(pub Vec<(usize, Value)>);

impl Unset {
    /// Whether a record's value for the column is one of its own.
    pub fn is_set(&self, place: usize, value: &Value) -> bool {
        !value.is_null() && self.0.iter().all(|(at, unset)| *at != place || unset != value)
    }
}

/// Makes a stream's rows of those of one file.
pub struct Filler {
    /// The places in the stream of the columns that the file's reader gives.
    own: Vec<usize>,
    /// The folders' values, and NULL elsewhere.
    blank: Vec<Value>,
    unset: Unset,
    rows: Vec<Value>,
}

impl Filler {
    /// Gives none if the file's rows are the stream's as they are.
    pub fn new(own: Vec<usize>, blank: Vec<Value>, unset: Unset) -> Option<Filler> {
        let has_values = blank.iter().any(|value| !value.is_null());
        let is_needed = own.len() < blank.len() || has_values || !unset.0.is_empty();
        is_needed.then(|| Filler { own, blank, unset, rows: Vec::new() })
    }
}

/// Gives `work` an output that takes the file's rows.
pub fn filling<T>(
    filler: &mut Option<Filler>,
    out: &mut dyn SourceOutput,
    work: impl FnOnce(&mut dyn SourceOutput) -> T,
) -> T {
    match filler {
        Some(filler) => work(&mut Filling { filler, out }),
        None => work(out),
    }
}

struct Filling<'a> {
    filler: &'a mut Filler,
    out: &'a mut dyn SourceOutput,
}

impl SourceOutput for Filling<'_> {
    fn partition(&mut self, name: &str, state: PartitionState) -> usize {
        self.out.partition(name, state)
    }

    fn rows(&mut self, partition: usize, given: Block, origin: &dyn Fn(usize, String) -> Reject) {
        let Filler { own, blank, unset, rows } = self.filler;
        rows.clear();
        for row in given.rows() {
            let start = rows.len();
            rows.extend_from_slice(blank);
            for (place, value) in own.iter().zip(row).filter(|(at, it)| unset.is_set(**at, it)) {
                rows[start + place] = value.clone();
            }
        }
        self.out.rows(partition, Block::new(rows, blank.len(), given.len()), origin);
    }

    fn reject(&mut self, reject: Reject) {
        self.out.reject(reject);
    }

    fn unreadable(&mut self, why: &str) {
        self.out.unreadable(why);
    }

    fn watermark(&self, partition: usize) -> Option<i64> {
        self.out.watermark(partition)
    }
}
