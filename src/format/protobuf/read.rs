//! Reads a message straight into values. What no query needs is checked, but not built.

use bigdecimal::BigDecimal;
use prost_reflect::{Kind, Value as Declared};

use super::binding::{Binding, Field, Form, Item, Meaning, Origin};
use super::wire::{self, BYTES, Fields, Stored, wire_type};
use crate::format::fit::fit_part;
use crate::format::misfit::Misfit;
use crate::format::overflow;
use crate::value::varint::unzigzag;
use crate::value::{Allowance, Column, Entries, Needed, Type, Value, Zone};

pub const NANOS: i64 = 1_000_000_000;

/// The years 1 to 9999.
pub const TIMESTAMP_SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

/// 10,000 years either way.
pub const DURATION_SECONDS: std::ops::RangeInclusive<i64> = -315_576_000_000..=315_576_000_000;

/// A field's number, its place among the message's fields, and its value.
type Found<'a> = (u32, usize, Stored<'a>);

/// What all parts of a record are read with.
pub struct Reading {
    pub zone: Zone,
    pub allowance: Allowance,
}

/// Appends a value for each column to `row`, if any is needed.
pub fn message(
    binding: &Binding,
    bytes: &[u8],
    needed: &Needed,
    reading: &Reading,
    row: &mut Vec<Value>,
) -> Result<(), Misfit> {
    let (mut fields, mut found) = (Fields(bytes), Vec::<Found>::new());
    // For each oneof, its last member and the place from which no other came.
    let mut chosen: Vec<Option<(u32, usize)>> = vec![None; binding.oneofs];
    while let Some((number, stored)) = fields.field()? {
        let Ok(index) = binding.numbers.binary_search_by_key(&number, |it| it.0) else { continue };
        if let Some(oneof) = binding.numbers[index].1
            && chosen[oneof].is_none_or(|(member, _)| member != number)
        {
            chosen[oneof] = Some((number, found.len()));
        }
        found.push((number, found.len(), stored));
    }
    found.sort_unstable_by_key(|&(number, place, _)| (number, place));
    for (place, (column, origin)) in binding.columns.iter().enumerate() {
        let value = match origin {
            Origin::Nothing => Value::Null,
            Origin::Choice(oneof) => chosen[*oneof]
                .map_or(Value::Null, |(member, _)| binding.name_of(member).as_str().into()),
            Origin::Field(bound) => {
                let since = match bound.oneof.and_then(|oneof| chosen[oneof]) {
                    Some((member, since)) if member == bound.number => since,
                    Some(_) => usize::MAX,
                    None => 0,
                };
                let start = found.partition_point(|it| (it.0, it.1) < (bound.number, since));
                let end = found.partition_point(|it| it.0 <= bound.number);
                let value = overflow::in_column(column, || {
                    field(bound, &found[start..end], needed.part(place), reading)
                });
                value.map_err(|misfit| misfit.in_field(&column.name))?
            }
        };
        row.extend(needed.any().then_some(value));
    }
    Ok(())
}

fn field(
    field: &Field,
    found: &[Found],
    needed: &Needed,
    reading: &Reading,
) -> Result<Value, Misfit> {
    let all = found.iter().map(|it| it.2);
    match &field.form {
        Form::Single(single) => match found {
            [] if field.is_required => Err("the field is required, but missing".into()),
            [] if field.has_presence => declared_default(field, single, reading),
            [] => item(single, Stored::zero(wire_type(&single.kind)), needed, reading),
            // Messages that are repeated merge, as they would if they were one.
            [_, _, ..] if matches!(single.kind, Kind::Message(_)) => {
                let parts: Result<Vec<_>, _> = all.map(Stored::message).collect();
                item(single, Stored::Bytes(&parts?.concat()), needed, reading)
            }
            [.., last] => item(single, last.2, needed, reading),
        },
        Form::List { item: element, .. } => {
            let (mut elements, mut index, wire_type) = (Vec::new(), 0, wire_type(&element.kind));
            let mut add = |stored: Result<Stored, String>| {
                let value = reading.allowance.spend(1).and(stored).map_err(Misfit::from);
                let value = value.and_then(|stored| item(element, stored, needed.part(0), reading));
                let value = value.map_err(|misfit| misfit.in_element(index))?;
                elements.extend(needed.any().then_some(value));
                index += 1;
                Ok::<_, Misfit>(())
            };
            for stored in all {
                match stored {
                    Stored::Bytes(packed) if wire_type != BYTES => {
                        let mut packed = Fields(packed);
                        while !packed.0.is_empty() {
                            add(packed.value(wire_type))?;
                        }
                    }
                    _ => add(Ok(stored))?,
                }
            }
            Ok(if needed.any() { Value::Array(elements.into()) } else { Value::Null })
        }
        Form::Map(items) => {
            let mut entries = Entries::new(needed);
            for stored in all {
                reading.allowance.spend(2)?;
                let pair = wire::pair(stored.message()?)?;
                let [stored_key, stored_value] = [0, 1]
                    .map(|side| pair[side].unwrap_or(Stored::zero(wire_type(&items[side].kind))));
                let key = item(&items[0], stored_key, &Needed::Yes, reading)?;
                if key.is_null() {
                    return Err(format!("a key does not fit {}", items[0].part.ty).into());
                }
                let inserted =
                    item(&items[1], stored_value, needed.part(1), reading).and_then(|value| {
                        Ok(entries.insert((stored_key, key.clone()), value, PartialEq::eq)?)
                    });
                inserted.map_err(|misfit| misfit.in_entry(&key, &reading.zone))?;
            }
            Ok(entries.finish())
        }
    }
}

