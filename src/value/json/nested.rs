//! Nested values as JSON: an ARRAY is an array, and a MAP or a ROW is an object.

use super::scanner::{Fault, Scanner, plain_length, unquote};
use crate::value::{
    Allowance, Column, Decimal, Entries, Needed, Type, UTC, Value, Zone, excerpt, field_index,
};

/// How the values that are not nested are spelled.
pub trait Scalars {
    /// Reads a string's text, if `is_quoted`, or else any other JSON but `null`.
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String>;

    /// Appends the text that is to stand in quotes.
    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>);

    fn write_decimal(&self, number: &Decimal, _part: &Column, out: &mut Vec<u8>) {
        number.write(out);
    }

    /// Whether a ROW's fields that are NULL are left out.
    fn omits_nulls(&self) -> bool {
        false
    }
}

/// Each type's standard text.
pub struct Standard<'a>(pub &'a Zone);

impl Standard<'_> {
    /// As `read`, before the value is held to the part's range and scale.
    #[inline]
    pub fn parse(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        match Value::parse_for(text.as_bytes(), part, self.0)? {
            _ if part.ty == Type::String => Ok(text.into()),
            // `true` and `1234` would pass for Base64.
            _ if part.ty == Type::Bytes && !is_quoted => {
                Err(format!("{text} is not BYTES, which are a string in Base64"))
            }
            Value::Null if part.ty == Type::Bytes => Ok(Value::Bytes([].into())),
            Value::Null if !text.trim().is_empty() && part.ty != Type::Null => {
                Err(format!("{} is not a {}", excerpt(text.as_bytes()), part.ty))
            }
            value => Ok(value),
        }
    }
}

impl Scalars for Standard<'_> {
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        self.parse(text, is_quoted, part)?.within(part)
    }

    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>) {
        value.write_for(part, self.0, out);
    }
}

/// Why a value cannot be read, and the way to it from the inside out.
struct Misfit {
    why: String,
    steps: Vec<String>,
}

/// Reads the whole of `json` as a value of the column. The error starts with the place, such as
/// `` `items[2].price` ``.
pub fn read(
    json: &str,
    column: &Column,
    needed: &Needed,
    scalars: &dyn Scalars,
) -> Result<Value, String> {
    read_within(json, column, needed, scalars, &Allowance::default())
}

/// As `read`, for one of several values that share their record's allowance.
pub fn read_within(
    json: &str,
    column: &Column,
    needed: &Needed,
    scalars: &dyn Scalars,
    allowance: &Allowance,
) -> Result<Value, String> {
    let (mut scanner, mut reader) =
        (Scanner::new(json.as_bytes(), 0), Reader { json, scalars, allowance, misfit: None });
    let read = reader.value(&mut scanner, column, needed);
    let read = read.and_then(|value| scanner.peek().map_or(Ok(value), |_| Err(Fault::Syntax)));
    read.map_err(|fault| {
        let of_syntax = || Misfit { why: scanner.explain(fault), steps: Vec::new() };
        let Misfit { why, steps } = reader.misfit.unwrap_or_else(of_syntax);
        format!("`{}{}`: {why}", column.name, String::from_iter(steps.into_iter().rev()))
    })
}

struct Reader<'a> {
    json: &'a str,
    scalars: &'a dyn Scalars,
    allowance: &'a Allowance,
    /// Set where it is a value, and not the syntax, that stops the scanner.
    misfit: Option<Misfit>,
}

