//! What a script declares of its own code: jars, files, functions and operators.
//!
//! Classes are read from their class files and commands are only split into words, so checking a
//! script runs none of its code.

mod added;
mod apply;
mod function;
mod invoke;

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Configuration, Options};
use crate::code;
use crate::descriptor::user::{self as spec, Interface};
use crate::properties::{Configured, env_references, holds_secret};
use crate::syntax::ast::{CreateOperator, Dialect, Name, Property, Statement, UserCode};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::Column;

pub use added::Shipped;
pub use function::Function;

const STREAMCQL_OPERATOR: &str = "com.huawei.streaming.operator.IFunctionStreamOperator";

#[derive(Default)]
pub struct Declarations<'a> {
    pub dialect: Dialect,
    pub shipped: Shipped,
    /// By lower-case name: what it means from each place in the script on. DROP leaves none.
    functions: HashMap<String, Vec<(usize, Option<Function<'a>>)>>,
    operators: HashMap<String, Operator<'a>>,
    /// The functions of calls that have been bound, until their query takes them.
    called: RefCell<HashMap<String, spec::Function>>,
}

struct Operator<'a> {
    name: &'a Name,
    kind: Interface,
    code: Configured,
    input: Vec<Column>,
    output: Vec<Column>,
}

/// The name, signature and help of each function that the statements leave defined.
pub fn user_functions(
    statements: &[Statement],
    options: &Options,
) -> Result<Vec<(String, String, String)>> {
    let configuration = Configuration::of(statements, options, &mut Vec::new())?;
    let declared = Declarations::of(statements, &configuration, &mut Vec::new())?;
    let defined = declared.functions.keys().filter_map(|name| declared.function(name, usize::MAX));
    let mut listed: Vec<_> = defined.map(|it| (it.name.key(), it.signature(), it.help())).collect();
    listed.sort();
    Ok(listed)
}

impl<'a> Declarations<'a> {
    pub fn of(
        statements: &'a [Statement],
        configuration: &Configuration,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<Declarations<'a>> {
        let mut declared =
            Declarations { dialect: configuration.dialect, ..Declarations::default() };
        let user_code = statements.iter().filter_map(|statement| match statement {
            Statement::UserCode(user_code) => Some(user_code),
            _ => None,
        });
        // What is added counts wherever the statement stands.
        for statement in user_code.clone() {
            match statement {
                UserCode::AddJar(path) => declared.shipped.add_jars(path, configuration)?,
                UserCode::CreateFunction(it) => it
                    .jars
                    .iter()
                    .try_for_each(|jar| declared.shipped.add_jars(jar, configuration))?,
                UserCode::AddFile(path) => declared.shipped.add_files(path, configuration)?,
                _ => {}
            }
        }
        for statement in user_code {
            match statement {
                UserCode::CreateFunction(it) => {
                    declared.create_function(it, configuration, remarks)?
                }
                UserCode::DropFunction { if_exists, name } => {
                    declared.drop_function(name, *if_exists)?
                }
                UserCode::CreateOperator(it) => {
                    declared.create_operator(it, configuration, remarks)?
                }
                UserCode::AddJar(_) | UserCode::AddFile(_) | UserCode::Apply(_) => {}
            }
        }
        Ok(declared)
    }

    /// What a lower-case name means at a place in the script.
    pub fn function(&self, name: &str, place: usize) -> Option<&Function<'a>> {
        let history = self.functions.get(name)?;
        history.iter().rev().find(|(from, _)| *from <= place)?.1.as_ref()
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    fn create_operator(
        &mut self,
        statement: &'a CreateOperator,
        configuration: &Configuration,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let CreateOperator { name, language, code: written, .. } = statement;
        let code = configured(written, &statement.properties, configuration, remarks)?;
        let kind = if is_language(language.as_ref(), "MULTILANG")? {
            self.shipped.check_command(&code.name, written.span)?;
            Interface::Multilang
        } else {
            let class = self.shipped.class(&code.name, written.span)?;
            let refuse = |message| Diagnostic::error(code::UNKNOWN_CLASS, written.span, message);
            class.check_constructor().map_err(refuse)?;
            if class.is_a(STREAMCQL_OPERATOR) {
                Interface::StreamCql
            } else if class.is_storms("Bolt") {
                Interface::StormBolt
            } else {
                let kinds =
                    "Storm's IBasicBolt or IRichBolt, or StreamCQL's IFunctionStreamOperator";
                return Err(refuse(format!("{} is not {kinds}", code.name)));
            }
        };
        let input = super::types::columns(&statement.input, self.dialect)?;
        let output = super::types::columns(&statement.output, self.dialect)?;
        if self.operators.insert(name.key(), Operator { name, kind, code, input, output }).is_some()
        {
            let message = format!("the operator `{name}` is defined twice");
            return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message));
        }
        Ok(())
    }
}

/// Whether a LANGUAGE clause names `other`, which is the one language there is besides Java.
fn is_language(language: Option<&Name>, other: &str) -> Result<bool> {
    match language.filter(|language| !["java", "scala"].contains(&&*language.key())) {
        None => Ok(false),
        Some(language) if language.text.eq_ignore_ascii_case(other) => Ok(true),
        Some(language) => {
            let message = format!("there is no LANGUAGE {language} here");
            let help =
                format!("write LANGUAGE {other} for a command, and nothing for a Java class");
            Err(unsupported(language.span, message).help(help))
        }
    }
}

/// A class or command with its properties, of which any that is not ours is the code's own affair.
fn configured(
    code: &Name,
    properties: &[Property],
    configuration: &Configuration,
    remarks: &mut Vec<Diagnostic>,
) -> Result<Configured> {
    let mut all =
        Configured { name: configuration.fill(code)?.trim().into(), ..Default::default() };
    if !env_references(&all.name).is_empty() {
        let message =
            "a class or command cannot come from ${env:…}, since others can see a command";
        return Err(Diagnostic::error(code::PROPERTY_TYPE, code.span, message));
    }
    for (written, (key, value)) in properties.iter().zip(configuration.properties(properties)?) {
        if holds_secret(&key, &value) {
            let message =
                format!("`{key}` holds a secret, which will be in the descriptor and the jar");
            remarks.push(Diagnostic::warning(written.key.span, message).help("write ${env:NAME}"));
        }
        let one = Configured::new("", &[(&key, &value)]);
        if let (Err(error), []) = (spec::timeout(&one), &env_references(&value)[..]) {
            return Err(Diagnostic::error(
                code::PROPERTY_TYPE,
                written.value.span,
                error.to_string(),
            ));
        }
        all.properties.insert(key, value);
    }
    Ok(all)
}
