//! The table of operators and scalar functions, and the rules by which each takes arguments.
//!
//! A function gives NULL for a NULL, and for a value that it has no answer for. Some of the SQL
//! dialect's also [fail](super::failure) for such a value.

mod arithmetic;
mod array;
mod bytes;
pub(super) mod cast;
mod decimal;
mod json;
mod logic;
mod matching;
mod nested;
mod network;
mod sql;
mod text;
pub(super) mod time;

use std::sync::LazyLock;

use foldhash::HashMap;

use super::node::{Call, Compiled};
use super::typing::refusal;
use super::{Expr, FunctionHelp, TypeError};
use crate::code;
use crate::value::Type;

pub(super) struct Function {
    name: &'static str,
    /// Empty for an operator, which a script cannot call by name.
    signature: &'static str,
    help: &'static str,
    pub typing: Typing,
    pub compile: fn(Call) -> Compiled,
    /// Whether a call with these arguments and this result can fail.
    pub can_fail: fn(&[Expr], Type) -> bool,
    /// Whether the same arguments can give another result.
    pub is_random: bool,
}

/// With this before its name, a function works on UTC's clock, as SQL's TIMESTAMP needs.
pub const IN_UTC: &str = "utc_";

/// What each argument is to be cast to, and the type of the result.
type Resolved = (Vec<Type>, Type);

/// The fewest and the most arguments.
type Arity = (usize, usize);
const MANY: usize = usize::MAX;

pub(super) enum Typing {
    /// Parameters, of which the first so many are required, and the result.
    Fixed(&'static [Parameter], usize, Type),
    /// Arguments that are widened to one type. That is the result's too, unless one is given.
    Alike(Arity, Option<Type>),
    /// Arguments that must all pass a test, or be refused with this code. They are widened to
    /// one type, which is the result's.
    Operands(Arity, Parameter, u16),
    /// Two numbers, widened to one type. The result is a LONG, unless both are INTs.
    Quotient,
    /// A string and a pattern.
    Match,
    /// Conditions and results in turn, and perhaps a last result.
    Branches,
    Custom(fn(&[Type]) -> Option<Resolved>),
    /// The planner says what the result is, which the arguments' types alone do not. This tells
    /// whether they fit it.
    Given(fn(&[Type], Type) -> bool),
}

#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Any,
    Boolean,
    Text,
    /// BYTES, or a STRING as its UTF-8.
    Binary,
    /// An INT or LONG, which the function gets as a LONG.
    Whole,
    /// Any number, which the function gets as a DOUBLE.
    Real,
    /// A date or time, or its text.
    Moment,
}

impl Parameter {
    /// What an argument of this type is cast to, if it fits.
    fn take(self, ty: Type) -> Option<Type> {
        match (self, ty) {
            (Parameter::Any, _) => Some(ty),
            (Parameter::Boolean, Type::Null | Type::Boolean) => Some(Type::Boolean),
            (Parameter::Text | Parameter::Moment, Type::Null | Type::String) => Some(Type::String),
            (Parameter::Binary, Type::Null | Type::String | Type::Bytes) => Some(Type::Bytes),
            (Parameter::Whole, Type::Null | Type::Int | Type::Long) => Some(Type::Long),
            (Parameter::Real, _) if ty == Type::Null || ty.is_number() => Some(Type::Double),
            (Parameter::Moment, _) if ty.is_temporal() => Some(ty),
            _ => None,
        }
    }

    fn plural(self) -> &'static str {
        match self {
            Parameter::Any => "values",
            Parameter::Boolean => "conditions",
            Parameter::Text => "strings",
            Parameter::Binary => "bytes",
            Parameter::Whole => "integers",
            Parameter::Real => "numbers",
            Parameter::Moment => "dates and times",
        }
    }
}

fn fixed(parameters: &[Parameter], required: usize, types: &[Type]) -> Option<Vec<Type>> {
    (required..=parameters.len()).contains(&types.len()).then_some(())?;
    parameters.iter().zip(types).map(|(parameter, ty)| parameter.take(*ty)).collect()
}

fn widest(mut types: impl Iterator<Item = Type>) -> Result<Type, (Type, Type)> {
    types.try_fold(Type::Null, |wide, ty| wide.widest(ty).ok_or((wide, ty)))
}

