//! The statements that show something or act on the cluster.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;

use super::session::{Session, UNNAMED};
use crate::cli::deploy::{self, Manager, SubmitOptions};
use crate::cli::script::Overrides;
use crate::cli::{print, progress, script};
use crate::code;
use crate::descriptor::{Descriptor, Picture};
use crate::plan::bind::{built_in_functions, user_functions};
use crate::properties::mask;
use crate::settings;
use crate::syntax::ast::{Command, Count, Name};
use crate::syntax::{Diagnostic, Span};
use crate::value::Zone;

/// These say where applications go, not what they do. Were they forgotten at SUBMIT, the next
/// statement would act on another cluster, or on a real one after a local trial.
const OF_THE_SESSION: [&str; 7] = [
    "streaming.storm.nimbus.",
    "streaming.storm.submit.islocal",
    "streaming.localtask.",
    "streaming.common.istestmodel",
    "streaming.storm.killtask.",
    "streaming.storm.rebalance.",
    "streaming.killapplication.",
];

impl Session {
    pub fn command(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Get(key) => self.get(&key),
            Command::ShowFunctions { extended, name } => self.show_functions(extended, name),
            Command::Explain { name, path } => self.explain(name, path),
            Command::ExplainStatement(statement) => self.explain_statement(&statement),
            Command::ShowTables { views } => self.show_tables(views),
            Command::Describe(name) => self.describe(&name),
            Command::Load(path) => self.load(&path),
            Command::Submit { force, name, path } => self.submit(force, name, path),
            Command::ShowApplications(pattern) => {
                self.manager()?.list(pattern.as_ref().map(|pattern| &*pattern.text), false)
            }
            Command::Drop { if_exists, name } => self.manager()?.kill(&name.text, if_exists),
            Command::Activate(name) => self.manager()?.activate(&name.text),
            Command::Deactivate(name) => self.manager()?.deactivate(&name.text),
            Command::Rebalance { name, workers } => {
                let workers = self.workers(workers)?;
                self.manager()?.rebalance(&name.text, workers)
            }
        }
    }

    fn refuse(
        &self,
        code: u16,
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
    ) -> anyhow::Error {
        self.transcript.refusal(&Diagnostic::error(code, span, message)).into()
    }

    fn manager(&mut self) -> Result<Manager> {
        let settings = self.settings()?;
        Manager::new(&self.target, &settings)
    }

    fn workers(&self, count: Count) -> Result<u16> {
        let workers = u16::try_from(count.value).ok().filter(|workers| *workers > 0);
        workers.ok_or_else(|| {
            self.refuse(code::PROPERTY_RANGE, count.span, "expected from 1 to 65535 workers")
        })
    }

    fn get(&mut self, key: &Name) -> Result<()> {
        let key = settings::own_key(&key.text);
        let loaded = self.loaded.as_ref().and_then(|it| it.setting(&key)).map(String::from);
        let default = match &*key {
            settings::TIMEZONE => Some(Zone::system().into()),
            _ => settings::default(&key).map(String::from),
        };
        match self.settings()?.remove(&key).or(loaded).or(default) {
            Some(value) => print(&format!("{}\n", mask(&key, &value))),
            None => {
                progress::say(format!("{key} is not set"));
                Ok(())
            }
        }
    }

    fn show_functions(&mut self, extended: bool, wanted: Option<Name>) -> Result<()> {
        let own = self.attempt(|it, _| user_functions(&it.statements, &it.options(true)))?;
        let mut all = Vec::from_iter(
            built_in_functions(self.options(true).dialect)
                .iter()
                .map(|it| (it.name, it.signature, it.help)),
        );
        all.extend(own.iter().map(|(name, signature, help)| (&**name, &**signature, &**help)));
        let line = |(name, signature, help): &(&str, &str, &str)| match extended || wanted.is_some()
        {
            true => format!("{signature}\n    {help}\n"),
            false => format!("{name}\n"),
        };
        let shown = all.iter().filter(|it| wanted.as_ref().is_none_or(|name| name.key() == it.0));
        let text: String = shown.map(line).collect();
        if let Some(name) = wanted.as_ref().filter(|_| text.is_empty()) {
            let error = Diagnostic::error(
                code::UNKNOWN_FUNCTION,
                name.span,
                format!("there is no function `{name}`"),
            );
            return Err(self
                .transcript
                .refusal(&error.suggest(&name.text, all.iter().map(|it| it.0)))
                .into());
        }
        print(&text)
    }

    /// The finished application, under `name` if there is one.
    fn application(&mut self, name: Option<Name>) -> Result<Descriptor> {
        let mut descriptor = self.compile(false)?;
        let span = name.as_ref().map(|name| name.span);
        descriptor.name = name.map_or(descriptor.name, |name| name.text);
        if descriptor.components.is_empty() {
            Err(self.refuse(
                code::UNSUPPORTED,
                span,
                "there is no application yet: it needs an INSERT, or a LOAD",
            ))
        } else if descriptor.name == UNNAMED {
            Err(self.refuse(
                code::SYNTAX,
                span,
                "the application needs a name, after the word APPLICATION",
            ))
        } else {
            Ok(descriptor)
        }
    }

    fn explain(&mut self, name: Option<Name>, path: Option<Name>) -> Result<()> {
        let descriptor = self.application(name)?;
        match path {
            Some(Name { text: path, .. }) => {
                crate::storage::write(path.as_ref(), descriptor.to_json() + "\n")?;
                print(
                    &(crate::value::printable(format!("Saved {} in {path}", descriptor.name))
                        + "\n"),
                )
            }
            None if std::io::stdout().is_terminal() => print(&descriptor.explain(Picture::Text)),
            None => print(&(descriptor.masked().to_json() + "\n")),
        }
    }

    fn load(&mut self, path: &Name) -> Result<()> {
        let text = script::read_script(Path::new(&path.text))?;
        let descriptor = self.attempt(|_, remarks| {
            let read = script::read_descriptor(&path.text, &text, &Overrides::default(), remarks);
            read.map_err(|error| Diagnostic::error(code::BAD_DESCRIPTOR, path.span, error.message))
        })?;
        self.start_afresh(settings::applies_after_compiling)?;
        self.loaded = Some(descriptor);
        Ok(())
    }

    fn submit(&mut self, force: bool, name: Option<Name>, path: Option<Name>) -> Result<()> {
        if let Some(path) = &path {
            self.load(path)?;
        }
        let descriptor = self.application(name)?;
        let options =
            SubmitOptions { force, local_engine: Some(self.engine), ..Default::default() };
        let submit = || deploy::submit(&descriptor, &options, &self.target);
        match descriptor.flag("streaming.storm.submit.islocal") {
            true => self.signals.leave_to(submit)?,
            false => submit()?,
        }
        self.start_afresh(|key| OF_THE_SESSION.iter().any(|start| key.starts_with(start)))
    }
}
