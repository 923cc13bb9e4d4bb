//! Arithmetic on numbers, times and intervals, comparisons, and the other operators.

use super::coercion::{common_type, is_integer, is_number};
use super::{Function, Site, exprs, literal};
use crate::code;
use crate::expr::{ContextValue, Expr};
use crate::plan::bind::expr::Typed;
use crate::syntax::{Diagnostic, Result, Severity};
use crate::value::calendar::DAY_MILLIS;
use crate::value::{Column, MAX_PRECISION, Refinement, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::unlisted("+", arithmetic),
    Function::unlisted("-", arithmetic),
    Function::unlisted("*", arithmetic),
    Function::unlisted("/", arithmetic),
    Function::unlisted("%", arithmetic),
    Function::unlisted("negate", sign_change),
    Function::unlisted("abs", sign_change),
    Function::unlisted("plus", sign_change),
    Function::unlisted("=", comparison),
    Function::unlisted("<>", comparison),
    Function::unlisted("<", comparison),
    Function::unlisted("<=", comparison),
    Function::unlisted(">", comparison),
    Function::unlisted(">=", comparison),
    Function::unlisted("<=>", comparison),
    Function::unlisted("between", comparison),
    Function::unlisted("in", comparison),
    Function::unlisted("between_symmetric", |site, args| {
        let [value, low, high] = site.exactly(args)?;
        let reversed = site.apply("between", [value.clone(), high.clone(), low.clone()])?;
        site.apply("or", [site.apply("between", [value, low, high])?, reversed])
    }),
    Function::unlisted("overlaps", overlaps),
    Function::unlisted("is_null", |site, args| site.typed("is_null", exprs(args))),
    Function::unlisted("is_true", |site, args| truth_test(site, args, true)),
    Function::unlisted("is_false", |site, args| truth_test(site, args, false)),
    Function::unlisted("||", concat),
    Function::new("concat(s, …)", "The arguments' text, joined; NULL if any is NULL", concat),
    Function::new("mod(a, b)", "The remainder, with the sign of a", |site, args| {
        site.apply("%", args)
    }),
    Function::new("proctime()", "The row's processing time", |site, args| {
        let [] = site.exactly(args)?;
        site.label(site.call("proctime", [Expr::Context(ContextValue::Clock)])?, Column::instant(3))
    }),
    Function::unlisted("on_time", |site, args| site.typed("on_time", exprs(args))),
    Function::unlisted("wall_clock", |site, args| {
        let [time] = site.exactly(args)?;
        if time.column.is_wall_clock() {
            return Ok(time);
        }
        let column = Column::wall_clock(time.column.fraction_digits());
        site.label(site.call("wall_clock", [time.expr])?, column)
    }),
];

fn arithmetic(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    let [a, b] = site.exactly(args)?;
    let is_numeric = |it: &Typed| is_number(&it.column) || it.column.ty == Type::Null;
    let is_time = |it: &Typed| it.column.ty.is_temporal();
    match (site.name, a.column.is_interval(), b.column.is_interval()) {
        _ if is_numeric(&a) && is_numeric(&b) => numeric(site, a, b),
        ("+", false, true) if is_time(&a) => shift(site, a, b),
        ("+", true, false) if is_time(&b) => shift(site, b, a),
        ("-", false, true) if is_time(&a) => shift(site, a, site.apply("negate", [b])?),
        ("+" | "-", true, true) if a.column.has_type_of(&b.column) => {
            site.label(site.call(site.name, [a.expr, b.expr])?, a.column)
        }
        ("*" | "/", true, false) if is_numeric(&b) => scale_interval(site, a, b),
        ("*", false, true) if is_numeric(&a) => scale_interval(site, b, a),
        (name, ..) => {
            let error =
                Diagnostic { severity: Severity::Error(code::NOT_A_NUMBER), ..site.misfit() };
            Err(match name {
                "-" if is_time(&a) && is_time(&b) => {
                    error.help("write TIMESTAMPDIFF(SECOND, earlier, later)")
                }
                "+" | "-" if is_time(&a) => error.help("write an interval, as in INTERVAL '1' DAY"),
                "+" if a.column.ty == Type::String => error.help("|| joins strings"),
                _ => error,
            })
        }
    }
}

fn numeric(site: &Site, a: Typed, b: Typed) -> Result<Typed> {
    let common = common_type(&a.column, &b.column).ok_or_else(|| site.misfit())?;
    // The remainder of whole numbers is of the divisor's type.
    let is_whole = |it: &Typed| it.column.digits().is_some_and(|(_, scale)| scale == 0);
    let result =
        if site.name == "%" && is_whole(&a) && is_whole(&b) { &b.column } else { &common }.clone();
    let value = compute(site, a, b, &common)?;
    if result.ty == Type::Decimal { Ok(value) } else { site.convert(value, &result) }
}