/// What proto2's `[default = …]` says, or else NULL.
fn declared_default(field: &Field, item: &Item, reading: &Reading) -> Result<Value, Misfit> {
    if field.descriptor.field_descriptor_proto().default_value.is_none() {
        return Ok(Value::Null);
    }
    let value = match field.descriptor.default_value() {
        Declared::Bool(truth) => Value::Boolean(truth),
        Declared::I32(n) => Value::Int(n),
        Declared::I64(n) => Value::Long(n),
        Declared::U32(n) => unsigned(n.into()),
        Declared::U64(n) => unsigned(n),
        Declared::F32(x) => Value::Float(x),
        Declared::F64(x) => Value::Double(x),
        Declared::String(text) => text.as_str().into(),
        Declared::Bytes(bytes) => {
            return scalar(&item.kind, Stored::Bytes(&bytes), &item.part, reading);
        }
        Declared::EnumNumber(n) => {
            return scalar(&item.kind, Stored::Varint(n as u64), &item.part, reading);
        }
        _ => Value::Null,
    };
    fitted(value, &item.part, reading)
}

fn item(item: &Item, stored: Stored, needed: &Needed, reading: &Reading) -> Result<Value, Misfit> {
    let Item { kind, meaning, part, .. } = item;
    let value = match meaning {
        Meaning::Scalar => {
            return match (kind, part.ty) {
                (Kind::String, Type::String) if !needed.any() => {
                    Ok(stored.text().map(|_| Value::Null)?)
                }
                (Kind::Bytes, Type::Bytes)
                    if !needed.any() && matches!(stored, Stored::Bytes(_)) =>
                {
                    Ok(Value::Null)
                }
                _ => scalar(kind, stored, part, reading),
            };
        }
        Meaning::Row(binding) => {
            reading.allowance.spend(binding.columns.len())?;
            let mut row = Vec::with_capacity(if needed.any() { binding.columns.len() } else { 0 });
            message(binding, stored.message()?, needed, reading, &mut row)?;
            return Ok(if needed.any() { Value::Row(row.into()) } else { Value::Null });
        }
        Meaning::Wrapper(kind) => {
            let [inner, _] = wire::pair(stored.message()?)?;
            return scalar(kind, inner.unwrap_or(Stored::zero(wire_type(kind))), part, reading);
        }
        Meaning::Json(kind) => return Ok(kind.read(stored.message()?, part, needed, reading)?),
        Meaning::Opaque => {
            let bytes = stored.message()?;
            if needed.any() { Value::Bytes(bytes.into()) } else { Value::Null }
        }
        Meaning::Timestamp => timestamp(stored.message()?, part.ty, &reading.zone)?,
        Meaning::Duration => {
            let (seconds, nanos) = seconds_and_nanos(stored.message()?)?;
            let is_valid = DURATION_SECONDS.contains(&seconds) && nanos.abs() < NANOS;
            if !is_valid || seconds.signum() * nanos.signum() < 0 {
                return Err(format!("{seconds} s and {nanos} ns is no Duration").into());
            }
            let (mut digits, mut scale) =
                (i128::from(seconds) * i128::from(NANOS) + i128::from(nanos), 9);
            while scale > 0 && digits % 10 == 0 {
                (digits, scale) = (digits / 10, scale - 1);
            }
            Value::Decimal(BigDecimal::new(digits.into(), scale).into())
        }
        Meaning::FieldMask => {
            let (mut fields, mut paths) = (Fields(stored.message()?), Vec::new());
            while let Some((number, path)) = fields.field()? {
                paths.extend((number == 1).then(|| path.text()).transpose()?);
            }
            paths.join(",").as_str().into()
        }
    };
    fitted(value, part, reading)
}

