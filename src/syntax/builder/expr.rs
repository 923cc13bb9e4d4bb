//! The grammar's actions for expressions.

use super::super::ast::*;
use super::super::{Diagnostic, MAX_DEPTH, Result, Span, too_deep, unsupported};
use super::Builder;
use crate::code;

/// Refuses a node that is too deep as it is built, so that no deeper tree ever has to be dropped.
pub fn node(start: usize, kind: ExprKind, end: usize) -> Result<Expr> {
    let span = Span::new(start, end);
    let inside = if let ExprKind::Subquery(it) = &kind { it.query.depth() } else { 0 };
    let depth = 1 + kind.children().iter().map(|child| child.depth).fold(inside, usize::max);
    if depth > MAX_DEPTH { Err(too_deep(span)) } else { Ok(Expr { kind, span, depth }) }
}

pub fn operator(name: &'static str, operands: Vec<Expr>, start: usize, end: usize) -> Result<Expr> {
    node(start, ExprKind::Operator(name, operands), end)
}

/// A list of ANDs or ORs, which is one level however long it is.
pub fn chain(name: &'static str, mut operands: Vec<Expr>) -> Result<Expr> {
    if operands.len() == 1 {
        return Ok(operands.remove(0));
    }
    let (start, end) = (operands[0].span.start, operands[operands.len() - 1].span.end);
    operator(name, operands, start, end)
}

pub fn subquery(test: SubqueryTest, query: Query) -> ExprKind {
    ExprKind::Subquery(Box::new(Subquery { test, query }))
}

/// A comparison or another test, without the value on its left.
pub struct Step {
    kind: StepKind,
    negated: bool,
    name: &'static str,
    operands: Vec<Expr>,
    /// With it, the step is `name ANY (query)`.
    query: Option<Box<Query>>,
    /// Where its last operand starts, if more of that operand could follow.
    open_at: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StepKind {
    Comparison,
    /// LIKE, BETWEEN, IN and their kin.
    Membership,
    Is,
}

impl Step {
    pub fn new(kind: StepKind, negated: bool, name: &'static str, operands: Vec<Expr>) -> Step {
        Step { kind, negated, name, operands, query: None, open_at: None }
    }

    /// Adds the operand that the step ends with.
    pub fn ending(mut self, (start, operand): (usize, Expr)) -> Step {
        self.operands.push(operand);
        Step { open_at: Some(start), ..self }
    }

    pub fn any(kind: StepKind, negated: bool, name: &'static str, query: Query) -> Step {
        Step { query: Some(query.into()), ..Step::new(kind, negated, name, Vec::new()) }
    }

    /// `name ANY (query)`, or with SOME or ALL as its `word`.
    pub fn quantified(name: &'static str, word: Name, query: Query) -> Step {
        let opposites =
            [("=", "<>"), ("<>", "="), ("<", ">="), (">=", "<"), (">", "<="), ("<=", ">")];
        match opposites.iter().find(|(it, _)| *it == name && word.key() == "all") {
            Some((_, opposite)) => Step::any(StepKind::Comparison, true, opposite, query),
            None => Step::any(StepKind::Comparison, false, name, query),
        }
    }

    fn apply(mut self, start: usize, value: Expr, end: usize) -> Result<Expr> {
        let kind = match self.query {
            Some(query) => subquery(SubqueryTest::Any(value, self.name), *query),
            None => {
                self.operands.insert(0, value);
                ExprKind::Operator(self.name, self.operands)
            }
        };
        let test = node(start, kind, end)?;
        if self.negated { operator("not", vec![test], start, end) } else { Ok(test) }
    }
}

/// A value and the steps after it. The dialects differ in which steps bind more tightly.
pub struct Steps {
    /// A loose step whose last operand is `value`, with its left operand and where that starts.
    waiting: Option<Box<(usize, Expr, Step)>>,
    start: usize,
    value: Expr,
    end: usize,
}

impl Steps {
    pub fn new(start: usize, value: Expr, end: usize) -> Steps {
        Steps { waiting: None, start, value, end }
    }

    pub fn then(mut self, mut step: Step, end: usize, dialect: Dialect) -> Result<Steps> {
        let tight =
            if dialect == Dialect::Sql { StepKind::Membership } else { StepKind::Comparison };
        if step.kind != tight {
            self = self.closed()?;
            if let Some(start) = step.open_at
                && let Some(value) = step.operands.pop()
            {
                let waiting = Some(Box::new((self.start, self.value, step)));
                return Ok(Steps { waiting, start, value, end });
            }
        }
        Ok(Steps { value: step.apply(self.start, self.value, end)?, end, ..self })
    }