impl Function {
    const fn named(
        signature: &'static str,
        help: &'static str,
        typing: Typing,
        compile: fn(Call) -> Compiled,
    ) -> Function {
        let name = FunctionHelp::new(signature, help).name;
        Function { signature, help, ..Function::operator(name, typing, compile) }
    }

    const fn operator(
        name: &'static str,
        typing: Typing,
        compile: fn(Call) -> Compiled,
    ) -> Function {
        let can_fail: fn(&[Expr], Type) -> bool = |_, _| false;
        Function { name, signature: "", help: "", typing, compile, can_fail, is_random: false }
    }

    const fn failing_if(self, can_fail: fn(&[Expr], Type) -> bool) -> Function {
        Function { can_fail, ..self }
    }

    const fn random(self) -> Function {
        Function { is_random: true, ..self }
    }

    const fn failing(self) -> Function {
        self.failing_if(|_, _| true)
    }

    pub fn resolve(&self, types: &[Type]) -> Result<Resolved, TypeError> {
        let misfit = || self.misfit(types);
        let counted = |(least, most): Arity| match types.len() {
            count if (least..=most).contains(&count) => Ok(()),
            _ => Err(misfit()),
        };
        match self.typing {
            Typing::Fixed(parameters, required, result) => {
                Ok((fixed(parameters, required, types).ok_or_else(misfit)?, result))
            }
            Typing::Custom(resolve) => resolve(types).ok_or_else(misfit),
            Typing::Given(_) => Err(misfit()),
            Typing::Alike(arity, result) => {
                counted(arity)?;
                let wide = widest(types.iter().copied()).map_err(|pair| self.clash(pair, types))?;
                Ok((vec![wide; types.len()], result.unwrap_or(wide)))
            }
            Typing::Operands(arity, kind, code) => {
                counted(arity)?;
                self.resolve_operands(types, kind, code)
            }
            Typing::Quotient => {
                counted((2, 2))?;
                let code = code::NOT_A_NUMBER;
                let (wanted, wide) = self.resolve_operands(types, Parameter::Real, code)?;
                Ok((wanted, wide.min(Type::Long)))
            }
            Typing::Match => {
                counted((2, 2))?;
                let code = code::LIKE_ON_NON_STRING;
                Ok((self.resolve_operands(types, Parameter::Text, code)?.0, Type::Boolean))
            }
            Typing::Branches => {
                counted(if self.signature.is_empty() { (2, MANY) } else { (3, 3) })?;
                self.resolve_branches(types)
            }
        }
    }

    fn resolve_operands(
        &self,
        types: &[Type],
        kind: Parameter,
        code: u16,
    ) -> Result<Resolved, TypeError> {
        if let Some(ty) = types.iter().find(|ty| kind.take(**ty).is_none()) {
            return Err(self.wrong_operand(*ty, kind, code));
        }
        let wide = match (kind, types.iter().max()) {
            (Parameter::Whole | Parameter::Real, Some(widest)) => *widest,
            _ => kind.take(Type::Null).unwrap_or(Type::Null),
        };
        Ok((vec![wide; types.len()], wide))
    }

    fn resolve_branches(&self, types: &[Type]) -> Result<Resolved, TypeError> {
        let is_condition = |index: &usize| index.is_multiple_of(2) && index + 1 < types.len();
        let (conditions, results): (Vec<_>, Vec<_>) = (0..types.len()).partition(is_condition);
        let wide = widest(results.iter().map(|index| types[*index]));
        let wide = wide.map_err(|pair| self.clash(pair, types))?;
        let mut wanted = vec![wide; types.len()];
        for index in conditions {
            let ty = types[index];
            wanted[index] = Parameter::Boolean.take(ty).ok_or_else(|| match self.signature {
                "" => self.wrong_operand(ty, Parameter::Boolean, code::NOT_A_CONDITION),
                _ => self.misfit(types),
            })?;
        }
        Ok((wanted, wide))
    }

