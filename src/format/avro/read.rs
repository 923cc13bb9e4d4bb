//! Reads Avro's binary encoding straight into values, with bounds on the work that a record costs.

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, UuidSchema};

use super::fraction;
use super::schema::Layout;
use crate::value::calendar::{DAY_MILLIS, WallTime};
use crate::value::{Decimal, Type, Value, Zone, varint};

const MAX_DEPTH: usize = 100;

/// A null or an empty record takes no bytes, so a few bytes can claim billions of them.
const MAX_EMPTY_VALUES: usize = 1_000_000;

const CUT_SHORT: &str = "the record is cut short, or was written with another schema";

pub struct Reader<'a> {
    pub rest: &'a [u8],
    layout: &'a Layout,
    pub zone: &'a Zone,
    empty_values: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], layout: &'a Layout, zone: &'a Zone) -> Reader<'a> {
        Reader { rest: bytes, layout, zone, empty_values: 0 }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], String> {
        self.rest.split_off(..count).ok_or_else(|| CUT_SHORT.into())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], String> {
        self.take(N)?.try_into().map_err(|_| CUT_SHORT.into())
    }

    fn long(&mut self) -> Result<i64, String> {
        Ok(varint::unzigzag(varint::take(&mut self.rest)?.ok_or(CUT_SHORT)?))
    }

    fn int(&mut self) -> Result<i32, String> {
        self.long()?.try_into().map_err(|_| "an int has over 32 bits".into())
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], String> {
        let length = self.long()?.try_into().map_err(|_| CUT_SHORT)?;
        self.take(length)
    }

    /// Which of so many branches or symbols follows.
    pub fn index(&mut self, count: usize) -> Result<usize, String> {
        let index = self.long()?;
        let chosen = usize::try_from(index).ok().filter(|&index| index < count);
        chosen.ok_or_else(|| format!("the schema has no choice {index} here"))
    }

    fn choice<T>(&mut self, choices: &'a [T]) -> Result<&'a T, String> {
        Ok(&choices[self.index(choices.len())?])
    }

    /// The schema of the next value, past a union's choice and a name.
    pub fn branch(&mut self, schema: &'a Schema) -> Result<&'a Schema, String> {
        Ok(self.layout.resolve(match schema {
            Schema::Union(union) => self.choice(union.variants())?,
            _ => schema,
        }))
    }

    /// A record, array or map comes as JSON text. A time that is `wanted` as a STRING keeps the
    /// digits that its type would lose.
    pub fn value(&mut self, schema: &'a Schema, wanted: Type) -> Result<Value, String> {
        match self.branch(schema)? {
            nested @ (Schema::Record(_) | Schema::Array(_) | Schema::Map(_)) => {
                let mut json = Some(Vec::new());
                self.walk(nested, &mut json, 0)?;
                text(&json.unwrap_or_default())
            }
            binary if wanted == Type::Bytes && is_binary(binary) => {
                Ok(Value::Bytes(self.blob(binary)?.into()))
            }
            time if wanted == Type::String && fraction::digits(time).is_some() => {
                self.time_text(time).map(|text| text.as_str().into())
            }
            simple => self.simple(simple),
        }
    }

    pub fn skip(&mut self, schema: &'a Schema) -> Result<(), String> {
        self.walk(schema, &mut None, 0)
    }

    fn simple(&mut self, schema: &'a Schema) -> Result<Value, String> {
        let zone = self.zone;
        let local = |millis: i64| {
            let instant = zone.instant(WallTime::at(millis, 0));
            instant.map(Value::Timestamp).ok_or("a local timestamp is out of range")
        };
        let time = |millis: i64| match (0..DAY_MILLIS).contains(&millis) {
            true => Ok(Value::Time(millis as i32)),
            false => Err("a time is not within a day"),
        };
        Ok(match schema {
            Schema::Null => Value::Null,
            Schema::Boolean => Value::Boolean(match self.array()? {
                [byte @ (0 | 1)] => byte == 1,
                _ => return Err("a boolean is neither 0 nor 1".into()),
            }),
            Schema::Int => Value::Int(self.int()?),
            Schema::Long => Value::Long(self.long()?),
            Schema::Float => Value::Float(f32::from_le_bytes(self.array()?)),
            Schema::Double => Value::Double(f64::from_le_bytes(self.array()?)),
            Schema::Enum(symbols) => self.choice(&symbols.symbols)?.as_str().into(),
            Schema::Date => Value::Date(self.int()?),
            Schema::TimeMillis => time(self.long()?)?,
            Schema::TimeMicros => time(self.long()?.div_euclid(1000))?,
            Schema::TimestampMillis => Value::Timestamp(self.long()?),
            Schema::TimestampMicros => Value::Timestamp(self.long()?.div_euclid(1000)),
            Schema::TimestampNanos => Value::Timestamp(self.long()?.div_euclid(1_000_000)),
            Schema::LocalTimestampMillis => local(self.long()?)?,
            Schema::LocalTimestampMicros => local(self.long()?.div_euclid(1000))?,
            Schema::LocalTimestampNanos => local(self.long()?.div_euclid(1_000_000))?,
            Schema::Decimal(shape) => decimal(self.blob(schema)?, shape.scale as i64)?,
            Schema::BigDecimal => {
                let mut inner = Reader::new(self.bytes()?, self.layout, zone);
                decimal(inner.bytes()?, inner.long()?)?
            }
            Schema::Uuid(UuidSchema::Bytes | UuidSchema::Fixed(_)) => {
                let id = apache_avro::Uuid::from_slice(self.blob(schema)?);
                id.map_err(|_| "a uuid does not have 16 bytes")?.to_string().as_str().into()
            }
            _ => text(self.blob(schema)?)?,
        })
    }

    fn time_text(&mut self, schema: &'a Schema) -> Result<String, String> {
        let stored = Reader::new(self.rest, self.layout, self.zone).long()?;
        Ok(fraction::restore(self.simple(schema)?.to_text(self.zone), stored, schema))
    }

    /// The bytes of a value that is stored as `bytes`, `string` or `fixed`.
    fn blob(&mut self, schema: &Schema) -> Result<&'a [u8], String> {
        match fixed_size(schema) {
            Some(size) => self.take(size),
            None => self.bytes(),
        }
    }

    /// Passes over a value, writing it as JSON if `json` is there to be written to.
    fn walk(
        &mut self,
        schema: &'a Schema,
        json: &mut Option<Vec<u8>>,
        depth: usize,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("values are nested over {MAX_DEPTH} deep"));
        }
        let before = self.rest.len();
        match self.branch(schema)? {
            Schema::Record(record) => {
                put(json, "{");
                for field in &record.fields {
                    put_key(json, &field.name);
                    self.walk(&field.schema, json, depth + 1)?;
                    put(json, ",");
                }
                close(json, "}");
            }
            Schema::Array(array) => {
                put(json, "[");
                self.items(json, |reader, json| reader.walk(&array.items, json, depth + 1))?;
                close(json, "]");
            }
            Schema::Map(map) => {
                put(json, "{");
                self.items(json, |reader, json| {
                    let key = reader.bytes()?;
                    if json.is_some() {
                        put_key(json, str::from_utf8(key).map_err(|_| "a map's key is not UTF-8")?);
                    }
                    reader.walk(&map.types, json, depth + 1)
                })?;
                close(json, "}");
            }
            // As in Avro's own JSON, each byte is the character of that number.
            binary @ (Schema::Bytes | Schema::Fixed(_) | Schema::Duration(_)) => {
                let bytes = self.blob(binary)?;
                if json.is_some() {
                    put_string(
                        json,
                        &String::from_iter(bytes.iter().map(|&byte| char::from(byte))),
                    );
                }
            }
            Schema::String if json.is_none() => _ = self.bytes()?,
            Schema::TimeMillis | Schema::TimeMicros if json.is_none() => _ = self.long()?,
            time if json.is_some() && fraction::digits(time).is_some() => {
                put_string(json, &self.time_text(time)?);
            }
            simple => match self.simple(simple)? {
                _ if json.is_none() => {}
                Value::Null => put(json, "null"),
                value => {
                    let text = value.to_text(self.zone);
                    let number =
                        value.ty().is_number() && text.ends_with(|c: char| c.is_ascii_digit());
                    let bare = number || matches!(value, Value::Boolean(_));
                    if bare { put(json, &text) } else { put_string(json, &text) }
                }
            },
        }
        self.count_if_empty(before)
    }

    /// To be called after a value, with the number of bytes that were left before it.
    pub fn count_if_empty(&mut self, before: usize) -> Result<(), String> {
        self.empty_values += usize::from(self.rest.len() == before);
        if self.empty_values > MAX_EMPTY_VALUES {
            return Err(format!("the record has over {MAX_EMPTY_VALUES} empty values"));
        }
        Ok(())
    }

    /// The items of an array or map come in counted blocks, up to an empty one.
    pub fn block(&mut self) -> Result<u64, String> {
        let count = self.long()?;
        // The block's size in bytes follows.
        if count < 0 {
            self.long()?;
        }
        Ok(count.unsigned_abs())
    }

    fn items(
        &mut self,
        json: &mut Option<Vec<u8>>,
        mut item: impl FnMut(&mut Self, &mut Option<Vec<u8>>) -> Result<(), String>,
    ) -> Result<(), String> {
        while let count @ 1.. = self.block()? {
            for _ in 0..count {
                item(self, json)?;
                put(json, ",");
            }
        }
        Ok(())
    }
}

