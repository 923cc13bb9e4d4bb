//! The properties of ProtobufSerDe.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use prost_reflect::MessageDescriptor;

use super::binding::Binding;
use super::schema::Schema;
use crate::code;
use crate::format::{COMMON, Direction, SerDe, registry};
use crate::properties::{Definition, Kind, Property, Review, Values};
use crate::value::Column;

const COMPILED: &str = "descriptorSet";
pub const NO_SCHEMA: &str = "ProtobufSerDe needs `protoFile`, or for reading `registry.url`";

pub static PROTOBUF: SerDe = SerDe {
    definition: Definition {
        name: "ProtobufSerDe",
        class: None,
        prefix: "serde.protobufserde.",
        properties: &[
            &[
                Property::new("protoFile", Kind::Text),
                Property::new("schema", Kind::Text),
                Property::new("importPath", Kind::Text),
                Property::new("message", Kind::Text),
                Property::new(COMPILED, Kind::Text),
            ],
            registry::PROPERTIES,
            COMMON,
        ],
    },
    check,
};

fn check(review: &mut Review, direction: Direction, columns: &[Column]) {
    let values = review.values();
    let sources = ["protoFile", "schema", "importPath", COMPILED];
    if let Some(key) = sources.into_iter().find(|key| values.is_deferred(key)) {
        let why =
            format!("the schema is compiled with the script, so `{key}` cannot be ${{env:…}}");
        review.error(code::UNSUPPORTED, key, why).help = Some("use ${conf:…} and --param".into());
        return;
    }
    let key = if values.is_set("protoFile") { "protoFile" } else { "schema" };
    let schema = match compile(&values).or_else(|| values.text(COMPILED).map(Schema::of_stored)) {
        Some(Ok(schema)) => schema,
        None if direction == Direction::Input && values.is_set("registry.url") => return,
        None => {
            review.error(code::PROPERTY_MISSING, "", NO_SCHEMA);
            return;
        }
        Some(Err(why)) => {
            let path = values.text("protoFile");
            let is_missing = path.is_some_and(|path| !Path::new(path).exists());
            let help = (why.contains("import") && why.contains("not found"))
                .then(|| "list the folders that imports start from in `importPath`".into());
            let message = format!("cannot compile {}: {why}", path.unwrap_or("the schema"));
            let code = if is_missing { code::FILE_NOT_FOUND } else { code::PROPERTY_TYPE };
            review.error(code, key, message).help = help;
            return;
        }
    };
    let is_checked = !values.is_deferred("message") && !columns.is_empty();
    let message = schema.message(values.text("message"));
    // The descriptor carries the schema, so that no worker needs the files.
    review.set(COMPILED, schema.stored());
    let bound = message.and_then(|message| match direction {
        Direction::Input => Binding::for_reading(&message, columns),
        Direction::Output => Binding::for_writing(&message, columns),
    });
    match bound {
        _ if !is_checked => {}
        Ok(binding) => binding.lacking().into_iter().for_each(|why| _ = review.warn(key, why)),
        Err(why) => _ = review.error(code::PROPERTY_TYPE, key, unusable(why).to_string()),
    }
}

fn compile(values: &Values) -> Option<Result<Schema, String>> {
    let folders = values.text("importPath").unwrap_or("").split(',').map(str::trim);
    let folders: Vec<_> = folders.filter(|it| !it.is_empty()).map(PathBuf::from).collect();
    match values.text("protoFile") {
        Some(path) => Some(Schema::of_file(Path::new(path), &folders)),
        None => Some(Schema::of_text(values.text("schema")?, Vec::new(), &folders)),
    }
}

pub fn unusable(why: String) -> anyhow::Error {
    anyhow!("the Protobuf schema cannot be used: {why}")
}

/// The user's own message, if a schema was given.
pub fn own_message(values: &Values) -> Result<Option<MessageDescriptor>> {
    let schema = values.text(COMPILED).map(Schema::of_stored).or_else(|| compile(values));
    schema.map(|schema| schema?.message(values.text("message"))).transpose().map_err(unusable)
}