    fn misfit(&self, types: &[Type]) -> TypeError {
        let types: Vec<String> = types.iter().map(Type::to_string).collect();
        let message = format!("{} does not take ({})", self.title(), types.join(", "));
        let code = match self.name {
            "add_interval" => code::NOT_A_NUMBER,
            _ => code::ARGUMENTS,
        };
        let help = match self.name {
            "array" => "its elements must have one type".into(),
            "map" => "write MAP[key, value, …], with one type of key and one of value".into(),
            "subscript" => "write array[number] or map[key]; a ROW's field is row.name".into(),
            "hex" | "to_base64" | "octet_length" => "it takes BYTES or a STRING".into(),
            "length" if types == ["BYTES"] => "write octet_length(x)".into(),
            _ if self.signature.is_empty() => return refusal(code, message, None),
            _ => format!("write {}", self.signature),
        };
        refusal(code, message, Some(&help))
    }

    fn clash(&self, (a, b): (Type, Type), types: &[Type]) -> TypeError {
        let help = Some("CAST one of them to the other's type");
        match self.name {
            _ if !self.signature.is_empty() => self.misfit(types),
            "case" => refusal(code::INCOMPARABLE, format!("CASE gives both {a} and {b}"), help),
            _ => refusal(code::INCOMPARABLE, format!("{a} cannot be compared with {b}"), help),
        }
    }

    fn wrong_operand(&self, ty: Type, kind: Parameter, code: u16) -> TypeError {
        let help = match (self.name, ty) {
            ("+", Type::String) => Some("|| joins strings"),
            ("+" | "-", Type::Date | Type::Timestamp) => {
                Some("use INTERVAL, dateadd or datediff, or tolong for milliseconds")
            }
            _ => None,
        };
        refusal(code, format!("{} takes {}, not {ty}", self.title(), kind.plural()), help)
    }

    /// The name as a script has it.
    fn title(&self) -> String {
        match self.name {
            "negate" => "-".into(),
            "case" => "WHEN".into(),
            "subscript" => "`[…]`".into(),
            "add_interval" => "adding an INTERVAL".into(),
            name if self.signature.is_empty() => name.to_uppercase(),
            name => name.into(),
        }
    }
}

fn of_cql() -> impl Iterator<Item = &'static Function> {
    [
        logic::FUNCTIONS,
        arithmetic::FUNCTIONS,
        text::FUNCTIONS,
        matching::FUNCTIONS,
        json::FUNCTIONS,
        time::FUNCTIONS,
        cast::FUNCTIONS,
        nested::FUNCTIONS,
        array::FUNCTIONS,
        bytes::FUNCTIONS,
        network::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

fn of_sql() -> impl Iterator<Item = &'static Function> {
    sql::FUNCTIONS.iter().copied().flatten()
}

/// What other dialects call our functions.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("size", "cardinality"),
    ("array_length", "cardinality"),
    ("collect_list", "array_agg"),
    ("string_agg", "listagg"),
    ("group_concat", "listagg"),
    ("nvl", "coalesce"),
    ("len", "length"),
    ("strpos", "instr"),
    ("get_json_object", "json_value"),
    ("to_char", "date_format"),
];

pub(super) fn lookup(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        of_cql().chain(of_sql()).map(|function| (function.name, function)).collect()
    });
    BY_NAME.get(name.strip_prefix(IN_UTC).unwrap_or(name)).copied()
}

pub(super) fn find(name: &str) -> Result<&'static Function, TypeError> {
    lookup(name).ok_or_else(|| {
        let known = scalar_functions().into_iter().chain(super::aggregate::aggregate_functions());
        let distances = known.map(|known| (strsim::osa_distance(name, known.name), known.name));
        let nearest = distances.min().filter(|(distance, _)| *distance <= name.len().div_ceil(4));
        let ours = OTHER_NAMES.iter().find(|(other, _)| *other == name).map(|(_, ours)| *ours);
        let help = ours.or(nearest.map(|(_, name)| name)).map(|it| format!("did you mean `{it}`?"));
        refusal(code::UNKNOWN_FUNCTION, format!("unknown function {name}"), help.as_deref())
    })
}

/// The scalar functions of CQL.
pub fn scalar_functions() -> Vec<FunctionHelp> {
    let named = of_cql().filter(|function| !function.signature.is_empty());
    named.map(|function| FunctionHelp::new(function.signature, function.help)).collect()
}

/// Those that the SQL dialect adds or changes, and that the binder has no rule for.
pub fn sql_functions() -> impl Iterator<Item = FunctionHelp> {
    let named = of_sql().filter(|function| !function.signature.is_empty());
    named.map(|it| FunctionHelp::new(it.signature.trim_start_matches("sql_"), it.help))
}
