//! Finding the SerDe and the columns that fit a sample. Only `stormcql infer` guesses so.

mod csv;
mod json;
mod marks;
mod scalar;
mod text;

use std::collections::HashSet;
use std::io;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexSet;

use super::{Stop, avro, parquet};
use crate::properties::Configured;
use crate::value::{Column, Type};

pub(super) const FINE_TIMES: &str = "what is finer than a millisecond is dropped";
pub(super) const LOCAL_TIMES: &str =
    "its times have no zone, so they are read in the application's or in `timezoneForTimestamp`";

/// What the user should check.
pub type Notes = IndexSet<String>;

pub struct Field {
    pub name: String,
    /// None if it is left out.
    pub column: Option<Column>,
    pub notes: Notes,
}

pub struct Inferred {
    pub serde: Configured,
    pub fields: Vec<Field>,
    pub notes: Notes,
}

impl Field {
    pub(super) fn of(name: &str, column: impl FnOnce(&mut Notes) -> Option<Column>) -> Field {
        let mut notes = Notes::new();
        let column = column(&mut notes).map(|column| Column { name: name.into(), ..column });
        let column = column.filter(|it| it.ty.check().map_err(|why| notes.insert(why)).is_ok());
        Field { name: name.into(), column, notes }
    }

    /// The column that holds a value which is given as text, as a folder's is.
    pub fn of_text(name: &str, text: &str) -> Field {
        let mut seen = scalar::Seen::default();
        seen.add_text(text, '.');
        Field::of(name, |notes| Some(seen.ty(notes).into()))
    }
}

impl Inferred {
    fn new(serde: &str, fields: Vec<Field>) -> Inferred {
        Inferred { serde: Configured::new(serde, &[]), fields, notes: Notes::new() }
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.fields.iter().filter_map(|field| field.column.as_ref())
    }
}

const NAMELESS: &str =
    "a name must not be empty, and must differ from the others in more than case";

/// Whether a name can be declared beside those that are `taken`, which it joins.
fn is_free(name: &str, taken: &mut HashSet<String>) -> bool {
    !name.is_empty() && taken.insert(name.to_lowercase())
}

/// A name like this one that is not `taken`.
fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    let mut names = [name.to_string()].into_iter().chain(numbered);
    names.find(|name| is_free(name, taken)).unwrap_or_default()
}

/// A ROW of those fields that can be declared, if any can.
pub(super) fn row_of(mut fields: Vec<Column>, notes: &mut Notes) -> Option<Type> {
    let mut taken = HashSet::new();
    for field in fields.extract_if(.., |field| !is_free(&field.name, &mut taken)) {
        notes.insert(format!("the field `{}` is left out: {NAMELESS}", field.name));
    }
    (!fields.is_empty()).then(|| Type::row(fields))
}

/// `start` is the start of a file, or all of it if `is_whole`. `file` opens one that can be sought.
pub fn infer<F: super::RandomAccess>(
    start: &[u8],
    is_whole: bool,
    file: impl FnOnce() -> io::Result<F>,
) -> Result<Inferred> {
    let mut inferred = match start {
        [b'P', b'A', b'R', b'1' | b'E', ..=8 | 0xE..=0x1F, ..] => {
            let fields = parquet::describe(&file()?).map_err(|stop| match stop {
                Stop::CutShort(why) | Stop::Unreadable(why) => anyhow!("it {why}"),
                Stop::Io(error) => error.into(),
            })?;
            Inferred::new("ParquetSerDe", fields)
        }
        [b'O', b'b', b'j', 1, ..] => Inferred::new("AvroSerDe", avro::describe(start)?),
        _ => text::infer(start, is_whole)?,
    };
    let mut taken = HashSet::new();
    for field in &mut inferred.fields {
        if field.column.take_if(|column| !is_free(&column.name, &mut taken)).is_some() {
            field.notes = Notes::from([NAMELESS.into()]);
        }
    }
    if inferred.columns().next().is_none() {
        bail!("it has no column that a stream could have");
    }
    Ok(inferred)
}
