//! Finds the fields by which Storm may share a bolt's tuples out without changing a result.
//!
//! A task runs all of the script's queries, so rows are grouped once, before the first. That is right
//! if each field of the grouping reaches every query that has state unchanged, as a part of its key.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::shape::Shape;
use crate::descriptor::{
    Component, ComponentKind, Descriptor, Grouping, Input, Join, JoinStep, Matching, Navigation,
    OperatorKind, Reading, Tap, TemporalJoin, WindowJoin,
};
use crate::expr::Expr;
use crate::value::{ROW_KIND, Type};

/// For some of the inputs, by their numbers, a column of each.
type Choice = BTreeMap<usize, usize>;

/// For each column of a row: the choice of fields under which its value decides the row's task.
type Origins = Vec<Option<Choice>>;

/// Among more ways to satisfy the queries so far, the rest are not tried.
const MAX_CHOICES: usize = 1000;

/// What one query asks of the grouping.
struct Need {
    query: String,
    /// Its key as people read it, or why it has none.
    key: Result<String, String>,
    /// The inputs whose rows reach it.
    inputs: BTreeSet<usize>,
    /// Each field of the grouping has to be one of these.
    choices: Vec<Choice>,
}

pub struct Keys {
    needs: Vec<Need>,
}

/// What is known of one component's rows.
struct Traced {
    inputs: BTreeSet<usize>,
    taps: HashMap<Tap, Origins>,
}

impl Traced {
    fn at(&self, tap: Tap) -> &[Option<Choice>] {
        self.taps.get(&tap).map_or(&[], Vec::as_slice)
    }
}

impl Keys {
    pub fn of(descriptor: &Descriptor) -> Keys {
        let (mut all, mut needs, mut sources) = (HashMap::<&str, Traced>::new(), Vec::new(), 0);
        for component in &descriptor.components {
            let mut traced = Traced { inputs: BTreeSet::new(), taps: HashMap::new() };
            if let ComponentKind::Source { spec, computed, .. } = &component.kind {
                let columns = spec.columns.iter().enumerate();
                let own =
                    columns.map(|(at, it)| is_groupable(it.ty).then(|| [(sources, at)].into()));
                let mut row = Origins::from_iter(own);
                computed.iter().for_each(|it| row.push(origin(&it.value, &row)));
                traced.taps.insert(Tap::Source, row);
                traced.inputs.insert(sources);
                sources += 1;
            }
            for (number, edge) in component.inputs.iter().enumerate() {
                let Some(sender) = all.get(edge.from.as_str()) else { continue };
                traced.inputs.extend(&sender.inputs);
                traced.taps.insert(Tap::Input(number), sender.at(edge.tap).into());
            }
            for (number, operator) in component.operators.iter().enumerate() {
                let ports = operator.inputs.iter().zip(component.inputs_of(operator));
                let ports = ports.map(|(taps, columns)| {
                    let mut row = in_all(taps.iter().map(|tap| traced.at(*tap).into()));
                    row.resize(columns.iter().filter(|it| it.name != ROW_KIND).count(), None);
                    row
                });
                let row = through(&operator.kind, &Vec::from_iter(ports));
                traced.taps.insert(Tap::Operator(number), row);
            }
            needs.extend(need(component, &traced));
            all.insert(&component.id, traced);
        }
        Keys { needs }
    }

    /// The fields to group each input on, or why the bolt needs all of its tuples in one task.
    pub fn advice(&self, shape: &Shape) -> Result<Vec<Vec<String>>, String> {
        let mut choices = vec![Choice::new()];
        for Need { query, key, choices: own, .. } in &self.needs {
            let key = key.as_ref().map_err(|why| format!("in {query}, {why}"))?;
            if own.is_empty() {
                return Err(format!(
                    "{query} keeps its state by {key}, and no part of that is an INT, LONG, STRING, \
                     BOOLEAN or BYTES field of the tuples, taken as it is"
                ));
            }
            let pairs = choices.iter().flat_map(|a| own.iter().filter_map(move |b| merged(a, b)));
            choices = Vec::from_iter(pairs.take(MAX_CHOICES));
            if choices.is_empty() {
                return Err(format!(
                    "{query} keeps its state by {key}, which has no field in common with the keys \
                     of the other queries"
                ));
            }
        }
        let mut fields = vec![Vec::new(); shape.inputs.len()];
        for choice in choices {
            let name = |input: usize, column: usize| &shape.inputs[input].columns[column].name;
            if choice.iter().all(|(input, column)| !fields[*input].contains(name(*input, *column)))
            {
                choice
                    .iter()
                    .for_each(|(input, at)| fields[*input].push(name(*input, *at).clone()));
            }
        }
        Ok(fields)
    }

    /// `grouped` has, for each input, the columns that all of its tuples are grouped on, if any.
    /// Gives the first query that this would spoil: its id, its key, and its inputs.
    pub fn spoilt(&self, grouped: &[Option<Vec<usize>>]) -> Option<(&str, &str, &BTreeSet<usize>)> {
        let is_met = |need: &Need| {
            let length = |input: &usize| grouped[*input].as_ref().map_or(0, Vec::len);
            let lengths = BTreeSet::from_iter(need.inputs.iter().map(length));
            let fits = |choice: &Choice, place: usize| {
                let column = |input: usize| grouped[input].as_ref().map(|columns| columns[place]);
                choice.iter().all(|(input, wanted)| column(*input) == Some(*wanted))
            };
            match Vec::from_iter(lengths)[..] {
                [length] if length > 0 => {
                    (0..length).all(|at| need.choices.iter().any(|it| fits(it, at)))
                }
                _ => false,
            }
        };
        let need = self.needs.iter().find(|need| !is_met(need))?;
        Some((&need.query, need.key.as_deref().unwrap_or_default(), &need.inputs))
    }
}

