//! PATTERN, SUBSET and AFTER MATCH: a pattern's variables, and whether it can match at all.

use crate::code;
use crate::descriptor::{Automaton, Match, Pattern, Reading, Skip, Variable, Variables};
use crate::expr::Expr;
use crate::syntax::ast::{self, MatchRecognize, Name, PatternKind};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::Type;

/// What can stand before a column's name: a variable, or a SUBSET of them.
#[derive(Default)]
pub struct Names {
    pub variables: Vec<Name>,
    subsets: Vec<(Name, Variables)>,
}

impl Names {
    pub fn of(clause: &MatchRecognize) -> Result<(Names, Pattern)> {
        let mut names = Names::default();
        let pattern = names.pattern(&clause.pattern)?;
        for (name, members) in &clause.subsets {
            if names.find(name).is_some() {
                let message = format!("`{name}` already names a variable or a SUBSET");
                return Err(Diagnostic::error(code::DEFINED_TWICE, name.span, message));
            }
            let mut variables = Variables::NONE;
            for member in members {
                variables.add(names.variable(member)?);
            }
            names.subsets.push((name.clone(), variables));
        }
        Ok((names, pattern))
    }

    fn pattern(&mut self, pattern: &ast::Pattern) -> Result<Pattern> {
        let refuse = |message: String| unsupported(pattern.span, message);
        let mut all = |parts: &[ast::Pattern]| -> Result<Vec<Pattern>> {
            parts.iter().map(|part| self.pattern(part)).collect()
        };
        Ok(match &pattern.kind {
            PatternKind::Sequence(parts) => {
                // Brackets around a part of a sequence change nothing.
                let parts = all(parts)?;
                Pattern::Sequence(parts.iter().flat_map(Pattern::steps).cloned().collect())
            }
            PatternKind::Alternatives(parts) => Pattern::Alternatives(all(parts)?),
            PatternKind::Permute(parts) => Pattern::Permute(all(parts)?),
            PatternKind::Variable(name) => Pattern::Variable(match self.position(name) {
                Some(known) => known,
                None if self.variables.len() == Variables::LIMIT => {
                    let limit = Variables::LIMIT;
                    return Err(refuse(format!("a pattern is limited to {limit} variables")));
                }
                None => {
                    self.variables.push(name.clone());
                    self.variables.len() - 1
                }
            }),
            &PatternKind::Repeat { ref pattern, min, max, reluctant } => {
                let pattern = Box::new(self.pattern(pattern)?);
                if max.is_some_and(|max| max < min.max(1)) {
                    let message = "the upper bound must be at least 1, and no less than the lower";
                    return Err(refuse(message.into()).help("as in A{2,5}, A{2,} or A{3}"));
                } else if max != Some(1) && pattern.can_be_empty() {
                    let message = "this repeats a part that can match no rows";
                    return Err(refuse(message.into()).help("for (A* B?)+, write (A | B)*"));
                }
                Pattern::Repeat { pattern, min, max, reluctant }
            }
        })
    }

    fn position(&self, name: &Name) -> Option<usize> {
        self.variables.iter().position(|known| known.key() == name.key())
    }

    pub fn variable(&self, name: &Name) -> Result<usize> {
        self.position(name).ok_or_else(|| self.unknown(name))
    }

    pub fn find(&self, name: &Name) -> Option<Variables> {
        let subset = || self.subsets.iter().find(|(known, _)| known.key() == name.key());
        self.position(name).map(Variables::of).or_else(|| Some(subset()?.1))
    }

    pub fn resolve(&self, name: &Name) -> Result<Variables> {
        self.find(name).ok_or_else(|| self.unknown(name))
    }

    pub fn unknown(&self, name: &Name) -> Diagnostic {
        let known = Vec::from_iter(self.variables.iter().map(|it| &*it.text)).join(", ");
        let message = format!("the PATTERN has no variable `{name}`");
        Diagnostic::error(code::UNKNOWN_STREAM, name.span, message)
            .help(format!("its variables are {known}"))
    }

    pub fn skip(&self, skip: Option<&ast::Skip>) -> Result<Skip> {
        Ok(match skip {
            Some(ast::Skip::PastLastRow) => Skip::PastLastRow,
            // Flink's default, though the standard's is PAST LAST ROW.
            Some(ast::Skip::ToNextRow) | None => Skip::ToNextRow,
            Some(ast::Skip::ToFirst(name)) => Skip::ToFirst(self.resolve(name)?),
            Some(ast::Skip::ToLast(name)) => Skip::ToLast(self.resolve(name)?),
        })
    }
}

