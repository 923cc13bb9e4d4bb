//! From a table's options to our connector and SerDe, for one use of the table.

use super::connectors::{self, Connector};
use super::spelling::{Draft, Spelling, must_be};
use super::{Origin, Table, Takes, formats};
use crate::code;
use crate::connector::{self, Role, Use};
use crate::format::{self, Direction};
use crate::plan::bind::planner::Planner;
use crate::plan::logical::NO_COLUMN;
use crate::properties::{Configured, Definition, Kind, Written, strip_prefix};
use crate::settings::MAX_TASKS;
use crate::syntax::ast::{Count, Dialect, Name, Property};
use crate::syntax::{Diagnostic, Result};
use crate::value::{Column, RowKind, Type};

/// What the options of every connector may include.
const COMMON: &[Spelling] = &[
    Spelling::read("connector"),
    Spelling::read("sink.parallelism").in_writing(),
    Spelling::read("scan.parallelism").in_scans(),
    Spelling::converted("scan.watermark.idle-timeout", "idleTimeout", |it| {
        Ok(crate::settings::off_if_zero(it))
    })
    .in_scans(),
    Spelling::tuning("scan.watermark.emit.strategy").in_scans(),
    Spelling::tuning("scan.watermark.alignment.").in_scans(),
];

/// A column as a connector reads or writes it.
#[derive(Clone)]
pub struct Carried {
    /// Its place in the table. None for the kind of change.
    pub field: Option<usize>,
    pub column: Column,
    /// Our connector's METADATA item that holds it. None if it is in the SerDe's record.
    pub item: Option<String>,
}

pub struct Translation<'a> {
    pub table: &'a Table,
    pub used_as: Use,
    /// The table's physical and METADATA columns, in their order.
    pub carried: Vec<Carried>,
    /// The rows that are read are changes, so their kind follows `carried`.
    pub changes: bool,
    /// None for a connector that takes typed values.
    pub serde: Option<Draft>,
    pub remarks: &'a mut Vec<Diagnostic>,
    /// The options that nothing has taken yet.
    left: Vec<&'a Property>,
    /// Every key that would have been taken.
    known: Vec<String>,
}

/// A source, sink or lookup whose properties have been checked.
pub struct Served {
    pub connector: Configured,
    pub serde: Configured,
    pub carried: Vec<Carried>,
    pub parallel: Option<Count>,
}

impl Served {
    pub fn columns(&self) -> Vec<Column> {
        self.carried.iter().map(|it| it.column.clone()).collect()
    }

    pub fn metadata(&self) -> Vec<(usize, String)> {
        let items = self.carried.iter().enumerate();
        items.filter_map(|(place, it)| Some((place, it.item.clone()?))).collect()
    }
}

