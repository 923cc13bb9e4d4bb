//! Builds typed calls: finds the function, and casts the arguments to what it takes.

use super::function::{self, Function, Typing, cast};
use super::node::{Call, Node};
use super::{ContextValue, EvalContext, Expr, TypeError, failure, program};
use crate::code;
use crate::value::{Decimal, Type, Value, Zone};

pub(super) fn refusal(code: u16, message: String, help: Option<&str>) -> TypeError {
    TypeError { code, message, help: help.map(String::from) }
}

impl Expr {
    /// Types a call of a scalar function, named in lower case, and casts its arguments.
    ///
    /// Operators go by these names: `+ - * / % div || & | ^ ~ negate = <> < <= > >= <=> not and
    /// or is_null like rlike`; `in` (the value, then the list); `between` (value, low, high);
    /// `case` (condition and result in turn, then the ELSE result); and `add_interval` (a
    /// TIMESTAMP, then LONG milliseconds). `zone` reads string literals beside times.
    pub fn call(function: &str, mut args: Vec<Expr>, zone: &Zone) -> Result<Expr, TypeError> {
        let clock = Expr::Context(ContextValue::Clock);
        match (function, args.as_slice()) {
            ("currenttimemillis", []) => return Ok(clock),
            ("unix_timestamp", []) => args.push(clock.cast(Type::Timestamp, None)?),
            _ => {}
        }
        let found = function::find(function)?;
        if matches!(found.typing, Typing::Alike(..) | Typing::Branches) {
            read_times(&mut args, zone)?;
        }
        let (wanted, ty) = found.resolve(&args.iter().map(Expr::ty).collect::<Vec<_>>())?;
        ty.check().map_err(|why| refusal(code::ARGUMENTS, why, None))?;
        let fit = |(arg, ty): (Expr, Type)| match arg.ty() {
            Type::Null => Ok(arg),
            _ => arg.cast(ty, None),
        };
        let args = args.into_iter().zip(wanted.clone()).map(fit).collect::<Result<Vec<_>, _>>()?;
        check_constants(found, &args, (wanted, ty), zone)?;

        let is_negative_literal = matches!((function, &args[..]), ("negate", [Expr::Literal(_)]));
        let call = Expr::Call { function: function.into(), args, ty };
        let literal = is_negative_literal.then(|| call.constant(zone)).flatten();
        Ok(literal.filter(|value| value.ty() == ty).map_or(call, Expr::Literal))
    }

    /// Whether the runtime has a function or an operator of this name.
    pub fn exists(function: &str) -> bool {
        function::lookup(function).is_some()
    }

    /// Whether it takes arguments of these types, whatever their values.
    pub fn takes(function: &str, args: &[Expr]) -> bool {
        let types: Vec<Type> = args.iter().map(Expr::ty).collect();
        function::lookup(function).is_some_and(|found| found.resolve(&types).is_ok())
    }

    /// `CAST(self AS ty)`, with the scale of `DECIMAL(p, s)`. A cast to its own type is `self`.
    pub fn cast(self, ty: Type, scale: Option<u32>) -> Result<Expr, TypeError> {
        let from = self.ty();
        if let (Type::Decimal, Some(scale)) = (ty, scale) {
            if i64::from(scale) > Decimal::MAX_DIGITS {
                let message = format!("a DECIMAL has at most {} places", Decimal::MAX_DIGITS);
                return Err(refusal(code::ARGUMENTS, message, None));
            }
            let args = vec![self.cast(ty, None)?, Expr::Literal(Value::Long(scale.into()))];
            return Ok(Expr::Call { function: "round".into(), args, ty });
        }
        if from == ty {
            return Ok(self);
        }
        if !cast::is_allowed(from, ty) {
            let message = format!("{from} cannot be cast to {ty}");
            return Err(refusal(code::ARGUMENTS, message, None));
        }
        if let Expr::Literal(number) = &self
            && from.is_number()
            && ty.is_number()
            && let Some(converted) = cast::convert(number, ty, &Zone::utc())
        {
            return Ok(Expr::Literal(converted));
        }
        let function = match ty.is_nested() {
            true => "cast".into(),
            false => format!("to{}", ty.to_string().to_lowercase()),
        };
        Ok(Expr::Call { function, args: vec![self], ty })
    }

    /// The field of this number, which its ROW must have.
    pub fn field(self, index: usize) -> Expr {
        let (ty, index) = (self.ty().parts()[index].ty, Expr::Literal(Value::Int(index as i32)));
        Expr::Call { function: "field".into(), args: vec![self, index], ty }
    }

    /// The ROW of which this is a field, and the field's number.
    pub fn as_field(&self) -> Option<(&Expr, usize)> {
        let Expr::Call { function, args, .. } = self else { return None };
        match &args[..] {
            [row, Expr::Literal(Value::Int(at))] if function == "field" => {
                Some((row, *at as usize))
            }
            _ => None,
        }
    }

    /// The expression's value, if it depends on no row.
    pub fn constant(&self, zone: &Zone) -> Option<Value> {
        self.compile_constant(zone)?.constant().cloned()
    }

    /// Why it fails, if it does whatever the row.
    pub fn certain_failure(&self, zone: &Zone) -> Option<String> {
        let node = self.compile_constant(zone).filter(|_| self.is_portable())?;
        failure::catch(|| drop(node.get(&[], &EvalContext::default()))).err()
    }

    fn compile_constant(&self, zone: &Zone) -> Option<Node> {
        fn is_constant(expr: &Expr) -> bool {
            match expr {
                Expr::Call { args, .. } => args.iter().rev().all(is_constant),
                _ => matches!(expr, Expr::Literal(_)),
            }
        }
        is_constant(self).then(|| program::compile(self, &[], zone).ok())?
    }
}

/// Reads the string literals that stand beside a date or time as that type.
fn read_times(args: &mut [Expr], zone: &Zone) -> Result<(), TypeError> {
    let Some(ty) = args.iter().map(Expr::ty).find(|ty| ty.is_temporal()) else { return Ok(()) };
    for arg in args {
        if let Expr::Literal(Value::String(text)) = arg {
            let time = Value::parse(text.as_bytes(), ty, zone);
            *arg = Expr::Literal(time.map_err(|why| refusal(code::INCOMPARABLE, why, None))?);
        }
    }
    Ok(())
}

/// Compiles the call on trial, so that a bad pattern is refused where the script has it.
fn check_constants(
    function: &Function,
    args: &[Expr],
    (types, result): (Vec<Type>, Type),
    zone: &Zone,
) -> Result<(), TypeError> {
    let stand_in = |arg: &Expr| match arg {
        Expr::Literal(value) => Node::Constant(value.clone()),
        _ if arg.ty() == Type::String => arg.constant(zone).map_or(Node::Column(0), Node::Constant),
        _ => Node::Column(0),
    };
    let call =
        Call { args: args.iter().map(stand_in).collect(), types, result, zone: zone.clone() };
    (function.compile)(call).map(drop).map_err(|why| refusal(code::ARGUMENTS, why, None))
}
