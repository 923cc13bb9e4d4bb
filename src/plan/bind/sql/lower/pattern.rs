//! Lowers MATCH_RECOGNIZE.

use super::order::InOrder;
use super::{Layout, Rows, Time, Wanted};
use crate::descriptor::{Match, OperatorKind};
use crate::plan::bind::sql::Builder;
use crate::plan::bind::sql::tree::{Op, Rel, Search};
use crate::plan::logical::{self, NO_COLUMN};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::{Column, Type};

impl Builder<'_, '_> {
    pub(super) fn lower_search(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        if let Op::Search(search) = &mut rel.op {
            search.spec.keep_output(|at| wanted.contains(&search.ids[at]));
            search.ids.retain(|id| wanted.contains(id));
        }
        let mut input = self.lower_input(&mut rel, &Wanted::new())?;
        let Op::Search(search) = std::mem::take(&mut rel.op) else { unreachable!("it searches") };
        let (Search { mut spec, order_by, ids }, mut layout) = (*search, Layout::default());
        let key_ids = std::mem::take(&mut spec.key);
        spec.columns_mut().for_each(|column| *column = layout.place(&self.ids.expr(*column)));
        let InOrder { key, event_time, placement } = self.in_order(
            &mut input,
            &mut layout,
            (&key_ids, &order_by),
            ("MATCH_RECOGNIZE", "match"),
            &rel,
        )?;
        (spec.key, spec.event_time) = (key, event_time);
        spec.ttl = rel.origin.ttl.filter(|_| spec.rows_remembered() > 0);
        self.warn_of_patterns_growth(&spec, &rel);
        let ordering = order_by.iter().filter(|key| key.value.as_column().is_some());
        if event_time.is_none() && ordering.count() > 1 {
            let message = "rows go by arrival, so what follows the processing time orders nothing";
            let help = "leave those columns out of ORDER BY, or order by an event time";
            self.planner.remarks.push(Diagnostic::warning(rel.span, message).help(help));
        }

        let times = [spec.match_times(), spec.row_times()].concat();
        let times: Vec<_> = times.into_iter().map(|at| (ids[at], Time::Event)).collect();
        if event_time.is_none() && !times.is_empty() {
            let error = unsupported(
                rel.span,
                "MATCH_ROWTIME() needs a pattern that is ordered by event time",
            );
            return Err(error.help("write MATCH_PROCTIME()"));
        }
        let mut columns: Vec<Column> = ids.iter().map(|id| self.ids.column(*id).clone()).collect();
        columns.extend(ids.is_empty().then(|| Column::new(NO_COLUMN, Type::Boolean)));
        let op = logical::Op::Operator(OperatorKind::Match(Box::new(spec)));
        let node = self.add(op, vec![input.node], columns, placement, &rel)?;
        let mut rows = Rows::of_operator(node, ids.into_iter().zip(0..).collect(), &[]);
        rows.times.extend(times);
        Ok(self.explained(rows))
    }

    fn warn_of_patterns_growth(&mut self, spec: &Match, rel: &Rel) {
        let (has_keys, waits) = (!spec.key.is_empty(), spec.pattern.single_row().is_none());
        if spec.within.is_none() && (spec.pattern.is_endless() || has_keys && waits) {
            let what = match spec.pattern.is_endless() {
                true => "a partial match can take any number of rows, and hold back later matches",
                false => "a key that goes quiet keeps its partial match",
            };
            let warning = Diagnostic::warning(rel.span, format!("state can grow for ever: {what}"));
            let help = "write WITHIN INTERVAL '1' HOUR after the PATTERN; table.exec.state.ttl ends no partial match";
            self.planner.remarks.push(warning.help(help));
        }
        if has_keys && spec.rows_remembered() > 0 {
            self.warn_of_growth(
                spec.ttl,
                "PREV and MATCH_NUMBER() keep something of every partition",
                rel,
            );
        }
    }
}
