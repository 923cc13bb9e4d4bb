//! Values as bytes that are equal, and sort, as keys do. None is the start of another's.

use super::{Decimal, Value, canonical_float};

/// Ends the parts of a nested value, and so is less than the first byte of any.
const END: u8 = 0;
const NULL: u8 = 1;
/// Starts any other value but an integer.
const SOME: u8 = 2;

#[inline]
pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(NULL),
        Value::Int(n) | Value::Date(n) | Value::Time(n) => integer((*n).into(), out),
        Value::Long(n) | Value::Timestamp(n) => integer(*n, out),
        Value::Boolean(truth) => integer((*truth).into(), out),
        Value::Float(x) => float((*x).into(), out),
        Value::Double(x) => float(*x, out),
        Value::String(text) => bytes(text.as_bytes(), out),
        Value::Bytes(data) => bytes(data, out),
        Value::Decimal(number) => decimal(number, out),
        Value::Array(_) | Value::Map(_) | Value::Row(_) => nested(value, out),
    }
}

/// The first byte has the sign, and how many follow.
#[inline]
fn integer(number: i64, out: &mut Vec<u8>) {
    let length = 8 - (number ^ (number >> 63)).leading_zeros() as u8 / 8;
    out.push(if number < 0 { 0x7f - length } else { 0x80 + length });
    out.extend_from_slice(&number.to_be_bytes()[8 - usize::from(length)..]);
}

fn float(number: f64, out: &mut Vec<u8>) {
    let bits = canonical_float(number).to_bits() as i64;
    integer(bits ^ ((bits >> 63) & i64::MAX), out);
}

fn bytes(data: &[u8], out: &mut Vec<u8>) {
    out.push(SOME);
    for part in data.split(|byte| *byte == 0) {
        out.extend_from_slice(part);
        out.extend([0, 1]);
    }
    out.pop();
    out.push(0);
}

/// The sign, the place of the point, and the digits. A negative number has the last two inverted.
#[inline(never)]
fn decimal(number: &Decimal, out: &mut Vec<u8>) {
    out.push(SOME + (number.signum() + 1) as u8);
    if number.is_zero() {
        return;
    }
    let start = out.len();
    integer((number.digits() as i64).saturating_sub(number.scale()), out);
    let first = out.len();
    number.write_digits(out);
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    out[first..].iter_mut().for_each(|digit| *digit = *digit - b'0' + 1);
    out.push(END);
    if number.signum() < 0 {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

#[inline(never)]
fn nested(value: &Value, out: &mut Vec<u8>) {
    out.push(SOME);
    value.canonical_parts().into_iter().for_each(|part| write(part, out));
    out.push(END);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_sort_as_their_values_do() {
        let longs = [i64::MIN, -65_537, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 40, i64::MAX];
        let doubles =
            [f64::NEG_INFINITY, -2.5, -1e-300, -0.0, 0.0, 1e-300, 3.0, f64::NAN, -f64::NAN];
        let texts = ["", "\0", "\0\0", "\0a", "\u{1}", "a", "a\0", "a\0b", "ab", "é"];
        let decimals = "-100 -1E+2 -99.9 -1.55 -1.5 -0.001 0 0.00 0E+3 0.001 1.5 1.50 1.55 10 1E+1";
        let some = [Value::Null, Value::Long(-1), Value::Long(0), Value::Long(300)];
        let pairs = || some.iter().flat_map(|a| some.iter().map(|b| [a.clone(), b.clone()]));
        let maps = pairs().filter(|[a, b]| a != b);
        let kinds: [Vec<Value>; 7] = [
            longs.map(Value::Long).into(),
            doubles.map(Value::Double).into(),
            texts.map(Value::from).into(),
            decimals.split(' ').map(|it| Value::Decimal(it.parse().unwrap())).collect(),
            [false, true].map(Value::Boolean).into(),
            pairs().flat_map(|it| [0, 1, 2].map(|n| Value::array(it[..n].to_vec()))).collect(),
            maps.map(|keys| Value::map(keys.map(|key| (key.clone(), key)))).collect(),
        ];
        for mut values in kinds {
            values.push(Value::Null);
            // What follows a value must not change its place.
            let rows =
                values.iter().flat_map(|it| some.iter().map(|next| [it.clone(), next.clone()]));
            let with_bytes = |row: [Value; 2]| {
                let mut bytes = Vec::new();
                row.iter().for_each(|value| write(value, &mut bytes));
                (row, bytes)
            };
            let rows = Vec::from_iter(rows.map(with_bytes));
            for (a, b) in rows.iter().flat_map(|a| rows.iter().map(move |b| (a, b))) {
                assert_eq!(a.1.cmp(&b.1), a.0.cmp(&b.0), "{:?} and {:?}", a.0, b.0);
            }
        }
    }
}
