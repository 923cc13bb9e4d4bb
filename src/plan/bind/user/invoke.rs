//! Binds calls of the script's own functions.

use std::collections::{BTreeMap, HashMap};

use super::function::{Body, Function};
use crate::code;
use crate::descriptor::CqlSelect;
use crate::descriptor::user as spec;
use crate::expr::{ContextValue, Expr, external};
use crate::plan::bind::expr::{AGGREGATES, Binder, Place, Typed};
use crate::plan::bind::nested::swapped_fields;
use crate::plan::bind::types;
use crate::syntax::ast::{self, Call, Dialect, ExprKind, Name};
use crate::syntax::{Diagnostic, MAX_DEPTH, Result, Span, unsupported};
use crate::user::classes::Overload;
use crate::value::{Column, Type, Value};

/// How often a function's body names a parameter.
fn uses(body: &ast::Expr, parameter: &str) -> usize {
    match &body.kind {
        ExprKind::Column(of, name) => usize::from(of.as_ref().unwrap_or(name).key() == parameter),
        kind => kind.children().into_iter().map(|child| uses(child, parameter)).sum(),
    }
}

fn too_deep(span: Span) -> Diagnostic {
    let message = format!("this function expands past the limit of {MAX_DEPTH} levels of nesting");
    unsupported(span, message)
}

