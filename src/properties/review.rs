//! Checking what a script wrote against a table of properties.

use std::collections::BTreeMap;

use super::table::strip_prefix;
use super::{
    Configured, Definition, Kind, Problem, Property, Values, Written, env_references, holds_secret,
    mask,
};
use crate::code;

/// One clause under review. A connector or SerDe adds what its table cannot express.
pub struct Review {
    definition: &'static Definition,
    configured: Configured,
    /// The index of the written property that gave each key its value.
    places: BTreeMap<String, usize>,
    problems: Vec<Problem>,
}

impl Review {
    pub fn new(definition: &'static Definition, written: &Written) -> Review {
        let mut review = Review {
            definition,
            configured: Configured::new(definition.name, &[]),
            places: BTreeMap::new(),
            problems: Vec::new(),
        };
        review.inherit(written.settings);
        for (index, (key, value)) in written.properties.iter().enumerate() {
            review.take(index, key, value);
        }
        for (key, value) in review.configured.properties.clone() {
            if let Some((property, _)) = definition.find(&key) {
                review.check(property, &key, &value);
            }
        }
        for Property { key, .. } in definition.all().filter(|property| property.required) {
            if !review.values().is_set(key) {
                let message = format!("{} needs the property `{key}`", definition.name);
                review.error(code::PROPERTY_MISSING, key, message).help =
                    Some(format!("add PROPERTIES ({key} = \"…\")"));
            }
        }
        review
    }

    fn inherit(&mut self, settings: &BTreeMap<String, String>) {
        // The application's own settings, such as its zone, reach a stream by another way.
        let defaults = settings.iter().filter(|(key, _)| !key.starts_with("streaming."));
        for (key, value) in defaults.filter(|(key, _)| self.definition.has_long_key(key)) {
            if let Some((_, key)) = self.definition.find(key) {
                self.configured.properties.insert(key, value.clone());
            }
        }
    }

    fn take(&mut self, index: usize, written: &str, value: &str) {
        let Some((_, key)) = self.definition.find(written) else {
            let keys = self
                .definition
                .all()
                .filter(|property| !matches!(property.kind, Kind::Unused | Kind::Obsolete(_)));
            let keys: Vec<_> = keys.map(|property| property.key).collect();
            let short = strip_prefix(written, self.definition.prefix).unwrap_or(written);
            self.problems.push(Problem {
                code: None,
                property: Some(index),
                message: format!("{} has no property `{written}`", self.definition.name),
                help: Some(suggest(short, &keys)),
            });
            return;
        };
        if self.places.insert(key.clone(), index).is_some() {
            self.warn(&key, format!("`{key}` is given twice, and only this value counts"));
        }
        self.configured.properties.insert(key, value.into());
    }

    fn check(&mut self, property: &Property, key: &str, value: &str) {
        if holds_secret(key, value) {
            let message =
                format!("`{key}` holds a password, which will show in the descriptor and the jar");
            self.warn(key, message).help =
                Some("write ${env:NAME} in its place, and set that variable".into());
        }
        if let Kind::Obsolete(instead) = property.kind {
            self.warn(key, format!("`{key}` no longer applies")).help = Some(instead.into());
        }
        if matches!(property.kind, Kind::Unused | Kind::Obsolete(_)) {
            self.configured.properties.remove(key);
        } else if !env_references(value).is_empty() {
            // `Definition::open` checks it.
        } else if let Err((code, mut message)) = property.check(value) {
            if !matches!(property.kind, Kind::Checked(_) | Kind::Text) {
                message += &format!(", not \"{}\"", mask(key, value));
            }
            let inherited = !self.places.contains_key(key);
            self.error(code, key, message).help =
                inherited.then(|| "the value comes from a SET of its long key".into());
        } else if matches!(property.kind, Kind::Duration) && matches!(value.parse(), Ok(1..100)) {
            self.warn(key, format!("`{key}` has no unit, so it is {value} milliseconds")).help =
                Some(format!("write \"{value} s\" or \"{value} ms\""));
        }
    }

    pub fn configured(&self) -> &Configured {
        &self.configured
    }

    pub fn values(&self) -> Values<'_> {
        self.definition.known(&self.configured)
    }

    /// Gives a property a value that was worked out from others.
    pub fn set(&mut self, key: &str, value: String) {
        self.configured.properties.insert(key.into(), value);
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.code.is_some())
    }

    /// Refuses the clause, at that key if it was written and else at the name.
    pub fn error(&mut self, code: u16, key: &str, message: impl Into<String>) -> &mut Problem {
        let problem = self.warn(key, message);
        problem.code = Some(code);
        problem
    }

    pub fn warn(&mut self, key: &str, message: impl Into<String>) -> &mut Problem {
        let property = self.places.get(key).copied();
        self.problems.push_mut(Problem {
            code: None,
            property,
            message: message.into(),
            help: None,
        })
    }

    pub fn finish(self) -> (Configured, Vec<Problem>) {
        (self.configured, self.problems)
    }
}

/// The refusal of a name that is not among `names`. `for_class` says what replaces a Java class.
pub fn unknown_name(
    what: &str,
    name: &str,
    names: &[&str],
    for_class: &str,
) -> (Configured, Vec<Problem>) {
    let help = match name.rsplit_once('.') {
        Some((_, class)) if nearest(class, names).is_none() => for_class.to_string(),
        Some((_, class)) => format!("{} Otherwise, {for_class}", suggest(class, names)),
        None => suggest(name, names),
    };
    let message = format!("there is no {what} `{name}`");
    let problem =
        Problem { code: Some(code::UNKNOWN_CLASS), property: None, message, help: Some(help) };
    (Configured::new(name, &[]), vec![problem])
}

fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("the choices are {}", choices.join(", ")),
    }
}

/// Unlike `syntax::nearest`, it favours a common start, so that `Kafka` finds `KafkaInput`.
pub fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |choice: &str| strsim::jaro_winkler(&word, &choice.to_lowercase());
    let best = choices.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|choice| likeness(choice) > 0.82)
}