impl Reader<'_> {
    fn value(&mut self, at: &mut Scanner, part: &Column, needed: &Needed) -> Result<Value, Fault> {
        let mut parts = Vec::new();
        match (at.peek(), part.ty) {
            (Some(b'['), Type::Array([element])) => {
                let mut position = 0;
                at.elements(|at| {
                    position += 1;
                    let value =
                        self.spend(1).and_then(|()| self.value(at, element, needed.part(0)));
                    let value = self.within(value, || format!("[{position}]"))?;
                    parts.extend(needed.any().then_some(value));
                    Ok(())
                })?;
                Ok(if needed.any() { Value::Array(parts.into()) } else { Value::Null })
            }
            (Some(b'{'), Type::Map(parts)) => self.map(at, parts, needed),
            (Some(b'{'), Type::Row(fields)) => self.row(at, fields, needed),
            _ => {
                let json = &self.json[at.value()?];
                match json.as_bytes()[0] {
                    b'n' => Ok(Value::Null),
                    _ if part.ty == Type::String && !needed.any() => Ok(Value::Null),
                    _ if part.ty.is_nested() => {
                        let kind = if let Type::Array(_) = part.ty { "array" } else { "object" };
                        let shown = excerpt(json.as_bytes());
                        Err(self.refuse(format!("{shown} is not a JSON {kind}")))
                    }
                    b'"' => self.scalar(&unquote(json), true, part),
                    _ => self.scalar(json, false, part),
                }
            }
        }
    }

    fn map(
        &mut self,
        at: &mut Scanner,
        [key, part]: &[Column; 2],
        needed: &Needed,
    ) -> Result<Value, Fault> {
        let (json, mut entries) = (self.json, Entries::new(needed));
        at.object(|at| {
            let text = unquote(&json[at.key()?]);
            let entry = self.spend(2).and_then(|()| {
                // A key is never NULL, though it be the SerDe's word for that.
                let key = match key.ty {
                    Type::String => Value::from(&*text),
                    _ => self.scalar(&text, true, key)?,
                };
                let value = self.value(at, part, needed.part(1))?;
                let inserted = entries.insert((text.clone(), key), value, PartialEq::eq);
                inserted.map_err(|why| self.refuse(why))
            });
            self.within(entry, || format!("[{}]", excerpt(text.as_bytes())))
        })?;
        Ok(entries.finish())
    }

    /// A key in another letter case fills a field, unless one in the very case does.
    fn row(
        &mut self,
        at: &mut Scanner,
        fields: &'static [Column],
        needed: &Needed,
    ) -> Result<Value, Fault> {
        self.spend(fields.len())?;
        let mut values = vec![Value::Null; if needed.any() { fields.len() } else { 0 }];
        // Keys mostly come in the fields' order.
        let mut expected = 0;
        at.object(|at| {
            let key = unquote(&self.json[at.key()?]);
            let index = match fields.get(expected) {
                Some(field) if field.name == key => Some(expected),
                _ => field_index(fields, &key),
            };
            let Some(index) = index else { return at.value().map(drop) };
            let value = self.value(at, &fields[index], needed.part(index));
            let value = self.within(value, || format!(".{}", fields[index].name))?;
            if let Some(place) =
                values.get_mut(index).filter(|it| it.is_null() || fields[index].name == key)
            {
                *place = value;
            }
            expected = index + 1;
            Ok(())
        })?;
        Ok(if needed.any() { Value::Row(values.into()) } else { Value::Null })
    }

    fn scalar(&mut self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, Fault> {
        let read = self.scalars.read(text, is_quoted, part);
        read.and_then(|it| it.unless_overflowed(|| text.into())).map_err(|why| self.refuse(why))
    }

    fn spend(&mut self, values: usize) -> Result<(), Fault> {
        self.allowance.spend(values).map_err(|why| self.refuse(why))
    }

    fn refuse(&mut self, why: String) -> Fault {
        self.misfit = Some(Misfit { why, steps: Vec::new() });
        Fault::Syntax
    }

    fn within<T>(&mut self, read: Result<T, Fault>, step: impl Fn() -> String) -> Result<T, Fault> {
        read.inspect_err(|_| self.misfit.iter_mut().for_each(|it| it.steps.push(step())))
    }
}

/// Appends a value of the type `ty`. Numbers and booleans are bare, and all other scalars strings.
pub fn write(value: &Value, ty: Type, scalars: &dyn Scalars, out: &mut Vec<u8>) {
    write_part(value, &ty.into(), scalars, out);
}

/// As `write`, for a value whose column may refine its type.
pub fn write_part(value: &Value, part: &Column, scalars: &dyn Scalars, out: &mut Vec<u8>) {
    let is_bare = match value {
        Value::Null => return out.extend(b"null"),
        Value::Array(parts) | Value::Map(parts) | Value::Row(parts) => {
            return write_parts(parts, part.ty, scalars, out);
        }
        Value::Decimal(number) => return scalars.write_decimal(number, part, out),
        Value::Float(float) => float.is_finite(),
        Value::Double(float) => float.is_finite(),
        Value::Int(_) | Value::Long(_) | Value::Boolean(_) => true,
        _ => false,
    };
    match is_bare {
        true => value.write_text(&UTC, out),
        false => write_string(out, |out| scalars.write(value, part, out)),
    }
}

fn write_parts(parts: &[Value], ty: Type, scalars: &dyn Scalars, out: &mut Vec<u8>) {
    let brackets = if let Type::Array(_) = ty { b"[]" } else { b"{}" };
    out.push(brackets[0]);
    let omits_nulls = matches!(ty, Type::Row(_)) && scalars.omits_nulls();
    let pairs = parts.iter().zip(ty.parts().iter().cycle());
    for (index, (value, part)) in pairs.filter(|it| !(omits_nulls && it.0.is_null())).enumerate() {
        let is_map = matches!(ty, Type::Map(_));
        out.extend((index > 0).then_some(if is_map && index % 2 == 1 { b':' } else { b',' }));
        if is_map && index % 2 == 0 {
            write_string(out, |out| scalars.write(value, part, out));
            continue;
        } else if let Type::Row(_) = ty {
            write_string(out, |out| out.extend(part.name.bytes()));
            out.push(b':');
        }
        write_part(value, part, scalars, out);
    }
    out.push(brackets[1]);
}

/// Refuses a map with a NULL key, at any level, since no format could read it back.
pub fn check_keys(value: &Value) -> Result<(), String> {
    if value.entries().is_some_and(|entries| entries.iter().any(|[key, _]| key.is_null())) {
        return Err("a MAP has a NULL key, which cannot be written".into());
    }
    value.parts().unwrap_or_default().iter().try_for_each(check_keys)
}

/// Appends what `text` appends, as a JSON string.
#[inline]
pub fn write_string(out: &mut Vec<u8>, text: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(b'"');
    text(out);
    out.push(b'"');
    if start + plain_length(&out[start + 1..]) + 2 < out.len() {
        let raw = out.split_off(start);
        let text = String::from_utf8_lossy(&raw[1..raw.len() - 1]);
        serde_json::to_writer(out, &text).expect("vectors take any write");
    }
}
