//! Within a nested value, numbers are JSON's, and times and NULL are spelled as the SerDe's are.

use super::Dialect;
use crate::format::json::style::compact;
use crate::format::overflow;
use crate::value::json::{self, Scalars};
use crate::value::{Column, Decimal, Type, Value};

impl Scalars for Dialect {
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        let read = match part.ty {
            _ if is_quoted && self.is_null(text.as_bytes()) => Ok(Value::Null),
            Type::String if !is_quoted && self.style.is_flink() => Ok(compact(text)),
            Type::String => Ok(text.into()),
            Type::Bytes if text.is_empty() => Ok(Value::Bytes([].into())),
            ty if is_quoted => self
                .read_scalar(text.trim().as_bytes(), part)
                .map_err(|why| format!("{why}{}", self.hint(text.as_bytes(), ty))),
            Type::Bytes => json::Standard(&self.zone).read(text, false, part),
            ty if ty.is_number() => (overflow::Standard(&self.zone).read(text, false, part))
                .or_else(|why| self.read_json_number(text, part).ok_or(why)),
            _ => (self.read_scalar(text.as_bytes(), part))
                .or_else(|why| self.read_json_number(text, part).ok_or(why)),
        };
        match read {
            Err(why) if self.null_on_error => self.forgive(part, format!("`{}`: {why}", part.name)),
            read => read,
        }
    }

    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>) {
        Dialect::write(self, value, part, out);
    }

    #[inline]
    fn write_decimal(&self, number: &Decimal, part: &Column, out: &mut Vec<u8>) {
        match part.refinement {
            _ if self.shortens_decimals => number.write_shortest(out),
            Some(_) => number.write_plain(out),
            None => number.write(out),
        }
    }

    fn omits_nulls(&self) -> bool {
        self.omits_nulls
    }
}
