//! ADD JAR and ADD FILE, and checking that what a script names is among them.

use std::cell::RefCell;
use std::path::Path;

use crate::code;
use crate::descriptor::user::{Added, STORM_BOLT, STORM_SPOUT};
use crate::plan::bind::Configuration;
use crate::properties::{Configured, env_references};
use crate::syntax::ast::Name;
use crate::syntax::{Diagnostic, Result, Span};
use crate::user::classes::{ClassPath, Lineage, is_provided};
use crate::user::component_code;
use crate::user::files::{self, shipped_name};

/// A word of a command that ends in one of these is taken for a file that the command needs.
const SCRIPTS: [&str; 10] = ["py", "js", "mjs", "rb", "sh", "pl", "php", "lua", "R", "jar"];

#[derive(Default)]
pub struct Shipped {
    pub added: Added,
    classes: RefCell<ClassPath>,
}

fn not_found(span: Span, message: String) -> Diagnostic {
    Diagnostic::error(code::FILE_NOT_FOUND, span, message)
}

/// The path, or all that match it as a pattern.
fn paths(written: &Name, configuration: &Configuration) -> Result<Vec<String>> {
    let path = configuration.fill(written)?;
    if Path::new(&path).exists() {
        return Ok(vec![path]);
    }
    let matches = glob::glob(&path).into_iter().flatten().flatten();
    let paths: Vec<String> = matches.map(|path| path.to_string_lossy().into()).collect();
    if paths.is_empty() {
        let help = match env_references(&path).is_empty() {
            true if path.contains("flink-") => "Flink's connectors and formats need no jar here",
            true => "a relative path starts at the folder that the command is run in",
            false => "it is read as the script is compiled: use ${conf:…} and --set, not ${env:…}",
        };
        return Err(not_found(written.span, format!("there is no file {path}")).help(help));
    }
    Ok(paths)
}

impl Shipped {
    pub fn add_jars(&mut self, written: &Name, configuration: &Configuration) -> Result<()> {
        for jar in paths(written, configuration)? {
            if !self.added.jars.contains(&jar) {
                self.classes.get_mut().add(Path::new(&jar)).map_err(|error| {
                    not_found(written.span, format!("{jar} cannot be read as a jar: {error}"))
                })?;
                self.added.jars.push(jar);
            }
        }
        Ok(())
    }

    pub fn add_files(&mut self, written: &Name, configuration: &Configuration) -> Result<()> {
        for file in paths(written, configuration)? {
            let one = Added { files: vec![file.clone()], ..Added::default() };
            files::list(&one).map_err(|error| not_found(written.span, format!("{error:#}")))?;
            match self.added.files.iter().find(|it| shipped_name(it) == shipped_name(&file)) {
                None => self.added.files.push(file),
                Some(other) if *other == file => {}
                Some(other) => {
                    let message = format!("{file} and {other} would have one name in one folder");
                    return Err(Diagnostic::error(code::DEFINED_TWICE, written.span, message));
                }
            }
        }
        Ok(())
    }

    pub fn class(&self, name: &str, span: Span) -> Result<Lineage> {
        self.classes.borrow_mut().lineage(name).map_err(|message| {
            let help = match message.contains("needs com.huawei.streaming.") {
                true => "ADD JAR the StreamCQL jar that it was compiled against, too",
                false if name.contains(' ') => "a command needs LANGUAGE PROCESS or MULTILANG",
                false => "ADD JAR 'path' adds one; a nested class is written as a.Outer$Inner",
            };
            Diagnostic::error(code::UNKNOWN_CLASS, span, message).help(help)
        })
    }

    /// A child sees only the added files, so a script that is not among them could never start.
    pub fn check_command(&self, command: &str, span: Span) -> Result<()> {
        let words = shell_words::split(command).ok().filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Diagnostic::error(code::SYNTAX, span, "this command is empty, or has an open quote")
        })?;
        let shipped = files::list(&self.added).unwrap_or_default();
        for (index, word) in words.iter().enumerate() {
            let path = Path::new(word.trim_start_matches("./"));
            let is_script =
                path.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
            let is_file =
                is_script && !word.contains([' ', '=', '\n']) || index == 0 && word.contains('/');
            if is_file
                && path.is_relative()
                && !shipped.iter().any(|(_, name)| Path::new(name) == path)
            {
                let help =
                    match shipped.iter().find(|(_, name)| Some(&**name) == shipped_name(word)) {
                        Some((_, name)) => {
                            format!("added files lie in the command's folder: write {name}")
                        }
                        None => format!("ship it with ADD FILE '{word}'"),
                    };
                return Err(not_found(span, format!("{word} is not an added file")).help(help));
            }
        }
        Ok(())
    }

    /// Checks the class or factory of a `StormSpout` or `StormBolt`. Other connectors pass.
    pub fn check_component(&self, connector: &Configured, span: Span) -> Result<()> {
        let kind = match &*connector.name {
            STORM_SPOUT => "Spout",
            STORM_BOLT => "Bolt",
            _ => return Ok(()),
        };
        let code = component_code(connector).name;
        let refuse = |message| Diagnostic::error(code::UNKNOWN_CLASS, span, message);
        let (name, method) = code.split_once('#').unwrap_or((&code, ""));
        if !env_references(&code).is_empty() {
            return Ok(());
        } else if connector.get("factory").is_some() == method.is_empty() {
            return Err(refuse("write class = \"a.B\", or factory = \"a.F#method\"".into()));
        }
        match self.class(name, span) {
            // Storm's own may be on the cluster's class path.
            Err(_) if is_provided(name) => Ok(()),
            Err(error) => Err(error),
            Ok(class) if !method.is_empty() => class.check_factory(method).map_err(refuse),
            Ok(class) if !class.is_storms(kind) => {
                Err(refuse(format!("{name} is not a Storm {}", kind.to_lowercase())))
            }
            Ok(class) => {
                class.check_constructor().map_err(|why| refuse(why).help("give a `factory`"))
            }
        }
    }
}
