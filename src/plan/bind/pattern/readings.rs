//! Gives `A.price`, `LAST(A.price, 1)`, `SUM(B.x)` and their kin their meaning in DEFINE and
//! MEASURES. Each becomes a column of a row of readings, and the binder does the rest.

use super::variables::Names;
use crate::code;
use crate::descriptor::{Measure, Navigation, Reading, Variables};
use crate::expr::{Expr, identical};
use crate::plan::bind::call::is_aggregate;
use crate::plan::bind::expr::{AGGREGATES, Binder, Place, Typed};
use crate::syntax::ast::{self, Call, ExprKind, Name};
use crate::syntax::{Diagnostic, Result, Severity, Span, unsupported};
use crate::value::{Column, Type};

/// The clause that is being bound.
#[derive(Clone, Copy, PartialEq)]
pub enum Clause {
    /// Of this variable.
    Define(usize),
    Measures,
}

/// The calls that an expression stands in.
#[derive(Clone, Copy, Default)]
struct Within {
    /// FIRST or LAST: whether it is the former, and its offset.
    navigation: Option<(bool, usize)>,
    /// PREV's offset.
    back: Option<usize>,
    aggregate: bool,
    is_final: bool,
}

/// The readings of all of DEFINE, or of MEASURES.
pub struct Readings<'a, 'b> {
    binder: &'a mut Binder<'b>,
    names: &'a Names,
    /// The column that the rows are ordered by.
    time: &'a Column,
    clause: Clause,
    /// Whose columns the aggregate at hand has read.
    aggregated: Option<Variables>,
    pub list: Vec<Reading>,
    /// The row that MEASURES is over.
    pub output: Vec<Measure>,
}

fn place_in<T: PartialEq + std::fmt::Debug>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| identical(known, &item)).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn is_running_or_final(word: &Name) -> bool {
    word.text == "running" || word.text == "final"
}

/// A function that does not read the match is left to the binder, which would ignore FINAL.
fn check_scalar(call: &Call) -> Result<()> {
    let Some((_, word)) = call.words.iter().find(|(_, word)| is_running_or_final(word)) else {
        return Ok(());
    };
    let (written, name) = (word.text.to_uppercase(), call.name.text.to_uppercase());
    Err(unsupported(word.span, format!("{written} cannot stand before {name}"))
        .help(format!("put it before FIRST, LAST or an aggregate: ABS({written} SUM(A.price))")))
}

impl<'a, 'b> Readings<'a, 'b> {
    pub fn new(binder: &'a mut Binder<'b>, names: &'a Names, time: &'a Column) -> Self {
        let (list, output) = Default::default();
        Readings { binder, names, time, clause: Clause::Measures, aggregated: None, list, output }
    }

    pub fn condition(&mut self, variable: usize, condition: &ast::Expr) -> Result<Expr> {
        self.clause = Clause::Define(variable);
        self.plan(condition, Within::default())?;
        self.binder.condition(condition, self.place())
    }

    pub fn measure(&mut self, value: &ast::Expr) -> Result<Typed> {
        self.plan(value, Within::default())?;
        self.binder.typed(value, self.place())
    }

    /// A column of the current row, as a measure.
    pub fn pass_on(&mut self, column: usize, described: &Column) -> Typed {
        let reading = Reading::Column { column, row: Navigation::CURRENT, back: 0 };
        self.typed(reading, described.clone(), Within::default())
    }

    fn place(&self) -> Place {
        Place::From(if self.clause == Clause::Measures { "MEASURES" } else { "DEFINE" })
    }

    fn add(&mut self, reading: Reading, ty: Type, within: Within) -> Expr {
        let mut at = place_in(&mut self.list, reading);
        if self.clause == Clause::Measures && !within.aggregate {
            at = place_in(&mut self.output, Measure { reading: at, is_final: within.is_final });
        }
        Expr::Column(at, ty)
    }

    fn typed(&mut self, reading: Reading, column: Column, within: Within) -> Typed {
        Typed { expr: self.add(reading, column.ty, within), column }
    }

