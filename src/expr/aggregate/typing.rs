//! Which aggregate functions there are, what they take and what they give.

use bigdecimal::ToPrimitive;

use super::Aggregate;
use crate::code;
use crate::expr::{Expr, FunctionHelp, TypeError};
use crate::value::{Type, Value, Zone};

/// Name, signature and help.
const FUNCTIONS: [(&str, &str, &str); 16] = [
    ("count", "count([DISTINCT] * | e[, condition])", "The number of rows, or of values not NULL"),
    ("sum", "sum([DISTINCT] e[, condition])", "The total, in the type of e"),
    ("avg", "avg([DISTINCT] e[, condition])", "The mean; of integers, a truncated LONG"),
    ("min", "min(e[, condition])", "The least value"),
    ("max", "max(e[, condition])", "The greatest value"),
    ("min_by", "min_by(e, key[, condition])", "The e of the row with the least key"),
    ("max_by", "max_by(e, key[, condition])", "The e of the row with the greatest key"),
    ("first_value", "first_value(e[, condition])", "The earliest value to arrive, NULLs aside"),
    ("last_value", "last_value(e[, condition])", "The latest value to arrive, NULLs aside"),
    ("stddev", "stddev([DISTINCT] e[, condition])", "The standard deviation of a sample"),
    ("variance", "variance([DISTINCT] e[, condition])", "The variance of a sample"),
    (
        "percentile",
        "percentile([DISTINCT] e, p[, condition])",
        "The value at the fraction p, from 0 to 1, of the sorted values, interpolated",
    ),
    (
        "approx_percentile",
        "approx_percentile(e, p[, condition])",
        "The percentile to within 0.4% of its value, in little memory",
    ),
    (
        "approx_count_distinct",
        "approx_count_distinct(e[, condition])",
        "The number of distinct values to within about 1%, in at most 32 KB",
    ),
    (
        "array_agg",
        "array_agg([DISTINCT] e[, condition])",
        "An array of the values, NULLs too, in their order of arrival",
    ),
    (
        "listagg",
        "listagg([DISTINCT] s[, separator[, condition]])",
        "The strings in their order of arrival, with commas or the separator between them",
    ),
];

/// Those that only the SQL dialect's rules call.
const OF_SQL: [(&str, &str, &str); 3] = [
    ("stddev_pop", "stddev_pop(e)", ""),
    ("var_pop", "var_pop(e)", ""),
    ("collect", "collect(e)", ""),
];

/// The aggregate functions of CQL.
pub fn aggregate_functions() -> Vec<FunctionHelp> {
    FUNCTIONS.map(|(name, signature, help)| FunctionHelp { name, signature, help }).into()
}

