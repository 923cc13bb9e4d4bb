//! Writes rows as Avro records, and refuses a value that its field would change.

use anyhow::{Context, Result, anyhow, ensure};
use apache_avro::Schema;
use apache_avro::schema::{RecordField, UnionSchema, UuidSchema};

use super::fraction;
use super::from_json::{self, write_default};
use super::parts::{Fillings, Writer};
use super::properties::Settings;
use super::read::fixed_size;
use super::schema::{Layout, Shape};
use crate::format::Encoder;
use crate::format::fit::fit_exactly;
use crate::format::misfit::shown;
use crate::format::registry::MAGIC;
use crate::properties::Values;
use crate::value::{Column, Type, Value, Zone, varint};

pub struct AvroEncoder {
    pub(super) schema: String,
    layout: Layout,
    columns: Vec<Column>,
    shape: usize,
    fillings: Vec<Filling>,
    inner_fillings: Fillings,
    /// The framing, if there is a registry, and the shape's number if there are several.
    prefix: Vec<u8>,
    zone: Zone,
}

/// Where a field's value comes from.
pub enum Filling {
    Column(usize),
    /// Its default, already encoded.
    Constant(Vec<u8>),
}

/// The first shape that fits the columns, with where its fields' values come from.
pub fn filled_shape(layout: &Layout, columns: &[Column]) -> Result<(usize, Vec<Filling>), String> {
    let shapes = layout.shapes.iter().enumerate().filter(|(_, shape)| !shape.fields.is_empty());
    let tried = shapes.map(|(index, shape)| Ok((index, fillings(layout, shape, columns)?)));
    tried.min_by_key(Result::is_err).unwrap_or(Err("it has no fields".into()))
}

/// Pairs fields with columns. Every column must have a field, or its values would vanish.
pub fn fillings(
    layout: &Layout,
    shape: &Shape,
    columns: &[Column],
) -> Result<Vec<Filling>, String> {
    let mut sources = vec![None; shape.fields.len()];
    for (place, column @ Column { name, .. }) in columns.iter().enumerate() {
        let field = shape.takes(column, columns).filter(|&field| sources[field].is_none());
        sources[field.ok_or_else(|| format!("it has no field for column `{name}`"))?] = Some(place);
    }
    let filling = |(field, source): (&RecordField, Option<usize>)| match source {
        Some(column) => Ok(Filling::Column(column)),
        None => write_default(layout, field)
            .map(Filling::Constant)
            .ok_or_else(|| format!("its field `{}` has no column, and no default", field.name)),
    };
    shape.fields.iter().zip(sources).map(filling).collect()
}

impl AvroEncoder {
    pub fn new(values: &Values, columns: &[Column], zone: &Zone) -> Result<AvroEncoder> {
        let Settings { schema, registry, subject } = Settings::of(values)?;
        let misfit = |why| anyhow!("the Avro schema does not fit the stream: {why}");
        let (text, layout) = match schema {
            Some(given) => given,
            None => {
                let text = super::derive::derive(values, columns).map_err(misfit)?;
                let layout = Layout::parse(&text, &[]).map_err(misfit)?;
                (text, layout)
            }
        };
        let (shape, fillings) = filled_shape(&layout, columns).map_err(misfit)?;
        let mut prefix = Vec::new();
        if let Some(mut registry) = registry {
            ensure!(!layout.is_raw(), "the schema `bytes` cannot be written with a registry");
            let subject = subject.context("AvroSerDe needs `registry.subject`")?;
            prefix.push(MAGIC);
            prefix.extend(
                registry.register(&subject, &serde_json::json!({"schema": text}))?.to_be_bytes(),
            );
        }
        if layout.is_union {
            put_long(shape as i64, &mut prefix);
        }
        Ok(AvroEncoder {
            schema: text,
            layout,
            columns: columns.to_vec(),
            shape,
            fillings,
            inner_fillings: Fillings::default(),
            prefix,
            zone: zone.clone(),
        })
    }
}

impl Encoder for AvroEncoder {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        out.extend_from_slice(&self.prefix);
        for (field, filling) in self.layout.shapes[self.shape].fields.iter().zip(&self.fillings) {
            let (value, column) = match filling {
                Filling::Column(place) => (&row[*place], &self.columns[*place]),
                Filling::Constant(bytes) => {
                    out.extend_from_slice(bytes);
                    continue;
                }
            };
            if column.ty.is_nested() || column.ty == Type::Bytes {
                let fillings = &mut self.inner_fillings;
                let mut writer = Writer { layout: &self.layout, zone: &self.zone, fillings };
                if let Err(misfit) = writer.value(&field.schema, value, column.ty, out) {
                    out.truncate(start);
                    return Err(misfit.in_field(&column.name).reason());
                }
            } else if write(&self.layout, &field.schema, value, &self.zone, out).is_none() {
                out.truncate(start);
                let shown = shown(value, &self.zone);
                let ty = serde_json::to_string(&field.schema).unwrap_or_default();
                return Err(format!("the Avro field `{}`, {ty}, cannot hold {shown}", field.name));
            }
        }
        Ok(())
    }
}

pub fn put_long(n: i64, out: &mut Vec<u8>) {
    varint::put(varint::zigzag(n), out);
}

pub fn put_bytes(bytes: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    match size {
        None => put_long(bytes.len() as i64, out),
        Some(size) if size != bytes.len() => return None,
        Some(_) => {}
    }
    out.extend_from_slice(bytes);
    Some(())
}

