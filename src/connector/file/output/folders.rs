//! `partitionBy`: the folders, such as `day=2024-02-09/hour=7`, that rows go to.

use std::fmt::Write;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::connector::file::folders::NULL;
use crate::format::fit::find_column;
use crate::format::{avro, write_as_java};
use crate::properties::Configured;
use crate::value::{Column, Type, Value, Zone, excerpt};

/// What file systems allow in one name, and what leaves room for the rest of a path.
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 2048;

pub struct Partitioning {
    /// The column of each level of folders, with its place.
    levels: Vec<(usize, Column)>,
    /// `nullFolder`, which the empty string gets too.
    pub null: Option<String>,
    /// The columns that are left for the files.
    kept: Vec<usize>,
    text: Vec<u8>,
    /// The last row's values and folder, which most rows share.
    last: Option<(Vec<Value>, String)>,
    has_warned: bool,
}

impl Partitioning {
    pub fn new(written: Option<&str>, columns: &[Column]) -> Result<Partitioning, String> {
        let (mut levels, mut kept) = (Vec::new(), Vec::from_iter(0..columns.len()));
        for name in written.into_iter().flat_map(|names| names.split(',')) {
            let index = find_column(columns, name)?;
            let Column { name, ty, .. } = &columns[index];
            if ty.is_nested() || *ty == Type::Bytes {
                return Err(format!("`{name}` cannot name a folder, as its type is {ty}"));
            } else if !kept.contains(&index) {
                return Err(format!("`partitionBy` names `{name}` twice"));
            } else if kept.len() == 1 {
                return Err("`partitionBy` must leave a column for the files".into());
            }
            kept.retain(|it| *it != index);
            levels.push((index, columns[index].clone()));
        }
        Ok(Partitioning {
            levels,
            null: None,
            kept,
            text: Vec::new(),
            last: None,
            has_warned: false,
        })
    }

    /// The error says why the SerDe's files would not read back without the folders' columns.
    pub fn suits(&self, serde: &Configured, columns: &[Column]) -> Result<(), String> {
        let has_false_default = |(index, _): &&(usize, Column)| {
            avro::field_default(serde, &columns[*index], &Zone::utc())
                .is_some_and(|it| !it.is_null())
        };
        if self.is_flat() {
            Ok(())
        } else if serde.name == "SimpleSerDe" && self.kept.len() == 1 {
            Err("`partitionBy` leaves one column, and SimpleSerDe would write its NULL as a blank \
                 line, which readers pass over; use SERDE CsvSerDe"
                .into())
        } else if let Some((_, Column { name, .. })) = self.levels.iter().find(has_false_default) {
            Err(format!(
                "`partitionBy` leaves `{name}` out of the records, so each would hold the Avro \
                 schema's default for it; take that field out of the schema"
            ))
        } else {
            Ok(())
        }
    }

    /// The places of the columns that name folders.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.levels.iter().map(|(place, _)| *place)
    }

    pub fn is_flat(&self) -> bool {
        self.levels.is_empty()
    }

    /// What the files hold of a row, or of its columns.
    pub fn kept<T: Clone>(&self, all: &[T]) -> impl Iterator<Item = T> {
        self.kept.iter().map(|index| all[*index].clone())
    }

    /// Sets `folder` to the row's. The error is the reason to reject the row.
    pub fn name(&mut self, row: &[Value], zone: &Zone, folder: &mut String) -> Result<(), String> {
        folder.clear();
        let values = self.levels.iter().map(|(place, _)| &row[*place]);
        if let Some((last, name)) = &self.last
            && values.clone().zip(last).all(|(value, last)| value.is_identical(last))
        {
            folder.push_str(name);
            return Ok(());
        }
        let (mut last, mut name) = self.last.take().unwrap_or_default();
        last.clear();
        last.extend(values.cloned());
        self.spell(row, zone, folder)?;
        name.clone_from(folder);
        self.last = Some((last, name));
        Ok(())
    }

    fn spell(&mut self, row: &[Value], zone: &Zone, folder: &mut String) -> Result<(), String> {
        for (index, column @ Column { name, .. }) in &self.levels {
            if !folder.is_empty() {
                folder.push('/');
            }
            let start = folder.len();
            escape(name, folder);
            folder.push('=');
            self.text.clear();
            if row[*index].is_null() || self.null.is_some() && row[*index].as_str() == Some("") {
                folder.push_str(self.null.as_deref().unwrap_or(NULL));
            } else {
                match column.ty == Type::Timestamp && column.refinement.is_some() {
                    true => write_as_java(&row[*index], column, zone, &mut self.text),
                    false => row[*index].write_for(column, zone, &mut self.text),
                }
                escape(&String::from_utf8_lossy(&self.text), folder);
                // Hive would write NULL's name, but then the value would not read back.
                if self.text.is_empty() && !std::mem::replace(&mut self.has_warned, true) {
                    log::warn!(
                        "an empty `{name}` makes the folder {name}=, which Spark refuses; if it is \
                         to read these files, select nullif({name}, '')"
                    );
                }
            }
            if folder.len() - start > MAX_NAME_BYTES || folder.len() > MAX_PATH_BYTES {
                return Err(format!(
                    "column `{name}`: {} is too long for a folder, whose name is limited to \
                     {MAX_NAME_BYTES} bytes, and its path to {MAX_PATH_BYTES}",
                    excerpt(&self.text)
                ));
            }
        }
        Ok(())
    }
}

/// As Hive does. Text that a reader would take for NULL also has its first character escaped.
fn escape(text: &str, out: &mut String) {
    let looks_null = text == NULL || text.eq_ignore_ascii_case("null");
    for (at, c) in text.char_indices() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^<>|".contains(c) || at == 0 && looks_null {
            _ = write!(out, "%{:02X}", c as u32);
        } else {
            out.push(c);
        }
    }
}

/// The files with a dot before their names, in a folder and in its partitions at any depth.
pub fn hidden_files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![root.to_path_buf()]);
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(&folder) {
            // It has been taken away, or is somebody else's.
            Err(error)
                if folder != root
                    && matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::PermissionDenied
                    ) =>
            {
                continue;
            }
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            if name.as_encoded_bytes().contains(&b'=') && entry.path().is_dir() {
                folders.push(entry.path());
            } else if name.as_encoded_bytes().starts_with(b".") {
                found.push(entry.path());
            }
        }
    }
    Ok(found)
}
