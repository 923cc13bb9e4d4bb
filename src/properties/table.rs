//! The tables in which each connector and SerDe declares its properties.

use regex::Regex;

use super::units::{parse_duration, parse_size};
use crate::code;

const CLASS_PREFIX: &str = "com.huawei.streaming.";

/// A connector's or SerDe's names and properties.
pub struct Definition {
    pub name: &'static str,
    /// Its class in StreamCQL, under `com.huawei.streaming.`.
    pub class: Option<&'static str>,
    /// What goes before a short key to make the long one, such as `operator.kafka.`.
    pub prefix: &'static str,
    /// In groups, so that several definitions can share some.
    pub properties: &'static [&'static [Property]],
}

#[derive(Clone, Copy)]
pub struct Property {
    pub key: &'static str,
    pub kind: Kind,
    pub required: bool,
    pub default: Option<&'static str>,
    /// A second long key, in lower case, where StreamCQL's is not the prefix and the short key.
    pub long: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Bool,
    /// From the first number to the second, both included.
    Int(i64, i64),
    /// Such as `60 s`, or `off`.
    Duration,
    /// Such as `128 MiB`, from one byte to this many.
    Size(u64),
    /// One of these words, in any letter case.
    Choice(&'static [&'static str]),
    /// Text that this function accepts. Its error says why not.
    Checked(fn(&str) -> Result<(), String>),
    /// Every key that starts with this one, such as `kafka.`.
    Family,
    /// Old scripts set it, and nothing needs it.
    Unused,
    /// It no longer applies, and this is what to do instead.
    Obsolete(&'static str),
}

impl Property {
    pub const fn new(key: &'static str, kind: Kind) -> Property {
        Property { key, kind, required: false, default: None, long: None }
    }

    pub const fn required(self) -> Property {
        Property { required: true, ..self }
    }

    pub const fn default(self, value: &'static str) -> Property {
        Property { default: Some(value), ..self }
    }

    pub const fn long(self, key: &'static str) -> Property {
        Property { long: Some(key), ..self }
    }

    /// The error is StreamCQL's code, and a message that names the property.
    pub fn check(&self, value: &str) -> Result<(), (u16, String)> {
        let must = |code, what: &str| Err((code, format!("`{}` must be {what}", self.key)));
        let word = value.trim();
        let is = |choice: &&str| word.eq_ignore_ascii_case(choice);
        match self.kind {
            Kind::Text if self.required && value.is_empty() => {
                must(code::PROPERTY_RANGE, "given a value")
            }
            Kind::Bool if !["true", "false"].iter().any(is) => {
                must(code::PROPERTY_TYPE, "true or false")
            }
            Kind::Int(least, most) => match word.parse::<i128>() {
                Err(_) => must(code::PROPERTY_TYPE, "a whole number"),
                Ok(n) if (least.into()..=most.into()).contains(&n) => Ok(()),
                Ok(n) if most == i64::MAX && n < least.into() => {
                    must(code::PROPERTY_RANGE, &format!("at least {least}"))
                }
                Ok(_) => must(code::PROPERTY_RANGE, &format!("from {least} to {most}")),
            },
            Kind::Duration if !is(&"off") && parse_duration(word).is_none() => {
                let code =
                    if word.starts_with('-') { code::PROPERTY_RANGE } else { code::PROPERTY_TYPE };
                must(code, "a duration, such as \"500 ms\" or \"60 s\", or \"off\"")
            }
            Kind::Size(most) => match parse_size(word) {
                None => must(code::PROPERTY_TYPE, "a size, such as \"64 KiB\" or \"128 MiB\""),
                Some(size) if (1..=most).contains(&size) => Ok(()),
                Some(_) => {
                    must(code::PROPERTY_RANGE, &format!("from 1 byte to {} GiB", most >> 30))
                }
            },
            Kind::Choice(choices) if !choices.iter().any(is) => {
                must(code::PROPERTY_RANGE, &format!("one of {}", choices.join(", ")))
            }
            Kind::Checked(check) => check(value).map_err(|why| {
                (code::PROPERTY_TYPE, format!("`{}` is not valid: {why}", self.key))
            }),
            _ => Ok(()),
        }
    }
}

impl Definition {
    pub fn is_named(&self, name: &str) -> bool {
        let class = strip_prefix(name, CLASS_PREFIX).zip(self.class);
        name.eq_ignore_ascii_case(self.name)
            || class.is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    pub fn all(&self) -> impl Iterator<Item = &'static Property> + use<> {
        self.properties.iter().copied().flatten()
    }

    /// Whether a SET of this key gives one of the properties a default.
    pub fn has_long_key(&self, key: &str) -> bool {
        let is_long = strip_prefix(key, self.prefix).is_some();
        self.find(key).is_some_and(|(property, _)| is_long || property.long == Some(key))
    }

    /// The property that a short or long key means, and the key as a descriptor spells it.
    pub(super) fn find(&self, key: &str) -> Option<(&'static Property, String)> {
        let short = strip_prefix(key, self.prefix).unwrap_or(key);
        self.all().find_map(|property| {
            let is_long = property.long.is_some_and(|long| long.eq_ignore_ascii_case(key));
            match (property.kind, strip_prefix(short, property.key)) {
                (Kind::Family, Some("")) => None,
                (Kind::Family, Some(rest)) => Some((property, format!("{}{rest}", property.key))),
                (_, rest) if is_long || rest == Some("") => Some((property, property.key.into())),
                _ => None,
            }
        })
    }
}

/// A pattern that must match all of a name.
pub fn whole_match(pattern: &str) -> Result<Regex, String> {
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    whole.map_err(|_| "it must be a regular expression".into())
}

/// As `str::strip_prefix`, in any letter case.
pub fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}
