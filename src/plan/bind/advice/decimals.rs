//! A DECIMAL quotient has only as many places as its operands, which may have none.

use crate::expr::Expr;
use crate::plan::bind::expr::{AGGREGATES, Binder};
use crate::syntax::{Diagnostic, Span};
use crate::value::{Type, Value};

pub fn whole_quotient(quotient: &Expr, binder: &Binder, span: Span) -> Option<Diagnostic> {
    let message = "a DECIMAL quotient has no more places than its operands, so where both are \
                   whole it is rounded to a whole number: 10 / 4 is 3";
    let help = "give one side the places that you want, as in CAST(a AS DECIMAL(18, 4)) / b";
    (quotient.ty() == Type::Decimal && !has_places(quotient, binder))
        .then(|| Diagnostic::warning(span, message).help(help))
}

/// Whether a number is known to have digits after its point.
pub fn has_places(value: &Expr, binder: &Binder) -> bool {
    let any = |args: &[Expr]| args.iter().any(|arg| has_places(arg, binder));
    match value {
        _ if value.ty() != Type::Decimal => matches!(value.ty(), Type::Float | Type::Double),
        Expr::Literal(Value::Decimal(number)) => number.scale() > 0,
        Expr::Column(index, _) => {
            match (index.checked_sub(AGGREGATES), binder.scope.has_places(*index)) {
                (Some(nth), _) => binder.aggregates.get(nth).is_some_and(|it| any(&it.args[..1])),
                (_, Some(known)) => known,
                _ => {
                    let previous =
                        index.checked_sub(binder.width).and_then(|it| binder.previous.get(it));
                    previous.is_some_and(|it| has_places(&it.value, binder))
                }
            }
        }
        _ if let Some((row, index)) = value.as_field() => row.ty().parts()[index].scale > Some(0),
        Expr::Call { function, args, .. } => match (function.as_str(), &args[..]) {
            ("round" | "todecimal", [_, places]) => {
                places.constant(binder.zone).and_then(|it| it.millis()).is_none_or(|it| it > 0)
            }
            ("subscript", [of, _]) => of.ty().parts().last().is_some_and(|it| it.scale > Some(0)),
            ("round" | "floor" | "ceil", _) => false,
            _ => any(args),
        },
        Expr::Literal(_) | Expr::Context(_) => false,
    }
}
