//! What one of Flink's options means here, and the clause that a table's options add up to.

use crate::code;
use crate::connector::Use;
use crate::properties::{Configured, Problem, Written, env_references, mask, strip_prefix};
use crate::syntax::ast::{Name, Property};
use crate::syntax::{Diagnostic, Result, Severity, Span, unsupported};

#[derive(Clone, Copy)]
pub struct Spelling {
    /// One that ends in a dot stands for every key that starts so.
    pub key: &'static str,
    meaning: Meaning,
    /// In any other use of the table, it has no effect.
    uses: &'static [Use],
}

/// Gives our value for Flink's, or else what the value must be.
type Conversion = fn(&str) -> std::result::Result<String, &'static str>;

#[derive(Clone, Copy)]
enum Meaning {
    Same(&'static str),
    Converted(&'static str, Conversion),
    Read,
    Tuning,
    /// The value that asks for nothing, and what to do instead of any other.
    Lacking(Option<&'static str>, &'static str),
}

impl Spelling {
    const fn new(key: &'static str, meaning: Meaning) -> Spelling {
        Spelling { key, meaning, uses: &[Use::Source, Use::Sink, Use::Lookup] }
    }

    /// Our property `ours` takes the same values.
    pub const fn same(key: &'static str, ours: &'static str) -> Spelling {
        Spelling::new(key, Meaning::Same(ours))
    }

    pub const fn converted(key: &'static str, ours: &'static str, how: Conversion) -> Spelling {
        Spelling::new(key, Meaning::Converted(ours, how))
    }

    /// Code reads it through `Draft::option`, if it needs it at all.
    pub const fn read(key: &'static str) -> Spelling {
        Spelling::new(key, Meaning::Read)
    }

    /// It changes no result, so it is ignored with a warning.
    pub const fn tuning(key: &'static str) -> Spelling {
        Spelling::new(key, Meaning::Tuning)
    }

    /// It would change results, so it is refused.
    pub const fn lacking(key: &'static str, remedy: &'static str) -> Spelling {
        Spelling::new(key, Meaning::Lacking(None, remedy))
    }

    /// As `lacking`, but for the one value that means what we do.
    pub const fn only(key: &'static str, value: &'static str, remedy: &'static str) -> Spelling {
        Spelling::new(key, Meaning::Lacking(Some(value), remedy))
    }

    pub const fn in_scans(self) -> Spelling {
        Spelling { uses: &[Use::Source], ..self }
    }

    pub const fn in_lookups(self) -> Spelling {
        Spelling { uses: &[Use::Lookup], ..self }
    }

    pub const fn in_reading(self) -> Spelling {
        Spelling { uses: &[Use::Source, Use::Lookup], ..self }
    }

    pub const fn in_writing(self) -> Spelling {
        Spelling { uses: &[Use::Sink], ..self }
    }

    /// What follows this spelling in `key`, if it is this one's.
    pub fn rest<'a>(&self, key: &'a str) -> Option<&'a str> {
        strip_prefix(key, self.key).filter(|rest| rest.is_empty() != self.key.ends_with('.'))
    }

    /// Puts an option into the draft. Gives the warning that it deserves, if any.
    pub fn apply(
        &self,
        option: &Property,
        used_as: Use,
        draft: &mut Draft,
    ) -> Result<Option<Diagnostic>> {
        let Property { key, value } = option;
        let rest = &key.text[draft.prefix.len() + self.key.len()..];
        match self.meaning {
            _ if !self.uses.contains(&used_as) => {}
            Meaning::Same(ours) => draft.set_from(key, &format!("{ours}{rest}"), &value.text),
            // The connector checks such a value when it opens.
            Meaning::Converted(ours, _) if !env_references(&value.text).is_empty() => {
                draft.set_from(key, ours, &value.text)
            }
            Meaning::Converted(ours, convert) => {
                draft.set_from(key, ours, convert(&value.text).map_err(|it| must_be(option, it))?)
            }
            Meaning::Read => draft.read.push((self.key, option.clone())),
            Meaning::Tuning => {
                let message = format!("`{key}` only tunes Flink, so it is ignored");
                return Ok(Some(Diagnostic::warning(key.span, message)));
            }
            Meaning::Lacking(Some(only), _) if value.text.trim().eq_ignore_ascii_case(only) => {}
            Meaning::Lacking(Some(only), remedy) => {
                let message = format!("`{key}` can only be '{only}' here");
                return Err(unsupported(value.span, message).help(remedy));
            }
            Meaning::Lacking(None, remedy) => {
                let message = format!("`{key}` is not supported");
                return Err(unsupported(key.span, message).help(remedy));
            }
        }
        Ok(None)
    }
}

