//! The standard text of dates, times and timestamps.

use super::calendar::{CivilDate, WallTime, iso_week, month_start, time_of_day, week_day};
use super::{Instants, Zone};

/// A time of day as it is written, which may be none that a clock shows.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub millis: i64,
}

impl Clock {
    /// That time on a day. ISO 8601's `24:00` starts the next day. A leap second, which only
    /// ends a day in UTC, is the second before it again.
    #[inline]
    pub fn on(self, days: i64, offset: Option<i32>) -> Option<WallTime> {
        let Clock { hour, minute, second, millis } = self;
        if let Some(whole) = time_of_day(hour, minute, second) {
            return Some(WallTime { days, millis: whole + millis });
        }
        if (hour, minute, second, millis) == (24, 0, 0, 0) {
            return Some(WallTime { days: days + 1, millis: 0 });
        }
        let whole = time_of_day(hour, minute, 59).filter(|_| second == 60)?;
        let in_utc = (whole / 1000 - i64::from(offset.unwrap_or(0))).rem_euclid(86_400);
        (in_utc == 86_399).then_some(WallTime { days, millis: whole + millis })
    }
}

/// The text that is still to be read.
pub(super) struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    /// Takes `word`, in either case.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let start = self.0.get(..word.len());
        let found = start.is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }

    pub fn skip_spaces(&mut self) {
        while self.eat(b' ') {}
    }

    pub fn at_digit(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_digit)
    }

    /// A number of `least` to `most` digits, of which there may be at most 18.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let (mut number, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(length).filter(|_| length < most) {
            number = number * 10 + i64::from(digit - b'0');
            length += 1;
        }
        self.0 = &self.0[length..];
        (length >= least).then_some(number)
    }

    /// Up to `most` digits after a point, as whole milliseconds.
    #[inline]
    pub fn fraction(&mut self, most: usize) -> Option<i64> {
        let before = self.0.len();
        let digits = self.number(1, most)?;
        Some(match (before - self.0.len()) as u32 {
            3 => digits,
            length @ ..3 => digits * 10_i64.pow(3 - length),
            length => digits / 10_i64.pow(length - 3),
        })
    }

    /// A count of milliseconds, so that `11` is 11. More than three digits are a fraction.
    pub fn millis(&mut self, most: usize) -> Option<i64> {
        if self.digits().min(most) > 3 { self.fraction(most) } else { self.number(1, most) }
    }

    /// How many digits come next.
    fn digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// The text of a number, such as `-1.7E9`.
    pub fn numeral(&mut self) -> Option<&'a str> {
        let text = self.0;
        self.eat(b'-');
        self.0 = &self.0[Some(self.digits()).filter(|count| *count > 0)?..];
        if let [b'.', b'0'..=b'9', ..] = self.0 {
            self.0 = &self.0[1..];
            self.0 = &self.0[self.digits()..];
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.0
        {
            self.0 = &self.0[2..];
            self.0 = &self.0[self.digits()..];
        }
        std::str::from_utf8(&text[..text.len() - self.0.len()]).ok()
    }

    /// `Z`, `UTC`, `+08`, `+0800`, `+08:00` or `GMT+8`, as seconds east of Greenwich.
    pub fn offset(&mut self) -> Option<i32> {
        let named = self.eat_word("Z") || self.eat_word("UTC") || self.eat_word("GMT");
        let sign = match self.0 {
            [b'+', b'0'..=b'9', ..] => 1,
            [b'-', b'0'..=b'9', ..] => -1,
            _ => return named.then_some(0),
        };
        self.0 = &self.0[1..];
        let mut seconds = self.number(1, 2)? * 3600;
        for unit in [60, 1] {
            if let [b':', b'0'..=b'9', ..] | [b'0'..=b'9', ..] = self.0 {
                self.eat(b':');
                seconds += self.number(2, 2).filter(|count| *count < 60)? * unit;
            }
        }
        (seconds <= 18 * 3600).then_some(sign * seconds as i32)
    }

    /// `2024-2-9`. A year has at least four digits, so that `09-02-24` is never misread.
    #[inline]
    fn date(&mut self) -> Option<i64> {
        let sign = if self.eat(b'-') { -1 } else { 1 };
        let year = sign * self.number(4, 9)?;
        self.expect(b'-')?;
        let month = self.number(1, 2)?;
        self.expect(b'-')?;
        CivilDate { year, month, day: self.number(1, 2)? }.days()
    }

    /// ISO 8601's other dates: `2024-124`, `2024-W18-5` and, before a `T`, those without hyphens.
    #[cold]
    fn other_date(&mut self) -> Option<i64> {
        let year = self.number(4, 4)?;
        let has_hyphens = self.eat(b'-');
        let days = if self.eat(b'W') {
            let week = self.number(2, 2)?;
            (self.eat(b'-') == has_hyphens).then_some(())?;
            let days = week_day(year, week, self.number(1, 1).filter(|day| (1..=7).contains(day))?);
            Some(days).filter(|days| iso_week(*days) == (year, week))?
        } else if self.digits() == 3 {
            let days = month_start(year, 1) + self.number(3, 3)? - 1;
            Some(days).filter(|days| CivilDate::of(*days).year == year)?
        } else {
            let (month, day) = (self.number(2, 2)?, self.number(2, 2)?);
            CivilDate { year, month, day }.days().filter(|_| !has_hyphens)?
        };
        (has_hyphens || matches!(self.0, [b'T' | b't', ..])).then_some(days)
    }

    #[inline]
    fn any_date(&mut self) -> Option<i64> {
        let text = self.0;
        self.date().or_else(|| {
            self.0 = text;
            self.other_date()
        })
    }

    /// A date, and then its time if it has one.
    fn date_and_time(&mut self) -> Option<(i64, Clock)> {
        let days = self.any_date()?;
        let clock = match self.0 {
            [] => Clock::default(),
            [b' ', ..] | [b'T' | b't', _, b':', ..] | [b'T' | b't', _, _, b':', ..] => {
                self.0 = &self.0[1..];
                self.time()?
            }
            _ => self.eat_word("T").then(|| self.time_without_colons())??,
        };
        Some((days, clock))
    }

    /// As `date_and_time`, but quicker, and only for `2024-02-09 07:05:03` with any fraction.
    #[inline(always)]
    fn usual_date_and_time(&mut self) -> Option<(i64, Clock)> {
        const LEAST: &[u8; 19] = b"0000-00-00 00:00:00";
        const SPREAD: [u8; 19] = [9, 9, 9, 9, 0, 9, 9, 0, 9, 9, 255, 9, 9, 0, 9, 9, 0, 9, 9];
        let (text, rest) = self.0.split_first_chunk::<19>()?;
        let digits: [u8; 19] = std::array::from_fn(|at| text[at].wrapping_sub(LEAST[at]));
        let fits = digits.iter().zip(SPREAD).fold(true, |fits, (it, most)| fits & (*it <= most));
        (fits && matches!(text[10], b' ' | b'T')).then_some(())?;
        let two = |at: usize| i64::from(digits[at] * 10 + digits[at + 1]);
        let days = CivilDate { year: two(0) * 100 + two(2), month: two(5), day: two(8) }.days()?;
        let mut after = Scanner(rest);
        let millis = after.any_fraction()?;
        *self = after;
        Some((days, Clock { hour: two(11), minute: two(14), second: two(17), millis }))
    }

    /// `7:5:3.25`, or `07:05`.
    #[inline]
    fn time(&mut self) -> Option<Clock> {
        let hour = self.number(1, 2)?;
        self.expect(b':')?;
        let minute = self.number(1, 2)?;
        if !self.eat(b':') {
            return Some(Clock { hour, minute, second: 0, millis: 0 });
        }
        Some(Clock { hour, minute, second: self.number(1, 2)?, millis: self.any_fraction()? })
    }

    /// `070503.25`, `0705` or `07`.
    #[cold]
    fn time_without_colons(&mut self) -> Option<Clock> {
        let length = Some(self.digits()).filter(|length| matches!(length, 2 | 4 | 6))?;
        let [hour, minute, second] = [(); 3].map(|()| self.number(2, 2).unwrap_or(0));
        Some(Clock {
            hour,
            minute,
            second,
            millis: if length == 6 { self.any_fraction()? } else { 0 },
        })
    }

    #[inline]
    fn any_fraction(&mut self) -> Option<i64> {
        if self.eat(b'.') || self.eat(b',') { self.fraction(18) } else { Some(0) }
    }
}

