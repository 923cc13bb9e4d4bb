//! The settings in force at each statement, and the filling in of `${conf:…}` and `${system:…}`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::flink_settings;
use crate::code;
use crate::properties::{Configured, Problem, Written, parse_duration};
use crate::syntax::ast::{Clause, Dialect, Name, Property, Statement};
use crate::syntax::{Diagnostic, Result, Severity, Span};
use crate::value::Zone;
use crate::{connector, format, settings};

/// Settings that refer to each other can double in length with each statement.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// What the compiler is told from outside the script.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The script's SET overrides these.
    pub defaults: &'a [(String, String)],
    /// These override the script's SET.
    pub overrides: &'a [(String, String)],
    /// More statements may follow, so a stream that is not yet fed or read is no fault.
    pub unfinished: bool,
    /// The places of the names of tables that `AS SELECT` has filled already, in the shell.
    pub filled: &'a [Span],
    /// The one that the statements were parsed in.
    pub dialect: Dialect,
}

pub struct Configuration {
    /// The values that each key takes in turn, with the place in the script from which each holds.
    history: BTreeMap<String, Vec<(usize, Option<String>)>>,
    last: BTreeMap<String, String>,
    pub zone: Zone,
    pub dialect: Dialect,
}

impl Configuration {
    pub fn of(
        statements: &[Statement],
        options: &Options,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<Configuration> {
        let mut it = Configuration {
            history: BTreeMap::new(),
            last: BTreeMap::new(),
            zone: Zone::utc(),
            dialect: options.dialect,
        };
        let mut overridden = Vec::new();
        for (index, (key, value)) in options.defaults.iter().chain(options.overrides).enumerate() {
            overridden.extend((index >= options.defaults.len()).then(|| settings::own_key(key)));
            it.set(key, value, None, remarks)?;
        }
        let sets = statements.iter().filter_map(|statement| match statement {
            Statement::Set(property) => Some(property),
            _ => None,
        });
        let outside = it.last.clone();
        for statement in statements {
            match statement {
                Statement::Set(Property { key, value })
                    if !overridden.contains(&settings::own_key(&key.text)) =>
                {
                    it.set(&key.text, &it.fill(value)?, Some(key.span), remarks)?
                }
                Statement::Reset(key, span) => it.reset(key.as_ref(), &outside, span.start),
                _ => {}
            }
        }
        if it.dialect == Dialect::Sql {
            remarks.extend(it.too_late(statements));
        }
        if it.get(settings::CHECKPOINT_URI).is_none_or(str::is_empty) {
            remarks.extend(sets.filter_map(|set| flink_settings::lacks_folder(&set.key)));
        }
        let zone = it.get(settings::TIMEZONE).and_then(|name| Zone::named(name).ok());
        it.zone = zone.unwrap_or_else(Zone::system);
        Ok(it)
    }

    /// In Flink a SET holds for the statements after it, but these hold for a whole application.
    fn too_late(&self, statements: &[Statement]) -> Vec<Diagnostic> {
        let is_query = |it: &Statement| matches!(it, Statement::Insert(_) | Statement::Select(_));
        let late = |statement: &Statement| {
            let Statement::Set(Property { key, .. }) = statement else { return None };
            let own = settings::own_key(&key.text);
            let is_change = self.before(&own, key.span.start.saturating_sub(1))
                != self.before(&own, key.span.start);
            let message = format!(
                "`{key}` holds for the whole application, and so for the queries before it too"
            );
            (is_change && [settings::TIMEZONE, settings::STATE_TTL].contains(&&*own)).then(|| {
                Diagnostic::warning(key.span, message)
                    .help("put queries that need another value into a script of their own")
            })
        };
        statements.iter().skip_while(|it| !is_query(it)).filter_map(late).collect()
    }

    /// `span` is none for a setting from outside the script.
    fn set(
        &mut self,
        key: &str,
        value: &str,
        span: Option<Span>,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        if self.dialect == Dialect::Sql {
            remarks.extend(flink_settings::check(key, value, span)?);
        }
        let ((key, value), from) =
            (own_setting(key, value, span, remarks)?, span.map_or(0, |it| it.start));
        self.history.entry(key.clone()).or_default().push((from, Some(value.clone())));
        self.last.insert(key, value);
        Ok(())
    }

    /// Gives one key, or every key, the value that it has from `outside` the script, if any.
    fn reset(&mut self, only: Option<&Name>, outside: &BTreeMap<String, String>, from: usize) {
        let only = only.map(|key| settings::own_key(&key.text));
        for (key, values) in &mut self.history {
            if only.as_ref().is_none_or(|only| only == key) {
                values.push((from, outside.get(key).cloned()));
                self.last.remove(key);
                self.last.extend(outside.get(key).map(|value| (key.clone(), value.clone())));
            }
        }
    }

    /// How long state is kept after its last change, in milliseconds. None is for ever.
    pub fn state_ttl(&self) -> Option<i64> {
        let ttl = parse_duration(self.get(settings::STATE_TTL)?)?;
        Some(ttl.as_millis() as i64).filter(|millis| *millis > 0)
    }

    /// Gives a source that has no `idleTimeout` the script's.
    pub fn default_idleness(&self, source: &mut Configured) {
        if let Some(timeout) = self.get(settings::IDLE_TIMEOUT) {
            source.properties.entry("idleTimeout".into()).or_insert_with(|| timeout.into());
        }
    }

    /// The value that a setting has in the end, or its default.
    pub fn get(&self, key: &str) -> Option<&str> {
        let set = self.last.get(&settings::normal_key(key));
        set.map(String::as_str).or_else(|| settings::default(key))
    }

    pub fn into_settings(self) -> BTreeMap<String, String> {
        self.last
    }

    /// The inner option is none after a RESET.
    fn before(&self, key: &str, place: usize) -> Option<&Option<String>> {
        let values = self.history.get(key)?;
        let earlier = values.partition_point(|(from, _)| *from <= place);
        Some(&values[earlier.checked_sub(1)?].1)
    }

    /// The settings for a statement. A key has its value at that place, or else its last.
    pub fn at(&self, span: Span) -> Cow<'_, BTreeMap<String, String>> {
        let mut settings = Cow::Borrowed(&self.last);
        for (key, _) in self.history.iter().filter(|(_, values)| values.len() > 1) {
            match self.before(key, span.start) {
                Some(Some(value)) => _ = settings.to_mut().insert(key.clone(), value.clone()),
                Some(None) => _ = settings.to_mut().remove(key),
                None => {}
            }
        }
        settings
    }

