//! Functions of times. Each reads a TIMESTAMP on the clock of its call's zone, which the binder
//! makes UTC's for SQL's TIMESTAMP.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use crate::expr::conversion::read;
use crate::expr::failure::{raise, shown};
use crate::expr::function::Parameter::{Any, Moment, Text, Whole};
use crate::expr::function::Typing::Fixed;
use crate::expr::function::time::{Unit, format};
use crate::expr::function::{Function, cast};
use crate::expr::node::{Call, Compiled, Node};
use crate::expr::pattern::{Pattern, Prepared};
use crate::value::calendar::{self, CivilDate, ISO_DAYS, WallTime, iso_week, month_start, weekday};
use crate::value::{TimePattern, Type, UTC, Value, Zone};

const SECONDS: &str = "yyyy-MM-dd HH:mm:ss";

pub const FUNCTIONS: &[Function] = &[
    Function::operator("extract", Fixed(&[Moment, Text], 2, Type::Long), |call| {
        call.with_pattern(Field::named, |x, Field(of), zone| {
            Some(Value::Long(of(x.wall_time(zone)?)))
        })
    }),
    Function::operator("floor_time", Fixed(&[Moment, Text], 2, Type::Timestamp), |call| {
        call.with_pattern(unit, |x, unit, zone| unit.start(x, zone))
    }),
    Function::operator("ceil_time", Fixed(&[Moment, Text], 2, Type::Timestamp), |call| {
        call.with_pattern(unit, |x, unit, zone| match unit.start(x, zone)? {
            start if start == *x => Some(start),
            start => {
                unit.start(&Value::Timestamp(start.millis()?.checked_add(unit.reach())?), zone)
            }
        })
    }),
    Function::operator("months_between", Fixed(&[Moment, Moment], 2, Type::Long), |call| {
        let zone = call.zone.clone();
        call.binary(move |from, to| {
            months_between(from.wall_time(&zone)?, to.wall_time(&zone)?).map(Value::Long)
        })
    }),
    Function::named(
        "to_date(s[, format])",
        "The DATE of text, or NULL",
        Fixed(&[Text, Text], 1, Type::Date),
        |call| match call.args.len() {
            1 => call.unary(|s| Some(Value::Date(read::date(s.as_str()?)?.try_into().ok()?))),
            _ => call.with_pattern(TimePattern::new, |s, pattern, _| {
                pattern.parse_start(s.as_str()?, Type::Date, &UTC)
            }),
        },
    ),
    // An offset in the text is dropped. Text that does not fit the pattern is read as CAST does.
    Function::operator("to_timestamp", Fixed(&[Text, Text], 1, Type::Timestamp), |call| {
        let of = |wall: Option<WallTime>| wall?.instant(0).map(Value::Timestamp);
        match call.args.len() {
            1 => call.unary(move |s| of(read::timestamp(s.as_str()?))),
            _ => call.with_pattern(TimePattern::new, move |s, pattern, _| {
                of(pattern.parse_wall_time(s.as_str()?).or_else(|| read::timestamp(s.as_str()?)))
            }),
        }
    }),
    Function::operator(
        "read_instant",
        Fixed(&[Text, Text, Text], 1, Type::Timestamp),
        read_instant,
    )
    .failing(),
    // A number, of which so many digits lie after the seconds.
    Function::operator("from_epoch", Fixed(&[Any, Whole], 2, Type::Timestamp), |call| {
        call.binary(|count, digits| {
            let millis =
                epoch_millis(count, digits.as_long().filter(|it| (0..=9).contains(it))? as u32)?;
            ISO_DAYS.contains(&UTC.day_of(millis)).then_some(Value::Timestamp(millis))
        })
    }),
    Function::operator("read_seconds", Fixed(&[Text, Text], 1, Type::Long), |call| {
        call.or_default(1, SECONDS.into()).with_pattern(TimePattern::new, |s, pattern, zone| {
            let millis =
                pattern.parse_start(s.as_str()?, Type::Timestamp, zone).and_then(|it| it.millis());
            Some(Value::Long(millis.map_or(i64::MIN, |it| it.div_euclid(1000))))
        })
    }),
    Function::named(
        "convert_tz(s, from, to)",
        "The text yyyy-MM-dd HH:mm:ss of one zone, as that of another",
        Fixed(&[Text, Text, Text], 3, Type::String),
        convert_zone,
    ),
];

struct Field(fn(WallTime) -> i64);

impl Prepared for Field {}
impl Prepared for Zone {}