#[inline]
pub(super) fn parse_date(text: &[u8]) -> Option<i32> {
    let mut scanner = Scanner(text);
    scanner.any_date().filter(|_| scanner.is_done())?.try_into().ok()
}

/// A TIME is written in whole seconds, so it is read in them too.
pub(super) fn parse_time(text: &[u8]) -> Option<i32> {
    parse_exact_time(text).map(|millis| millis - millis % 1000)
}

pub(super) fn parse_exact_time(text: &[u8]) -> Option<i32> {
    let mut scanner = Scanner(text);
    let clock = scanner.time().filter(|_| scanner.is_done())?;
    time_of_day(clock.hour, clock.minute, clock.second).map(|whole| (whole + clock.millis) as i32)
}

/// A date, perhaps with a time and an offset. Bare digits are not one.
#[inline]
pub fn parse_instants(text: &[u8], zone: &Zone) -> Option<Instants> {
    let mut scanner = Scanner(text);
    let (days, clock) = scanner.usual_date_and_time().or_else(|| scanner.date_and_time())?;
    if scanner.is_done() {
        return zone.instants(clock.on(days, None)?);
    }
    scanner.skip_spaces();
    let offset = scanner.offset()?;
    // Java's `ZonedDateTime` adds the region, which the offset has made redundant.
    matches!(scanner.0, [] | [b'[', .., b']']).then_some(())?;
    clock.on(days, Some(offset))?.instant(offset).map(Instants::from)
}