/// Refuses a pattern that cannot run, and warns of one that cannot mean what it seems to.
pub fn check(spec: &Match, clause: &MatchRecognize, remarks: &mut Vec<Diagnostic>) -> Result<()> {
    let span = clause.pattern.span;
    let automaton = Automaton::new(&spec.pattern, spec.variables.len()).map_err(|message| {
        unsupported(span, message).help(match spec.pattern.can_be_empty() {
            true => "let it need one row at least: write + for a *, or drop a ?",
            false => "to ask for many rows, write A+ and test COUNT(A.*) in DEFINE",
        })
    })?;
    if let Some(ast::Skip::ToFirst(name) | ast::Skip::ToLast(name)) = &clause.skip {
        check_skip(spec.skip, &automaton, name, remarks)?;
    }
    remarks.extend(never_ends(&spec.variables, &automaton, span));
    remarks.extend(clause.define.iter().filter_map(|(name, _)| misreads(spec, &automaton, name)));
    if let (true, Some(last @ Pattern::Repeat { min: 0, max: Some(1), .. })) =
        (automaton.prefers_shortest, spec.pattern.steps().last())
    {
        let last = last.spell(&spec.variables);
        let message =
            format!("as in Flink, the match ends before `{last}`, which never takes a row");
        let help = "to take that row if it fits, write A B? as (A B | A)";
        remarks.push(Diagnostic::warning(span, message).help(help));
    }
    Ok(())
}

/// Whether a variable's condition looks for an earlier row where there is none.
fn misreads(spec: &Match, automaton: &Automaton, name: &Name) -> Option<Diagnostic> {
    let own = spec.variables.iter().position(|it| it.name.eq_ignore_ascii_case(&name.text))?;
    let condition = spec.variables[own].condition.as_ref()?;
    let before = automaton.states[1..].iter().filter(|state| state.ahead.has(own));
    let before = before.fold(Variables::NONE, |all, state| all | Variables::of(state.variable));
    let reads_nothing = |part: &Expr| match part.as_column().map(|at| &spec.tested[at]) {
        Some(Reading::Column { row, .. }) => {
            !row.variables.overlaps(before) && (row.offset > 0 || !row.variables.has(own))
        }
        _ => false,
    };
    let compares_itself = |part: &Expr| match part {
        Expr::Call { args, ty: Type::Boolean, .. } => {
            matches!(&args[..], [left @ Expr::Column(..), right] if left == right)
        }
        _ => false,
    };
    let message = if condition.any(reads_nothing) {
        format!("`{name}` reads a row that the match cannot have yet, so that value is always NULL")
    } else if condition.any(compares_itself) {
        format!("`{name}` compares a value with itself")
    } else {
        return None;
    };
    let help =
        format!("LAST({name}.x) is the row that is being tried, and PREV(x) the one before it");
    Some(Diagnostic::warning(name.span, message).help(help))
}

/// A skip to a match's first row would find the same match again.
fn check_skip(
    skip: Skip,
    automaton: &Automaton,
    name: &Name,
    remarks: &mut Vec<Diagnostic>,
) -> Result<()> {
    let (Skip::ToFirst(target) | Skip::ToLast(target)) = skip else { return Ok(()) };
    let is_target = |state: &usize| target.has(automaton.states[*state].variable);
    let after = |state: usize| automaton.states[state].edges.iter().filter_map(|edge| edge.to);
    let may_come_later = (1..automaton.states.len()).flat_map(after).any(|it| is_target(&it));
    let first_counts = matches!(skip, Skip::ToFirst(_)) || !may_come_later;
    let help = "skip to a later variable, or write SKIP TO NEXT ROW";
    if first_counts && after(0).all(|it| is_target(&it)) {
        let message = format!("skipping to `{name}` would start again at the match's first row");
        return Err(unsupported(name.span, message).help(help));
    } else if first_counts && after(0).any(|it| is_target(&it)) {
        let message = format!("`{name}` can be a match's first row, to which no search can skip");
        remarks.push(Diagnostic::warning(name.span, message).help(help));
    }
    Ok(())
}

/// Whether every way to the pattern's end needs a row that a greedy variable has taken.
fn never_ends(variables: &[Variable], automaton: &Automaton, span: Span) -> Option<Diagnostic> {
    let (mut is_reached, mut open) = (vec![false; automaton.states.len()], vec![0]);
    let mut greedy = None;
    while let Some(state) = open.pop() {
        for edge in &automaton.states[state].edges {
            let to = edge.to?;
            let takes_all = |it: &usize| {
                variables[*it].condition.is_none() || *it == automaton.states[to].variable
            };
            match edge.unless_fits.iter().find(takes_all) {
                Some(variable) => greedy = Some(variable),
                None if std::mem::replace(&mut is_reached[to], true) => {}
                None => open.push(to),
            }
        }
    }
    let name = &variables[greedy?].name;
    let message =
        format!("this never matches: `{name}` is greedy, and leaves no row for what follows");
    let help = format!("make it reluctant, as in {name}*?, or DEFINE it to exclude that row");
    Some(Diagnostic::warning(span, message).help(help))
}
