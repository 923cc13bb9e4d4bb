//! Plans input and output streams.

use std::collections::HashSet;
use std::rc::Rc;

use super::computed::declared_order;
use super::planner::Planner;
use super::stream::{Feed, Results, Schema, Stream, widest_columns};
use super::{names, types};
use crate::code;
use crate::connector::{self, Role, SourceOptions};
use crate::descriptor::{self, SinkSpec, SourceSpec, reject_columns};
use crate::expr::Expr;
use crate::format::{self, Direction};
use crate::plan::logical::{EVENT_TIME, Op, Scan, Stage, StageId};
use crate::properties::{Configured, Written, env_references};
use crate::syntax::ast::{Clause, Count, Endpoint, Name, Query, Watermark};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Needed, Type};

pub const CONSOLE: &str = "ConsoleOutput";

impl Planner<'_> {
    pub fn input(&mut self, endpoint: &Endpoint) -> Result<()> {
        let Endpoint { name, columns: definitions, .. } = endpoint;
        let columns = types::endpoint_columns(definitions, self.script.user.dialect)?;
        let mut row = columns.clone();
        let computed = self.computed(endpoint, &mut row)?;
        let (mut metadata, mut in_record) = (Vec::new(), Vec::new());
        for (index, definition) in definitions.iter().enumerate() {
            match &definition.metadata {
                Some(what) => metadata.push((index, what.text.clone())),
                None => in_record.push(columns[index].clone()),
            }
        }
        let serde = self.serde(endpoint, Direction::Input, &in_record)?;
        let role = Role::Source { columns: &columns, metadata: &metadata, serde: &serde };
        let mut connector = self.connector(endpoint, role)?;
        self.configuration.default_idleness(&mut connector);
        let watermark = endpoint.watermark.as_ref();
        let watermark =
            watermark.map(|it| event_time(it, &Schema::new(row.clone()))).transpose()?;

        let node = self.plan.nodes.len();
        if let Some(rejects) = connector.get("rejects") {
            let Clause { name, properties } = &endpoint.connector;
            let written = properties.iter().find(|it| it.key.key().ends_with("rejects"));
            self.add_to_rejects(rejects, node, written.map_or(name.span, |it| it.value.span))?;
        }
        let keeps_late = watermark.is_some() && SourceOptions::keeps_late(&connector) == Some(true);
        let watermark = watermark.map(|(column, delay)| descriptor::Watermark {
            column,
            delay,
            keeps_late,
            read_at: keeps_late,
        });
        let read_at = keeps_late.then_some(Expr::Column(row.len(), Type::Long));
        row.extend(watermark.and_then(descriptor::Watermark::appended));
        let value = |place: usize| Expr::Column(place, row[place].ty);
        let (time, order) = (watermark.map(|it| value(it.column)), declared_order(endpoint));
        let stream = Stream {
            schema: Schema::new(order.iter().map(|place| row[*place].clone()).collect()).into(),
            time: time.as_ref().map(Expr::ty).ok_or_else(|| format!("`{name}` has no WATERMARK")),
            time_columns: Vec::from_iter(
                watermark.and_then(|it| order.iter().position(|place| *place == it.column)),
            ),
            keeps_late,
            feeds: vec![Feed {
                node,
                rejects: false,
                values: order.into_iter().map(value).chain(time).chain(read_at).collect(),
            }],
        };
        self.streams.insert(name.key(), Rc::new(stream));
        let needed = vec![Needed::Yes; columns.len()];
        let spec = SourceSpec { connector, serde, columns, metadata, needed, any_order: false };
        let id = names::of_stream(&name.text);
        let stage = self.add_endpoint(id, name.span, endpoint.parallel, &spec.connector)?;
        let scan = Scan { stream: name.text.clone(), spec, computed, watermark };
        self.plan.add(Op::Scan(Box::new(scan)), Vec::new(), row, Some(stage));
        Ok(())
    }

    pub fn add_endpoint(
        &mut self,
        id: String,
        span: Span,
        parallel: Option<Count>,
        connector: &Configured,
    ) -> Result<StageId> {
        let traits = connector::traits(connector);
        let with = connector.get("successAfter").map_or("", |_| " with `successAfter`");
        let single_task =
            traits.single_task.then(|| format!("{}{with} cannot be shared out", connector.name));
        let written = super::Written { span, parallel, state_name: None };
        self.add_stage(Stage { id, single_task, ..Stage::default() }, written)
    }

    /// Several sources may send their rejected records to one stream.
    pub fn add_to_rejects(&mut self, name: &str, source: usize, span: Span) -> Result<()> {
        let key = name.trim().to_lowercase();
        if self.script.streams.contains_key(&key) {
            let message = format!("`rejects` defines the stream `{name}`, and so does the script");
            return Err(Diagnostic::error(code::DEFINED_TWICE, span, message));
        } else if !env_references(name).is_empty() {
            let message =
                "`rejects` names a stream of this script, so it cannot come from ${env:…}";
            return Err(Diagnostic::error(code::PROPERTY_TYPE, span, message));
        }
        let columns = reject_columns();
        let feed = Feed { node: source, rejects: true, values: Expr::identity(&columns) };
        let stream = self.streams.entry(key).or_insert_with(|| {
            let time = Err("rejected records have no event time".into());
            Rc::new(Stream {
                schema: Schema::new(columns).into(),
                time,
                time_columns: Vec::new(),
                keeps_late: false,
                feeds: Vec::new(),
            })
        });
        let read = || unsupported(span, format!("`{name}` is read before this adds to it"));
        Rc::get_mut(stream).ok_or_else(read)?.feeds.push(feed);
        Ok(())
    }

    /// Checks an output, and adds its sink if anything feeds it.
    pub fn output(
        &mut self,
        endpoint: &Endpoint,
        id: String,
        mut columns: Vec<Column>,
        parts: &[Results],
    ) -> Result<()> {
        if columns.is_empty() {
            return Ok(());
        }
        rename_repeats(&mut columns);
        let endpoint = &with_metadata(endpoint)?;
        let Clause { name: sink, properties } = &endpoint.connector;
        let properties = self.configuration.properties(properties)?;
        let in_folders = connector::folder_columns(&sink.text, &properties, &columns);
        let is_data = |index: &usize| {
            endpoint.columns.get(*index).is_none_or(|it| it.metadata.is_none())
                && !in_folders.contains(index)
        };
        let in_record: Vec<_> =
            (0..columns.len()).filter(is_data).map(|it| columns[it].clone()).collect();
        let mut serde = self.serde(endpoint, Direction::Output, &in_record)?;
        let connector =
            self.connector(endpoint, Role::Sink { columns: &columns, serde: &serde })?;
        if endpoint.serde.is_none() && connector.name == CONSOLE {
            format::for_display(&mut serde);
        }
        let as_made = !endpoint.columns.is_empty()
            && format::writes_any_type(&serde)
            && !connector::kafka::has_typed_parts(&connector)
            && !connector::traits(&connector).typed;
        let target = format!("`{}`", endpoint.name);
        let timed = connector::traits(&connector).timed;
        let mut inputs = Vec::new();
        for part in parts {
            let mut wanted =
                if as_made { self.as_made(part, &target, &columns)? } else { columns.clone() };
            let mut values = part.cast_to(&target, &wanted)?;
            if timed {
                if let Some(why) = &part.untimed {
                    let message = format!("`successAfter` of {target} needs event time, but {why}");
                    return Err(Diagnostic::error(code::WINDOW, part.span, message));
                }
                values.push(Expr::Column(wanted.len(), Type::Long));
                wanted.push(Column::new(EVENT_TIME, Type::Long));
            }
            inputs.push((part.node, values, wanted));
        }
        let Some((.., first)) = inputs.first() else { return Ok(()) };
        for (index, made) in first.iter().enumerate().take(columns.len()) {
            if inputs.iter().all(|(.., columns)| columns[index] == *made) {
                columns[index] = made.clone();
            }
        }
        self.count_connections(inputs.len(), endpoint.name.span)?;
        let stage = self.add_endpoint(id, endpoint.name.span, endpoint.parallel, &connector)?;
        let sink = Op::Sink {
            stream: endpoint.name.text.clone(),
            spec: SinkSpec { connector, serde, columns, timed },
        };
        let inputs = inputs
            .into_iter()
            .map(|(node, values, columns)| self.plan.project(node, values, columns));
        let inputs = inputs.collect();
        self.plan.add(sink, inputs, Vec::new(), Some(stage));
        Ok(())
    }

    /// A text output's names, with the types that the query gives them.
    fn as_made(
        &mut self,
        part: &Results,
        target: &str,
        declared: &[Column],
    ) -> Result<Vec<Column>> {
        part.check_count(target, declared)?;
        let mut columns = Vec::new();
        for ((made, Column { name, ty, .. }), span) in
            part.columns.iter().zip(declared).zip(&part.spans)
        {
            // Its JSON needs the declared names.
            if ty.is_nested() || made.ty.is_nested() {
                columns.push(Column::new(name, *ty));
                continue;
            } else if made.ty.widest(*ty).is_none() {
                let message = format!(
                    "the column `{name}` of {target} is declared {ty}, but gets {}",
                    made.ty
                );
                let help =
                    "a text output writes the value as it is; CAST it, or correct the declaration";
                self.remarks.push(Diagnostic::warning(*span, message).help(help));
            }
            columns.push(Column::new(name, if made.ty == Type::Null { *ty } else { made.ty }));
        }
        Ok(columns)
    }

    /// Plans a SELECT that stands alone, with a console output of its own.
    pub fn print(&mut self, query: &Query) -> Result<()> {
        let id = self.names.claim("console".into(), query);
        if !self.script.catalog.is_cql(query) {
            return self.print_query(query, id);
        }
        let parts = self.queries([query].into_iter(), &id)?;
        let name = |text: &str| Name { text: text.into(), span: query.span() };
        let endpoint = Endpoint {
            name: name(&id),
            columns: Vec::new(),
            computed: Vec::new(),
            watermark: None,
            serde: None,
            connector: Clause { name: name(CONSOLE), properties: Vec::new() },
            parallel: None,
        };
        self.output(&endpoint, id, widest_columns("the first SELECT of the UNION", &parts)?, &parts)
    }

    /// The default SerDe, for rows that people read.
    pub fn display_serde(&mut self, span: Span, columns: &[Column]) -> Result<Configured> {
        let configure = |written: &Written| format::configure(written, Direction::Output, columns);
        let clause = self.configuration.default_serde(span);
        let mut serde = self.configuration.clause(&clause, self.remarks, configure)?;
        format::for_display(&mut serde);
        Ok(serde)
    }

    fn serde(
        &mut self,
        endpoint: &Endpoint,
        direction: Direction,
        columns: &[Column],
    ) -> Result<Configured> {
        let default = || self.configuration.default_serde(endpoint.name.span);
        let clause = endpoint.serde.clone().unwrap_or_else(default);
        let configure = |written: &Written| format::configure(written, direction, columns);
        self.configuration.clause(&clause, self.remarks, configure)
    }

    fn connector(&mut self, endpoint: &Endpoint, role: Role) -> Result<Configured> {
        let configure = |written: &Written| connector::configure(written, role);
        let connector = self.configuration.clause(&endpoint.connector, self.remarks, configure)?;
        self.script.user.shipped.check_component(&connector, endpoint.connector.name.span)?;
        Ok(connector)
    }
}