    fn closed(self) -> Result<Steps> {
        let Some(waiting) = self.waiting else { return Ok(self) };
        let (start, left, mut step) = *waiting;
        step.operands.push(self.value);
        Ok(Steps::new(start, step.apply(start, left, self.end)?, self.end))
    }

    pub fn finish(self) -> Result<Expr> {
        Ok(self.closed()?.value)
    }
}

/// A WHEN with several values becomes an IN, and then so do the others.
pub fn case(
    operand: Option<Expr>,
    arms: Vec<(Vec<Expr>, Expr)>,
    otherwise: Option<Expr>,
) -> Result<ExprKind> {
    let Some(second) = arms.iter().find_map(|(values, _)| values.get(1)) else {
        let arms = arms.into_iter().map(|(mut values, then)| (values.remove(0), then)).collect();
        return Ok(ExprKind::Case(Box::new(Case { operand, arms, otherwise })));
    };
    let Some(operand) = operand else {
        let message = "a WHEN takes several values only if a value follows CASE";
        return Err(Diagnostic::error(code::SYNTAX, second.span, message).help("join them with OR"));
    };
    // Copies within copies would double at every level.
    fn branches(expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Case(_) | ExprKind::Subquery(_))
            || expr.kind.children().into_iter().any(branches)
    }
    if branches(&operand) {
        let message = "with several values in a WHEN, this cannot hold a CASE or a subquery";
        let error = unsupported(operand.span, message);
        return Err(error.help("give each value a WHEN of its own"));
    }
    let arm = |(mut values, then): (Vec<Expr>, Expr)| {
        let (start, end) = (values[0].span.start, values[values.len() - 1].span.end);
        values.insert(0, operand.clone());
        Ok((operator("in", values, start, end)?, then))
    };
    let arms = arms.into_iter().map(arm).collect::<Result<_>>()?;
    Ok(ExprKind::Case(Box::new(Case { operand: None, arms, otherwise })))
}

/// What is in a call's brackets.
#[derive(Default)]
pub struct Arguments {
    star: bool,
    args: Vec<Expr>,
    words: Vec<(usize, Name)>,
    returning: Option<Box<TypeName>>,
}

impl Arguments {
    pub fn star(args: Vec<Expr>) -> Arguments {
        Arguments { star: true, args, ..Arguments::default() }
    }

    pub fn value(mut self, value: Expr) -> Arguments {
        self.args.push(value);
        self
    }

    pub fn words(mut self, words: Vec<Name>) -> Arguments {
        self.words.extend(words.into_iter().map(|word| (self.args.len(), word)));
        self
    }

    pub fn returning(self, ty: TypeName) -> Arguments {
        Arguments { returning: Some(ty.into()), ..self }
    }

    pub fn of(self, name: Name, distinct: bool) -> Box<Call> {
        let Arguments { star, args, words, returning } = self;
        let returning = returning.map(|ty| *ty);
        Box::new(Call { name, distinct, star, args, filter: None, words, returning, over: None })
    }
}

/// `name(value AS ty)`.
pub fn try_cast(name: Name, arguments: Arguments, at: Span, ty: TypeName) -> Result<ExprKind> {
    match <[Expr; 1]>::try_from(arguments.args) {
        Ok([value]) if name.key() == "try_cast" => Ok(ExprKind::TryCast(Box::new((value, ty)))),
        _ => Err(Diagnostic::error(code::SYNTAX, at, "expected `)` or `,`, but found `AS`")
            .help("only CAST and TRY_CAST take a value, AS and a type")),
    }
}

impl Builder<'_> {
    /// The words of a phrase, in lower case.
    pub fn words(&self, start: usize, end: usize) -> Vec<Name> {
        let word = |(_, span): (_, Span)| match &self.text[span.start..span.end] {
            ":" => Name { text: "value".into(), span },
            word => Name { text: word.to_lowercase(), span },
        };
        super::super::tokens(self.dialect, &self.text[..end], start).map(word).collect()
    }

    /// Whether a phrase has this word in it.
    pub fn has(&self, phrase: Span, word: &str) -> bool {
        self.words(phrase.start, phrase.end).iter().any(|it| it.text == word)
    }

    /// The operator that `IS JSON …` is.
    pub fn json_test(&self, phrase: Span) -> &'static str {
        let tests = ["is_json_value", "is_json_scalar", "is_json_array", "is_json_object"];
        let named = |test: &&str| self.has(phrase, &test["is_json_".len()..]);
        tests.into_iter().find(named).unwrap_or("is_json")
    }
}
