//! Copying values from row to row, which is much of what a task does.
//!
//! A plain assignment or push builds the value on the stack, as a tag and a number, and then moves
//! it in wider pieces. Processors stall on reading back what they wrote in narrower ones, so these
//! write straight into place. That is a third of the time that a row of numbers takes.

use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::Arc;

use super::Value;

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Value {
        match self {
            Value::Null => Value::Null,
            Value::Int(n) => Value::Int(*n),
            Value::Long(n) => Value::Long(*n),
            Value::Float(x) => Value::Float(*x),
            Value::Double(x) => Value::Double(*x),
            Value::Decimal(decimal) => Value::Decimal(decimal.clone()),
            Value::Boolean(truth) => Value::Boolean(*truth),
            Value::String(text) => Value::String(text.clone()),
            Value::Date(days) => Value::Date(*days),
            Value::Time(millis) => Value::Time(*millis),
            Value::Timestamp(millis) => Value::Timestamp(*millis),
            Value::Bytes(bytes) => Value::Bytes(bytes.clone()),
            Value::Array(elements) => Value::Array(elements.clone()),
            Value::Map(entries) => Value::Map(entries.clone()),
            Value::Row(fields) => Value::Row(fields.clone()),
        }
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Value) {
        match *source {
            Value::Long(n) => self.set_long(n),
            _ => self.copy_other(source),
        }
    }
}

impl Value {
    /// As `*self = value`, and quicker where the caller names the variant.
    #[inline(always)]
    pub fn set(&mut self, value: Value) {
        let value = ManuallyDrop::new(value);
        if self.may_own_memory() {
            self.release();
        }
        mem::forget(mem::replace(self, ManuallyDrop::into_inner(value)));
    }

    /// Quicker still where the place held a LONG before, as it mostly does.
    #[inline(always)]
    pub fn set_long(&mut self, number: i64) {
        match self {
            Value::Long(held) => *held = number,
            _ => self.set(Value::Long(number)),
        }
    }

    #[inline(always)]
    pub fn set_string(&mut self, text: &str) {
        if self.may_own_memory() {
            self.release();
        }
        mem::forget(mem::replace(self, text.into()));
    }

    /// Makes a ROW of the fields, and leaves NULLs in their places.
    #[inline]
    pub fn set_row(&mut self, fields: &mut [Value]) {
        let mut row = Arc::<[Value]>::new_uninit_slice(fields.len());
        // SAFETY: the new row is unshared, and has room for the fields. Each is moved there, and its
        // old place is written over without being dropped.
        let row = unsafe {
            let places = Arc::get_mut(&mut row).unwrap_unchecked().as_mut_ptr();
            places.cast::<Value>().copy_from_nonoverlapping(fields.as_ptr(), fields.len());
            fields.iter_mut().for_each(|field| ptr::write(field, Value::Null));
            row.assume_init()
        };
        self.set(Value::Row(row));
    }

    /// It lists those that do not, so that a new variant cannot leak.
    #[inline(always)]
    fn may_own_memory(&self) -> bool {
        use Value::*;
        let is_number = matches!(self, Int(_) | Long(_) | Float(_) | Double(_));
        !is_number && !matches!(self, Null | Boolean(_) | Date(_) | Time(_) | Timestamp(_))
    }

    #[inline(never)]
    fn release(&mut self) {
        *self = Value::Null;
    }

    fn copy_other(&mut self, source: &Value) {
        match *source {
            Value::Int(n) => self.set(Value::Int(n)),
            Value::Double(x) => self.set(Value::Double(x)),
            Value::Timestamp(millis) => self.set(Value::Timestamp(millis)),
            Value::Null => self.set(Value::Null),
            // A join gives one row's strings again and again, and counting references is slow.
            Value::String(ref text) if self.as_str().is_some_and(|it| ptr::eq(it, &**text)) => {}
            Value::String(ref text) => {
                self.share(source, text.is_heap_allocated().then(|| text.clone()))
            }
            Value::Row(ref fields) => self.share(source, fields.clone()),
            _ => self.set(source.clone()),
        }
    }

    /// Copies `source` where it lies. `share` is the clone of whatever memory it points to.
    #[inline(always)]
    fn share<T>(&mut self, source: &Value, share: T) {
        mem::forget(share);
        // SAFETY: a clone has the same bytes, and the count of references has been raised for it.
        self.set(unsafe { ptr::read(source) });
    }
}

/// Builds a row at the end of a vector.
pub trait Append {
    /// Adds a NULL, for the caller to overwrite.
    fn append_place(&mut self) -> &mut Value;

    #[inline(always)]
    fn append_long(&mut self, number: i64) {
        self.append_place().set(Value::Long(number));
    }

    #[inline(always)]
    fn append_all(&mut self, values: &[Value]) {
        values.iter().for_each(|value| self.append_place().clone_from(value));
    }
}

impl Append for Vec<Value> {
    #[inline(always)]
    fn append_place(&mut self) -> &mut Value {
        let at = self.len();
        self.extend(std::iter::once_with(Value::default));
        &mut self[at]
    }
}
