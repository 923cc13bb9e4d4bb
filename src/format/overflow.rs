//! Warns of a number that is read as NULL because it has too many digits for its DECIMAL(p, s).
//!
//! The overflow is found deep within a value, where only the part's name is known, and a name such
//! as `element` tells nobody much. So `in_column` catches it on the way out, and names the column.

use std::cell::RefCell;

use super::Input;
use crate::value::json::{self, Scalars};
use crate::value::{Column, Decimal, Type, UTC, Value, Zone, excerpt};

thread_local! {
    /// Some while `catch` runs.
    static CAUGHT: RefCell<Option<Vec<Overflow>>> = const { RefCell::new(None) };
}

struct Overflow {
    /// The innermost column or part. Its type is the DECIMAL.
    part: Column,
    /// The name of the column that it lies in, if it is nested.
    column: Option<String>,
    number: Decimal,
}

impl Overflow {
    #[cold]
    fn raise(self) {
        CAUGHT.with_borrow_mut(|caught| match caught {
            Some(caught) if caught.iter().any(|it| it.part == self.part) => {}
            Some(caught) => caught.push(self),
            None => self.warn(),
        });
    }

    fn warn(self) {
        let place = match self.column {
            Some(column) => format!("column `{column}`, in `{}`", self.part.name),
            None => format!("column `{}`", self.part.name),
        };
        Input::current().warn_once(&format!("an overflow in {place}"), || {
            let number = excerpt(Value::Decimal(self.number).to_text(&UTC).as_bytes());
            let ty = self.part.sql();
            format!("{place}: {number} has too many digits for {ty}; such values are read as NULL")
        });
    }
}

/// As `Value::within`, with the warning.
#[inline]
pub fn within(value: Value, part: &Column) -> Result<Value, String> {
    value.within_noting(part, |number| {
        Overflow { part: part.clone(), column: None, number: number.clone() }.raise()
    })
}

/// Runs `read`, which reads one value of the column, so that warnings of its parts name it.
#[inline]
pub fn in_column<T, E>(column: &Column, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    if !column.ty.is_nested() {
        return read();
    }
    let (value, overflows) = catch(read);
    let value = value?;
    for overflow in overflows {
        Overflow { column: Some(column.name.clone()), ..overflow }.raise();
    }
    Ok(value)
}

/// For a fast way, which leaves a record with an overflow to the general way: that knows its
/// column and its line.
#[inline]
pub(super) fn declining(ty: Type, read: impl FnOnce() -> Option<Value>) -> Option<Value> {
    if ty != Type::Decimal && !ty.is_nested() {
        return read();
    }
    let (value, overflows) = catch(read);
    value.filter(|_| overflows.is_empty())
}

#[inline]
fn catch<T>(read: impl FnOnce() -> T) -> (T, Vec<Overflow>) {
    let outer = CAUGHT.replace(Some(Vec::new()));
    let value = read();
    (value, CAUGHT.replace(outer).unwrap_or_default())
}

/// As `json::Standard`, with the warning.
pub struct Standard<'a>(pub &'a Zone);

impl Scalars for Standard<'_> {
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        within(json::Standard(self.0).parse(text, is_quoted, part)?, part)
    }

    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>) {
        json::Standard(self.0).write(value, part, out);
    }
}