/// Writes a number, with zeros before it up to `width` digits.
#[inline]
pub(super) fn write_padded(number: i64, width: usize, out: &mut Vec<u8>) {
    match (number, width) {
        (0..100, 2) => out.extend_from_slice(&two_digits(number)),
        (0..10_000, 4) => {
            out.extend_from_slice([number / 100, number % 100].map(two_digits).as_flattened())
        }
        _ => write_any_padded(number, width, out),
    }
}

fn write_any_padded(number: i64, width: usize, out: &mut Vec<u8>) {
    if number < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

#[inline]
fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + number as u8 / 10, b'0' + number as u8 % 10]
}

pub(super) fn write_date(days: i64, out: &mut Vec<u8>) {
    let date = CivilDate::of(days);
    write_padded(date.year, 4, out);
    let (month, day) = (two_digits(date.month), two_digits(date.day));
    out.extend_from_slice(&[b'-', month[0], month[1], b'-', day[0], day[1]]);
}

pub(super) fn write_time(wall: WallTime, out: &mut Vec<u8>) {
    let [h, m, s] = [wall.hour(), wall.minute(), wall.second()].map(two_digits);
    out.extend_from_slice(&[h[0], h[1], b':', m[0], m[1], b':', s[0], s[1]]);
}

/// `+0800`. Seconds follow only for the local mean times from before there were zones.
pub(super) fn write_offset(offset: i32, separator: &str, out: &mut Vec<u8>) {
    let seconds = i64::from(offset).abs();
    out.push(if offset < 0 { b'-' } else { b'+' });
    out.extend_from_slice(&two_digits(seconds / 3600));
    out.extend_from_slice(separator.as_bytes());
    out.extend_from_slice(&two_digits(seconds / 60 % 60));
    if seconds % 60 != 0 {
        out.extend_from_slice(separator.as_bytes());
        out.extend_from_slice(&two_digits(seconds % 60));
    }
}

pub(super) fn write_timestamp(instant: i64, zone: &Zone, out: &mut Vec<u8>) {
    let offset = zone.offset_at(instant);
    let wall = WallTime::at(instant, offset);
    write_date(wall.days, out);
    out.push(b' ');
    write_time(wall, out);
    let (tenths, rest) = (wall.millis % 1000 / 100, two_digits(wall.millis % 100));
    out.extend_from_slice(&[b'.', b'0' + tenths as u8, rest[0], rest[1], b' ']);
    write_offset(offset, "", out);
}
