//! Compiles an expression once, checking its types again, to evaluate it for many rows.

use anyhow::{anyhow, ensure};

use super::function::{IN_UTC, Typing, time};
use super::node::{Call, Node, field};
use super::{EvalContext, Expr, external, failure, function};
use crate::value::{Type, Value, Zone};

/// An expression, compiled once to be evaluated for many rows.
#[derive(Clone)]
pub struct Program(Node);

impl Program {
    /// Fails if the expression is ill-typed or does not fit rows of the types `input`, as in a
    /// descriptor that was edited.
    pub fn new(expr: &Expr, input: &[Type], zone: &Zone) -> anyhow::Result<Program> {
        compile(expr, input, zone).map(Program)
    }

    #[inline]
    pub fn eval(&self, row: &[Value], context: &EvalContext) -> Value {
        match &self.0 {
            Node::Compute(f) => f(row, context),
            node => node.get(row, context).into_owned(),
        }
    }

    /// As `eval`, but quicker where the value goes into a row.
    #[inline(always)]
    pub fn eval_into(&self, row: &[Value], context: &EvalContext, place: &mut Value) {
        match &self.0 {
            Node::Column(index) => place.clone_from(&row[*index]),
            Node::Field(column, index) => place.clone_from(field(&row[*column], *index)),
            _ => self.compute_into(row, context, place),
        }
    }

    fn compute_into(&self, row: &[Value], context: &EvalContext, place: &mut Value) {
        match &self.0 {
            Node::Int(f) => match f(row, context) {
                Some(n) => place.set(Value::Int(n)),
                None => place.set(Value::Null),
            },
            Node::Long(f) => match f(row, context) {
                Some(n) => place.set(Value::Long(n)),
                None => place.set(Value::Null),
            },
            Node::Timestamp(f) => match f(row, context) {
                Some(millis) => place.set(Value::Timestamp(millis)),
                None => place.set(Value::Null),
            },
            Node::Constant(value) => place.clone_from(value),
            Node::Context(wanted) => place.clone_from(&context.get(*wanted)),
            _ => place.set(self.eval(row, context)),
        }
    }

    /// Lends the value, so that a column need not be copied.
    #[inline(always)]
    pub fn with<T>(&self, row: &[Value], context: &EvalContext, f: impl Fn(&Value) -> T) -> T {
        match &self.0 {
            Node::Column(index) => f(&row[*index]),
            _ => f(&self.eval(row, context)),
        }
    }

    /// Whether a condition is TRUE, rather than FALSE or NULL.
    #[inline]
    pub fn holds(&self, row: &[Value], context: &EvalContext) -> bool {
        self.0.truth(row, context) == Some(true)
    }
}

pub(super) fn compile(expr: &Expr, input: &[Type], zone: &Zone) -> anyhow::Result<Node> {
    match expr {
        Expr::Column(index, ty) => {
            let fits = input.get(*index).is_some_and(|found| [*ty, Type::Null].contains(found));
            ensure!(fits, "an expression reads column {index} as {ty}, from rows of {input:?}");
            Ok(Node::Column(*index))
        }
        Expr::Literal(value) => Ok(Node::Constant(value.clone())),
        Expr::Context(wanted) => Ok(Node::Context(*wanted)),
        _ if let Some((date, millis)) = time::as_shifted_date(expr) => {
            Ok(compile_shifted_date(compile(date, input, zone)?, millis, zone))
        }
        Expr::Call { function, args, ty } => {
            let nodes = args.iter().map(|arg| compile(arg, input, zone));
            compile_call(function, args, nodes.collect::<Result<_, _>>()?, *ty, zone)
        }
    }
}

/// Apart from `compile`, to keep the frames of its recursion small.
fn compile_call(
    name: &str,
    args: &[Expr],
    nodes: Vec<Node>,
    ty: Type,
    zone: &Zone,
) -> anyhow::Result<Node> {
    if external::is_key(name) {
        return Ok(external::compile(name, nodes, ty));
    }
    let types: Vec<Type> = args.iter().map(Expr::ty).collect();
    let function = function::find(name).map_err(|error| anyhow!(error.message))?;
    let (wanted, result) = match function.typing {
        Typing::Given(fits) if fits(&types, ty) => (types.clone(), ty),
        _ => function.resolve(&types).map_err(|error| anyhow!(error.message))?,
    };
    let fit = types.iter().zip(&wanted).all(|(ty, wanted)| ty == wanted || *ty == Type::Null);
    ensure!(fit && [ty, Type::Null].contains(&result), "{name} of {types:?} does not give {ty}");

    let constant = !function.is_random && nodes.iter().all(|node| node.constant().is_some());
    let zone = if name.starts_with(IN_UTC) { Zone::utc() } else { zone.clone() };
    let call = Call { args: nodes, types: wanted, result: ty, zone };
    let node = (function.compile)(call).map_err(anyhow::Error::msg)?;
    Ok(if constant { folded(node) } else { node })
}

fn compile_shifted_date(date: Node, millis: i64, zone: &Zone) -> Node {
    let constant = date.constant().is_some();
    let node = time::shift_date(date, millis, zone.clone());
    if constant { folded(node) } else { node }
}

/// The value of a node that reads no row. One that fails is left to fail for each row.
fn folded(node: Node) -> Node {
    let value = failure::catch(|| node.get(&[], &EvalContext::default()).into_owned());
    value.map_or(node, Node::Constant)
}
