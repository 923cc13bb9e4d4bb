//! Compiled expressions: trees of closures, each made for one function.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use super::pattern::{Pattern, Prepared};
use super::{ContextValue, EvalContext};
use crate::value::{Type, Value, Zone};

/// The longest text that a function builds. A longer result is NULL.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

type Closure<T> = Arc<dyn Fn(&[Value], &EvalContext) -> T + Send + Sync>;

/// Columns, their fields and constants are not closures, so that a call can borrow them.
#[derive(Clone)]
pub enum Node {
    Column(usize),
    /// A column that is a ROW, and the place of one of its fields.
    Field(usize, usize),
    Constant(Value),
    Context(ContextValue),
    Compute(Closure<Value>),
    /// A condition, which is cheaper to pass on when it is not wrapped in a value.
    Test(Closure<Option<bool>>),
    /// Integer arithmetic, likewise.
    Int(Closure<Option<i32>>),
    Long(Closure<Option<i64>>),
    Timestamp(Closure<Option<i64>>),
}

#[inline(always)]
pub(super) fn field(of: &Value, index: usize) -> &Value {
    of.parts().and_then(|parts| parts.get(index)).unwrap_or(&Value::Null)
}

impl Node {
    /// A computation for which `None` is NULL.
    pub fn compute(
        f: impl Fn(&[Value], &EvalContext) -> Option<Value> + Send + Sync + 'static,
    ) -> Node {
        Node::Compute(Arc::new(move |row, context| f(row, context).unwrap_or_default()))
    }

    pub fn test(
        f: impl Fn(&[Value], &EvalContext) -> Option<bool> + Send + Sync + 'static,
    ) -> Node {
        Node::Test(Arc::new(f))
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, row: &'a [Value], context: &EvalContext) -> Cow<'a, Value> {
        match self {
            Node::Column(index) => Cow::Borrowed(&row[*index]),
            Node::Field(column, index) => Cow::Borrowed(field(&row[*column], *index)),
            Node::Constant(value) => Cow::Borrowed(value),
            Node::Context(wanted) => Cow::Owned(context.get(*wanted)),
            Node::Compute(f) => Cow::Owned(f(row, context)),
            Node::Test(f) => Cow::Owned(f(row, context).map_or(Value::Null, Value::Boolean)),
            Node::Int(f) => Cow::Owned(f(row, context).map_or(Value::Null, Value::Int)),
            Node::Long(f) => Cow::Owned(f(row, context).map_or(Value::Null, Value::Long)),
            Node::Timestamp(f) => Cow::Owned(f(row, context).map_or(Value::Null, Value::Timestamp)),
        }
    }

    /// The number behind an integer, a date or a time.
    #[inline(always)]
    pub fn integer(&self, row: &[Value], context: &EvalContext) -> Option<i64> {
        match self {
            Node::Column(index) => row[*index].as_integer(),
            Node::Field(column, index) => field(&row[*column], *index).as_integer(),
            Node::Constant(value) => value.as_integer(),
            Node::Context(wanted) => context.get(*wanted).as_integer(),
            Node::Int(f) => f(row, context).map(i64::from),
            Node::Long(f) | Node::Timestamp(f) => f(row, context),
            Node::Compute(f) => f(row, context).as_integer(),
            Node::Test(_) => None,
        }
    }

    #[inline(always)]
    pub fn truth(&self, row: &[Value], context: &EvalContext) -> Option<bool> {
        match self {
            Node::Test(f) => f(row, context),
            _ => match *self.get(row, context) {
                Value::Boolean(truth) => Some(truth),
                _ => None,
            },
        }
    }

    pub fn constant(&self) -> Option<&Value> {
        match self {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }
}

/// A call to compile. Its arguments have the types that the function asked for, or are NULL.
pub struct Call {
    pub args: Vec<Node>,
    pub types: Vec<Type>,
    pub result: Type,
    pub zone: Zone,
}

/// A compiled call, or what is wrong with one of its constant arguments.
pub type Compiled = Result<Node, String>;

impl Call {
    /// Supplies an optional argument, if the call ends just before it.
    pub fn or_default(mut self, index: usize, value: Value) -> Call {
        if self.args.len() == index {
            self.args.push(Node::Constant(value));
        }
        self
    }

    /// The first `N` arguments.
    pub fn nodes<const N: usize>(&self) -> [Node; N] {
        std::array::from_fn(|index| self.args[index].clone())
    }

    pub fn unary(self, f: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static) -> Compiled {
        let [a] = self.nodes();
        Ok(Node::compute(move |row, cx| f(&a.get(row, cx))))
    }

    pub fn binary(
        self,
        f: impl Fn(&Value, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Compiled {
        let [a, b] = self.nodes();
        Ok(Node::compute(move |row, cx| f(&a.get(row, cx), &b.get(row, cx))))
    }

    pub fn ternary(
        self,
        f: impl Fn(&Value, &Value, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Compiled {
        let [a, b, c] = self.nodes();
        Ok(Node::compute(move |row, cx| f(&a.get(row, cx), &b.get(row, cx), &c.get(row, cx))))
    }

    /// A function of a value and of a pattern, which is the second argument.
    pub fn with_pattern<T: Prepared>(
        self,
        prepare: impl Fn(&str) -> Result<T, String> + Send + Sync + 'static,
        f: impl Fn(&Value, &T, &Zone) -> Option<Value> + Send + Sync + 'static,
    ) -> Compiled {
        let [value, pattern] = self.nodes();
        let pattern = Pattern::new(pattern, prepare)?;
        Ok(Node::compute(move |row, cx| {
            pattern.apply(row, cx, |pattern| f(&value.get(row, cx), pattern, &self.zone))
        }))
    }
}

/// Builds a STRING in a buffer that is used again, so that a short one allocates nothing.
pub fn build_text(write: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<Value> {
    thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut buffer = BUFFER.take();
    buffer.clear();
    let written = write(&mut buffer).filter(|()| buffer.len() <= MAX_TEXT_BYTES);
    let text = written.and_then(|()| simdutf8::basic::from_utf8(&buffer).ok().map(Value::from));
    BUFFER.set(buffer);
    text
}

/// Appends text, unless that would pass `MAX_TEXT_BYTES`.
#[inline]
pub fn append(out: &mut Vec<u8>, text: &str) -> Option<()> {
    (out.len() + text.len() <= MAX_TEXT_BYTES).then(|| out.extend_from_slice(text.as_bytes()))
}