fn seconds_and_nanos(message: &[u8]) -> Result<(i64, i64), String> {
    let [seconds, nanos] = wire::pair(message)?.map(|stored| match stored {
        None => Ok(0),
        Some(Stored::Varint(number)) => Ok(number as i64),
        Some(other) => Err(other.mismatch("seconds and nanoseconds")),
    });
    Ok((seconds?, int32(nanos? as u64)?.into()))
}

/// As text, it keeps the digits that a TIMESTAMP would lose.
fn timestamp(message: &[u8], ty: Type, zone: &Zone) -> Result<Value, String> {
    let (seconds, nanos) = seconds_and_nanos(message)?;
    if !TIMESTAMP_SECONDS.contains(&seconds) || !(0..NANOS).contains(&nanos) {
        return Err(format!("{seconds} s and {nanos} ns is no Timestamp"));
    }
    let value = Value::Timestamp(seconds * 1000 + nanos / 1_000_000);
    let finer = nanos % 1_000_000;
    if ty != Type::String || finer == 0 {
        return Ok(value);
    }
    let mut text = value.to_text(zone);
    if let Some(point) = text.find('.') {
        text.insert_str(point + 4, format!("{finer:06}").trim_end_matches('0'));
    }
    Ok(text.as_str().into())
}

fn unsigned(number: u64) -> Value {
    i64::try_from(number)
        .map_or_else(|_| Value::Decimal(BigDecimal::from(number).into()), Value::Long)
}

/// Other readers drop the high bits of a number that was written as an int64.
fn int32(number: u64) -> Result<i32, String> {
    let short = u32::try_from(number).map(|bits| bits as i32);
    short.or(i32::try_from(number as i64)).map_err(|_| too_wide())
}

fn too_wide() -> String {
    "the schema has 32 bits, but the record has a larger number".into()
}

fn scalar(kind: &Kind, stored: Stored, part: &Column, reading: &Reading) -> Result<Value, Misfit> {
    let value = match (kind, stored) {
        (Kind::Double, Stored::Fixed64(bits)) => Value::Double(f64::from_bits(bits)),
        (Kind::Float, Stored::Fixed32(bits)) => Value::Float(f32::from_bits(bits)),
        (Kind::Int32, Stored::Varint(n)) => Value::Int(int32(n)?),
        (Kind::Sfixed32, Stored::Fixed32(n)) => Value::Int(n as i32),
        (Kind::Sint32, Stored::Varint(n)) => {
            Value::Int(unzigzag(n).try_into().map_err(|_| too_wide())?)
        }
        (Kind::Int64, Stored::Varint(n)) | (Kind::Sfixed64, Stored::Fixed64(n)) => {
            Value::Long(n as i64)
        }
        (Kind::Sint64, Stored::Varint(n)) => Value::Long(unzigzag(n)),
        (Kind::Uint32, Stored::Varint(n)) => {
            Value::Long(u32::try_from(n).map_err(|_| too_wide())?.into())
        }
        (Kind::Fixed32, Stored::Fixed32(n)) => Value::Long(n.into()),
        (Kind::Uint64, Stored::Varint(n)) | (Kind::Fixed64, Stored::Fixed64(n)) => unsigned(n),
        (Kind::Bool, Stored::Varint(n)) => Value::Boolean(n != 0),
        // A number that the schema does not name stays a number.
        (Kind::Enum(names), Stored::Varint(n)) => match (int32(n)?, part.ty) {
            (n, Type::String) if let Some(named) = names.get_value(n) => named.name().into(),
            (n, _) => Value::Int(n),
        },
        (Kind::String | Kind::Bytes, Stored::Bytes(bytes)) if part.ty == Type::Bytes => {
            Value::Bytes(bytes.into())
        }
        (Kind::String | Kind::Bytes, Stored::Bytes(_)) => stored.text()?.into(),
        _ => return Err(stored.mismatch(&format!("{kind:?}")).into()),
    };
    fitted(value, part, reading)
}

/// An integer counts days for a DATE, and milliseconds for a TIMESTAMP.
fn fitted(value: Value, part: &Column, reading: &Reading) -> Result<Value, Misfit> {
    Ok(match (&value, part.ty) {
        (Value::Int(days), Type::Date) => Value::Date(*days),
        (&Value::Long(days), Type::Date) if let Ok(days) = days.try_into() => Value::Date(days),
        _ => fit_part(value, part, &reading.zone, &reading.allowance)?,
    })
}
