//! Describes an operator's state by names, so that it can outlive an edit of its query.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Owner;

/// Descriptors and checkpoints store this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateSchema {
    /// Whose state it is, whichever component runs that.
    pub uid: String,
    /// Whether a hint gave the uid.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
    /// The id of its part of a query, if that runs in the component of another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// What gives the state its meaning, such as its `window` and `keys`. It fits only where all
    /// of these are the same.
    pub meaning: BTreeMap<String, Name>,
    pub tables: Vec<TableSchema>,
    /// The conditions that decide which rows reach the state. A change applies from that point on.
    pub filter: BTreeSet<String>,
    /// The conditions that are checked on held rows, so that a change applies to those too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held_filter: BTreeSet<String>,
    /// Rows that a LIMIT or DISTINCT could never emit are not held, so no aggregate can have them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_only_top_rows: bool,
    /// For each input, the sources of its rows; or where a sink's go. It tells operators apart that
    /// are otherwise alike. Empty if that is not known.
    pub place: Vec<String>,
    /// For each input of a join, a digest of all that is done to its rows on their way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<u32>,
    /// Version 1 knew nothing of what lay before a query: no traced names, and no earlier filters.
    #[serde(skip)]
    pub is_version_1: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSchema {
    pub name: String,
    pub columns: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aggregates: Vec<Field>,
    /// Finds the task that an entry belongs to. Empty if there is only one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Owner>,
}

/// A column or an aggregate. None is a column that nothing reads, and that may come back as NULL.
pub type Field = Option<Name>;

/// Something in a query, with its types, as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Name {
    /// In the names that the query uses, which a new stage before it does not change.
    pub written: String,
    /// In the names of the inputs' columns, which a new alias does not change.
    pub traced: String,
}

impl Name {
    pub fn plain(text: impl Into<String>) -> Name {
        let written = text.into();
        Name { traced: written.clone(), written }
    }

    /// What the traced name of a union's column starts with, if its branches' differ.
    pub const EITHER: &str = "either(";

    pub fn passes_a_union(&self) -> bool {
        self.traced.contains(Name::EITHER)
    }
}

impl StateSchema {
    /// That of an input: its positions and watermarks.
    pub fn of_source(id: &str, connector: &str, watermark: Option<&str>) -> StateSchema {
        let meaning = [("source", connector), ("WATERMARK", watermark.unwrap_or_default())];
        let meaning = meaning.map(|(what, text)| (what.into(), Name::plain(text))).into();
        StateSchema { uid: id.into(), meaning, place: vec![id.into()], ..StateSchema::default() }
    }

    /// That of an output: what it has written and has yet to publish.
    pub fn of_sink(id: &str, place: Option<String>) -> StateSchema {
        let meaning = [("kind".into(), Name::plain("sink"))].into();
        StateSchema {
            uid: id.into(),
            meaning,
            place: Vec::from_iter(place),
            ..StateSchema::default()
        }
    }

    pub fn is_of_sink(&self) -> bool {
        self.meaning.get("kind") == Some(&Name::plain("sink"))
    }

    pub fn conditions(&self) -> BTreeSet<&str> {
        self.filter.iter().chain(&self.held_filter).map(String::as_str).collect()
    }

    pub fn table(&self, name: &str) -> Option<(usize, &TableSchema)> {
        self.tables.iter().enumerate().find(|(_, table)| table.name == name)
    }
}
