//! Shows a case the rows of inner streams and views, by adding an output for each to its script.

use anyhow::{Result, bail};

use super::case::Case;
use crate::cli::script::{Refusal, is_descriptor};
use crate::code;
use crate::descriptor::{Component, ComponentKind, Descriptor};
use crate::syntax::ast::Dialect;

/// An added output is named after its stream, with this before it. A case cannot name a stream
/// that has a space in its name, so no script that is tested has one like it.
pub const PREFIX: &str = "watched ";

/// The application with an output for each inner stream that the case watches or expects rows of.
/// `plain` is what `compile` made of `script` as it is.
pub fn with_outputs(
    case: &Case,
    (script, dialect): (&str, Dialect),
    plain: Descriptor,
    compile: impl Fn(&str) -> Result<Descriptor, Refusal>,
) -> Result<Descriptor> {
    let expected = case.steps.iter().flat_map(|step| &step.expected.records);
    let named = case.watched.iter().map(|name| (name, true));
    let (mut script, mut descriptor, mut tried) = (script.to_owned(), plain, Vec::new());
    let mut added = Vec::new();
    for (name, is_watched) in named.chain(expected.map(|(name, _)| (name, false))) {
        let key = name.to_lowercase();
        if tried.contains(&key) || descriptor.sinks().any(|(sink, _)| sink.to_lowercase() == key) {
            continue;
        }
        tried.push(key);
        let quoted = name.replace('`', "``");
        let longer = match dialect {
            Dialect::Sql => format!("{script}\n;\nSELECT * FROM `{quoted}`;"),
            Dialect::Cql => format!(
                "{script}\n;\nCREATE OUTPUT STREAM `{PREFIX}{quoted}` SERDE CsvSerDe SINK ConsoleOutput PARALLEL 1;\n\
             INSERT INTO `{PREFIX}{quoted}` SELECT * FROM `{quoted}` PARALLEL 1;"
            ),
        };
        match (!is_descriptor(&script)).then(|| compile(&longer)) {
            Some(Ok(watching)) => {
                let is_new = |sink: &&str| descriptor.sinks().all(|(it, _)| it != *sink);
                let sink = watching.sinks().map(|(sink, _)| sink).find(is_new);
                added.extend(sink.map(|sink| (sink.to_string(), format!("{PREFIX}{name}"))));
                (script, descriptor) = (longer, watching)
            }
            Some(Err(refusal)) if refusal.code != code::UNKNOWN_STREAM => {
                bail!("{name} cannot be watched:\n{refusal}")
            }
            Some(Err(_)) if is_watched => {
                bail!("there is no stream, table or view {name} to watch")
            }
            None if is_watched => {
                bail!("a descriptor has no inner streams to watch; use its script")
            }
            // The step that expects its rows fails, and `--bless` can mend it.
            _ => {}
        }
    }
    rename(&mut descriptor.components, &added);
    Ok(descriptor)
}

/// Gives sinks other names, as a bare SELECT cannot choose its own.
fn rename(components: &mut [Component], names: &[(String, String)]) {
    for component in components {
        rename(&mut component.chained, names);
        if let ComponentKind::Sink { stream, .. } = &mut component.kind
            && let Some((_, name)) = names.iter().find(|(old, _)| old == stream)
        {
            stream.clone_from(name);
        }
    }
}
