//! Values on their way in and out, by what their column's refinement says.

use super::calendar::{DAY_MILLIS, WallTime};
use super::{Column, Decimal, Refinement, Type, UTC, Value, Zone, time};

/// How the fraction of a second is written.
#[derive(Clone, Copy)]
pub enum Fraction {
    Digits(u8),
    /// Without zeros at its end.
    Shortest,
    /// As `java.time` does: three digits or none, and then no seconds either if they are zero.
    Java,
}

impl Column {
    /// The zone whose clocks show its times. A TIMESTAMP that has none is kept as on UTC's.
    #[inline]
    pub fn zone<'a>(&self, zone: &'a Zone) -> &'a Zone {
        if self.is_wall_clock() { &UTC } else { zone }
    }

    /// As `zone`, for a format or database that has one for a whole row.
    pub fn zone_of_all<'a>(columns: &[Column], zone: &'a Zone) -> &'a Zone {
        fn has_wall_clock(columns: &[Column]) -> bool {
            columns.iter().any(|column| column.is_wall_clock() || has_wall_clock(column.ty.parts()))
        }
        if has_wall_clock(columns) { &UTC } else { zone }
    }
}

impl Value {
    /// As `parse`, with the column's zone, and with the digits that its TIME has.
    #[inline]
    pub fn parse_for(text: &[u8], column: &Column, zone: &Zone) -> Result<Value, String> {
        if let Some(Refinement::Time(digits @ 1..)) = column.refinement
            && let Some(millis) = time::parse_exact_time(text.trim_ascii())
        {
            let unit = 10_i32.pow(3 - u32::from(digits.min(3)));
            return Ok(Value::Time(millis - millis % unit));
        }
        Value::parse(text, column.ty, column.zone(zone))
    }

    /// A value of the column's type, rounded to its scale. A DECIMAL with too many digits is NULL.
    #[inline]
    pub fn within(self, column: &Column) -> Result<Value, String> {
        self.within_noting(column, |_| {})
    }

    /// As `within`, and gives `overflow` the number that becomes NULL.
    #[inline]
    pub fn within_noting(
        self,
        column: &Column,
        overflow: impl FnOnce(&Decimal),
    ) -> Result<Value, String> {
        let is_held = match (&self, column.refinement) {
            (Value::Decimal(number), Some(Refinement::Precision(digits))) => {
                let fitted = number.fitted(digits.into(), column.scale.unwrap_or(0));
                if fitted.is_none() {
                    overflow(number);
                }
                return Ok(fitted.map_or(Value::Null, Value::Decimal));
            }
            (Value::Int(number), Some(Refinement::TinyInt)) => i8::try_from(*number).is_ok(),
            (Value::Int(number), Some(Refinement::SmallInt)) => i16::try_from(*number).is_ok(),
            _ => true,
        };
        match is_held {
            true => Ok(self.scaled(column.scale)),
            false => Err(format!("{} is out of range for {}", self.to_text(&UTC), column.sql())),
        }
    }

    /// As `write_text`, but with the digits that the column declares, and no offset where it has
    /// no zone.
    #[inline]
    pub fn write_for(&self, column: &Column, zone: &Zone, out: &mut Vec<u8>) {
        match (self, column.refinement) {
            (Value::Decimal(number), Some(_)) => number.write_plain(out),
            (_, Some(Refinement::Time(digits) | Refinement::WallClock(digits))) => {
                self.write_clock(&UTC, b' ', Fraction::Digits(digits), out)
            }
            _ => self.write_text(zone, out),
        }
    }

    /// Appends what the zone's clocks show for a TIMESTAMP, with `separator` after its date, or
    /// for a TIME.
    pub fn write_clock(&self, zone: &Zone, separator: u8, fraction: Fraction, out: &mut Vec<u8>) {
        let wall = match *self {
            Value::Timestamp(instant) => zone.wall_time(instant),
            Value::Time(millis) => {
                WallTime { days: 0, millis: i64::from(millis).rem_euclid(DAY_MILLIS) }
            }
            _ => return self.write_text(zone, out),
        };
        if self.ty() == Type::Timestamp {
            time::write_date(wall.days, out);
            out.push(separator);
        }
        time::write_time(wall, out);
        let millis = wall.millis % 1000;
        let digits = match fraction {
            Fraction::Digits(digits) => digits.into(),
            Fraction::Shortest => {
                [1000, 100, 10].iter().filter(|unit| millis % **unit != 0).count()
            }
            Fraction::Java if wall.millis % 60_000 == 0 => return out.truncate(out.len() - 3),
            Fraction::Java => 3 * usize::from(millis != 0),
        };
        if digits > 0 {
            out.push(b'.');
            time::write_padded(millis, 3, out);
            out.resize(out.len() - 3 + digits, b'0');
        }
    }
}