    /// Tells the binder what the parts of an expression mean that depend on the match.
    fn plan(&mut self, expr: &ast::Expr, within: Within) -> Result<()> {
        let meaning = match &expr.kind {
            ExprKind::Column(of, name) => self.column(expr, of.as_ref(), name, within)?,
            ExprKind::Call(call) if call.over.is_none() => self.call(call, expr.span, within)?,
            _ => None,
        };
        let Some(meaning) = meaning else {
            return expr.kind.children().into_iter().try_for_each(|it| self.plan(it, within));
        };
        self.binder.planned.insert(std::ptr::from_ref(expr), meaning);
        Ok(())
    }

    fn column(
        &mut self,
        expr: &ast::Expr,
        of: Option<&Name>,
        name: &Name,
        within: Within,
    ) -> Result<Option<Typed>> {
        let (variables, place) = (of.and_then(|of| self.names.find(of)), self.place());
        let bare = ast::Expr { kind: ExprKind::Column(None, name.clone()), ..*expr };
        // What is no variable can still be the input's name, or a column that is a ROW.
        let found = self.binder.typed(if variables.is_some() { &bare } else { expr }, place);
        let mut value = match (found, of) {
            (Ok(value), _) if value.expr.has_column() => value,
            (Err(error), Some(of)) if error.severity == Severity::Error(code::UNKNOWN_STREAM) => {
                return Err(self.names.unknown(of));
            }
            (Err(error), Some(_)) => return Err(error),
            // The binder says why there is no such column, or finds that it is none, as in ARRAY[…].
            _ => return Ok(None),
        };
        let row = self.navigate(variables.unwrap_or(Variables::ALL), expr.span, within)?;
        let back = within.back.unwrap_or(0);
        value.expr.replace_columns(&mut |column, ty| {
            self.add(Reading::Column { column, row, back }, ty, within)
        });
        Ok(Some(value))
    }

    /// The row that is meant by naming these variables.
    fn navigate(&mut self, variables: Variables, span: Span, within: Within) -> Result<Navigation> {
        if within.aggregate && *self.aggregated.get_or_insert(variables) != variables {
            return Err(unsupported(span, "an aggregate can read the rows of one variable only")
                .help("put the same variable before each column, or name several with SUBSET"));
        }
        let (from_first, offset) = within.navigation.unwrap_or_default();
        let is_own = matches!(self.clause, Clause::Define(own) if variables.has(own));
        Ok(match within.aggregate || is_own && !from_first && offset == 0 {
            true => Navigation::CURRENT,
            false => Navigation { variables, from_first, offset },
        })
    }

    fn call(&mut self, call: &Call, span: Span, mut within: Within) -> Result<Option<Typed>> {
        let name = call.name.key();
        if self.binder.user.function(&name, call.name.span.start).is_some() {
            return check_scalar(call).map(|()| None);
        }
        if let Some((_, word)) = call.words.iter().find(|(_, word)| word.text == "final") {
            if self.clause != Clause::Measures {
                return Err(unsupported(
                    word.span,
                    "DEFINE cannot use FINAL: the match is not yet whole",
                ));
            }
            within.is_final = true;
        }
        Ok(Some(match name.as_str() {
            "first" | "last" | "prev" => self.navigation(call, span, within)?,
            "next" => {
                let help = "give the following row a variable, and look back from it with PREV";
                return Err(unsupported(span, "NEXT is not supported").help(help));
            }
            "classifier" => self.classifier(call, span, within)?,
            "match_number" | "match_rowtime" | "match_proctime" | "match_timed_out" => {
                self.of_the_match(call, span, within)?
            }
            _ if is_aggregate(&name) => self.aggregate(call, span, within)?,
            _ => return check_scalar(call).map(|()| None),
        }))
    }

    /// As in Flink, FIRST, LAST and PREV apply to each column within them.
    fn navigation(&mut self, call: &Call, span: Span, mut within: Within) -> Result<Typed> {
        let name = call.name.text.to_uppercase();
        let usage = |span| {
            let most = Navigation::MAX_OFFSET;
            let message = format!("{name} takes a value, and perhaps an offset from 0 to {most}");
            Diagnostic::error(code::ARGUMENTS, span, message)
                .help(format!("as in {name}(A.price, 1)"))
        };
        let (value, offset) = match &call.args[..] {
            _ if call.star || call.distinct || call.filter.is_some() => return Err(usage(span)),
            [value] => (value, usize::from(name == "PREV")),
            [value, ast::Expr { kind: ExprKind::Number(digits), span, .. }] => {
                let offset = digits.parse().ok().filter(|it| *it <= Navigation::MAX_OFFSET);
                (value, offset.ok_or_else(|| usage(*span))?)
            }
            _ => return Err(usage(span)),
        };
        let is_nested = match name.as_str() {
            "PREV" => within.back.replace(offset).is_some(),
            _ => within.navigation.replace((name == "FIRST", offset)).is_some() || within.aggregate,
        };
        if is_nested {
            let message = format!("{name} cannot stand within this other call");
            return Err(
                unsupported(span, message).help("only PREV nests, as in PREV(FIRST(A.price), 2)")
            );
        }
        self.plan(value, within)?;
        self.binder.typed(value, self.place())
    }

