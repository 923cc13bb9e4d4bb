//! Times as a count of some unit since a fixed day.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use crate::value::calendar::{DAY_MILLIS, ISO_DAYS, WallTime};
use crate::value::time::{Scanner, write_padded};
use crate::value::{Decimal, number};

/// Excel's number for 1970-01-01.
const EXCEL_1970: i64 = 25_569;

/// Java has no letters for these, so a word stands in the place of a pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epoch {
    /// Since 1970 in UTC, in units of ten to this power of a millisecond.
    Instant(i32),
    /// Days on the local calendar, where 1970-01-01 has this number.
    Days(i64),
}

impl Epoch {
    pub fn named(name: &str) -> Option<Epoch> {
        Some(match name.to_ascii_lowercase().as_str() {
            "epochseconds" => Epoch::Instant(3),
            "epochmillis" => Epoch::Instant(0),
            "epochmicros" => Epoch::Instant(-3),
            "epochnanos" => Epoch::Instant(-6),
            "epochdays" => Epoch::Days(0),
            "exceldays" => Epoch::Days(EXCEL_1970),
            _ => return None,
        })
    }

    /// Gives milliseconds since 1970. A number that passes the year 9999 is surely in another unit.
    pub fn read(self, scanner: &mut Scanner) -> Option<i64> {
        let text = scanner.numeral()?;
        let millis = match (self, number::parse_long(text.as_bytes())) {
            (Epoch::Instant(power @ 0..), Some(count)) => {
                count.checked_mul(10_i64.pow(power as u32))?
            }
            (Epoch::Instant(power), Some(count)) => count.div_euclid(10_i64.pow(-power as u32)),
            (Epoch::Instant(power), None) => {
                let millis = &*text.parse::<Decimal>().ok()?.to_big()
                    * BigDecimal::new(1.into(), (-power).into());
                millis.with_scale_round(0, RoundingMode::Floor).to_i64()?
            }
            // A second is no exact fraction of a day, so the nearest one is meant.
            (Epoch::Days(first), _) => {
                let seconds = (text.parse::<f64>().ok()? - first as f64) * 86_400.0;
                (seconds.round() as i64).checked_mul(1000)?
            }
        };
        ISO_DAYS.contains(&millis.div_euclid(DAY_MILLIS)).then_some(millis)
    }

    pub fn write(self, instant: i64, wall: WallTime, out: &mut Vec<u8>) {
        match self {
            Epoch::Instant(3) => {
                out.extend((instant < 0).then_some(b'-'));
                write_padded((instant / 1000).abs(), 1, out);
                if instant % 1000 != 0 {
                    out.push(b'.');
                    write_padded((instant % 1000).abs(), 3, out);
                }
            }
            Epoch::Instant(power) => {
                let count = i128::from(instant) * 10_i128.pow(-power as u32);
                out.extend(itoa::Buffer::new().format(count).bytes());
            }
            Epoch::Days(first) => {
                let days = (wall.days + first) as f64 + wall.millis as f64 / DAY_MILLIS as f64;
                out.extend(days.to_string().bytes());
            }
        }
    }
}