/// Storm hashes Java's objects, and those of other types may differ where their values are equal,
/// as the BigDecimals 1.0 and 1.00 do.
fn is_groupable(ty: Type) -> bool {
    matches!(ty, Type::Int | Type::Long | Type::String | Type::Boolean | Type::Bytes)
}

fn need(component: &Component, traced: &Traced) -> Option<Need> {
    let keyed = component.inputs.iter().enumerate().filter_map(|(at, edge)| match &edge.grouping {
        Grouping::Fields { keys, values } => {
            Some((keys, origins(values, traced.at(Tap::Input(at)))))
        }
        _ => None,
    });
    let (names, parts): (Vec<_>, Vec<_>) = keyed.unzip();
    let key = match &component.single_task {
        Some(why) => Err(why.clone()),
        None => Ok(names.first()?.join(", ")),
    };
    let choices = in_all(parts.into_iter()).into_iter().flatten().collect();
    Some(Need { query: component.id.clone(), key, inputs: traced.inputs.clone(), choices })
}

/// None if they choose different columns of one input.
fn merged(a: &Choice, b: &Choice) -> Option<Choice> {
    let agree = a.iter().all(|(input, column)| b.get(input).is_none_or(|it| it == column));
    agree.then(|| a.iter().chain(b).map(|(input, column)| (*input, *column)).collect())
}

/// The origins of rows that may have come by any of these ways.
fn in_all(ways: impl Iterator<Item = Origins>) -> Origins {
    let both = |(a, b): (&Option<Choice>, &Option<Choice>)| merged(a.as_ref()?, b.as_ref()?);
    ways.reduce(|a, b| a.iter().zip(&b).map(both).collect()).unwrap_or_default()
}

fn origin(value: &Expr, row: &[Option<Choice>]) -> Option<Choice> {
    row.get(value.as_column()?)?.clone()
}

fn origins(values: &[Expr], row: &[Option<Choice>]) -> Origins {
    values.iter().map(|value| origin(value, row)).collect()
}

/// An outer join's padding is NULL in every task.
fn unless_padded(row: &Origins, is_padded: bool) -> Origins {
    if is_padded { vec![None; row.len()] } else { row.clone() }
}

fn joined(inputs: &[Input], steps: &[JoinStep], ports: &[Origins]) -> Origins {
    let side = |(at, it): (usize, &Input)| unless_padded(&ports[it.port], JoinStep::pad(steps, at));
    inputs.iter().enumerate().flat_map(side).collect()
}

fn matched(Matching { kind, .. }: &Matching, ports: &[Origins]) -> Origins {
    let [pads_right, pads_left] = kind.keeps_unmatched();
    let mut row = unless_padded(&ports[0], pads_left);
    row.extend(unless_padded(&ports[1], pads_right || !kind.pairs()));
    row
}

/// The origins of an operator's first columns. Those after them have none.
fn through(kind: &OperatorKind, ports: &[Origins]) -> Origins {
    use OperatorKind as Kind;
    match kind {
        Kind::Calc(calc) => origins(&calc.values, &ports[0]),
        Kind::WindowAggregate(spec) if !spec.merges => origins(&spec.group_by, &ports[0]),
        Kind::GroupAggregate(spec) => origins(&spec.group_by, &ports[0]),
        Kind::IntervalJoin(join) => joined(&join.inputs, &join.steps, ports),
        Kind::Join(Join { matching, .. })
        | Kind::WindowJoin(WindowJoin { matching, .. })
        | Kind::TemporalJoin(TemporalJoin { matching, .. }) => matched(matching, ports),
        Kind::CqlSelect(select) => {
            let row = joined(&select.inputs, select.join_steps(), ports);
            let row = if select.per_group { origins(&select.group_by, &row) } else { row };
            origins(&select.select, &row)
        }
        Kind::Match(spec) => {
            let measured = spec.output.iter().map(|it| match &spec.measured[it.reading] {
                Reading::Column { column, row, back: 0 } if *row == Navigation::CURRENT => {
                    ports[0].get(*column)?.clone()
                }
                _ => None,
            });
            measured.collect()
        }
        Kind::Call(_)
        | Kind::Lookup(_)
        | Kind::Unnest(_)
        | Kind::Deduplicate(_)
        | Kind::WindowRows(_)
        | Kind::AssignWindows(_)
        | Kind::SessionRows(_)
        | Kind::WindowTopN(_)
        | Kind::Sort(_)
        | Kind::Over(_)
        | Kind::Rank(_)
        | Kind::TopN(_)
        | Kind::Normalize(_)
        | Kind::Upsert(_) => ports[0].clone(),
        Kind::WindowAggregate(_)
        | Kind::LocalAggregate(_)
        | Kind::LocalGroupAggregate(_)
        | Kind::UserOperator(_) => Origins::new(),
    }
}