impl Binder<'_> {
    pub fn user_call(
        &mut self,
        function: &Function,
        call: &Call,
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        if call.distinct || call.star || call.filter.is_some() {
            let message = "a function of your own takes no DISTINCT, * or FILTER";
            return Err(Diagnostic::error(code::ARGUMENTS, span, message));
        } else if matches!(function.body, Body::Sql { aggregates: true, .. })
            && !place.reads_results()
        {
            return Err(place.refuse(&format!("the aggregate `{}`", function.name), span));
        }
        let mut args = self.typed_all(&call.args, place)?;
        let given: Vec<Type> = args.iter().map(|arg| arg.column.ty).collect();
        let misfit = || {
            let message = format!("there is no {}", external::key(&function.name.text, &given));
            let help = format!("there is {}", function.signature());
            Diagnostic::error(code::ARGUMENTS, span, message).help(help)
        };
        if let Some(parameters) = &function.parameters {
            let swap = |(arg, to): (&Typed, &Column)| swapped_fields(arg.column.ty, to.ty, span);
            self.remarks.extend(args.iter().zip(parameters).filter_map(swap));
            let fitted =
                args.iter().zip(parameters).map(|(arg, to)| self.fit(arg.clone(), to, span));
            let fitted = fitted.collect::<Option<_>>().filter(|_| args.len() == parameters.len());
            args = fitted.ok_or_else(misfit)?;
        }
        let declared = function.result.as_ref();
        let declared_ty = declared.map(|result| result.unrefined().ty);
        if let Body::Sql { .. } = function.body {
            return self.expand(function, args, place, span);
        }
        let mut args =
            args.into_iter().map(|arg| self.for_outside(arg, span)).collect::<Result<Vec<_>>>()?;
        let (code, method, result) = match &function.body {
            Body::Sql { .. } => return Err(too_deep(span)),
            Body::Program(code) => (code, None, declared_ty),
            Body::Java { code, overloads } => {
                let types: Vec<Type> = args.iter().map(Expr::ty).collect();
                let (overload, wanted) = Overload::choose(overloads, &types).ok_or_else(misfit)?;
                let cast = args.into_iter().zip(wanted).map(|(arg, ty)| arg.cast(ty, None));
                args = cast.map(|arg| arg.map_err(types::at(span))).collect::<Result<_>>()?;
                (code, Some(overload.classes.clone()), overload.gives(declared_ty))
            }
        };
        let ty = result.ok_or_else(|| {
            let message = format!("the class file does not tell what type {} gives", code.name);
            Diagnostic::error(code::ARGUMENTS, span, message)
                .help(format!("declare it: CREATE FUNCTION {}(…) RETURNS type AS …", function.name))
        })?;
        let parameters: Vec<Type> = args.iter().map(Expr::ty).collect();
        let key = external::key(&function.name.key(), &parameters);
        let callee = spec::Function { code: code.clone(), method, parameters, result: ty };
        // A SQL function keeps the meaning that a name had where it was created.
        if self
            .user
            .called
            .borrow_mut()
            .insert(key.clone(), callee.clone())
            .is_some_and(|it| it != callee)
        {
            let message =
                format!("this query would call two different functions `{}`", function.name);
            return Err(Diagnostic::error(code::DEFINED_TWICE, span, message));
        }
        let value = Expr::Call { function: key, args, ty }.into();
        match declared {
            Some(_) => self.as_declared(value, declared, span),
            None => self.site("", span).adopt(value),
        }
    }

    /// Code outside knows only CQL's types, in which a TIMESTAMP is an instant.
    fn for_outside(&self, arg: Typed, span: Span) -> Result<Expr> {
        let column = arg.column.unrefined();
        Ok(self.site("", span).convert(arg, &column)?.expr)
    }

    /// The argument as its parameter's type, if widening is enough or it is the text of a time.
    fn fit(&self, arg: Typed, to: &Column, span: Span) -> Option<Typed> {
        let site = self.site("", span);
        let expr = match (&arg.expr, self.dialect) {
            (Expr::Literal(Value::String(_)), Dialect::Sql) if to.ty.is_temporal() => {
                return site.cast(arg, to).ok().filter(|time| !time.expr.can_fail());
            }
            (_, Dialect::Sql) => return site.assign(arg, to).ok(),
            (Expr::Literal(Value::String(text)), _) if to.ty.is_temporal() => {
                Expr::Literal(Value::parse(text.as_bytes(), to.ty, self.zone).ok()?)
            }
            _ if arg.column.ty.widens_to(to.ty) => arg.expr.cast(to.ty, to.scale).ok()?,
            _ => return None,
        };
        Some(Typed { expr, column: to.clone() })
    }

    fn as_declared(&self, value: Typed, declared: Option<&Column>, span: Span) -> Result<Typed> {
        match declared.filter(|result| result.ty != Type::Null) {
            Some(result) if self.dialect == Dialect::Sql => self.site("", span).cast(value, result),
            Some(result) => {
                let expr = value.expr.cast(result.ty, result.scale).map_err(types::at(span))?;
                Ok(Typed { expr, column: result.clone() })
            }
            None => Ok(value),
        }
    }

    /// A SQL function's body, with the arguments in the places of its parameters.
    pub(super) fn expand(
        &mut self,
        function: &Function,
        args: Vec<Typed>,
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let Body::Sql { expr: body, .. } = function.body else { return Err(too_deep(span)) };
        if self.expanding + body.depth > MAX_DEPTH {
            return Err(too_deep(span));
        }
        let names = function.parameters.iter().flatten().map(|parameter| parameter.name.clone());
        let arguments: Vec<(String, Typed)> = names.zip(args).collect();
        if let Some((name, _)) =
            arguments.iter().find(|(name, it)| it.expr.is_random() && uses(body, name) > 1)
        {
            let message = format!(
                "`{}` uses `{name}` more than once, and a random value would differ each time",
                function.name
            );
            return Err(
                Diagnostic::error(code::ARGUMENTS, span, message).help("compute it in a subquery")
            );
        }
        let outer = self.arguments.replace(arguments);
        self.expanding += body.depth;
        let value = self.typed(body, place);
        self.expanding -= body.depth;
        self.arguments = outer;
        let value = self.as_declared(value?, function.result.as_ref(), body.span)?;
        self.copies.count(&value.expr, span)?;
        if value.expr.depth() > MAX_DEPTH { Err(too_deep(span)) } else { Ok(value) }
    }

    /// What a name means in the body of a SQL function, which sees no stream's columns.
    pub fn argument(&mut self, of: Option<&Name>, name: &Name, place: Place) -> Result<Typed> {
        let (key, arguments) = (name.key(), self.arguments.iter().flatten());
        let Some((_, value)) = arguments.clone().find(|(it, _)| of.is_none() && *it == key) else {
            let message = format!("the function has no parameter `{name}`");
            let error = Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message);
            return Err(error.suggest(&key, arguments.map(|(name, _)| name.as_str())));
        };
        let value = value.clone();
        let of_update =
            |it: &Expr| matches!(it, Expr::Context(what) if *what != ContextValue::Clock);
        let of_results = !value.expr.lies_in(&(0..AGGREGATES)) || value.expr.any(of_update);
        if of_results && matches!(place, Place::Aggregate | Place::From(_)) {
            return Err(place.refuse("an argument that holds an aggregate", name.span));
        }
        self.copies.count(&value.expr, name.span)?;
        Ok(value)
    }
}

impl super::Declarations<'_> {
    /// Takes the functions of the calls that have been bound, and leaves these in their place.
    pub fn swap_called(
        &self,
        others: HashMap<String, spec::Function>,
    ) -> HashMap<String, spec::Function> {
        self.called.replace(others)
    }

    /// Gives a query that has just been bound the functions that it calls.
    pub fn called_by(&self, query: &mut CqlSelect) -> BTreeMap<String, spec::Function> {
        let (mut called, mut used) = (self.called.borrow_mut(), BTreeMap::new());
        query.each_expr(&mut |_, expr| {
            expr.walk(&mut |inner| {
                if let Expr::Call { function, .. } = inner {
                    used.extend(called.remove_entry(function));
                }
            })
        });
        used
    }
}