impl Translation<'_> {
    /// The error for an option that the table lacks.
    pub fn missing(&self, draft: &Draft, key: &str) -> Diagnostic {
        let key = format!("{}{key}", draft.prefix);
        let left = self.left.iter().map(|option| &*option.key.text);
        let help = match crate::syntax::nearest(&key, left) {
            Some(written) => format!("is `{written}` meant to be that?"),
            None => format!("add '{key}' = '…'"),
        };
        let message = format!("`{}` needs the option `{key}`", self.table.name);
        Diagnostic::error(code::PROPERTY_MISSING, draft.chosen_by.span, message).help(help)
    }

    /// Refuses a draft that lacks our property `ours`, which the option `key` gives.
    pub fn require(&self, draft: &Draft, key: &str, ours: &str) -> Result<()> {
        let is_given = draft.get(ours).is_some()
            || self.table.option(&format!("{}{ours}", draft.prefix)).is_some();
        if is_given { Ok(()) } else { Err(self.missing(draft, key)) }
    }

    /// Chooses the SerDe that an option names. `prefix` stands before the format's name in the
    /// keys of its own options.
    pub fn format(&mut self, named: &Name, prefix: &str) -> Result<Draft> {
        let format = formats::named(named)?;
        let serde = if format.serde.is_empty() { named.text.trim() } else { format.serde };
        let mut draft = Draft::new(serde, named, format!("{prefix}{}.", named.text.trim()));
        self.take(format.options, &mut draft)?;
        (format.finish)(self, &mut draft)?;
        self.take_ours(format::definitions(), &mut draft, true);
        self.changes |= format.changes;
        Ok(draft)
    }

    /// Takes the options that these spellings know.
    fn take(&mut self, spellings: &[&[Spelling]], draft: &mut Draft) -> Result<()> {
        for spelling in spellings.iter().copied().flatten() {
            self.known.push(format!("{}{}", draft.prefix, spelling.key));
            let is_its = |option: &mut &Property| {
                strip_prefix(&option.key.text, &draft.prefix)
                    .and_then(|key| spelling.rest(key))
                    .is_some()
            };
            for option in Vec::from_iter(self.left.extract_if(.., is_its)) {
                self.remarks.extend(spelling.apply(option, self.used_as, draft)?);
            }
        }
        Ok(())
    }

    /// Takes the options that are our connector's or SerDe's own properties, such as `rejects`.
    fn take_ours(
        &mut self,
        definitions: impl Iterator<Item = &'static Definition>,
        draft: &mut Draft,
        with_families: bool,
    ) {
        let definitions = definitions.filter(|definition| definition.is_named(&draft.name));
        for property in Vec::from_iter(definitions.flat_map(Definition::all)) {
            let is_family = matches!(property.kind, Kind::Family);
            let prefix = draft.prefix.clone();
            let is_its = |option: &mut &Property| {
                let rest = strip_prefix(&option.key.text, &prefix)
                    .and_then(|key| strip_prefix(key, property.key));
                rest.is_some_and(|rest| if is_family { with_families } else { rest.is_empty() })
            };
            for Property { key, value } in self.left.extract_if(.., is_its) {
                draft.set_from(key, &key.text[prefix.len()..], &value.text);
            }
            self.known.push(format!("{prefix}{}", property.key));
        }
    }

    /// Passes over the options that only another of our connectors would take, as in another use.
    fn pass_over(&mut self, connector: &Connector) {
        let ours = [connector.source, connector.sink, connector.lookup];
        let definitions = connector::definitions().filter(|it| ours.contains(&Some(it.name)));
        for property in definitions.flat_map(Definition::all) {
            self.left.retain(|option| !option.key.text.eq_ignore_ascii_case(property.key));
        }
    }

    fn refuse_unknown(&self, connector: &Name) -> Result<()> {
        let Some(Property { key, .. }) = self.left.first() else { return Ok(()) };
        let known = || self.known.iter().map(String::as_str);
        // A format's option is often written without its prefix, or with another format's.
        let last = format!(".{}", key.key().rsplit('.').next().unwrap_or_default());
        let help = match known().find(|it| it.to_lowercase().ends_with(&last)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "docs/tables.md lists the options of each connector and format".into(),
        };
        let message = format!("the connector `{connector}` has no option `{key}`");
        let error = Diagnostic::error(code::PROPERTY_TYPE, key.span, message);
        Err(error.help(help).suggest(&key.text, known()))
    }
}

