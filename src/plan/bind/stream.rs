//! A stream as its readers see it: columns, and the nodes whose rows it carries.

use std::collections::{HashMap, HashSet};

use super::types;
use crate::code;
use crate::descriptor::{READ_AT, reject_columns};
use crate::expr::Expr;
use crate::plan::logical::{EVENT_TIME, NodeId, Op, Plan};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Column, Type, Value};

/// Columns that can be found by name. If a name is repeated, the first has it.
pub struct Schema {
    pub columns: Vec<Column>,
    /// For each column, whether it is known to have digits after its point.
    pub has_places: Vec<bool>,
    /// The repeated names that SQL takes for none of their columns, in lower case.
    pub ambiguous: HashSet<String>,
    places: HashMap<String, usize>,
}

impl Schema {
    pub fn new(columns: Vec<Column>) -> Schema {
        let names = columns.iter().enumerate().rev();
        let places = names.map(|(index, column)| (column.name.to_lowercase(), index)).collect();
        let has_places = columns.iter().map(|column| column.scale > Some(0)).collect();
        Schema { columns, has_places, ambiguous: HashSet::new(), places }
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.places.get(key).copied()
    }
}

pub struct Stream {
    pub schema: std::rc::Rc<Schema>,
    /// The type of its event time, or why it has none.
    pub time: std::result::Result<Type, String>,
    /// The columns that the watermark speaks of, which SQL's windows can go by.
    pub time_columns: Vec<usize>,
    /// Its rows may be late, so their event time is followed by the watermark that they were read at.
    pub keeps_late: bool,
    pub feeds: Vec<Feed>,
}

/// One node's part in a stream.
pub struct Feed {
    pub node: NodeId,
    pub rejects: bool,
    /// Over the node's row: each of the stream's columns, then what `Stream::row` adds.
    pub values: Vec<Expr>,
}

/// What one query puts into a stream.
pub struct Results {
    pub node: NodeId,
    /// Without the event time, which follows them.
    pub columns: Vec<Column>,
    /// Where each column is written in the script.
    pub spans: Vec<Span>,
    /// As in `Schema`. Empty if nothing is known.
    pub has_places: Vec<bool>,
    /// Why the rows have no event time, if they have none.
    pub untimed: Option<String>,
    /// As in `Stream`.
    pub time_columns: Vec<usize>,
    pub keeps_late: bool,
    pub span: Span,
}

impl Results {
    pub fn check_count(&self, target: &str, wanted: &[Column]) -> Result<()> {
        let (given, wanted_count) = (self.columns.len(), wanted.len());
        if given == wanted_count {
            return Ok(());
        }
        let plural = if given == 1 { "" } else { "s" };
        let message = format!("this gives {given} column{plural}, but {target} has {wanted_count}");
        let names: Vec<&str> = wanted.iter().map(|column| &*column.name).collect();
        let help = format!("columns go by position: {}", names.join(", "));
        Err(Diagnostic::error(code::COLUMN_COUNT, self.span, message).help(help))
    }

    /// Its columns, each cast to the type of its counterpart.
    pub fn cast_to(&self, target: &str, wanted: &[Column]) -> Result<Vec<Expr>> {
        self.check_count(target, wanted)?;
        let values = Expr::identity(&self.columns).into_iter().zip(wanted).zip(&self.spans);
        let cast = values.map(|((value, column), span)| {
            value.cast(column.ty, column.scale).map_err(|error| {
                let mut error = types::at(*span)(error);
                error.message += &format!(", as the column `{}` of {target} needs", column.name);
                error
            })
        });
        cast.collect()
    }
}

impl Stream {
    /// The stream that several queries feed. `target` is what messages call it.
    pub fn merge(target: &str, columns: Vec<Column>, parts: &[Results]) -> Result<Stream> {
        let untimed = parts.iter().find_map(|part| part.untimed.clone());
        let keeps_late = untimed.is_none() && parts.iter().any(|part| part.keeps_late);
        let feed = |part: &Results| {
            let mut values = part.cast_to(target, &columns)?;
            values.extend(untimed.is_none().then_some(Expr::Column(columns.len(), Type::Long)));
            values.extend(keeps_late.then(|| match part.keeps_late {
                true => Expr::Column(columns.len() + 1, Type::Long),
                false => Expr::Literal(Value::Null),
            }));
            Ok(Feed { node: part.node, rejects: false, values })
        };
        let feeds = parts.iter().map(feed).collect::<Result<_>>()?;
        let time = untimed.map_or(Ok(Type::Long), Err);
        let is_time = |place: &usize| {
            let is_kept = matches!(columns[*place].ty, Type::Long | Type::Timestamp);
            is_kept && parts.iter().all(|part| part.time_columns.contains(place))
        };
        let time_columns = (0..columns.len()).filter(is_time).collect();
        let mut schema = Schema::new(columns);
        for (index, column) in schema.columns.iter().enumerate() {
            let all_have = parts.iter().all(|part| part.has_places.get(index) == Some(&true));
            schema.has_places[index] |= column.scale.is_none() && all_have;
        }
        Ok(Stream { schema: schema.into(), time, time_columns, keeps_late, feeds })
    }

    /// The row that a reader gets: the columns, then any event time, and then `read_at`.
    pub fn row(&self) -> Vec<Column> {
        let time = self.time.as_ref().ok().map(|ty| Column::new(EVENT_TIME, *ty));
        let read_at = self.keeps_late.then(|| Column::new(READ_AT, Type::Long));
        self.schema.columns.iter().cloned().chain(time).chain(read_at).collect()
    }

    /// Where that row has the watermark that it was read at, if it may be late.
    pub fn read_at(&self) -> Option<usize> {
        self.keeps_late.then_some(self.schema.columns.len() + 1)
    }

    /// The condition that rejects a late row, if there can be one.
    pub fn on_time(&self) -> Option<Expr> {
        let time = Expr::Column(self.schema.columns.len(), *self.time.as_ref().ok()?);
        let args = vec![time, Expr::Column(self.read_at()?, Type::Long)];
        Some(Expr::Call { function: "on_time".into(), args, ty: Type::Boolean })
    }

    /// Adds the nodes that give one reader its rows.
    pub fn read(&self, plan: &mut Plan) -> NodeId {
        if self.feeds[0].rejects {
            let sources = self.feeds.iter().map(|feed| feed.node).collect();
            let rejects = plan.add(Op::Rejects, sources, reject_columns(), None);
            return plan.project(rejects, self.feeds[0].values.clone(), self.row());
        }
        let branches =
            self.feeds.iter().map(|it| plan.project(it.node, it.values.clone(), self.row()));
        let branches = branches.collect();
        plan.union(branches)
    }
}

/// The columns of a stream that declares none: the first part's names, and the widest types.
pub fn widest_columns(target: &str, parts: &[Results]) -> Result<Vec<Column>> {
    let mut columns = parts[0].columns.clone();
    for part in &parts[1..] {
        part.check_count(target, &columns)?;
        for ((column, other), span) in columns.iter_mut().zip(&part.columns).zip(&part.spans) {
            column.ty = column.ty.widest(other.ty).ok_or_else(|| {
                let Column { name, ty, .. } = &column;
                let message = format!(
                    "this is a {}, but the column `{name}` of {target} is a {ty}",
                    other.ty
                );
                Diagnostic::error(code::INCOMPARABLE, *span, message).help("CAST one of them")
            })?;
        }
    }
    for column in columns.iter_mut().filter(|column| column.ty == Type::Null) {
        column.ty = Type::String;
    }
    Ok(columns)
}