impl Field {
    fn named(name: &str) -> Result<Field, String> {
        Ok(Field(match name {
            "millennium" => |it| (CivilDate::of(it.days).year + 999).div_euclid(1000),
            "century" => |it| (CivilDate::of(it.days).year + 99).div_euclid(100),
            "decade" => |it| CivilDate::of(it.days).year.div_euclid(10),
            "year" => |it| CivilDate::of(it.days).year,
            "isoyear" => |it| iso_week(it.days).0,
            "quarter" => |it| (CivilDate::of(it.days).month + 2) / 3,
            "month" => |it| CivilDate::of(it.days).month,
            "week" => |it| iso_week(it.days).1,
            "day" => |it| CivilDate::of(it.days).day,
            "doy" => |it| it.days - month_start(CivilDate::of(it.days).year, 1) + 1,
            "dow" => |it| weekday(it.days) % 7 + 1,
            "isodow" => |it| weekday(it.days),
            "hour" => WallTime::hour,
            "minute" => WallTime::minute,
            "second" => WallTime::second,
            "millisecond" => |it| it.millis % 1000,
            "microsecond" => |it| it.millis % 1000 * 1000,
            "nanosecond" => |it| it.millis % 1000 * 1_000_000,
            "epoch" => |it| it.days * 86_400 + it.millis / 1000,
            _ => {
                return Err(format!(
                    "{} is not a part of a time, such as HOUR or DOW",
                    name.to_uppercase()
                ));
            }
        }))
    }
}

fn unit(name: &str) -> Result<Unit, String> {
    if name == "week" { Ok(Unit::Week { first: 7 }) } else { Unit::named(name) }
}

/// The whole months from one to the other. From the 31st, a shorter month's last day completes one.
fn months_between(from: WallTime, to: WallTime) -> Option<i64> {
    if (to.days, to.millis) < (from.days, from.millis) {
        return months_between(to, from).map(|months| -months);
    }
    let [first, last] = [from, to].map(|it| CivilDate::of(it.days));
    let months = (last.year - first.year) * 12 + last.month - first.month;
    let reached = (calendar::add_months(from.days, months.try_into().ok()?), from.millis);
    Some(months - i64::from(reached > (to.days, to.millis)))
}

fn epoch_millis(count: &Value, digits: u32) -> Option<i64> {
    match count.as_integer() {
        Some(count) if digits <= 3 => count.checked_mul(10_i64.pow(3 - digits)),
        Some(count) => Some(count.div_euclid(10_i64.pow(digits - 3))),
        None => {
            let (unscaled, scale) = cast::to_decimal(count)?.to_big().as_bigint_and_exponent();
            BigDecimal::new(unscaled, scale + i64::from(digits) - 3)
                .with_scale_round(0, RoundingMode::Floor)
                .to_i64()
        }
    }
}

/// Java's short names for zones are taken too.
fn zone(name: &str) -> Result<Zone, String> {
    Zone::named(match name {
        "PST" => "America/Los_Angeles",
        "CST" => "America/Chicago",
        "CTT" => "Asia/Shanghai",
        "JST" => "Asia/Tokyo",
        "IST" => "Asia/Kolkata",
        "ECT" => "Europe/Paris",
        "AET" => "Australia/Sydney",
        _ => name,
    })
}

/// Text, perhaps a pattern, and perhaps a zone, which is otherwise UTC.
fn read_instant(call: Call) -> Compiled {
    let [text, pattern, named] =
        call.or_default(1, SECONDS.into()).or_default(2, "UTC".into()).nodes();
    let (pattern, named) = (Pattern::new(pattern, TimePattern::new)?, Pattern::new(named, zone)?);
    Ok(Node::compute(move |row, cx| {
        let value = text.get(row, cx);
        let text = value.as_str()?;
        named.apply(row, cx, |zone| {
            pattern.apply(row, cx, |pattern| {
                let instants = pattern.parse_instants(text.as_bytes(), zone.into()).ok();
                match instants.or_else(|| zone.instants(read::timestamp(text)?)) {
                    Some(instants) => Some(Value::Timestamp(instants.earlier)),
                    None => raise(format!(
                        "{} is not a time of the form that to_timestamp_ltz was given",
                        shown(&value)
                    )),
                }
            })
        })
    }))
}

fn convert_zone(call: Call) -> Compiled {
    let [text, from, to] = call.nodes();
    let (from, to, pattern) =
        (Pattern::new(from, zone)?, Pattern::new(to, zone)?, TimePattern::new(SECONDS)?);
    Ok(Node::compute(move |row, cx| {
        let text = text.get(row, cx);
        let instant =
            from.apply(row, cx, |from| pattern.parse_start(text.as_str()?, Type::Timestamp, from))?;
        to.apply(row, cx, |to| format(&instant, &pattern, to))
    }))
}