    /// The value with its `${conf:…}` and `${system:…}` replaced. `${env:…}` stays.
    pub fn fill(&self, value: &Name) -> Result<String> {
        let refuse = |code, message: String| Diagnostic::error(code, value.span, message);
        let mut parts = value.text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_string();
        for part in parts {
            let reference = part.split_once('}').and_then(|(inside, rest)| {
                let (kind, name) = inside.split_once(':')?;
                Some((kind, name, rest))
            });
            match reference {
                Some(("conf", key, rest)) => {
                    let set = self
                        .before(&settings::own_key(key), value.span.start)
                        .and_then(Option::as_ref);
                    filled += set.ok_or_else(|| {
                        refuse(
                            code::PROPERTY_MISSING,
                            format!("no earlier SET gives `{key}` a value"),
                        )
                        .suggest(key, self.last.keys().map(String::as_str).filter(|it| *it != key))
                    })?;
                    filled += rest;
                }
                Some(("system", name, rest)) => {
                    filled += &system_property(name).ok_or_else(|| {
                        refuse(code::PROPERTY_MISSING, format!("the system property `{name}` is not known here"))
                            .help("there are user.timezone, user.home, user.name, user.dir and java.io.tmpdir")
                    })?;
                    filled += rest;
                }
                _ => filled.extend(["${", part]),
            }
            if filled.len() > MAX_VALUE_BYTES {
                let message = "this value grows past the limit of 1 MiB".into();
                return Err(refuse(code::PROPERTY_RANGE, message));
            }
        }
        Ok(filled)
    }

