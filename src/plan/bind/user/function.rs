//! CREATE FUNCTION and DROP FUNCTION.

use super::{Declarations, configured, is_language};
use crate::code;
use crate::expr::{Expr, external};
use crate::plan::bind::expr::{AGGREGATES, Binder, Place, Typed};
use crate::plan::bind::scope::Scope;
use crate::plan::bind::{Configuration, types};
use crate::properties::Configured;
use crate::syntax::ast::{self, CreateFunction, Dialect, FunctionBody, Name};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::user::classes::Overload;
use crate::value::{Column, Type};

pub struct Function<'a> {
    pub name: &'a Name,
    /// None for a class whose own methods say what it takes. Only SQL functions name them.
    pub(super) parameters: Option<Vec<Column>>,
    pub(super) result: Option<Column>,
    pub(super) body: Body<'a>,
}

pub(super) enum Body<'a> {
    Sql { expr: &'a ast::Expr, aggregates: bool },
    Java { code: Configured, overloads: Vec<Overload> },
    Program(Configured),
}

impl Function<'_> {
    pub fn signature(&self) -> String {
        let name = self.name.key();
        let returns = |ty: Option<Type>| ty.map(|ty| format!(" RETURNS {ty}")).unwrap_or_default();
        match (&self.parameters, &self.body) {
            (None, Body::Java { overloads, .. }) => {
                let each = overloads.iter().map(|it| it.signature(&name) + &returns(it.result));
                each.collect::<Vec<_>>().join(", ")
            }
            (parameters, _) => {
                let shown = parameters.iter().flatten().map(|it| format!("{} {}", it.name, it.ty));
                let shown: Vec<String> = shown.map(|it| it.trim_start().into()).collect();
                let result = returns(self.result.as_ref().map(|result| result.ty));
                format!("{name}({}){result}", shown.join(", "))
            }
        }
    }

    pub fn help(&self) -> String {
        match &self.body {
            Body::Sql { aggregates: false, .. } => "A SQL function".into(),
            Body::Sql { aggregates: true, .. } => "A SQL aggregate".into(),
            Body::Java { code, .. } => format!("The Java class {}", code.name),
            Body::Program(code) => format!("The program {}", code.name),
        }
    }
}

fn column(name: Option<&Name>, ty: &ast::TypeName, dialect: Dialect) -> Result<Column> {
    Ok(types::resolve(ty, dialect)?.named(&name.map(Name::key).unwrap_or_default()))
}

/// The built-ins of the first release. This list never grows: a script's own function hides any
/// other built-in, so that adding one breaks no script.
const RESERVED: &str = "abs avg ceil coalesce concat count currenttimemillis date_format \
    date_trunc dateadd datediff datesub day dayofmonth exp first_value floor from_unixtime \
    greatest hour if instr json_value last_value least length ln log10 lower lpad max md5 min \
    minute month nullif percentile pow previous regexp_extract regexp_replace replace round \
    row_number rpad second sha256 split_part sqrt stddev strlength substr sum toboolean todate \
    todecimal todouble tofloat toint tolong tostring totime totimestamp trim unix_timestamp upper \
    variance weekofyear window_end window_start year";

fn refuse_built_in(name: &Name, deed: &str) -> Result<()> {
    if RESERVED.split(' ').all(|reserved| reserved != name.key()) {
        return Ok(());
    }
    let message = format!("`{name}` is a built-in function, which cannot be {deed}");
    Err(unsupported(name.span, message))
}

impl<'a> Declarations<'a> {
    pub(super) fn create_function(
        &mut self,
        statement: &'a CreateFunction,
        configuration: &Configuration,
        remarks: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let CreateFunction { name, parameters, returns, .. } = statement;
        refuse_built_in(name, "replaced")?;
        if self.function(&name.key(), name.span.start).is_some() {
            if statement.if_not_exists {
                return Ok(());
            }
            let message = format!("the function `{name}` is defined twice");
            let error = Diagnostic::error(code::DEFINED_TWICE, name.span, message);
            return Err(error.help("DROP FUNCTION it first"));
        }
        let parameters = parameters.as_ref().map(|all| {
            all.iter()
                .map(|it| column(it.name.as_ref(), &it.ty, self.dialect))
                .collect::<Result<Vec<_>>>()
        });
        let (parameters, result) =
            (parameters.transpose()?, returns.as_ref().map(|ty| column(None, ty, self.dialect)));
        // A function starts to exist after its body, which therefore cannot call it.
        let (function, end) = match &statement.body {
            FunctionBody::Expression(expr) => {
                let body = Body::Sql { expr, aggregates: false };
                let parameters = Some(parameters.unwrap_or_default());
                let function = Function { name, parameters, result: result.transpose()?, body };
                (self.check_sql(function, statement, configuration)?, expr.span.end)
            }
            FunctionBody::External(written) => {
                let code = configured(written, &statement.properties, configuration, remarks)?;
                let body = Body::Program(code);
                let function = Function { name, parameters, result: result.transpose()?, body };
                (self.check_external(function, statement, written)?, written.span.end)
            }
        };
        self.functions.entry(name.key()).or_default().push((end, Some(function)));
        Ok(())
    }

