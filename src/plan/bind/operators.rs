//! Binds operators and CASE, by the rules of the script's dialect.

use super::advice::{decimals, strings};
use super::call::is_cql_function;
use super::expr::{Binder, Place, Typed};
use super::standard::literals;
use super::{nested, types};
use crate::code;
use crate::expr::Expr;
use crate::syntax::ast::{self, Case, Dialect, ExprKind};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Type, Value};

/// The operators that CQL has rules of its own for.
const OF_CQL: &str = "+ - * / % div || & | ^ ~ negate plus = <> < <= > >= <=> not and or is_null \
    like rlike in between case add_interval array map subscript";

impl Binder<'_> {
    pub fn operator(
        &mut self,
        name: &str,
        operands: &[ast::Expr],
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        if let Some(special) = self.special_operator(name, operands, place, span) {
            return special;
        }
        let operands = self.typed_all(operands, place)?;
        self.operate(name, operands, span)
    }

    /// The operators whose meaning depends on how an operand is written.
    fn special_operator(
        &mut self,
        name: &str,
        operands: &[ast::Expr],
        place: Place,
        span: Span,
    ) -> Option<Result<Typed>> {
        use ExprKind::{Interval, Months, Number, Tuple};
        let kinds = (&operands.first()?.kind, operands.get(1).map(|operand| &operand.kind));
        Some(match (name, kinds) {
            // Otherwise the least INT would be a LONG, and the least LONG out of range.
            ("negate", (Number(text), _)) => self.number(&format!("-{text}"), span),
            ("=" | "<>" | "in" | "overlaps", _)
                if operands.iter().all(|it| matches!(it.kind, Tuple(_))) =>
            {
                self.of_tuples(name, operands, place, span)
            }
            _ if self.dialect == Dialect::Sql => return None,
            ("+" | "-", (_, Some(Interval(_) | Months(_)))) => {
                self.shift(name, &operands[0], &operands[1], place, span)
            }
            ("+", (Interval(_) | Months(_), Some(_))) => {
                self.shift(name, &operands[1], &operands[0], place, span)
            }
            _ => return None,
        })
    }

    /// An operator or a built-in function, named as `ExprKind::Operator` names it, by the rules of
    /// the dialect.
    pub fn operate(&mut self, name: &str, args: Vec<Typed>, span: Span) -> Result<Typed> {
        let has_escape = name == "like" && args.len() == 3;
        let is_own =
            || is_cql_function(name) || OF_CQL.split(' ').any(|it| it == name) && !has_escape;
        if self.dialect == Dialect::Cql && is_own() {
            return self
                .apply(name, args.into_iter().map(|it| it.expr).collect(), span)
                .map(Typed::from);
        }
        if let Some(Expr::Literal(Value::String(last))) = args.last().map(|arg| &arg.expr) {
            self.remarks.extend(match (name, args.len()) {
                ("regexp_replace", 3) => strings::group_in_replacement(last, span),
                ("like", 2) => strings::backslash_in_like(last, span),
                _ => None,
            });
        }
        let value = self.site(name, span).bind(args)?;
        if matches!(name, "between_symmetric" | "overlaps" | "object_update") {
            self.copies.count(&value.expr, span)?;
        }
        Ok(value)
    }

    /// `(a, b) = (c, d)` and its like go field by field, so that a NULL leaves them unknown.
    fn of_tuples(
        &mut self,
        name: &str,
        tuples: &[ast::Expr],
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let mut rows = Vec::new();
        for tuple in tuples {
            let fields = tuple.kind.children().into_iter().map(|field| self.typed(field, place));
            rows.push(fields.collect::<Result<Vec<_>>>()?);
            if rows[0].is_empty() || rows[rows.len() - 1].len() != rows[0].len() {
                let message = "rows that are compared must have the same number of fields";
                return Err(Diagnostic::error(code::INCOMPARABLE, tuple.span, message));
            }
        }
        if name == "overlaps" {
            return self.operate(name, rows.concat(), span);
        }
        let mut choices = Vec::new();
        for other in &rows[1..] {
            let mut equalities = Vec::new();
            for (own, other) in rows[0].iter().zip(other) {
                self.copies.count(&own.expr, span)?;
                equalities.push(self.operate("=", vec![own.clone(), other.clone()], span)?);
            }
            choices.push(self.operate("and", equalities, span)?);
        }
        match name {
            "in" => self.operate("or", choices, span),
            "<>" => self.operate("not", choices, span),
            _ => Ok(choices.remove(0)),
        }
    }

    /// CQL's rules.
    fn apply(&mut self, name: &str, mut operands: Vec<Expr>, span: Span) -> Result<Expr> {
        match (name, &operands[..]) {
            ("plus", [value]) if value.ty().is_number() || value.ty() == Type::Null => {
                return Ok(operands.remove(0));
            }
            ("plus", [value]) => {
                let message = format!("`+` needs a number, not {}", value.ty());
                return Err(Diagnostic::error(code::NOT_A_NUMBER, span, message));
            }
            ("<>", [a, b])
                if matches!(
                    (a.ty(), b.ty()),
                    (Type::Long, Type::Int) | (Type::Int, Type::Long)
                ) =>
            {
                let message =
                    "StreamCQL 2.0 inverted `<>` between a LONG and an INT; here it is right";
                self.remarks.push(Diagnostic::note(span, message));
            }
            ("like", [_, Expr::Literal(Value::String(pattern))]) => {
                self.remarks.extend(strings::set_in_like(pattern, span));
            }
            ("toboolean", [value]) => self.warn_of_truthy_text(value, span),
            _ => {}
        }
        let given: Vec<Type> = operands.iter().map(Expr::ty).collect();
        let value = Expr::call(name, operands, self.zone).map_err(types::at(span))?;
        if let Expr::Call { args, .. } = &value {
            let swap = |(from, to): (Type, &Expr)| nested::swapped_fields(from, to.ty(), span);
            self.remarks.extend(given.into_iter().zip(args).find_map(swap));
        }
        if name == "/" {
            self.remarks.extend(decimals::whole_quotient(&value, self, span));
        }
        Ok(value)
    }

    /// In CQL, where an interval is no value.
    fn shift(
        &mut self,
        sign: &str,
        time: &ast::Expr,
        interval: &ast::Expr,
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let time = self.typed(time, place)?;
        match interval.kind {
            ExprKind::Interval(interval) => {
                let millis = if sign == "-" { -interval.millis } else { interval.millis };
                self.operate("add_interval", vec![time, literals::millis(millis)], span)
            }
            ExprKind::Months(months) => {
                self.site(sign, span).bind(vec![time, literals::months(months)])
            }
            _ => self.typed(interval, place),
        }
    }

    pub fn case(&mut self, case: &Case, place: Place, span: Span) -> Result<Typed> {
        let operand = case.operand.as_ref().map(|it| self.typed(it, place)).transpose()?;
        if let Some(operand) = operand.as_ref().filter(|it| it.expr.is_random()) {
            return self.case_of_random(operand.clone(), case, place, span);
        }
        let mut args = Vec::new();
        for (when, then) in &case.arms {
            args.push(match &operand {
                None => self.condition(when, place)?.into(),
                Some(operand) => {
                    self.copies.count(&operand.expr, span)?;
                    let operands = vec![operand.clone(), self.typed(when, place)?];
                    self.operate("=", operands, when.span)?
                }
            });
            args.push(self.typed(then, place)?);
        }
        args.push(self.otherwise(case, place)?);
        self.operate("case", args, span)
    }

    fn otherwise(&mut self, case: &Case, place: Place) -> Result<Typed> {
        let otherwise = case.otherwise.as_ref().map(|it| self.typed(it, place)).transpose()?;
        Ok(otherwise.unwrap_or(Expr::Literal(Value::Null).into()))
    }

    /// Copies of the operand would differ, so its place among the WHENs chooses the result.
    fn case_of_random(
        &mut self,
        operand: Typed,
        case: &Case,
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let (mut whens, mut args) = (Vec::new(), vec![self.otherwise(case, place)?]);
        for (when, then) in &case.arms {
            whens.push(self.typed(when, place)?);
            args.push(self.typed(then, place)?);
        }
        let mut found = self.operate("array", whens, span)?;
        let int = |n| Typed::from(Expr::Literal(Value::Int(n)));
        for (function, other) in [("array_position", operand), ("coalesce", int(0)), ("+", int(1))]
        {
            found = self.operate(function, vec![found, other], span)?;
        }
        args.insert(0, found);
        self.operate("elt", args, span)
    }
}