impl Planner<'_> {
    /// Checks the table's options for this use.
    pub(super) fn serve(&mut self, table: &Table, used_as: Use) -> Result<Served> {
        let connector = connectors::of(table)?;
        let mut draft = connector.draft(table, used_as)?;
        let mut translation = Translation {
            table,
            used_as,
            carried: carried(table, connector, used_as, self.configuration.dialect)?,
            changes: false,
            serde: None,
            remarks: self.remarks,
            left: table.options.iter().collect(),
            known: Vec::new(),
        };
        translation.take(&[COMMON], &mut draft)?;
        translation.take(connector.options, &mut draft)?;
        (connector.finish)(&mut translation, &mut draft)?;
        translation.take_ours(connector::definitions(), &mut draft, connector.is_ours());
        translation.pass_over(connector);
        translation.refuse_unknown(&draft.chosen_by)?;

        let Translation { mut carried, changes, serde, .. } = translation;
        let has_kind = if used_as == Use::Sink { table.takes() != Takes::Inserts } else { changes };
        if has_kind {
            carried.push(Carried { field: None, column: RowKind::column(), item: None });
        } else if carried.is_empty() && used_as == Use::Source {
            // A row of no values could not be counted.
            let column = Column::new(NO_COLUMN, Type::Boolean);
            carried.push(Carried { field: None, column, item: None });
        }
        let (unset, parallel) = (Configured::default, parallel(&draft)?);
        let mut served = Served { connector: unset(), serde: unset(), carried, parallel };
        self.configure(&mut served, draft, serde, used_as)?;
        Ok(served)
    }

    fn configure(
        &mut self,
        served: &mut Served,
        mut draft: Draft,
        serde: Option<Draft>,
        used_as: Use,
    ) -> Result<()> {
        let (columns, metadata) = (served.columns(), served.metadata());
        let in_folders = connector::folder_columns(&draft.name, &draft.properties, &columns);
        let carried = served.carried.iter().enumerate();
        let in_record =
            carried.filter(|(place, it)| it.item.is_none() && !in_folders.contains(place));
        let in_record = Vec::from_iter(in_record.map(|(_, it)| it.column.clone()));
        let direction = if used_as == Use::Sink { Direction::Output } else { Direction::Input };
        let configure = |written: &Written| format::configure(written, direction, &in_record);
        served.serde = match serde {
            Some(serde) => serde.configure(self.remarks, configure)?,
            // A test and a dry run show such a connector's rows as text.
            None => format::shown(),
        };
        let role = match used_as {
            Use::Source => {
                Role::Source { columns: &columns, metadata: &metadata, serde: &served.serde }
            }
            Use::Sink => Role::Sink { columns: &columns, serde: &served.serde },
            Use::Lookup => Role::Lookup { is_table: true },
        };
        for (place, item) in metadata.iter().filter(|_| used_as == Use::Sink) {
            draft.set(&format!("{}{place}", connector::kafka::METADATA), item);
        }
        served.connector = draft.configure(self.remarks, |it| connector::configure(it, role))?;
        self.script.user.shipped.check_component(&served.connector, draft.chosen_by.span)
    }
}

/// A METADATA column is carried in the connector's type for it, and cast.
fn carried(
    table: &Table,
    connector: &Connector,
    used_as: Use,
    dialect: Dialect,
) -> Result<Vec<Carried>> {
    let mut carried = Vec::new();
    for (place, field) in table.fields.iter().enumerate() {
        let (mut column, mut item) = (field.column.clone(), None);
        match &field.origin {
            _ if field.is_computed() || used_as == Use::Sink && !field.is_written() => continue,
            Origin::Metadata { key, .. }
                if formats::changes::envelope_key(table, key).is_some() => {}
            Origin::Metadata { key, .. } if connector.is_ours() => item = Some(key.text.clone()),
            Origin::Metadata { key, .. } => {
                let metadata = connector.metadata(key, used_as)?;
                (column, item) =
                    ((metadata.column)().named(&column.name), Some(metadata.item.into()));
                column.refinement = column.refinement.filter(|_| dialect == Dialect::Sql);
            }
            _ => {}
        }
        carried.push(Carried { field: Some(place), column, item });
    }
    Ok(carried)
}

fn parallel(draft: &Draft) -> Result<Option<Count>> {
    let Some(option) = draft.option("sink.parallelism").or(draft.option("scan.parallelism")) else {
        return Ok(None);
    };
    match option.value.text.trim().parse() {
        Ok(value) if (1..=MAX_TASKS as u64).contains(&value) => {
            Ok(Some(Count { value, span: option.value.span }))
        }
        _ => Err(must_be(&option, &format!("from 1 to {MAX_TASKS}"))),
    }
}
