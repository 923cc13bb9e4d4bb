//! Writes values as a message, and refuses one that its field would change.

use bigdecimal::{BigDecimal, ToPrimitive};
use prost_reflect::Kind;

use super::binding::{Binding, Field, Form, Item, Meaning, Origin};
use super::read::{DURATION_SECONDS, NANOS, TIMESTAMP_SECONDS};
use super::wire::{
    BYTES, Fields, GROUP, GROUP_END, VARINT, put_bytes, put_message, put_tag, wire_type,
};
use crate::format::fit::fit_exactly;
use crate::format::misfit::{Misfit, shown};
use crate::value::{Type, Value, Zone, json, varint};

/// Fields go in the order of their numbers, so that equal keys have equal bytes.
pub fn message(
    binding: &Binding,
    row: &[Value],
    zone: &Zone,
    out: &mut Vec<u8>,
) -> Result<(), Misfit> {
    let mut chosen: Vec<Option<u32>> = vec![None; binding.oneofs];
    for &place in &binding.order {
        let ((column, origin), value) = (&binding.columns[place], &row[place]);
        let Some(bound) = origin.field() else { continue };
        let member = bound.oneof.filter(|_| !value.is_null());
        let written = match member.and_then(|oneof| chosen[oneof].replace(bound.number)) {
            Some(other) => {
                Err(format!("`{}` of the same oneof is set too", binding.name_of(other)).into())
            }
            None => field(bound, value, zone, out),
        };
        written.map_err(|misfit| misfit.in_field(&column.name))?;
    }
    for ((column, origin), value) in binding.columns.iter().zip(row) {
        if let (Origin::Choice(oneof), Some(named)) = (origin, value.as_str())
            && chosen[*oneof].is_none_or(|member| binding.name_of(member) != named)
        {
            let why = format!("{} is not the member that is set", shown(value, zone));
            return Err(Misfit::from(why).in_field(&column.name));
        }
    }
    Ok(())
}

fn field(field: &Field, value: &Value, zone: &Zone, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let (number, elements) = (field.number, value.parts().unwrap_or_default());
    match &field.form {
        _ if value.is_null() && field.is_required => Err("a required field cannot be NULL".into()),
        _ if value.is_null() => Ok(()),
        Form::Single(single) if field.has_presence => tagged(number, single, value, zone, out),
        Form::Single(single) => {
            unless_zero(number, &single.kind, out, |out| item(single, value, zone, out))
        }
        Form::List { item: element, is_packed } => {
            let all = |out: &mut Vec<u8>| {
                elements.iter().enumerate().try_for_each(|(index, value)| {
                    let written = match is_packed {
                        true => item(element, value, zone, out),
                        false => tagged(number, element, value, zone, out),
                    };
                    written.map_err(|misfit| misfit.in_element(index))
                })
            };
            if *is_packed && !elements.is_empty() {
                put_message(number, out, all)
            } else {
                all(out)
            }
        }
        Form::Map(items) => {
            value.entries().unwrap_or_default().iter().try_for_each(|[key, value]| {
                let written = put_message(number, out, |out| {
                    tagged(1, &items[0], key, zone, out)?;
                    tagged(2, &items[1], value, zone, out)
                });
                written.map_err(|misfit| misfit.in_entry(key, zone))
            })
        }
    }
}

fn tagged(
    number: u32,
    it: &Item,
    value: &Value,
    zone: &Zone,
    out: &mut Vec<u8>,
) -> Result<(), Misfit> {
    match wire_type(&it.kind) {
        _ if it.is_group => {
            put_tag(number, GROUP, out);
            item(it, value, zone, out)?;
            put_tag(number, GROUP_END, out);
            Ok(())
        }
        BYTES => put_message(number, out, |out| item(it, value, zone, out)),
        other => {
            put_tag(number, other, out);
            item(it, value, zone, out)
        }
    }
}

/// A field without presence is left out where it is zero or empty.
fn unless_zero(
    number: u32,
    kind: &Kind,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    let (before, wire_type) = (out.len(), wire_type(kind));
    put_tag(number, wire_type, out);
    let start = out.len();
    write(out)?;
    if wire_type == BYTES {
        varint::prefix_length(start, out);
    }
    if out[start..].iter().all(|byte| *byte == 0) {
        out.truncate(before);
    }
    Ok(())
}

/// Appends a value with no tag or length.
fn item(item: &Item, value: &Value, zone: &Zone, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let refusal = || Misfit::from(format!("{:?} cannot hold {}", item.kind, shown(value, zone)));
    let ty = item.part.ty;
    let written = match (&item.meaning, value) {
        (Meaning::Json(kind), _) => return Ok(kind.write(value, ty, zone, out)?),
        (_, Value::Null) => return Err("a repeated field or a map cannot hold NULL".into()),
        (Meaning::Scalar, _) => scalar(&item.kind, value, ty, zone, out),
        (Meaning::Row(binding), Value::Row(row)) => return message(binding, row, zone, out),
        (Meaning::Opaque, Value::Bytes(bytes)) => {
            let mut fields = Fields(bytes);
            while fields.field().map_err(|_| refusal())?.is_some() {}
            out.extend_from_slice(bytes);
            Some(())
        }
        (Meaning::Wrapper(kind), _) => {
            let write = |out: &mut Vec<u8>| scalar(kind, value, ty, zone, out).ok_or_else(refusal);
            return unless_zero(1, kind, out, write);
        }
        (Meaning::Timestamp, _) => timestamp(value, zone).map(|time| put_time(time, out)),
        (Meaning::Duration, _) => duration(value, zone).map(|time| put_time(time, out)),
        (Meaning::FieldMask, Value::String(paths)) => {
            paths.split_terminator(',').for_each(|path| put_bytes(1, path.as_bytes(), out));
            Some(())
        }
        _ => None,
    };
    written.ok_or_else(refusal)
}