    /// The keys and values of a PROPERTIES list, filled in.
    pub fn properties(&self, properties: &[Property]) -> Result<Vec<(String, String)>> {
        properties.iter().map(|it| Ok((it.key.text.clone(), self.fill(&it.value)?))).collect()
    }

    /// Has `configure` check a SERDE, SOURCE or SINK clause, and places its problems in the script.
    pub fn clause(
        &self,
        clause: &Clause,
        remarks: &mut Vec<Diagnostic>,
        configure: impl FnOnce(&Written) -> (Configured, Vec<Problem>),
    ) -> Result<Configured> {
        let (configured, problems) = configure(&Written {
            name: &clause.name.text,
            properties: &self.properties(&clause.properties)?,
            settings: &self.at(clause.name.span),
        });
        for Problem { code, property, message, help } in problems {
            let property = property.and_then(|index| clause.properties.get(index));
            let span = Some(property.map_or(clause.name.span, |property| property.key.span));
            let severity = code.map_or(Severity::Warning, Severity::Error);
            let diagnostic = Diagnostic { severity, span, message, help };
            match code {
                Some(_) => return Err(diagnostic),
                None => remarks.push(diagnostic),
            }
        }
        Ok(configured)
    }

    /// What a stream without a SERDE clause has in its place.
    pub fn default_serde(&self, span: Span) -> Clause {
        let set = self.at(span).get(settings::DEFAULT_SERDE).cloned();
        let text = set.or(settings::default(settings::DEFAULT_SERDE).map(String::from));
        Clause { name: Name { text: text.unwrap_or_default(), span }, properties: Vec::new() }
    }
}

fn system_property(name: &str) -> Option<String> {
    let path = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
    match name {
        "user.timezone" => Some(Zone::system().into()),
        "java.io.tmpdir" => Some(path(std::env::temp_dir())),
        "user.home" => dirs::home_dir().map(path),
        "user.dir" => std::env::current_dir().ok().map(path),
        "user.name" => user_name(),
        _ => None,
    }
}

fn user_name() -> Option<String> {
    // SAFETY: the entry is only read, at once, and the compiler calls this on one thread.
    unsafe {
        let entry = libc::getpwuid(libc::geteuid()).as_ref()?;
        Some(std::ffi::CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    }
}

/// Checks a setting, which may be spelt as in Flink. Gives its key and value as they are stored.
pub fn own_setting(
    written: &str,
    value: &str,
    span: Option<Span>,
    remarks: &mut Vec<Diagnostic>,
) -> Result<(String, String)> {
    let (key, value) = (settings::own_key(written), settings::own_value(written, value));
    let reworded = |said: Diagnostic| match key.eq_ignore_ascii_case(written) {
        true => said,
        false => Diagnostic { message: said.message.replace(&key, written), ..said },
    };
    remarks.extend(check_setting(&key, &value, span).map_err(reworded)?.map(reworded));
    Ok((key, value))
}

/// As `settings::check`, and warns of a key that looks like ours but is not.
fn check_setting(key: &str, value: &str, span: Option<Span>) -> Result<Option<Diagnostic>> {
    let warning = settings::check(key, value, span)?;
    if warning.is_some() || settings::known(key).is_some() {
        return Ok(warning);
    }
    // Any other key is the user's own, for `${conf:…}` and for their functions.
    let reserved = ["streaming.", "stormcql.", "operator.", "serde.", "datasource."];
    let definitions = || connector::definitions().chain(format::definitions());
    if !reserved.iter().any(|start| key.starts_with(start))
        || definitions().any(|definition| definition.has_long_key(key))
    {
        return Ok(None);
    }
    let long_keys: Vec<String> = definitions()
        .flat_map(|it| it.all().map(|property| format!("{}{}", it.prefix, property.key)))
        .collect();
    let keys =
        settings::KNOWN.iter().map(|known| known.key).chain(long_keys.iter().map(String::as_str));
    Ok(Some(Diagnostic::warning(span, format!("there is no setting `{key}`")).suggest(key, keys)))
}
