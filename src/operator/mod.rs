//! Operators: state machines over blocks of rows, time and the end of input.

mod aggregate;
mod calc;
mod context;
mod cql;
mod deduplicate;
mod join;
mod lookup;
mod over;
mod pair_condition;
mod pattern;
mod rank;
mod row_order;
mod sort;
mod task_key;
mod temporal;
mod units;
mod unnest;
mod updating;
mod window;

use anyhow::{Context as _, Result, bail};

use crate::descriptor::{Component, OperatorKind, OperatorSpec, types_of};
use crate::state::Tables;
use crate::value::{Block, RowKind};

pub use context::{Context, Output, Scratch, Time};
pub use lookup::Lookup;
pub use units::{Due, Ending, Unit, Units};

pub trait Operator {
    /// Takes rows on the input of this number.
    fn process(&mut self, input: usize, rows: Block, cx: &mut Context) -> Result<()>;

    /// Finishes the work that is done for many rows at once. It follows each batch of rows, and
    /// each `advance` and `finish`.
    fn flush(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Emits what is due by `cx.now`. Called around every batch, so it is cheap when nothing is.
    fn advance(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The input that it `loads` has given all that its sources had when they started, or last went
    /// back.
    fn loaded(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// All inputs are done, and processing time has advanced to that of the latest row.
    fn finish(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    fn waiting(&self) -> Waiting {
        Waiting::No
    }

    /// About how much memory the state takes. Called after every batch, so it walks nothing.
    fn state_bytes(&self) -> usize {
        0
    }

    /// The size of the file that holds the rest of its state.
    fn disk_bytes(&self) -> u64 {
        0
    }

    /// All of its state.
    fn tables(&mut self) -> Tables<'_> {
        Tables::new()
    }

    /// Lends its tables. Only an operator that has to prepare for their use need write this.
    fn with_tables(&mut self, work: &mut dyn FnMut(Tables) -> Result<()>) -> Result<()> {
        work(self.tables())
    }

    /// Its tables have been filled from a checkpoint, and it is to rebuild what follows from them.
    fn restored(&mut self) -> Result<()> {
        Ok(())
    }

    /// How its state falls apart, if it can be kept on disk.
    fn units(&mut self) -> Option<&mut dyn Units> {
        None
    }

    /// The clause, if any, that has seen rows and let none pass.
    fn dropped_all(&self) -> Option<&'static str> {
        None
    }
}

/// Whether an operator waits for the watermark, and to do what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiting {
    No,
    ToForget,
    ToEmit,
}

impl Waiting {
    pub fn of(to_emit: bool, to_forget: bool) -> Waiting {
        match (to_emit, to_forget) {
            (true, _) => Waiting::ToEmit,
            (_, true) => Waiting::ToForget,
            _ => Waiting::No,
        }
    }
}

/// What an operator is given beside its spec.
#[derive(Default)]
pub struct Resources {
    /// The table, if it looks rows up.
    pub lookup: Option<Box<dyn Lookup>>,
    /// `stormcql.partialAggregation` has been turned off since the application was compiled.
    pub no_partial_aggregation: bool,
}

/// Builds one of a component's operators, but for those that run user code. Fails, rather than
/// panics later, if the spec does not hold together.
pub fn build(
    component: &Component,
    spec: &OperatorSpec,
    resources: Resources,
) -> Result<Box<dyn Operator>> {
    let inputs: Vec<_> = component.inputs_of(spec).iter().map(|it| types_of(it)).collect();
    let (types, zone) = (inputs.first().context("it has no input")?, &component.zone);
    let state = spec.state.as_ref();
    Ok(match &spec.kind {
        // Only after an operator with state are changes sure to retract what they have sent. A
        // source's update may be the first that is heard of its row.
        OperatorKind::Calc(calc)
            if RowKind::ends(&spec.columns) && component.states().next().is_some() =>
        {
            let calc = calc::Calc::new(calc, types, zone)?;
            Box::new(updating::CalcOfChanges::new(calc, spec.columns.len()))
        }
        OperatorKind::Calc(spec) => Box::new(calc::Calc::new(spec, types, zone)?),
        OperatorKind::Lookup(spec) => {
            let table = resources.lookup.context("its data source is missing")?;
            Box::new(lookup::Finder::new(spec, table, types, zone)?)
        }
        OperatorKind::Unnest(spec) => Box::new(unnest::Unnest::new(spec, types, zone)?),
        OperatorKind::Deduplicate(spec) => {
            Box::new(deduplicate::Deduplicate::new(spec, types, zone)?)
        }
        OperatorKind::LocalAggregate(spec) => {
            let groups = !resources.no_partial_aggregation;
            Box::new(aggregate::LocalAggregate::new(&spec.0, groups, types, zone)?)
        }
        OperatorKind::WindowAggregate(spec) => aggregate::build(spec, types, zone)?,
        OperatorKind::WindowRows(spec) => Box::new(window::WindowRows::new(spec, types, zone)?),
        OperatorKind::AssignWindows(spec) => {
            Box::new(window::AssignWindows::new(spec, types, zone)?)
        }
        OperatorKind::SessionRows(spec) => Box::new(window::session_rows(spec, types, zone)?),
        OperatorKind::WindowTopN(spec) => Box::new(window::WindowTopN::new(spec, types, zone)?),
        OperatorKind::WindowJoin(spec) => Box::new(window::WindowJoin::new(spec, &inputs, zone)?),
        OperatorKind::Sort(spec) => Box::new(sort::Sort::new(spec, types, zone)?),
        OperatorKind::Over(spec) => Box::new(over::Over::new(spec, types, zone)?),
        OperatorKind::Match(spec) => Box::new(pattern::Match::new(spec, types, zone)?),
        OperatorKind::Rank(spec) => Box::new(rank::Rank::new(spec, types, zone)?),
        OperatorKind::GroupAggregate(spec) => {
            Box::new(updating::GroupAggregate::new(spec, types, zone)?)
        }
        OperatorKind::LocalGroupAggregate(spec) => {
            let groups = !resources.no_partial_aggregation;
            Box::new(updating::LocalGroupAggregate::new(&spec.0, groups, types, zone)?)
        }
        OperatorKind::Join(spec) => Box::new(updating::Join::new(spec, &inputs, zone)?),
        OperatorKind::TopN(spec) => updating::top_n(spec, types, zone)?,
        OperatorKind::Normalize(spec) => updating::normalize(spec, types, zone)?,
        OperatorKind::Upsert(spec) => updating::upsert(spec, types, zone)?,
        OperatorKind::IntervalJoin(spec) => {
            Box::new(join::IntervalJoin::new(spec, state, &inputs, zone)?)
        }
        OperatorKind::TemporalJoin(spec) => {
            Box::new(temporal::TemporalJoin::new(spec, &inputs, zone)?)
        }
        OperatorKind::CqlSelect(spec) => cql::build(spec, state, &inputs, zone, resources.lookup)?,
        OperatorKind::Call(_) | OperatorKind::UserOperator(_) => bail!("it runs user code"),
    })
}

/// Builds a component's operators, only to see that they can be built.
pub fn check(component: &Component) -> Result<()> {
    let ours = |it: &&OperatorSpec| {
        !matches!(it.kind, OperatorKind::Call(_) | OperatorKind::UserOperator(_))
    };
    component.operators.iter().filter(ours).try_for_each(|spec| {
        let lookup = spec.kind.lookup().map(|_| Box::new(lookup::Unopened) as Box<dyn Lookup>);
        build(component, spec, Resources { lookup, ..Resources::default() }).map(drop)
    })
}