fn timestamp(value: &Value, zone: &Zone) -> Option<[i64; 2]> {
    let millis = fit_exactly(value, Type::Timestamp, zone)?.millis()?;
    // Text may have digits that a TIMESTAMP has no room for.
    let fraction = value.as_str().and_then(|text| text.split_once(':')?.1.split_once(['.', ',']));
    let digits = fraction.map_or("", |(_, rest)| rest).bytes().take_while(u8::is_ascii_digit);
    let digits = digits.chain(std::iter::repeat(b'0')).take(9).skip(3);
    let finer = digits.fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
    let seconds = Some(millis.div_euclid(1000)).filter(|it| TIMESTAMP_SECONDS.contains(it))?;
    Some([seconds, millis.rem_euclid(1000) * 1_000_000 + finer])
}

fn duration(value: &Value, zone: &Zone) -> Option<[i64; 2]> {
    let Value::Decimal(seconds) = fit_exactly(value, Type::Decimal, zone)? else { return None };
    let nanos = Some(&*seconds.to_big() * BigDecimal::from(NANOS))
        .filter(BigDecimal::is_integer)?
        .to_i128()?;
    let seconds = i64::try_from(nanos / i128::from(NANOS)).ok();
    Some([seconds.filter(|it| DURATION_SECONDS.contains(it))?, (nanos % i128::from(NANOS)) as i64])
}

fn put_time(seconds_and_nanos: [i64; 2], out: &mut Vec<u8>) {
    for (count, number) in seconds_and_nanos.into_iter().zip(1..).filter(|it| it.0 != 0) {
        put_tag(number, VARINT, out);
        varint::put(count as u64, out);
    }
}

fn integer<T: TryFrom<i128>>(value: &Value, zone: &Zone) -> Option<T> {
    let wide = match value.as_integer() {
        Some(number) => number.into(),
        None if let Value::Boolean(truth) = value => (*truth).into(),
        None => match fit_exactly(value, Type::Decimal, zone)? {
            Value::Decimal(number) if number.is_integer() => number.to_big().to_i128()?,
            _ => return None,
        },
    };
    T::try_from(wide).ok()
}

fn scalar(kind: &Kind, value: &Value, ty: Type, zone: &Zone, out: &mut Vec<u8>) -> Option<()> {
    match (kind, value) {
        (Kind::String | Kind::Bytes, Value::String(text)) => out.extend_from_slice(text.as_bytes()),
        (Kind::Bytes, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        (Kind::String, Value::Bytes(bytes)) => out.extend(str::from_utf8(bytes).ok()?.bytes()),
        (Kind::String, _) if ty.is_nested() => {
            json::check_keys(value).ok()?;
            json::write(value, ty, &json::Standard(zone), out);
        }
        (Kind::String, _) => value.write_text(zone, out),
        (Kind::Double, _) => {
            out.extend(fit_exactly(value, Type::Double, zone)?.as_double()?.to_le_bytes())
        }
        (Kind::Float, _) => match fit_exactly(value, Type::Float, zone)? {
            Value::Float(float) => out.extend(float.to_le_bytes()),
            _ => return None,
        },
        (Kind::Bool, _) => out.push(fit_exactly(value, Type::Boolean, zone)?.is_true().into()),
        (Kind::Enum(names), Value::String(name))
            if let Some(named) = names.get_value_by_name(name) =>
        {
            varint::put(named.number() as u64, out)
        }
        (Kind::Int32 | Kind::Enum(_), _) => varint::put(integer::<i32>(value, zone)? as u64, out),
        (Kind::Int64, _) => varint::put(integer::<i64>(value, zone)? as u64, out),
        (Kind::Uint32, _) => varint::put(integer::<u32>(value, zone)?.into(), out),
        (Kind::Uint64, _) => varint::put(integer(value, zone)?, out),
        (Kind::Sint32, _) => varint::put(varint::zigzag(integer::<i32>(value, zone)?.into()), out),
        (Kind::Sint64, _) => varint::put(varint::zigzag(integer(value, zone)?), out),
        (Kind::Fixed32, _) => out.extend(integer::<u32>(value, zone)?.to_le_bytes()),
        (Kind::Fixed64, _) => out.extend(integer::<u64>(value, zone)?.to_le_bytes()),
        (Kind::Sfixed32, _) => out.extend(integer::<i32>(value, zone)?.to_le_bytes()),
        (Kind::Sfixed64, _) => out.extend(integer::<i64>(value, zone)?.to_le_bytes()),
        (Kind::Bytes | Kind::Message(_), _) => return None,
    }
    Some(())
}
