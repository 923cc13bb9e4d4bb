//! FileInput and FileOutput.

mod claim;
mod doubles;
mod folders;
mod foreign;
mod gzip;
mod input;
mod ledger;
mod listing;
mod lookup;
mod metadata;
mod opened;
mod output;
mod path;
mod readers;
mod remote;
mod resume;
mod rotation;
#[cfg(test)]
mod tests;
mod tracked;
mod unpack;
mod walk;

pub use folders::{FOLDER_ITEM, Folder};
pub use input::open as open_input;
pub use lookup::FileLookup;
pub use output::open as open_output;
pub use path::{has_relative_path, open_sample};
pub use unpack::{unpacked, unpacked_file};

use super::{Connector, Role, SOURCE_PROPERTIES, Traits, Use};
use crate::code;
use crate::format::fit::find_column;
use crate::properties::{Definition, Kind, Property, whole_match};
use crate::value::{Column, TimePattern, Zone};

const PATH: Property = Property::new("path", Kind::Text).required();
const NULL_FOLDER: Property = Property::new("nullFolder", Kind::Text);

const READING: &[Property] = &[
    PATH,
    Property::new("recursive", Kind::Bool),
    Property::new("pathPattern", Kind::Checked(|pattern| whole_match(pattern).map(drop))),
    NULL_FOLDER,
];

const FOLLOWING: &[Property] =
    &[Property::new("follow", Kind::Bool), Property::new("listInterval", Kind::Duration)];

pub static INPUT: Connector = Connector {
    metadata: &[
        FOLDER_ITEM,
        metadata::ITEMS[0],
        metadata::ITEMS[1],
        metadata::ITEMS[2],
        metadata::ITEMS[3],
    ],
    check: path::check,
    traits: |values| Traits {
        rewinds: true,
        finite: !values.flag("follow") && !values.is_deferred("follow"),
        ..Traits::default()
    },
    ..Connector::new(
        Use::Source,
        Definition {
            name: "FileInput",
            class: None,
            prefix: "operator.fileinput.",
            properties: &[READING, FOLLOWING, SOURCE_PROPERTIES],
        },
    )
};

pub static LOOKUP: Connector = Connector {
    check: |review, role| match role {
        Role::Lookup { is_table: true } => path::check(review, role),
        _ => {
            review.error(code::WRONG_ROLE, "", "FileDataSource runs no QUERY").help =
                Some("declare a `filesystem` table, and join it FOR SYSTEM_TIME AS OF".into());
        }
    },
    ..Connector::new(
        Use::Lookup,
        Definition {
            name: "FileDataSource",
            class: None,
            prefix: "datasource.file.",
            properties: &[READING, &[Property::new("cacheTtl", Kind::Duration)]],
        },
    )
};

pub static OUTPUT: Connector = Connector {
    check: output::check,
    traits: output::traits,
    ..Connector::new(
        Use::Sink,
        Definition {
            name: "FileOutput",
            class: None,
            prefix: "operator.fileoutput.",
            properties: &[&[
                PATH,
                Property::new("rollSize", Kind::Size(1 << 50)).default("128 MiB"),
                Property::new("rollInterval", Kind::Duration).default("60 s"),
                Property::new("partitionBy", Kind::Text),
                Property::new("maxOpenParts", Kind::Int(1, 10_000)).default("64"),
                Property::new("compression", Kind::Choice(&["none", "gzip", "zstd"])),
                NULL_FOLDER,
                Property::new("successAfter", Kind::Duration),
                Property::new("successFrom", Kind::Choice(&["rows", "folder", "clock"]))
                    .default("rows"),
                Property::new("folderTime", Kind::Text),
                Property::new(
                    "folderTimeFormat",
                    Kind::Checked(|it| TimePattern::new(it).map(drop)),
                ),
                Property::new("folderTimeZone", Kind::Checked(|it| Zone::named(it).map(drop))),
            ]],
        },
    )
};

/// The columns that a SINK clause, which is yet to be checked, would put in folders' names.
pub fn folder_columns(sink: &str, written: &[(String, String)], columns: &[Column]) -> Vec<usize> {
    let keys = ["partitionBy", "operator.fileoutput.partitionBy"];
    let list = written.iter().rfind(|(key, _)| keys.iter().any(|it| it.eq_ignore_ascii_case(key)));
    let list = list.filter(|_| OUTPUT.definition.is_named(sink));
    let names = list.into_iter().flat_map(|(_, names)| names.split(','));
    names.filter_map(|name| find_column(columns, name).ok()).collect()
}
