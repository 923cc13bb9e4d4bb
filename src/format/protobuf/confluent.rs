//! What Confluent adds for Protobuf: the indexes that say which of a schema's messages a record is,
//! and a subject for each import.

use std::collections::HashMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::{FileDescriptor, MessageDescriptor};
use serde_json::{Value as Json, json};

use super::built_in::is_built_in;
use super::wire::MAX_DEPTH;
use crate::format::registry::{MAGIC, Registry, context_of};
use crate::value::varint;

/// Takes the indexes off the front. Their count comes first, and none stands for the first message.
pub fn take_indexes(bytes: &mut &[u8]) -> Result<Vec<usize>, String> {
    let mut next = || usize::try_from(varint::unzigzag(varint::take(bytes).ok()??)).ok();
    let indexes = match next() {
        Some(0) => Some(vec![0]),
        Some(count @ ..=MAX_DEPTH) => (0..count).map(|_| next()).collect(),
        _ => None,
    };
    indexes.ok_or("its schema's id is not followed by message indexes".into())
}

/// Whether indexes count the nested messages that stand for maps' entries. They count what a
/// schema's text spells out: a descriptor has those messages, and `map<…>` hides them.
pub fn counts_entries(text: &str) -> bool {
    !text.match_indices('<').any(|(at, _)| text[..at].trim_end().ends_with("map"))
}

pub fn message_at(
    file: &FileDescriptor,
    indexes: &[usize],
    counts_entries: bool,
) -> Result<MessageDescriptor, String> {
    let found = indexes.split_first().and_then(|(first, rest)| {
        let top = file.messages().nth(*first)?;
        rest.iter().try_fold(top, |parent, index| {
            parent.child_messages().filter(|it| counts_entries || !it.is_map_entry()).nth(*index)
        })
    });
    found.ok_or_else(|| format!("its schema has no message at the indexes {indexes:?}"))
}

fn indexes_of(message: &MessageDescriptor) -> Vec<usize> {
    let (mut indexes, place) = match message.parent_message() {
        Some(parent) => {
            (indexes_of(&parent), parent.child_messages().position(|it| it == *message))
        }
        None => (Vec::new(), message.parent_file().messages().position(|it| it == *message)),
    };
    indexes.extend(place);
    indexes
}

/// Registers a message's file, and gives what its records start with.
pub fn register(
    registry: &mut Registry,
    subject: &str,
    message: &MessageDescriptor,
) -> Result<Vec<u8>> {
    let context = context_of(subject).unwrap_or("");
    let schema = with_imports(registry, &message.parent_file(), context, &mut HashMap::new())?;
    let mut prefix = vec![MAGIC];
    prefix.extend(registry.register(subject, &schema)?.to_be_bytes());
    let indexes = Some(indexes_of(message)).filter(|it| *it != [0]).unwrap_or_default();
    for number in [indexes.len()].into_iter().chain(indexes) {
        varint::put(varint::zigzag(number as i64), &mut prefix);
    }
    Ok(prefix)
}

/// The request that registers a file. Its imports are registered first, each under its own name.
fn with_imports(
    registry: &mut Registry,
    file: &FileDescriptor,
    context: &str,
    versions: &mut HashMap<String, i64>,
) -> Result<Json> {
    let mut references = Vec::new();
    for import in file.dependencies().filter(|import| !is_built_in(import.name())) {
        let name = import.name();
        if !versions.contains_key(name) {
            let schema = with_imports(registry, &import, context, versions)?;
            let version = registry.register_version(&format!("{context}{name}"), &schema)?;
            versions.insert(name.into(), version);
        }
        references.push(json!({"name": name, "subject": name, "version": versions[name]}));
    }
    let schema = BASE64_STANDARD.encode(file.encode_to_vec());
    Ok(json!({"schemaType": "PROTOBUF", "schema": schema, "references": references}))
}