    fn classifier(&mut self, call: &Call, span: Span, within: Within) -> Result<Typed> {
        let variables = match &call.args[..] {
            [] => Variables::ALL,
            [ast::Expr { kind: ExprKind::Column(None, name), .. }] => self.names.resolve(name)?,
            _ => {
                let message = "CLASSIFIER takes nothing, or the name of a SUBSET";
                return Err(Diagnostic::error(code::ARGUMENTS, span, message));
            }
        };
        let mut row = match within.aggregate && variables == Variables::ALL {
            true => Navigation::CURRENT,
            false => self.navigate(variables, span, within)?,
        };
        match within.back {
            Some(back) if row == Navigation::CURRENT => row.offset = back,
            Some(_) => return Err(unsupported(span, "PREV can only take CLASSIFIER() as it is")),
            None => {}
        }
        Ok(self.typed(Reading::Classifier(row), Type::String.into(), within))
    }

    /// What is the same for all rows of a match.
    fn of_the_match(&mut self, call: &Call, span: Span, within: Within) -> Result<Typed> {
        let name = call.name.text.to_uppercase();
        // Flink's MATCH_ROWTIME may name the time, only to learn its type.
        if call.args.len() > usize::from(name == "MATCH_ROWTIME") || call.star {
            return Err(Diagnostic::error(code::ARGUMENTS, span, format!("write {name}()")));
        } else if self.clause != Clause::Measures && name != "MATCH_NUMBER" {
            return Err(self
                .place()
                .refuse(&format!("{name}()"), span)
                .help("it belongs in MEASURES"));
        }
        let (reading, column) = match name.as_str() {
            "MATCH_PROCTIME" => return self.binder.operate("proctime", Vec::new(), span),
            "MATCH_NUMBER" => (Reading::MatchNumber, Type::Long.into()),
            "MATCH_TIMED_OUT" => (Reading::TimedOut, Type::Boolean.into()),
            _ => (Reading::Time(self.time.ty), self.time.clone()),
        };
        Ok(self.typed(reading, column, within))
    }

    fn aggregate(&mut self, call: &Call, span: Span, within: Within) -> Result<Typed> {
        if within.aggregate || within.navigation.is_some() || within.back.is_some() {
            return Err(unsupported(
                span,
                "an aggregate cannot stand within FIRST, LAST, PREV or another",
            ));
        }
        let mut call = call.clone();
        call.words.retain(|(_, word)| !is_running_or_final(word));
        self.aggregated = None;
        if let [ast::Expr { kind: ExprKind::Column(Some(of), star), .. }] = &call.args[..]
            && star.text == "*"
        {
            self.aggregated = Some(self.names.resolve(of)?);
            (call.star, call.args) = (true, Vec::new());
        }
        if call.star && call.distinct {
            return Err(unsupported(span, "DISTINCT needs a column here, rather than *"));
        }
        // What is planned for the copy must not outlive it.
        let outer = std::mem::take(&mut self.binder.planned);
        for part in call.args.iter().chain(&call.filter) {
            self.plan(part, Within { aggregate: true, ..within })?;
        }
        let mut value = self.binder.aggregate(&call, Place::Select, span)?;
        self.binder.planned = outer;

        let aggregates = std::mem::take(&mut self.binder.aggregates);
        let variables = self.aggregated.unwrap_or(Variables::ALL);
        value.expr.replace_columns(&mut |at, ty| {
            let aggregate = aggregates[at - AGGREGATES].clone();
            self.add(Reading::Aggregate { aggregate, variables }, ty, within)
        });
        Ok(value)
    }
}
