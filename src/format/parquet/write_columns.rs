//! Taking rows apart into the leaf columns of a row group, with their levels.

use anyhow::{Context, Result, bail};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};

use super::write_schema::{PRECISION, scale_of};
use crate::value::{Column, Decimal, Type, Value};

/// The digits of a decimal at its column's scale, unless they are too many.
pub fn unscaled(number: &Decimal, column: &Column) -> Option<i128> {
    let digits = number.rounded(scale_of(column).into()).to_128()?.unscaled;
    (digits.unsigned_abs() < 10u128.pow(PRECISION)).then_some(digits)
}

/// Of its lists of values, only that of its physical type is used.
#[derive(Default)]
pub struct Leaf {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    booleans: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<ByteArray>,
    decimals: Vec<FixedLenByteArray>,
}

impl Leaf {
    /// Gives about how much memory the value takes.
    fn push(&mut self, value: &Value, column: &Column) -> Result<usize> {
        match value {
            Value::Boolean(truth) => self.booleans.push(*truth),
            Value::Int(n) | Value::Date(n) | Value::Time(n) => self.ints.push(*n),
            Value::Long(n) | Value::Timestamp(n) => self.longs.push(*n),
            Value::Float(x) => self.floats.push(*x),
            Value::Double(x) => self.doubles.push(*x),
            Value::String(text) => return Ok(self.push_bytes(text.as_bytes())),
            Value::Bytes(bytes) => return Ok(self.push_bytes(bytes)),
            Value::Decimal(number) => {
                let digits = unscaled(number, column).context("a decimal is too large")?;
                self.decimals.push(digits.to_be_bytes().to_vec().into());
                return Ok(64);
            }
            _ => bail!("a value of `{}` is no {}", column.name, column.ty),
        }
        Ok(8)
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> usize {
        self.bytes.push(bytes.to_vec().into());
        64 + bytes.len()
    }

    pub fn write(&self, to: &mut ColumnWriter) -> Result<()> {
        let (defined, repeated) = (Some(&self.definitions[..]), Some(&self.repetitions[..]));
        match to {
            ColumnWriter::BoolColumnWriter(to) => to.write_batch(&self.booleans, defined, repeated),
            ColumnWriter::Int32ColumnWriter(to) => to.write_batch(&self.ints, defined, repeated),
            ColumnWriter::Int64ColumnWriter(to) => to.write_batch(&self.longs, defined, repeated),
            ColumnWriter::FloatColumnWriter(to) => to.write_batch(&self.floats, defined, repeated),
            ColumnWriter::DoubleColumnWriter(to) => {
                to.write_batch(&self.doubles, defined, repeated)
            }
            ColumnWriter::ByteArrayColumnWriter(to) => {
                to.write_batch(&self.bytes, defined, repeated)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                to.write_batch(&self.decimals, defined, repeated)
            }
            ColumnWriter::Int96ColumnWriter(_) => bail!("no column is an INT96"),
        }?;
        Ok(())
    }
}

/// Where a value stands in its row.
#[derive(Clone, Copy, Default)]
struct Levels {
    /// How many of the optional and repeated nodes above it are there.
    definition: i16,
    /// The depth of the list in which it starts a further element, or 0 if it starts the row.
    repetition: i16,
    /// How many lists and maps it lies in.
    depth: i16,
}

#[derive(Default)]
pub struct RowGroup {
    /// In the order of the schema.
    pub leaves: Vec<Leaf>,
    /// About how much memory they take.
    pub bytes: usize,
    next: usize,
}

impl RowGroup {
    pub fn add(&mut self, row: &[Value], columns: &[Column]) -> Result<()> {
        self.next = 0;
        row.iter()
            .zip(columns)
            .try_for_each(|(it, column)| self.optional(it, column, Levels::default()))
    }

    fn leaf(&mut self, at: Levels) -> &mut Leaf {
        if self.next == self.leaves.len() {
            self.leaves.push(Leaf::default());
        }
        let leaf = &mut self.leaves[self.next];
        leaf.definitions.push(at.definition);
        leaf.repetitions.push(at.repetition);
        (self.next, self.bytes) = (self.next + 1, self.bytes + 4);
        leaf
    }

    /// Tells each leaf of the type that nothing is there.
    fn absent(&mut self, ty: Type, at: Levels) {
        if ty.is_nested() {
            ty.parts().iter().for_each(|part| self.absent(part.ty, at));
        } else {
            self.leaf(at);
        }
    }

    fn optional(&mut self, value: &Value, column: &Column, at: Levels) -> Result<()> {
        if value.is_null() {
            self.absent(column.ty, at);
            return Ok(());
        }
        self.present(value, column, Levels { definition: at.definition + 1, ..at })
    }

    fn present(&mut self, value: &Value, column: &Column, at: Levels) -> Result<()> {
        let (parts, types) = (value.parts().unwrap_or_default(), column.ty.parts());
        match column.ty {
            Type::Row(_) => {
                parts.iter().zip(types).try_for_each(|(it, field)| self.optional(it, field, at))?
            }
            Type::Array(_) | Type::Map(_) if parts.is_empty() => self.absent(column.ty, at),
            Type::Array(_) | Type::Map(_) => {
                let first = self.next;
                let mut at = Levels { definition: at.definition + 1, depth: at.depth + 1, ..at };
                for element in parts.chunks_exact(types.len()) {
                    self.next = first;
                    if let [key, value] = element {
                        self.present(key, &types[0], at)?;
                        self.optional(value, &types[1], at)?;
                    } else {
                        self.optional(&element[0], &types[0], at)?;
                    }
                    at.repetition = at.depth;
                }
            }
            _ => self.bytes += self.leaf(at).push(value, column)?,
        }
        Ok(())
    }
}
