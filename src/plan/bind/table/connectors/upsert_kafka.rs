//! `upsert-kafka`: KafkaInput and KafkaOutput, where a message replaces the row of its key, and a
//! tombstone deletes it.

use super::{Connector, kafka};
use crate::code;
use crate::connector::Use;
use crate::plan::bind::table::Takes;
use crate::plan::bind::table::spelling::{Draft, Spelling, must_be};
use crate::plan::bind::table::translation::Translation;
use crate::syntax::{Diagnostic, Result};

const OPTIONS: &[Spelling] = &[
    Spelling::tuning("sink.buffer-flush.").in_writing(),
    Spelling::lacking("key.fields", "the message's key is the table's PRIMARY KEY"),
    Spelling::only("scan.startup.mode", "earliest-offset", "the table is all that the topic holds"),
];

pub static UPSERT_KAFKA: Connector = Connector {
    source: Some("KafkaInput"),
    sink: Some("KafkaOutput"),
    options: &[kafka::SHARED, OPTIONS],
    metadata: kafka::METADATA,
    finish,
    takes: |_| Takes::Upserts,
    ..Connector::named("upsert-kafka")
};

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    let table = translation.table;
    if table.key.is_empty() {
        let message = format!("`{}` needs a PRIMARY KEY, which is its messages' key", table.name);
        return Err(Diagnostic::error(code::PROPERTY_MISSING, draft.chosen_by.span, message)
            .help("add PRIMARY KEY (…) NOT ENFORCED"));
    }
    let required = |key| draft.option(key).ok_or_else(|| translation.missing(draft, key));
    let (_, format) = (required("key.format")?, required("value.format")?);
    translation.serde = Some(translation.format(&format.value, "value.")?);
    if std::mem::replace(&mut translation.changes, true) {
        return Err(must_be(&format, "a format of plain rows")
            .help("for a format of changes, use 'connector' = 'kafka'"));
    }
    kafka::key(translation, draft, &table.key)?;
    if translation.used_as == Use::Source {
        draft.set("startFrom", "earliest");
    }
    kafka::connect(translation, draft)
}