/// The column type that a field holds, if it holds a single value.
pub fn held(schema: &Schema) -> Option<Type> {
    use Schema::*;
    Some(match schema {
        Null => Type::Null,
        Boolean => Type::Boolean,
        Int => Type::Int,
        Long => Type::Long,
        Float => Type::Float,
        Double => Type::Double,
        Decimal(_) | BigDecimal => Type::Decimal,
        Date => Type::Date,
        TimeMillis | TimeMicros => Type::Time,
        TimestampMillis | TimestampMicros | TimestampNanos => Type::Timestamp,
        LocalTimestampMillis | LocalTimestampMicros | LocalTimestampNanos => Type::Timestamp,
        String | Bytes | Fixed(_) | Enum(_) | Uuid(_) => Type::String,
        Record(_) | Array(_) | Map(_) | Union(_) | Duration(_) | Ref { .. } => return None,
    })
}

/// Writes the first of a union's branches that takes a value. Those that suit it come first, and
/// then those that keep the most digits.
pub fn put_branch(
    layout: &Layout,
    union: &UnionSchema,
    suits: impl Fn(Option<Type>) -> bool,
    out: &mut Vec<u8>,
    mut put: impl FnMut(&Schema, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    let start = out.len();
    let rank = |branch: &Schema| match held(layout.resolve(branch)) {
        ty if suits(ty) => 0,
        Some(Type::Int | Type::Long | Type::Decimal) => 1,
        Some(Type::Double) => 2,
        Some(Type::Float) => 3,
        _ => 4,
    };
    let branches = union.variants().iter().enumerate();
    let ranked = (0..=4).flat_map(|n| branches.clone().filter(move |(_, it)| rank(it) == n));
    ranked.into_iter().find_map(|(index, branch)| {
        out.truncate(start);
        put_long(index as i64, out);
        put(branch, out)
    })
}

/// Writes a value that is neither BYTES nor nested.
pub fn write(
    layout: &Layout,
    schema: &Schema,
    value: &Value,
    zone: &Zone,
    out: &mut Vec<u8>,
) -> Option<()> {
    let schema = layout.resolve(schema);
    if let Schema::Union(union) = schema {
        let put = |branch: &Schema, out: &mut Vec<u8>| write(layout, branch, value, zone, out);
        return put_branch(layout, union, |ty| ty == Some(value.ty()), out, put);
    }
    let Some(ty) = held(schema) else {
        let Value::String(json) = value else { return None };
        return from_json::write_column(layout, schema, json, zone, out);
    };
    let fitted = fit_exactly(value, ty, zone)?;
    let wall = |millis: i64| millis.checked_add(i64::from(zone.offset_at(millis)) * 1000);
    // Text may have digits that a TIME or TIMESTAMP has no room for, but the field has.
    let finer = if let Value::String(text) = value { fraction::finer(text, schema) } else { 0 };
    match (schema, &fitted) {
        (_, Value::Null) => {}
        (_, Value::Bytes(_) | Value::Array(_) | Value::Map(_) | Value::Row(_)) => return None,
        (_, Value::Boolean(truth)) => out.push((*truth).into()),
        (Schema::TimeMicros, Value::Time(millis)) => {
            put_long(i64::from(*millis) * 1000 + finer, out)
        }
        (_, Value::Time(millis)) => put_long(i64::from(*millis) + finer, out),
        (_, Value::Int(n) | Value::Date(n)) => put_long((*n).into(), out),
        (_, Value::Float(x)) => out.extend(x.to_le_bytes()),
        (_, Value::Double(x)) => out.extend(x.to_le_bytes()),
        (_, &(Value::Long(n) | Value::Timestamp(n))) => {
            let number = match schema {
                Schema::TimestampMicros => n.checked_mul(1000),
                Schema::TimestampNanos => n.checked_mul(1_000_000),
                Schema::LocalTimestampMillis => wall(n),
                Schema::LocalTimestampMicros => wall(n)?.checked_mul(1000),
                Schema::LocalTimestampNanos => wall(n)?.checked_mul(1_000_000),
                _ => Some(n),
            };
            put_long(number?.checked_add(finer)?, out);
        }
        (Schema::Decimal(shape), Value::Decimal(number)) => {
            let scaled = number.rounded(shape.scale as i64);
            if scaled != *number || scaled.digits() > shape.precision.get() as u64 {
                return None;
            }
            let mut bytes = scaled.with_unscaled_bytes(<[u8]>::to_vec);
            let padding = fixed_size(schema).unwrap_or(0).saturating_sub(bytes.len());
            let sign = if bytes[0] < 0x80 { 0 } else { 0xff };
            bytes.splice(..0, std::iter::repeat_n(sign, padding));
            put_bytes(&bytes, fixed_size(schema), out)?;
        }
        (_, Value::Decimal(number)) => {
            let mut inner = Vec::new();
            number.with_unscaled_bytes(|bytes| put_bytes(bytes, None, &mut inner))?;
            put_long(number.scale(), &mut inner);
            put_bytes(&inner, None, out)?;
        }
        (Schema::Enum(choices), Value::String(text)) => {
            put_long(choices.symbols.iter().position(|symbol| symbol == text)? as i64, out);
        }
        (Schema::Uuid(form), Value::String(text)) => {
            let id = apache_avro::Uuid::parse_str(text).ok()?;
            let as_text = matches!(form, UuidSchema::String);
            put_bytes(
                if as_text { text.as_bytes() } else { id.as_bytes() },
                fixed_size(schema),
                out,
            )?;
        }
        (_, Value::String(text)) => put_bytes(text.as_bytes(), fixed_size(schema), out)?,
    }
    Some(())
}