/// A TINYINT or SMALLINT is computed as an INT.
fn compute(site: &Site, a: Typed, b: Typed, common: &Column) -> Result<Typed> {
    let digits = |it: &Typed| it.column.digits().or(common.digits());
    if let (Type::Decimal, Some(left), Some(right)) = (common.ty, digits(&a), digits(&b)) {
        let (function, precision, scale) = decimal_result(site.name, left, right);
        let sizes = [precision, scale].map(|size| literal(Value::Int(size as i32)));
        let call = site.call(function, [a.expr, b.expr].into_iter().chain(sizes))?;
        return site.label(call, Column::decimal(precision, scale));
    }
    let function = match site.name {
        "/" => "divide",
        "%" => "remainder",
        name => name,
    };
    site.typed(function, [site.convert(a, common)?.expr, site.convert(b, common)?.expr])
}

/// The function, and its result's precision and scale, from those of its operands.
fn decimal_result(
    operator: &str,
    (p1, s1): (u32, u32),
    (p2, s2): (u32, u32),
) -> (&'static str, u32, u32) {
    let (function, whole, scale) = match operator {
        "+" => ("decimal_add", (p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        "-" => ("decimal_subtract", (p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        "*" => ("decimal_multiply", p1 - s1 + p2 - s2 + 1, s1 + s2),
        "/" => ("decimal_divide", p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        _ if s1 + s2 == 0 => ("decimal_remainder", p2, 0),
        _ => ("decimal_remainder", (p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    // Places give way to whole digits, but for the first six.
    let scale = scale.min(MAX_PRECISION.saturating_sub(whole).max(6));
    (function, (whole + scale).min(MAX_PRECISION), scale)
}

fn sign_change(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    let [value] = site.exactly(args)?;
    match value.column.ty {
        ty if !ty.is_number() && ty != Type::Null => Err(site.misfit()),
        _ if site.name == "plus" => Ok(value),
        Type::Int => site.convert(site.typed(site.name, [value.expr])?, &value.column),
        _ => site.label(site.call(site.name, [value.expr])?, value.column),
    }
}

/// A DATE, a TIME or a TIMESTAMP, an interval later.
fn shift(site: &Site, time: Typed, mut interval: Typed) -> Result<Typed> {
    let by_months = interval.column.refinement == Some(Refinement::Months);
    let result = time.column.clone();
    if time.column.ty == Type::Time && by_months {
        return Ok(time);
    } else if time.column.ty == Type::Date && !by_months {
        // Only whole days count.
        let day = || Typed::from(literal(Value::Long(DAY_MILLIS)));
        interval = site.apply("*", [site.apply("/", [interval, day()])?, day()])?;
    }
    let function = if by_months { "add_months" } else { "add_interval" };
    if time.column.ty == Type::Timestamp && (time.column.is_wall_clock() || !by_months) {
        return site.label(site.call(function, [time.expr, interval.expr])?, result);
    }
    let wall_clock = Column::wall_clock(3);
    let shifted = site.call(function, [site.convert(time, &wall_clock)?.expr, interval.expr])?;
    site.convert(site.label(shifted, wall_clock)?, &result)
}

fn scale_interval(site: &Site, interval: Typed, factor: Typed) -> Result<Typed> {
    let wide = Column::from(if is_integer(&factor.column) { Type::Long } else { Type::Double });
    let column = interval.column.clone();
    site.convert(
        numeric(site, site.convert(interval, &wide)?, site.convert(factor, &wide)?)?,
        &column,
    )
}

fn comparison(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    let args = site.comparable(args)?;
    let has_float = args.iter().any(|arg| matches!(arg.ty(), Type::Float | Type::Double));
    match site.name {
        "<" | "<=" | ">" | ">=" if has_float => site.typed(&format!("float_{}", site.name), args),
        name => site.typed(name, args),
    }
}

fn truth_test(site: &Site, args: Vec<Typed>, truth: bool) -> Result<Typed> {
    site.typed("<=>", exprs(args).chain([literal(Value::Boolean(truth))]))
}

/// Two periods, each of two times in either order, or of a time and an interval.
fn overlaps(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    let [a, b, c, d] = site.exactly(args)?;
    let period = |from: Typed, to: Typed| {
        let to = if to.column.is_interval() { site.apply("+", [from.clone(), to])? } else { to };
        let start = site.apply("least", [from.clone(), to.clone()])?;
        Ok::<_, Diagnostic>((start, site.apply("greatest", [from, to])?))
    };
    let (first, second) = (period(a, b)?, period(c, d)?);
    site.apply(
        "and",
        [site.apply(">=", [first.1, second.0])?, site.apply(">=", [second.1, first.0])?],
    )
}

fn concat(site: &Site, args: Vec<Typed>) -> Result<Typed> {
    let all = |test: fn(Type) -> bool| args.iter().all(|arg| test(arg.column.ty));
    if all(|ty| matches!(ty, Type::Array(_))) && site.name == "||" {
        return site.apply("array_concat", args);
    } else if all(|ty| matches!(ty, Type::Bytes | Type::Null)) {
        return site.typed(site.name, exprs(args));
    }
    site.typed(site.name, args.into_iter().map(|arg| site.text(arg)).collect::<Result<Vec<_>>>()?)
}
