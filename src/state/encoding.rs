//! An entry's bytes. They are its postcard, which serde takes over twice as long to write.

use anyhow::{Context, Result};

use super::Entry;
use crate::value::{Value, varint};

impl Entry<'_> {
    /// Appends what reads back as an `OwnedEntry`.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        put_values(self.header, out)?;
        put_values(self.columns, out)?;
        varint::put(self.accumulators.len() as u64, out);
        self.accumulators.iter().try_for_each(|values| put_values(values, out))
    }
}

/// A value starts with the place of its variant.
#[inline(always)]
fn put_values(values: &[Value], out: &mut Vec<u8>) -> Result<()> {
    varint::put(values.len() as u64, out);
    for value in values {
        let (variant, number) = match value {
            Value::String(text) => {
                out.push(5);
                varint::put(text.len() as u64, out);
                out.extend_from_slice(text.as_bytes());
                continue;
            }
            Value::Int(number) => (7, i64::from(*number)),
            Value::Long(number) => (8, *number),
            Value::Timestamp(millis) => (14, *millis),
            _ => {
                put_rare(value, out)?;
                continue;
            }
        };
        out.push(variant);
        varint::put(varint::zigzag(number), out);
    }
    Ok(())
}

#[inline(never)]
fn put_rare(value: &Value, out: &mut Vec<u8>) -> Result<()> {
    *out = postcard::to_extend(value, std::mem::take(out)).context("cannot encode an entry")?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_written_as_postcard_writes_it() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut value = || {
            let number = random.i64(..) >> random.u32(..64);
            match random.u8(..7) {
                0 => Value::Int(number as i32),
                1 => Value::Long(number),
                2 => Value::Timestamp(number),
                3 => "é".repeat(random.usize(..200)).as_str().into(),
                4 => Value::Double(number as f64),
                5 => Value::array([Value::Long(number)]),
                _ => Value::Null,
            }
        };
        for length in 0..200 {
            let lists =
                Vec::from_iter((0..4).map(|_| Vec::from_iter((0..length).map(|_| value()))));
            let entry = Entry { header: &lists[0], columns: &lists[1], accumulators: &lists[2..] };
            let mut bytes = Vec::new();
            entry.encode(&mut bytes).unwrap();
            let parts = (entry.header, entry.columns, entry.accumulators);
            assert_eq!(bytes, postcard::to_stdvec(&parts).unwrap());
        }
    }
}