/// Whether its values are bytes that are no text or number.
pub fn is_binary(schema: &Schema) -> bool {
    matches!(schema, Schema::Bytes | Schema::Fixed(_) | Schema::Duration(_))
        || matches!(schema, Schema::Uuid(UuidSchema::Fixed(_)))
}

pub fn fixed_size(schema: &Schema) -> Option<usize> {
    match schema {
        Schema::Fixed(fixed) | Schema::Duration(fixed) | Schema::Uuid(UuidSchema::Fixed(fixed)) => {
            Some(fixed.size)
        }
        Schema::Decimal(decimal) => match &decimal.inner {
            InnerDecimalSchema::Fixed(fixed) => Some(fixed.size),
            InnerDecimalSchema::Bytes => None,
        },
        _ => None,
    }
}

fn text(bytes: &[u8]) -> Result<Value, String> {
    simdutf8::basic::from_utf8(bytes).map(Value::from).map_err(|_| "its bytes are not UTF-8".into())
}

fn decimal(unscaled: &[u8], scale: i64) -> Result<Value, String> {
    Decimal::from_unscaled(unscaled, scale).map(Value::Decimal)
}

fn put(json: &mut Option<Vec<u8>>, text: &str) {
    json.iter_mut().for_each(|json| json.extend_from_slice(text.as_bytes()));
}

fn put_string(json: &mut Option<Vec<u8>>, text: &str) {
    if let Some(json) = json {
        serde_json::to_writer(json, text).expect("a vector takes any text");
    }
}

fn put_key(json: &mut Option<Vec<u8>>, key: &str) {
    put_string(json, key);
    put(json, ":");
}

/// Ends an object or array, in place of the comma after its last item.
fn close(json: &mut Option<Vec<u8>>, bracket: &str) {
    json.iter_mut().for_each(|json| _ = json.pop_if(|last| *last == b','));
    put(json, bracket);
}