    /// Binds the body once, so that a fault in it is found even if nothing calls it.
    fn check_sql(
        &self,
        mut function: Function<'a>,
        statement: &CreateFunction,
        configuration: &Configuration,
    ) -> Result<Function<'a>> {
        let (name, parameters) = (function.name, function.parameters.clone().unwrap_or_default());
        let refuse = |message: &str| Err(Diagnostic::error(code::SYNTAX, name.span, message));
        let mut names = std::collections::HashSet::from([""]);
        if !parameters.iter().all(|parameter| names.insert(&parameter.name)) {
            return refuse(
                "each parameter of a SQL function needs a name of its own, as in f(x INT)",
            );
        } else if statement.language.as_ref().is_some_and(|language| language.key() != "sql")
            || !statement.properties.is_empty()
        {
            return refuse(
                "a SQL function has no LANGUAGE or PROPERTIES; a command goes in quotes",
            );
        }
        let (scope, mut remarks) = (Scope::default(), Vec::new());
        let mut binder = Binder::new(&scope, &configuration.zone, self, &mut remarks);
        binder.bounded = true;
        let args = Expr::identity(&parameters).into_iter().zip(parameters);
        let args = args.map(|(expr, column)| Typed { expr, column }).collect();
        let Typed { expr: value, column } =
            binder.expand(&function, args, Place::Select, name.span)?;
        if let Body::Sql { aggregates, .. } = &mut function.body {
            *aggregates = !value.lies_in(&(0..AGGREGATES));
        }
        self.called.take();
        function.result.get_or_insert(if self.dialect == Dialect::Sql {
            column
        } else {
            value.ty().into()
        });
        Ok(function)
    }

    fn check_external(
        &self,
        mut function: Function<'a>,
        statement: &CreateFunction,
        written: &Name,
    ) -> Result<Function<'a>> {
        let Body::Program(code) = &function.body else { return Ok(function) };
        let (name, span) = (function.name, written.span);
        if is_language(statement.language.as_ref(), "PROCESS")? {
            if function.parameters.is_none() || function.result.is_none() {
                let message = "a PROCESS function needs a signature, as in f(STRING) RETURNS INT";
                return Err(Diagnostic::error(code::SYNTAX, name.span, message));
            }
            return self.shipped.check_command(&code.name, span).map(|()| function);
        }
        let overloads = self.shipped.class(&code.name, span)?.overloads();
        let overloads =
            overloads.map_err(|why| Diagnostic::error(code::UNKNOWN_CLASS, span, why))?;
        if let Some(parameters) = &function.parameters {
            let types: Vec<Type> = parameters.iter().map(|parameter| parameter.ty).collect();
            let declared = function.result.as_ref().map(|result| result.ty);
            let gives = |overload: &Overload| {
                let both = overload.gives(declared).zip(declared);
                both.is_none_or(|(own, declared)| own.widens_to(declared))
            };
            if !Overload::choose(&overloads, &types).is_some_and(|(it, _)| gives(it)) {
                let wanted = external::key("evaluate", &types)
                    + &declared.map(|ty| format!(" that gives {ty}")).unwrap_or_default();
                let body = Body::Java { code: code.clone(), overloads };
                let own = Function { name, parameters: None, result: None, body }.signature();
                let message = format!("{} has no {wanted}", code.name);
                return Err(
                    Diagnostic::error(code::ARGUMENTS, span, message).help(format!("it has {own}"))
                );
            }
        }
        function.body = Body::Java { code: code.clone(), overloads };
        Ok(function)
    }

    pub(super) fn drop_function(&mut self, name: &Name, if_exists: bool) -> Result<()> {
        refuse_built_in(name, "dropped")?;
        if self.function(&name.key(), name.span.start).is_some() {
            self.functions.entry(name.key()).or_default().push((name.span.start, None));
        } else if !if_exists {
            let message = format!("there is no function `{name}`");
            return Err(Diagnostic::error(code::UNKNOWN_FUNCTION, name.span, message));
        }
        Ok(())
    }
}
