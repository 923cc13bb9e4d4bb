//! `protobuf`: ProtobufSerDe, which reads a `.proto` file where Flink loads a generated class.

use super::Format;
use crate::plan::bind::table::spelling::{Draft, Spelling};
use crate::plan::bind::table::translation::Translation;
use crate::syntax::{Result, unsupported};

const CLASS: &str = "message-class-name";

const OPTIONS: &[Spelling] = &[
    Spelling::read(CLASS),
    // A record that does not parse is rejected either way.
    Spelling::read("ignore-parse-errors"),
    Spelling::only(
        "read-default-values",
        "false",
        "an absent optional field is NULL: use COALESCE",
    )
    .in_reading(),
    Spelling::only("write-null-string-literal", "", "a NULL in an ARRAY or MAP rejects its row")
        .in_writing(),
];

pub static PROTOBUF: Format =
    Format { options: &[OPTIONS], finish, ..Format::new("protobuf", "ProtobufSerDe") };

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    let Some(class) = draft.option(CLASS) else { return Ok(()) };
    let is_given =
        |ours: &&str| translation.table.option(&format!("{}{ours}", draft.prefix)).is_some();
    if !["protoFile", "schema", "descriptorSet", "registry.url"].iter().any(is_given) {
        let message = "a generated class cannot describe a message here";
        let help = format!(
            "add '{}protoFile' = 'FILE.proto', the file that it was made from",
            draft.prefix
        );
        return Err(unsupported(class.key.span, message).help(help));
    }
    let message = class.value.text.rsplit(['.', '$']).next().unwrap_or_default();
    draft.set_from(&class.key, "message", message);
    Ok(())
}