/// An output's METADATA columns reach its connector as properties.
fn with_metadata(endpoint: &Endpoint) -> Result<Endpoint> {
    let mut endpoint = endpoint.clone();
    let Endpoint { columns, connector, .. } = &mut endpoint;
    for (index, column) in columns.iter().enumerate() {
        let Some(item) = &column.metadata else { continue };
        if !connector::kafka::properties::OUTPUT.definition.is_named(&connector.name.text) {
            let message = "of the outputs, only KafkaOutput can have METADATA columns";
            return Err(unsupported(item.span, message));
        }
        let key = Name { text: format!("{}{index}", connector::kafka::METADATA), span: item.span };
        connector.properties.push(crate::syntax::ast::Property { key, value: item.clone() });
    }
    Ok(endpoint)
}

fn event_time(Watermark { column, delay }: &Watermark, schema: &Schema) -> Result<(usize, i64)> {
    let Some(index) = schema.find(&column.key()) else {
        let message = format!("there is no column `{column}`");
        let error = Diagnostic::error(code::UNKNOWN_COLUMN, column.span, message);
        return Err(error.suggest(&column.text, schema.columns.iter().map(|it| &*it.name)));
    };
    match schema.columns[index].ty {
        Type::Long | Type::Timestamp => Ok((index, delay.map_or(0, |delay| delay.millis))),
        ty => {
            let message =
                format!("a WATERMARK needs a TIMESTAMP or a LONG of milliseconds, not {ty}");
            Err(Diagnostic::error(code::WINDOW, column.span, message))
        }
    }
}

/// A record that names its fields cannot repeat a name, so a second `k` becomes `k_2`.
pub fn rename_repeats(columns: &mut [Column]) {
    let mut taken: HashSet<String> = columns.iter().map(|it| it.name.to_lowercase()).collect();
    let mut repeats = std::collections::HashMap::new();
    for column in columns {
        let count = repeats.entry(column.name.to_lowercase()).or_insert(0);
        *count += 1;
        if *count > 1 {
            while !taken.insert(format!("{}_{count}", column.name.to_lowercase())) {
                *count += 1;
            }
            column.name = format!("{}_{count}", column.name);
        }
    }
}
