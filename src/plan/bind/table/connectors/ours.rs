//! A table that names one of our connectors, whose options are that connector's properties.

use super::{Connector, filesystem};
use crate::connector;
use crate::plan::bind::table::spelling::{Draft, Spelling};
use crate::plan::bind::table::translation::Translation;
use crate::plan::bind::table::{Table, Takes, formats};
use crate::properties::Configured;
use crate::syntax::{Result, unsupported};

pub static OURS: Connector =
    Connector { options: &[&[Spelling::read("format")]], finish, takes, ..Connector::named("") };

fn takes(table: &Table) -> Takes {
    let name = table.option("connector").map_or("", |name| name.text.trim());
    match name.eq_ignore_ascii_case(connector::STORM_TUPLES) && !table.key.is_empty() {
        true => Takes::Upserts,
        false => formats::takes(table.option("format")),
    }
}

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    if translation.used_as == connector::Use::Lookup {
        let message = "only a `jdbc` or `filesystem` table can be looked up";
        return Err(unsupported(draft.chosen_by.span, message));
    } else if draft.name.to_lowercase().starts_with("file") {
        filesystem::partition(translation, draft);
    }
    let is_typed = connector::traits(&Configured::new(&draft.name, &[])).typed
        || draft.name.eq_ignore_ascii_case("RandomGen");
    match draft.option("format") {
        Some(format) => translation.serde = Some(translation.format(&format.value, "")?),
        None if is_typed => {}
        None => return Err(translation.missing(draft, "format")),
    }
    Ok(())
}
