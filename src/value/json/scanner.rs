//! Walking JSON text in place. It checks the whole grammar, and builds nothing.

use std::ops::Range;

use super::unescape_json;
use crate::value::excerpt;

/// Arrays and objects may lie this deep within each other.
const DEEPEST: usize = 512;

/// Where a value lies in its record.
pub type Span = Range<usize>;

/// Why the scanner stopped.
#[derive(Clone, Copy)]
pub enum Fault {
    Syntax,
    TooDeep,
}

pub struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Scanner<'a> {
        Scanner { text, at, depth: 0 }
    }

    /// For a value in a record, at a depth that is not known, but is not half the limit.
    pub fn far_within(text: &'a [u8], at: usize) -> Scanner<'a> {
        Scanner { text, at, depth: DEEPEST / 2 }
    }

    #[cold]
    pub fn explain(&self, fault: Fault) -> String {
        match (fault, self.text.get(self.at..).unwrap_or_default()) {
            (Fault::TooDeep, _) => {
                format!("the JSON is nested more than {DEEPEST} deep, which is the limit")
            }
            (_, []) => {
                "the JSON ends too soon; in a file or socket, each object must be on one line"
                    .into()
            }
            (_, rest) => {
                format!("the JSON is not valid at byte {}: {}", self.at + 1, excerpt(rest))
            }
        }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.eat(byte) { Ok(()) } else { Err(Fault::Syntax) }
    }

    /// Passes over one value.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Span, Fault> {
        let first = self.peek().ok_or(Fault::Syntax)?;
        let start = self.at;
        match first {
            b'"' => self.string()?,
            b'0'..=b'9' => self.number()?,
            _ => self.other_value(first)?,
        }
        Ok(start..self.at)
    }

    fn other_value(&mut self, first: u8) -> Result<(), Fault> {
        // Python and others write the last three, which JSON itself lacks.
        const WORDS: [&str; 6] = ["null", "true", "false", "NaN", "Infinity", "-Infinity"];
        match first {
            b'{' => self.object(|scanner| scanner.key().and_then(|_| scanner.value()).map(drop)),
            b'[' => self.array(|_| {}),
            _ if let Some(word) =
                WORDS.iter().find(|word| self.text[self.at..].starts_with(word.as_bytes())) =>
            {
                self.at += word.len();
                Ok(())
            }
            _ => {
                self.expect(b'-')?;
                self.number()
            }
        }
    }

    /// Passes over an object. `member` must pass over one key and its value.
    #[inline(always)]
    pub fn object(
        &mut self,
        member: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.list(b'{', b'}', member)
    }

    /// Passes over a key and its colon, and gives the key with its quotes.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Span, Fault> {
        self.peek().filter(|byte| *byte == b'"').ok_or(Fault::Syntax)?;
        let start = self.at;
        self.string()?;
        let key = start..self.at;
        self.expect(b':').map(|()| key)
    }

    pub fn array(&mut self, mut visit: impl FnMut(Span)) -> Result<(), Fault> {
        self.elements(|scanner| scanner.value().map(&mut visit))
    }

    /// Passes over an array. `element` must pass over one value.
    pub fn elements(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.list(b'[', b']', element)
    }

    #[inline(always)]
    fn list(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Fault::TooDeep);
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                self.depth -= 1;
                return self.expect(close);
            }
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), Fault> {
        self.at += 1;
        loop {
            self.at += plain_length(&self.text[self.at..]);
            self.at += match &self.text[self.at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
                {
                    6
                }
                _ => return Err(Fault::Syntax),
            };
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self) -> Result<(), Fault> {
        if !self.skip(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.skip(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.skip(|byte| byte | 0x20 == b'e') {
            self.skip(|byte| byte == b'+' || byte == b'-');
            self.digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.text.get(self.at).is_some_and(|byte| wanted(*byte));
        self.at += usize::from(found);
        found
    }
}

/// The number of bytes before the first quote, backslash or control character.
#[inline(always)]
pub fn plain_length(text: &[u8]) -> usize {
    let (blocks, tail) = text.as_chunks();
    for (index, block) in blocks.iter().enumerate() {
        if let length @ ..16 = plain_start(block) {
            return index * 16 + length;
        }
    }
    match text.last_chunk() {
        Some(last) => text.len() - 16 + plain_start(last).min(16),
        None => tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count(),
    }
}

/// As `plain_length`, but 16 or more if the block has no such byte.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn plain_start(block: &[u8; 16]) -> usize {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2, and the load need not be aligned.
    let found = unsafe {
        let bytes = _mm_loadu_si128(block.as_ptr().cast());
        let is = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
        let is_control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1F)), bytes);
        _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(is(b'"'), is(b'\\')), is_control))
    };
    found.trailing_zeros() as usize
}

#[cfg(not(target_arch = "x86_64"))]
use portable_plain_start as plain_start;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_plain_start(block: &[u8; 16]) -> usize {
    const ONES: u128 = u128::MAX / 0xFF;
    let word = u128::from_le_bytes(*block);
    // A borrow can only spoil the bytes after the first that is found.
    let below = |word: u128, limit: u128| word.wrapping_sub(ONES * limit) & !word;
    let found = below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1) | below(word, 0x20);
    (found & (ONES << 7)).trailing_zeros() as usize / 8
}

/// The text of a string that the scanner has passed, given with its quotes.
#[inline]
pub fn unquote(string: &str) -> std::borrow::Cow<'_, str> {
    let inside = &string[1..string.len() - 1];
    let is_plain = plain_length(&string.as_bytes()[1..]) == inside.len();
    if is_plain { inside.into() } else { unescape_json(inside).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_stop_where_a_plain_loop_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let block: [u8; 16] = std::array::from_fn(|_| random.u8(..));
            let plain = block.iter().take_while(|it| **it >= b' ' && !b"\"\\".contains(it)).count();
            assert_eq!([plain_start(&block).min(16), portable_plain_start(&block)], [plain; 2]);
        }
    }
}
