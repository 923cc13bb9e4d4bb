//! Numbers in groups of seven bits, the lowest first, as in Avro, Protobuf and stored state.

/// Takes a number off the front. Gives none, and takes nothing, if its end is missing.
#[inline]
pub fn take(bytes: &mut &[u8]) -> Result<Option<u64>, &'static str> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        if index == 9 && byte > 1 {
            return Err("a number has over 64 bits");
        }
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Ok(Some(number));
        }
    }
    Ok(None)
}

#[inline]
pub fn put(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Puts the length of `out[start..]` before it.
pub fn prefix_length(start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    put((end - start) as u64, out);
    let width = out.len() - end;
    out[start..].rotate_right(width);
}

#[inline]
pub fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
