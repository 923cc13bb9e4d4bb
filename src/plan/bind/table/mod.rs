//! Tables: what CREATE TABLE declares, and the sources, sinks and lookups that serve it.
//!
//! Flink's connectors and formats are other spellings of ours. Each has a file under `connectors`
//! or `formats`, which says what its options mean here.

mod connectors;
mod declare;
mod formats;
mod hint;
mod like;
mod lookup;
mod scan;
mod spelling;
mod translation;
mod write;

use std::collections::{HashMap, HashSet};

use super::planner::Planner;
use crate::code;
use crate::expr::Expr;
use crate::plan::logical::NodeId;
use crate::syntax::ast::{self, Name, Property, WatermarkFor};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::Column;

pub use hint::misplaced_hints;
pub use scan::TableScan;

#[derive(Clone)]
pub struct Table {
    pub name: Name,
    /// The places of its PRIMARY KEY among all its columns.
    pub key: Vec<usize>,
    fields: Vec<Field>,
    event_time: Option<EventTime>,
    partitioned_by: Vec<usize>,
    /// With `${conf:…}` filled in, and each key once.
    options: Vec<Property>,
}

#[derive(Clone)]
struct Field {
    name: Name,
    column: Column,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Physical {
        not_null: bool,
    },
    Metadata {
        key: Name,
        is_virtual: bool,
    },
    /// `value` is over the table's columns, and reads none that is computed.
    Computed {
        written: ast::Expr,
        value: Expr,
    },
}

#[derive(Clone)]
struct EventTime {
    written: WatermarkFor,
    field: usize,
    delay: i64,
}

/// The kinds of row that a table's sink can write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Inserts,
    /// The newest row of each key, and deletes.
    Upserts,
    Changes,
}

/// What has been planned for the script's tables so far.
#[derive(Default)]
pub struct Planned {
    /// By the place of the table's declaration, and the options that a hint gave it.
    scans: HashMap<(Span, String), TableScan>,
    read: HashSet<Span>,
    one_row: Option<NodeId>,
}

impl Field {
    fn is_computed(&self) -> bool {
        matches!(self.origin, Origin::Computed { .. })
    }

    fn is_physical(&self) -> bool {
        matches!(self.origin, Origin::Physical { .. })
    }

    fn is_written(&self) -> bool {
        matches!(self.origin, Origin::Physical { .. } | Origin::Metadata { is_virtual: false, .. })
    }
}

impl Table {
    /// Each column, with what its declaration in `text` says beyond its type.
    pub fn describe(&self, text: &str) -> Vec<(Column, String)> {
        let written = |expr: &ast::Expr| {
            Vec::from_iter(text[expr.span.start..expr.span.end].split_whitespace()).join(" ")
        };
        let describe = |(index, field): (usize, &Field)| {
            let origin = match &field.origin {
                Origin::Physical { not_null } => not_null.then(|| "NOT NULL".into()),
                Origin::Metadata { key, is_virtual } => Some(format!(
                    "METADATA FROM '{key}'{}",
                    if *is_virtual { " VIRTUAL" } else { "" }
                )),
                Origin::Computed { written: value, .. } => Some(format!("AS {}", written(value))),
            };
            let key = self.key.contains(&index).then(|| "PRIMARY KEY".into());
            let time = self.event_time.as_ref().filter(|time| time.field == index);
            let watermark = time.map(|time| format!("WATERMARK {}", written(&time.written.value)));
            let notes: Vec<String> = [origin, key, watermark].into_iter().flatten().collect();
            (field.column.clone(), notes.join(", "))
        };
        self.fields.iter().enumerate().map(describe).collect()
    }

    /// The columns that an INSERT's query gives: those that it `named`, or else all that are not in
    /// its PARTITION, and then those that are. An empty list stands for all.
    pub fn inserted(&self, named: &[Name], partition: &[Name], at: Span) -> Result<Vec<Name>> {
        let is_among =
            |names: &[Name], name: &str| names.iter().any(|it| it.key() == name.to_lowercase());
        let keys =
            Vec::from_iter(self.partitioned_by.iter().map(|it| self.fields[*it].name.clone()));
        if let Some(name) = partition.iter().find(|name| !is_among(&keys, &name.text)) {
            let message = format!("`{}` is not PARTITIONED BY `{name}`", self.name);
            return Err(Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message));
        }
        let mut columns = named.to_vec();
        if named.is_empty() && !partition.is_empty() {
            let rest =
                self.written_columns().into_iter().filter(|it| !is_among(partition, &it.name));
            columns.extend(rest.map(|column| Name { text: column.name, span: at }));
        }
        Ok([&columns, partition].concat())
    }

    /// As a reader sees them.
    pub fn columns(&self) -> Vec<Column> {
        self.fields.iter().map(|field| field.column.clone()).collect()
    }

    /// Those that an INSERT gives.
    pub fn written_columns(&self) -> Vec<Column> {
        self.fields.iter().filter(|it| it.is_written()).map(|it| it.column.clone()).collect()
    }

    /// The places of its key among `written_columns`.
    pub fn written_key(&self) -> Vec<usize> {
        self.key.iter().map(|field| self.written_place(*field)).collect()
    }

    fn written_place(&self, field: usize) -> usize {
        self.fields[..field].iter().filter(|it| it.is_written()).count()
    }

    /// A table whose connector is not known takes anything, so that `write_table` says what is wrong.
    pub fn takes(&self) -> Takes {
        connectors::of(self).map_or(Takes::Changes, |connector| (connector.takes)(self))
    }

    /// Whether its rows can be looked up by key.
    pub fn is_lookup(&self) -> bool {
        let has_changes =
            self.option("format").is_some_and(|it| formats::takes(Some(it)) != Takes::Inserts);
        connectors::of(self).is_ok_and(|connector| connector.lookup.is_some()) && !has_changes
    }

    /// Whether its sink needs each row's event time.
    pub fn wants_time(&self) -> bool {
        self.option("successAfter").is_some_and(|it| !it.text.trim().eq_ignore_ascii_case("off"))
    }

    fn is_required(&self, field: usize) -> bool {
        matches!(self.fields[field].origin, Origin::Physical { not_null: true })
            || self.key.contains(&field)
    }

    fn option(&self, key: &str) -> Option<&Name> {
        let found = self.options.iter().find(|it| it.key.text.eq_ignore_ascii_case(key));
        found.map(|option| &option.value)
    }

    /// Gives it an option, in the place of any with the same key.
    fn set_option(&mut self, option: Property) {
        self.options.retain(|other| !other.key.text.eq_ignore_ascii_case(&option.key.text));
        self.options.push(option);
    }

    fn find(&self, name: &Name) -> Result<usize> {
        let key = name.key();
        self.fields.iter().position(|field| field.name.key() == key).ok_or_else(|| {
            let message = format!("`{}` has no column `{name}`", self.name);
            Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message)
                .suggest(&name.text, self.fields.iter().map(|field| &*field.name.text))
        })
    }

    /// The names of these columns, as a property lists them.
    fn list(&self, places: &[usize]) -> String {
        Vec::from_iter(places.iter().map(|place| &*self.fields[*place].name.text)).join(", ")
    }
}

impl Planner<'_> {
    /// An id that no stage has. A name can be dropped and declared again.
    fn free_id(&mut self, wanted: String) -> String {
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        let mut ids = std::iter::once(wanted.clone()).chain(numbered);
        let id = ids.find(|id| !self.places.contains_key(id)).unwrap_or_default();
        self.names.reserve(&id);
        id
    }
}