impl Aggregate {
    /// Types `function([DISTINCT] args) FILTER (WHERE filter)`. A trailing condition among the
    /// arguments joins the filter. `star` is the input's columns, if the first argument was `*`;
    /// `args` are then those after it.
    pub fn new(
        function: &str,
        star: Option<Vec<Expr>>,
        mut args: Vec<Expr>,
        distinct: bool,
        filter: Option<Expr>,
    ) -> Result<Aggregate, TypeError> {
        let mut all = FUNCTIONS.iter().chain(&OF_SQL);
        let Some((_, signature, _)) = all.find(|(name, ..)| *name == function) else {
            let message = format!("there is no aggregate function named {function}");
            return Err(TypeError { code: code::UNKNOWN_FUNCTION, message, help: None });
        };
        let wrong = |problem: &str| TypeError {
            code: code::ARGUMENTS,
            message: format!("{function} {problem}"),
            help: Some(format!("write {signature}")),
        };
        let needed = match (function, &star) {
            ("count", Some(_)) => 0,
            (_, Some(_)) => return Err(wrong("cannot take *")),
            ("percentile" | "approx_percentile" | "min_by" | "max_by", None) => 2,
            ("listagg", None) => args.len().clamp(1, 2),
            (_, None) => 1,
        };
        if args.len() < needed || args.len() > needed + 1 {
            return Err(wrong("has the wrong number of arguments"));
        }

        let mut conditions = args.split_off(needed);
        conditions.extend(filter);
        let is_condition = |ty: &Type| matches!(ty, Type::Boolean | Type::Null);
        if let Some(ty) = conditions.iter().map(Expr::ty).find(|ty| !is_condition(ty)) {
            return Err(wrong(&format!("needs a BOOLEAN condition, not {ty}")));
        }
        let filter = match conditions.len() {
            0 | 1 => conditions.pop(),
            _ => Some(Expr::call("and", conditions, &Zone::utc())?),
        };

        let input = args.first().map_or(Type::Null, Expr::ty);
        let ty = match (function, input) {
            ("count" | "approx_count_distinct", _) => Type::Long,
            ("array_agg", _) => Type::array(input)
                .check()
                .map_err(|why| wrong(&format!("cannot take this: {why}")))?,
            ("collect", _) => Type::map(input, Type::Int),
            ("listagg", Type::String | Type::Null) => Type::String,
            ("listagg", _) => return Err(wrong(&format!("needs a STRING, not {input}"))),
            ("min" | "max" | "min_by" | "max_by" | "first_value" | "last_value", _) => input,
            _ if !input.is_number() && input != Type::Null => {
                return Err(wrong(&format!("needs a number, not {input}")));
            }
            ("sum", _) | ("avg", Type::Decimal) => input,
            ("avg", Type::Int | Type::Long) => Type::Long,
            _ => Type::Double,
        };
        match (function, args.get(1)) {
            // A lone NULL argument would be skipped.
            ("array_agg", _) => args.push(Expr::Literal(Value::Null)),
            ("listagg", None) => args.push(Expr::Literal(",".into())),
            ("listagg", Some(Expr::Literal(Value::String(_)))) => {}
            ("listagg", _) => return Err(wrong("needs a constant string as its separator")),
            _ => {}
        }
        if function.ends_with("percentile") {
            let fraction = fraction(&args[1]);
            let fraction = fraction.ok_or_else(|| wrong("needs a constant p from 0 to 1"))?;
            args[1] = Expr::Literal(Value::Double(fraction));
        }
        let picks_row = matches!(function, "first_value" | "last_value" | "min_by" | "max_by");
        if distinct && (picks_row || function.starts_with("approx_")) {
            return Err(wrong("cannot take DISTINCT"));
        }
        let distinct = distinct && !matches!(function, "min" | "max");
        if distinct && let Some(columns) = star {
            args = columns;
            // A lone NULL argument would be skipped, but a row that holds only a NULL counts.
            if args.len() < 2 {
                args.resize(2, Expr::Literal(Value::Boolean(true)));
            }
        }
        Ok(Aggregate { function: function.into(), args, distinct, filter, ty })
    }

    /// Its arguments, but for one that only keeps a NULL from being skipped.
    pub fn written_args(&self) -> &[Expr] {
        let padding = usize::from(self.function == "array_agg");
        &self.args[..self.args.len().saturating_sub(padding)]
    }

    /// Whether its state grows with each value that it takes.
    pub fn keeps_values(&self) -> bool {
        self.distinct
            || ["percentile", "array_agg", "listagg", "collect"].contains(&&*self.function)
    }
}

/// The `p` of a percentile, if it is a constant from 0 to 1.
pub(super) fn fraction(expr: &Expr) -> Option<f64> {
    let Expr::Literal(value) = expr else { return None };
    as_double(value).filter(|fraction| (0.0..=1.0).contains(fraction))
}

/// Any number, as a DOUBLE.
#[inline]
pub(super) fn as_double(value: &Value) -> Option<f64> {
    match value {
        Value::Int(n) => Some(f64::from(*n)),
        Value::Long(n) => Some(*n as f64),
        Value::Float(x) => Some(f64::from(*x)),
        Value::Double(x) => Some(*x),
        Value::Decimal(decimal) => decimal.to_big().to_f64(),
        _ => None,
    }
}
