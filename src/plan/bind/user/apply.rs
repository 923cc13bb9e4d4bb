//! Plans `INSERT INTO … USING OPERATOR`.

use crate::code;
use crate::descriptor::CqlSelect;
use crate::descriptor::user::UserOperator;
use crate::expr::Expr;
use crate::plan::bind::Written;
use crate::plan::bind::expr::Place;
use crate::plan::bind::planner::Planner;
use crate::plan::bind::stream::Results;
use crate::plan::logical::{self, Stage};
use crate::syntax::ast::{Apply, FromClause, Rows};
use crate::syntax::{Diagnostic, Result, unsupported};

impl Planner<'_> {
    pub fn apply(&mut self, apply: &Apply) -> Result<Results> {
        let (name, source, declared) = (&apply.operator, &apply.source, &self.script.user);
        let span = name.span;
        let Some(operator) = declared.operators.get(&name.key()) else {
            let message = format!("there is no operator `{name}`");
            let error = Diagnostic::error(code::UNKNOWN_CLASS, span, message);
            return Err(error.suggest(&name.key(), declared.operators.keys().map(String::as_str)));
        };
        if let Some(span) = source.window.as_ref().map(|it| it.span).or(source.unidirection) {
            let message = "an operator takes rows one by one, with no window or UNIDIRECTION";
            let error = unsupported(span, message);
            return Err(error.help("give it a subquery that has the window"));
        }
        let id = self.names.of_operator(&name.text, &apply.target.text);
        let clause = FromClause { first: source.clone(), joins: Vec::new(), combine: None };
        let from = self.from(&clause, &id)?;

        let columns = from.streams[0].schema.columns.clone();
        let spans = vec![source.span(); columns.len()];
        let rows = Results {
            node: 0,
            columns,
            spans,
            has_places: Vec::new(),
            untimed: None,
            time_columns: Vec::new(),
            keeps_late: false,
            span: source.span(),
        };
        let select = rows.cast_to(&format!("the INPUT of `{name}`"), &operator.input)?;
        let mut binder = self.binder(&from.scope);
        let input_names = operator.input.iter().map(|column| column.name.to_lowercase());
        binder.aliases = input_names.zip(select.iter().cloned().map(Into::into)).collect();
        let key: Vec<Expr> = binder.bind_all(&apply.distribute_by, Place::From("DISTRIBUTE BY"))?;
        if let Some(at) = key.iter().position(|part| !part.is_portable()) {
            let what = "the clock or a function that runs outside";
            return Err(Place::From("DISTRIBUTE BY").refuse(what, apply.distribute_by[at].span));
        }

        let user_operator = UserOperator {
            name: operator.name.text.clone(),
            interface: operator.kind,
            code: operator.code.clone(),
            input: operator.input.clone(),
            output: operator.output.clone(),
            source: match (&source.rows, &source.alias) {
                (Rows::Stream(name), _) | (_, Some(name)) => name.text.clone(),
                _ => "input".into(),
            },
            target: apply.target.text.clone(),
        };
        let functions = declared
            .called_by(&mut CqlSelect { inputs: from.inputs.clone(), ..CqlSelect::default() });
        let written = Written { span, parallel: apply.parallel, state_name: None };
        let stage = self.add_stage(Stage { id, functions, ..Stage::default() }, written)?;
        let (input, columns) = (self.read_ports(&from, span)?[0], operator.output.clone());
        let apply = logical::Apply { operator: user_operator, values: select, distribute_by: key };
        let node = self.plan.apply(input, from.inputs[0].filter.clone(), apply, stage);
        let untimed = Some(format!("the rows of the operator `{name}` have no event time"));
        Ok(Results {
            node,
            spans: vec![span; columns.len()],
            columns,
            has_places: Vec::new(),
            untimed,
            time_columns: Vec::new(),
            keeps_late: false,
            span,
        })
    }
}
