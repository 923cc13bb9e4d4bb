//! Reading and writing integers eight digits at a time, in the bytes of one word.

const ZEROS: u64 = 0x3030_3030_3030_3030;
const EIGHT_DIGITS: u64 = 100_000_000;

/// Eight bytes of text, where each digit has become its value.
#[inline(always)]
fn word(text: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(at..at + 8)?.first_chunk()?) ^ ZEROS)
}

/// Its lowest bit that is set lies in the first byte that is no digit.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word | word.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080
}

/// The most significant digit comes first in memory.
#[inline(always)]
fn join(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul((10_000 << 32) + 1) >> 32) as i64
}

/// The reverse of `join`. The products stand for dividing each part by 100, and then by 10.
#[inline(always)]
fn split(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((pairs - tens * 10) << 8)
}

/// The number that `text[start..end]` spells, if that is 1 to 16 digits and nothing else. It also
/// gives none too near the end of `text`.
#[inline(always)]
pub fn read(text: &[u8], start: usize, end: usize) -> Option<i64> {
    let length = end.wrapping_sub(start);
    match length {
        1..=8 => {
            let digits = word(text, start)? << (64 - 8 * length);
            (non_digits(digits) == 0).then(|| join(digits))
        }
        9..=16 => {
            let (high, low) = (word(text, start)? << (128 - 8 * length), word(text, end - 8)?);
            (non_digits(high) | non_digits(low) == 0)
                .then(|| join(high) * EIGHT_DIGITS as i64 + join(low))
        }
        _ => None,
    }
}

/// The number that `text` starts with and its length, if that is 1 to 15 digits. It also gives none
/// too near the end of `text`.
#[inline(always)]
pub fn leading(text: &[u8]) -> Option<(i64, usize)> {
    const POWERS: [i64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let text = text.first_chunk::<16>()?;
    let (first, second) = (word(text, 0)?, word(text, 8)?);
    let count = |word| non_digits(word).trailing_zeros() as usize / 8;
    match count(first) {
        0 => None,
        length @ ..8 => Some((join(first << (64 - 8 * length)), length)),
        _ => {
            let more = count(second);
            let high = join(first) * POWERS.get(more)?;
            Some((high + join(second << (56 - 8 * more) << 8), 8 + more))
        }
    }
}

#[inline(always)]
pub fn write(number: i64, out: &mut Vec<u8>) {
    let size = number as u64;
    if size >= EIGHT_DIGITS * EIGHT_DIGITS {
        return write_rare(number, out);
    }
    let first = split(if size < EIGHT_DIGITS { size } else { size / EIGHT_DIGITS });
    let zeros = (first.trailing_zeros() as usize / 8).min(7);
    out.reserve(16);
    let (start, room) = (out.len(), &mut out.spare_capacity_mut()[..16]);
    room[..8].write_copy_of_slice(&((first | ZEROS) >> (8 * zeros)).to_le_bytes());
    let mut length = 8 - zeros;
    if size >= EIGHT_DIGITS {
        room[length..][..8]
            .write_copy_of_slice(&(split(size % EIGHT_DIGITS) | ZEROS).to_le_bytes());
        length += 8;
    }
    // SAFETY: so many bytes of the room have just been written.
    unsafe { out.set_len(start + length) }
}

#[inline(never)]
fn write_rare(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_read_as_they_are_one_by_one() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let text: Vec<u8> = (0..30)
                .map(|_| if random.u8(..20) == 0 { random.u8(..) } else { random.u8(b'0'..=b'9') })
                .collect();
            let (start, length) = (random.usize(..4), random.usize(..19));
            let digits = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let number = String::from_utf8_lossy(&text[start..start + digits]).parse().ok();
            assert_eq!(leading(&text[start..]), number.zip((digits < 16).then_some(digits)));
            let field = String::from_utf8_lossy(&text[start..start + length]);
            let expected = field.parse().ok().filter(|_| length <= digits.min(16));
            assert_eq!(read(&text, start, start + length), expected, "{field}");
        }
    }

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let mut random = fastrand::Rng::with_seed(6);
        let edges = (0..19).flat_map(|power| [10i64.pow(power) - 1, 10i64.pow(power)]);
        let any = (0..20_000).map(|_| random.i64(..) >> random.u32(..64));
        for number in edges.chain((0..10_000).map(|n| n * 10_001)).chain(any).chain([i64::MIN]) {
            let mut text = b"x".to_vec();
            write(number, &mut text);
            assert_eq!(text, format!("x{number}").as_bytes());
        }
    }
}