pub fn must_be(Property { key, value }: &Property, what: &str) -> Diagnostic {
    let message = format!("`{key}` must be {what}, not '{}'", mask(&key.text, &value.text));
    let error = Diagnostic::error(code::PROPERTY_TYPE, value.span, message);
    match env_references(&value.text).is_empty() {
        true => error,
        false => error.help("the compiler needs this value, so use ${conf:…} and --set for it"),
    }
}

/// A SOURCE, SINK or SERDE clause in the making.
pub struct Draft {
    /// That of our connector or SerDe.
    pub name: String,
    /// The option's value that chose it.
    pub chosen_by: Name,
    /// What its options' keys start with, such as `key.json.`.
    pub prefix: String,
    pub properties: Vec<(String, String)>,
    /// For each property, the key of the option that gave it.
    origins: Vec<Option<Name>>,
    read: Vec<(&'static str, Property)>,
}

impl Draft {
    pub fn new(name: &str, chosen_by: &Name, prefix: String) -> Draft {
        let (properties, origins, read) = Default::default();
        Draft { name: name.into(), chosen_by: chosen_by.clone(), prefix, properties, origins, read }
    }

    /// The option of a `Spelling::read`.
    pub fn option(&self, key: &str) -> Option<Property> {
        self.read.iter().find(|(spelt, _)| *spelt == key).map(|(_, option)| option.clone())
    }

    /// The value of such an option, as `choices` spells it.
    pub fn choice(&self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(option) = self.option(key) else { return Ok(None) };
        let found = choices.iter().find(|it| it.eq_ignore_ascii_case(option.value.text.trim()));
        let listed = || format!("one of {}", choices.join(", "));
        found.map(|choice| Some(*choice)).ok_or_else(|| must_be(&option, &listed()))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.choice(key, &["true", "false"])?.map(|word| word == "true"))
    }

    /// The value of one of our properties.
    pub fn get(&self, ours: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key == ours).map(|(_, value)| &**value)
    }

    pub fn set(&mut self, ours: &str, value: impl Into<String>) {
        self.put(ours, value.into(), None);
    }

    /// As `set`, so that a message about the property names and points at the option `origin`.
    pub fn set_from(&mut self, origin: &Name, ours: &str, value: impl Into<String>) {
        self.put(ours, value.into(), Some(origin.clone()));
    }

    fn put(&mut self, ours: &str, value: String, origin: Option<Name>) {
        if let Some(place) =
            self.properties.iter().position(|(key, _)| key.eq_ignore_ascii_case(ours))
        {
            self.properties.remove(place);
            self.origins.remove(place);
        }
        self.properties.push((ours.into(), value));
        self.origins.push(origin);
    }

    /// Takes the properties of another, each after `prefix`.
    pub fn embed(&mut self, prefix: &str, inner: Draft) {
        for ((key, value), origin) in inner.properties.into_iter().zip(inner.origins) {
            self.put(&format!("{prefix}{key}"), value, origin);
        }
    }

    /// Has `configure` check it, and tells of its problems in the table's own words.
    pub fn configure(
        &self,
        remarks: &mut Vec<Diagnostic>,
        configure: impl FnOnce(&Written) -> (Configured, Vec<Problem>),
    ) -> Result<Configured> {
        // A SET of a long key is for streams: it must not change what a Flink option means.
        let (name, properties, settings) = (&self.name, &self.properties, &Default::default());
        let (configured, problems) = configure(&Written { name, properties, settings });
        for Problem { code, property, message, help } in problems {
            let origin = property.and_then(|index| self.origins.get(index)?.as_ref());
            let span: Span = origin.unwrap_or(&self.chosen_by).span;
            let diagnostic = Diagnostic {
                severity: code.map_or(Severity::Warning, Severity::Error),
                span: Some(span),
                message: self.reworded(message),
                help: help.map(|help| self.reworded(help)),
            };
            match code {
                Some(_) => return Err(diagnostic),
                None => remarks.push(diagnostic),
            }
        }
        Ok(configured)
    }

    fn reworded(&self, mut text: String) -> String {
        for ((ours, _), origin) in self.properties.iter().zip(&self.origins) {
            let Some(theirs) = origin else { continue };
            if ours.starts_with("kafka.") {
                text = text.replace(ours, &theirs.text);
            }
            // An embedded SerDe speaks of its properties without their prefix.
            for ours in [ours, ours.strip_prefix("key.").unwrap_or(ours)] {
                text = text.replace(&format!("`{ours}`"), &format!("`{theirs}`"));
            }
        }
        text = text.replace(
            "kafka.ssl.ca.location = \"ca.pem\"",
            "'properties.ssl.ca.location' = 'ca.pem'",
        );
        if let Some((_, key)) = text.split_once("add PROPERTIES (") {
            return format!("add '{}{}' = '…'", self.prefix, key.split(' ').next().unwrap_or(key));
        }
        match self.name.eq_ignore_ascii_case(&self.chosen_by.text) {
            true => text,
            false => text.replace(&self.name, &format!("`{}`", self.chosen_by)),
        }
    }
}
