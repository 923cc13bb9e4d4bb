//! The statements that run or show a query or a table: SELECT, SQL's INSERT, EXPLAIN and DESCRIBE.

use anyhow::Result;

use super::session::Session;
use crate::cli::{print, run, script, table};
use crate::code;
use crate::descriptor::{Descriptor, Picture};
use crate::plan;
use crate::plan::bind::{self, Described};
use crate::syntax::ast::{Dialect, Name, Statement};
use crate::syntax::{Diagnostic, unsupported};
use crate::value::{Column, printable};

/// What a statement writes to.
fn targets(statement: &Statement) -> Vec<&Name> {
    match statement {
        Statement::Insert(inserts) => inserts.iter().map(|insert| &insert.target).collect(),
        Statement::CreateTable(table) if table.query.is_some() => vec![&table.name],
        _ => Vec::new(),
    }
}

impl Session {
    /// Whether it writes to tables in SQL, as a statement that Flink's client runs at once does.
    pub fn is_job(&self, statement: &Statement) -> bool {
        let is_table = |target: &&Name| {
            let mut declared = self.statements.iter().chain([statement]);
            declared
                .any(|it| matches!(it, Statement::CreateTable(it) if it.name.key() == target.key()))
        };
        let targets = targets(statement);
        self.dialect == Dialect::Sql && !targets.is_empty() && targets.iter().all(is_table)
    }

    /// The application of one more statement, and of what it reads.
    fn alone(&mut self, statement: &Statement) -> Result<Descriptor> {
        let targets = targets(statement);
        let name = targets.first().map_or("select".into(), |it| script::name_of(&it.text));
        self.statements.push(statement.clone());
        let descriptor = self.attempt(|it, remarks| {
            let (text, options) = (&it.transcript.text, &it.options(true));
            let mut bound = bind::bind(text, &it.statements, &name, options, remarks)?;
            bound.keep_sinks(|sink, place| match statement {
                Statement::Select(query) => place == query.span(),
                _ => targets.iter().any(|target| target.key() == sink.to_lowercase()),
            });
            plan::finish(bound, remarks)
        });
        self.statements.pop();
        descriptor
    }

    /// Runs a SELECT, which writes to no output and commits no position, or else a job.
    pub fn run(&mut self, statement: &Statement) -> Result<()> {
        let descriptor = self.alone(statement)?;
        if descriptor.components.is_empty() {
            // CREATE TABLE IF NOT EXISTS … AS, of a table that exists.
            return Ok(());
        }
        let dry_run = matches!(statement, Statement::Select(_));
        let options = run::Options { engine: self.engine, limit: None, dry_run, profile: false };
        self.signals.leave_to(|| run::run_application(&descriptor, options))
    }

    pub fn explain_statement(&mut self, statement: &Statement) -> Result<()> {
        let descriptor = self.alone(statement)?;
        if let Some(target) =
            targets(statement).first().filter(|_| descriptor.components.is_empty())
        {
            let message = format!("`{target}` is no table or output, so nothing would run");
            let error = unsupported(target.span, message);
            return Err(self.transcript.refusal(&error.help("EXPLAIN just its SELECT")).into());
        }
        print(&descriptor.explain(Picture::Text))
    }

    fn described(&mut self) -> Result<Vec<Described>> {
        self.attempt(|it, _| bind::describe(&it.transcript.text, &it.statements, &it.options(true)))
    }

    pub fn show_tables(&mut self, only_views: bool) -> Result<()> {
        let shown = self.described()?.into_iter().filter(|it| it.is_view || !only_views);
        print(&String::from_iter(shown.map(|it| printable(it.name) + "\n")))
    }

    pub fn describe(&mut self, name: &Name) -> Result<()> {
        let all = self.described()?;
        let found = all.iter().find(|it| it.name.to_lowercase() == name.key());
        let Some(Described { columns, .. }) = found.filter(|it| !it.columns.is_empty()) else {
            let refuse = |message| Diagnostic::error(code::UNKNOWN_STREAM, name.span, message);
            let error = match found {
                Some(_) => refuse(format!("no INSERT feeds `{name}`")),
                None => refuse(format!("there is no table, view or stream `{name}`"))
                    .suggest(&name.text, all.iter().map(|it| &*it.name)),
            };
            return Err(self.transcript.refusal(&error).into());
        };
        let row = |(column, more): &(Column, String)| {
            let ty =
                if self.dialect == Dialect::Sql { column.sql() } else { column.ty.to_string() };
            [&column.name, &ty, more].map(printable).to_vec()
        };
        let lines = table::lay_out(&Vec::from_iter(columns.iter().map(row)), 3);
        print(&String::from_iter(lines.lines().map(|line| format!("{}\n", line.trim_end()))))
    }
}
