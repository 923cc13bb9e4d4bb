//! Writing a time by a pattern.

use super::{Item, MONTHS, TimePattern, WEEKDAYS};
use crate::value::calendar::{CivilDate, WallTime, iso_week, month_start, weekday};
use crate::value::time::{write_offset, write_padded};
use crate::value::{Value, Zone};

impl TimePattern {
    /// Writes a DATE, TIME or TIMESTAMP.
    pub fn write(&self, value: &Value, zone: &Zone, out: &mut Vec<u8>) {
        let Some(wall) = value.wall_time(zone) else { return };
        let instant = || value.millis().or_else(|| zone.instant(wall)).unwrap_or(0);
        match self.epoch {
            Some(epoch) => epoch.write(instant(), wall, out),
            None => write_items(&self.items, wall, &instant, zone, out),
        }
    }
}

fn write_items(
    items: &[Item],
    wall: WallTime,
    instant: &dyn Fn() -> i64,
    zone: &Zone,
    out: &mut Vec<u8>,
) {
    let date = CivilDate::of(wall.days);
    for item in items {
        match *item {
            Item::Literal(c) if c.is_ascii() => out.push(c as u8),
            Item::Literal(c) => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Item::Bracketed(ref inner) => {
                // As SimpleDateFormat does. Nothing tells `ss[SSS]` as text from an optional part.
                out.push(b'[');
                write_items(inner, wall, instant, zone, out);
                out.push(b']');
            }
            Item::Millis(count) => write_padded(wall.millis % 1000, count, out),
            Item::Field('S', count) => {
                let start = out.len();
                write_padded(wall.millis % 1000, 3, out);
                out.resize(start + count, b'0');
            }
            Item::Field(letter @ ('y' | 'Y'), 2) => {
                write_padded(number_of(letter, date, wall).rem_euclid(100), 2, out);
            }
            Item::Field(letter, count) if item.is_number() => {
                write_padded(number_of(letter, date, wall), count, out);
            }
            Item::Field(letter @ ('M' | 'L' | 'E'), count) => {
                let names: &[&str] = if letter == 'E' { &WEEKDAYS } else { &MONTHS };
                let name = names[number_of(letter, date, wall) as usize - 1].as_bytes();
                out.extend_from_slice(if count < 4 { &name[..3] } else { name });
            }
            Item::Field('a', _) => out.extend(if wall.hour() < 12 { b"AM" } else { b"PM" }),
            Item::Field('z', _) => out.extend(zone.abbreviation_at(instant()).bytes()),
            Item::Field(letter, count) => match (letter, count, zone.offset_at(instant())) {
                ('X', _, 0) => out.push(b'Z'),
                ('X' | 'x', 1, offset) if offset % 3600 == 0 => {
                    write_offset(offset, "", out);
                    out.truncate(out.len() - 2);
                }
                ('X' | 'x', 3.., offset) => write_offset(offset, ":", out),
                (_, _, offset) => write_offset(offset, "", out),
            },
        }
    }
}

fn number_of(letter: char, date: CivilDate, wall: WallTime) -> i64 {
    match letter {
        'y' => date.year,
        'Y' => iso_week(wall.days).0,
        'Q' => (date.month + 2) / 3,
        'M' | 'L' => date.month,
        'w' => iso_week(wall.days).1,
        'd' => date.day,
        'D' => wall.days - month_start(date.year, 1) + 1,
        'u' | 'E' => weekday(wall.days),
        'H' => wall.hour(),
        'k' => (wall.hour() + 23) % 24 + 1,
        'K' => wall.hour() % 12,
        'h' => (wall.hour() + 11) % 12 + 1,
        'm' => wall.minute(),
        _ => wall.second(),
    }
}
