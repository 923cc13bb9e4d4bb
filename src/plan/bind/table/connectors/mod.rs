//! The values of `'connector'`, and which of our connectors each stands for.

mod console;
mod datagen;
mod filesystem;
mod jdbc;
mod kafka;
mod ours;
mod upsert_kafka;

use super::spelling::{Draft, Spelling};
use super::translation::Translation;
use super::{Table, Takes};
use crate::code;
use crate::connector::{self, Use};
use crate::descriptor::{AT_LEAST_ONCE, DELIVERY, EXACTLY_ONCE};
use crate::syntax::ast::Name;
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::Column;

pub struct Connector {
    name: &'static str,
    /// Our connector for each use that it has.
    pub source: Option<&'static str>,
    pub sink: Option<&'static str>,
    pub lookup: Option<&'static str>,
    pub options: &'static [&'static [Spelling]],
    metadata: &'static [Metadata],
    /// Does what `options` cannot say, such as choosing the format.
    pub finish: fn(&mut Translation, &mut Draft) -> Result<()>,
    pub takes: fn(&Table) -> Takes,
}

/// A key that METADATA columns may name.
pub struct Metadata {
    key: &'static str,
    /// What our connector calls it.
    pub item: &'static str,
    pub column: fn() -> Column,
    is_writable: bool,
}

static ALL: &[&Connector] = &[
    &console::BLACKHOLE,
    &console::PRINT,
    &datagen::DATAGEN,
    &filesystem::FILESYSTEM,
    &jdbc::JDBC,
    &kafka::KAFKA,
    &upsert_kafka::UPSERT_KAFKA,
];

/// What Flink called some options before version 1.11.
const RENAMED: &[(&str, &str)] = &[
    ("connector.type", "connector"),
    ("format.type", "format"),
    ("connector.table", "table-name"),
    ("connector.startup-mode", "scan.startup.mode"),
    ("connector.properties.zookeeper.connect", ""),
    ("connector.version", ""),
    ("connector.property-version", ""),
    ("format.derive-schema", ""),
    ("update-mode", ""),
];

pub fn of(table: &Table) -> Result<&'static Connector> {
    let name = named(table)?;
    let is_ours = connector::definitions().any(|it| it.is_named(name.text.trim()));
    let found = ALL.iter().copied().find(|it| it.name.eq_ignore_ascii_case(name.text.trim()));
    found.or(is_ours.then_some(&ours::OURS)).ok_or_else(|| {
        let names = Vec::from_iter(ALL.iter().map(|connector| connector.name));
        let help = match name.key().trim() {
            "faker" => "'datagen' makes up rows, and computed columns can shape them".into(),
            cdc if cdc.ends_with("-cdc") => {
                "have Debezium write the changes to Kafka, and read them as 'debezium-json'".into()
            }
            _ => format!(
                "there are {}, and stormcql's own, such as TCPServerInput",
                names.join(", ")
            ),
        };
        unsupported(name.span, format!("there is no connector `{name}`")).help(help).suggest(
            &name.text,
            names.into_iter().chain(connector::definitions().map(|it| it.name)),
        )
    })
}

fn named(table: &Table) -> Result<&Name> {
    table.option("connector").ok_or_else(|| {
        let keys = || table.options.iter().map(|option| &option.key);
        let refuse = |span, message| Diagnostic::error(code::PROPERTY_MISSING, span, message);
        let Some(old) = keys().find(|key| key.key() == "connector.type") else {
            let message = format!("`{}` needs the option `connector`", table.name);
            let help = match crate::syntax::nearest("connector", keys().map(|key| &*key.text)) {
                Some(written) => format!("is `{written}` meant to be that?"),
                None => "add WITH ('connector' = '…')".into(),
            };
            return refuse(table.name.span, message).help(help);
        };
        let format = table.option("format.type").map_or("", |name| &name.text);
        let changes = keys().filter_map(|key| match modern(&key.key(), format)? {
            new if new.is_empty() => Some(format!("no `{key}`")),
            new => Some(format!("`{new}` for `{key}`")),
        });
        refuse(old.span, "these options have the names that Flink 1.11 replaced".into())
            .help(format!("write {}", Vec::from_iter(changes).join(", ")))
    })
}

fn modern(key: &str, format: &str) -> Option<String> {
    let renamed = RENAMED.iter().find(|(old, _)| *old == key).map(|(_, new)| new.to_string());
    renamed
        .or_else(|| key.strip_prefix("connector.").map(String::from))
        .or_else(|| key.strip_prefix("format.").map(|rest| format!("{format}.{rest}")))
}

impl Connector {
    /// One that has no use yet, and takes only inserts.
    const fn named(name: &'static str) -> Connector {
        Connector {
            name,
            source: None,
            sink: None,
            lookup: None,
            options: &[],
            metadata: &[],
            finish: |_, _| Ok(()),
            takes: |_| Takes::Inserts,
        }
    }

    /// Whether the table names one of our connectors itself.
    pub fn is_ours(&self) -> bool {
        self.name.is_empty()
    }

    pub fn draft(&self, table: &Table, used_as: Use) -> Result<Draft> {
        let name = named(table)?;
        let (ours, verb) = match used_as {
            _ if self.is_ours() => (Some(name.text.trim()), ""),
            Use::Source => (self.source, "read"),
            Use::Sink => (self.sink, "written"),
            Use::Lookup => (self.lookup, "looked up"),
        };
        ours.map(|ours| Draft::new(ours, name, String::new())).ok_or_else(|| {
            let message =
                format!("`{}` cannot be {verb}, as its connector is `{name}`", table.name);
            unsupported(name.span, message)
        })
    }

    pub fn metadata(&self, key: &Name, used_as: Use) -> Result<&'static Metadata> {
        let refuse = |message| unsupported(key.span, message);
        match self.metadata.iter().find(|it| it.key.eq_ignore_ascii_case(&key.text)) {
            Some(found) if found.is_writable || used_as != Use::Sink => Ok(found),
            Some(_) => Err(refuse(format!("METADATA '{key}' cannot be written"))
                .help("add VIRTUAL, which leaves the column out of an INSERT")),
            None => {
                let keys = Vec::from_iter(self.metadata.iter().map(|it| it.key));
                let mut error =
                    refuse(format!("the connector `{}` has no METADATA '{key}'", self.name));
                error.help = (!keys.is_empty()).then(|| format!("it has {}", keys.join(", ")));
                Err(error.suggest(&key.text, keys))
            }
        }
    }
}

impl Metadata {
    const fn new(key: &'static str, column: fn() -> Column) -> Metadata {
        Metadata { key, item: key, column, is_writable: false }
    }

    const fn writable(self) -> Metadata {
        Metadata { is_writable: true, ..self }
    }
}

const GUARANTEE: &str = "sink.delivery-guarantee";

/// Does what that option asks, or an older one with its values.
fn guarantee(draft: &mut Draft, key: &str) -> Result<()> {
    let choice = draft.choice(key, &["none", AT_LEAST_ONCE, EXACTLY_ONCE])?;
    if let Some((option, choice)) = draft.option(key).zip(choice) {
        draft.set_from(
            &option.key,
            DELIVERY,
            if choice == "none" { AT_LEAST_ONCE } else { choice },
        );
    }
    Ok(())
}
