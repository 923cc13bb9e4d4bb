//! LIKE: what a table takes from another.

use super::declare::Declaration;
use super::{Field, Origin, Table};
use crate::code;
use crate::syntax::ast::{Like, Name};
use crate::syntax::{Diagnostic, Result, Span};

const PARTS: [&str; 8] = [
    "all",
    "constraints",
    "distribution",
    "generated",
    "metadata",
    "options",
    "partitions",
    "watermarks",
];

#[derive(Clone, Copy, PartialEq)]
enum Merge {
    /// It is an error for both tables to have the same thing.
    Including,
    Excluding,
    Overwriting,
}

impl Merge {
    fn of(like: &Like, part: &str) -> Merge {
        let named = |part: &str| like.options.iter().rfind(|(_, it)| it.key() == part);
        match named(part).or_else(|| named("all")).map(|(how, _)| how.key()).as_deref() {
            Some("excluding") => Merge::Excluding,
            Some("overwriting") => Merge::Overwriting,
            None if part == "options" => Merge::Overwriting,
            _ => Merge::Including,
        }
    }
}

impl Declaration {
    pub fn inherit(&mut self, base: &Table, like: &Like) -> Result<()> {
        if let Some((_, part)) = like.options.iter().find(|(_, it)| !PARTS.contains(&&*it.key())) {
            let error = Diagnostic::error(code::SYNTAX, part.span, format!("LIKE has no `{part}`"));
            return Err(error.help(format!("it has {}", PARTS.join(", ").to_uppercase())));
        }
        // Whether the base's is taken. `own` is where this table has the same thing.
        let takes = |part: &str, what: &str, own: Option<Span>| match (Merge::of(like, part), own) {
            (Merge::Including, Some(span)) => {
                let message = format!("`{}` has {what} too", base.name);
                let help = format!("write LIKE {} (EXCLUDING {})", base.name, part.to_uppercase());
                let can_overwrite = !matches!(part, "constraints" | "partitions");
                let help =
                    if can_overwrite { help.replace("EXCLUDING", "OVERWRITING") } else { help };
                Err(Diagnostic::error(code::DEFINED_TWICE, span, message).help(help))
            }
            (merge, own) => Ok(merge != Merge::Excluding && own.is_none()),
        };
        let mut fields = Vec::new();
        for field in &base.fields {
            let same = self.fields.iter().position(|own| own.name.key() == field.name.key());
            let own = same.map(|place| self.fields[place].name.span);
            let what = format!("a column `{}`", field.name);
            let part = match (&field.origin, own) {
                (Origin::Computed { .. }, _) => "generated",
                (Origin::Metadata { .. }, _) => "metadata",
                (Origin::Physical { .. }, Some(span)) => {
                    let message = format!("`{}` has {what} too", base.name);
                    let error = Diagnostic::error(code::AMBIGUOUS_COLUMN, span, message);
                    return Err(
                        error.help("LIKE takes every physical column, so leave it out here")
                    );
                }
                (Origin::Physical { .. }, None) => {
                    fields.push(field.clone());
                    continue;
                }
            };
            if takes(part, &what, own)? {
                fields.push(field.clone());
            } else if Merge::of(like, part) == Merge::Overwriting {
                fields.extend(same.map(|place| self.fields.remove(place)));
            }
        }
        self.fields.splice(..0, fields);

        if let Some(time) = &base.event_time
            && takes("watermarks", "a WATERMARK", self.watermark.as_ref().map(|it| it.span))?
        {
            self.watermark = Some(time.written.clone());
        }
        for (part, what, theirs, own) in [
            ("constraints", "a PRIMARY KEY", &base.key, &mut self.key),
            ("partitions", "PARTITIONED BY", &base.partitioned_by, &mut self.partitioned_by),
        ] {
            if !theirs.is_empty() && takes(part, what, own.first().map(|name| name.span))? {
                *own = names(&base.fields, theirs);
            }
        }
        for option in base.options.iter().rev() {
            let own = self.options.iter().find(|own| own.key.key() == option.key.key());
            let what = format!("the option `{}`", option.key);
            if takes("options", &what, own.map(|own| own.key.span))? {
                self.options.insert(0, option.clone());
            }
        }
        Ok(())
    }
}

fn names(fields: &[Field], places: &[usize]) -> Vec<Name> {
    places.iter().map(|place| fields[*place].name.clone()).collect()
}
