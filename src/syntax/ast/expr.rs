//! Expressions.

use super::{Duration, Name, Query, SortKey, Span, TypeName};

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The levels from here down, which the parser keeps within `MAX_DEPTH`.
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Boolean(bool),
    /// As written, with its suffix.
    Number(String),
    String(String),
    /// `x'…'`.
    Bytes(Vec<u8>),
    /// `INTERVAL 5 SECONDS`, or a standard interval of days to seconds, which may be negative.
    Interval(Duration),
    /// An interval of years to months.
    Months(i32),
    /// DATE, TIME or TIMESTAMP, as the type that it names, and the text after it.
    Time(Box<(TypeName, Name)>),
    /// A column's stream, if given, and its name.
    Column(Option<Name>, Name),
    Field(Box<Expr>, Name),
    /// `a[…]`, which `ARRAY[…]` and `MAP[…]` also are.
    Subscript(Box<Expr>, Vec<Expr>),
    /// Named as `expr::Expr::call` names operators, and `plus` for a unary `+`.
    Operator(&'static str, Vec<Expr>),
    Call(Box<Call>),
    Case(Box<Case>),
    Cast(Box<(Expr, TypeName)>),
    TryCast(Box<(Expr, TypeName)>),
    /// `(a, b)` or `()`. GROUPING SETS is the operator `grouping sets`, and ROLLUP and CUBE are calls.
    Tuple(Vec<Expr>),
    Subquery(Box<Subquery>),
}

#[derive(Clone, Debug)]
pub struct Subquery {
    pub test: SubqueryTest,
    pub query: Query,
}

#[derive(Clone, Debug)]
pub enum SubqueryTest {
    /// Its one value.
    Scalar,
    Exists,
    /// `value operator ANY (…)`. IN is `= ANY`, and ALL is NOT ANY of the opposite operator.
    Any(Expr, &'static str),
}

/// What follows OVER.
#[derive(Clone, Debug)]
pub struct OverWindow {
    /// The window of the WINDOW clause that it is, or adds to.
    pub base: Option<Name>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub span: Span,
    /// RANGE, rather than ROWS.
    pub is_range: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Debug)]
pub enum FrameBound {
    /// None is UNBOUNDED.
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub distinct: bool,
    /// A `*` comes before `args`.
    pub star: bool,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    /// The words among the arguments of EXTRACT, TRIM, JSON_VALUE and their like, in lower case,
    /// each with the number of arguments before it. `IGNORE NULLS` after a call is here too.
    pub words: Vec<(usize, Name)>,
    /// The type after RETURNING.
    pub returning: Option<TypeName>,
    pub over: Option<OverWindow>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub operand: Option<Expr>,
    pub arms: Vec<(Expr, Expr)>,
    pub otherwise: Option<Expr>,
}

impl ExprKind {
    /// What a column that is just this is called.
    pub fn own_name(&self) -> Option<&Name> {
        match self {
            ExprKind::Column(_, name) | ExprKind::Field(_, name) => Some(name),
            _ => None,
        }
    }

    /// The expressions directly inside.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            ExprKind::Operator(_, operands) => operands.iter().collect(),
            ExprKind::Call(call) => {
                let of_window = call.over.iter().flat_map(OverWindow::exprs);
                call.args.iter().chain(&call.filter).chain(of_window).collect()
            }
            ExprKind::Tuple(items) => items.iter().collect(),
            ExprKind::Subquery(subquery) => match &subquery.test {
                SubqueryTest::Any(value, _) => vec![value],
                SubqueryTest::Scalar | SubqueryTest::Exists => Vec::new(),
            },
            ExprKind::Case(case) => {
                let arms = case.arms.iter().flat_map(|(when, then)| [when, then]);
                case.operand.iter().chain(arms).chain(&case.otherwise).collect()
            }
            ExprKind::Cast(cast) | ExprKind::TryCast(cast) => vec![&cast.0],
            ExprKind::Field(row, _) => vec![row],
            ExprKind::Subscript(of, items) => std::iter::once(&**of).chain(items).collect(),
            _ => Vec::new(),
        }
    }
}

impl OverWindow {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let bounds = self.frame.iter().flat_map(|frame| [&frame.start, &frame.end]);
        let offsets = bounds.filter_map(|bound| match bound {
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => offset.as_ref(),
            FrameBound::CurrentRow => None,
        });
        self.partition_by.iter().chain(self.order_by.iter().map(|key| &key.value)).chain(offsets)
    }
}
