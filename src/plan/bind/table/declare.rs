//! CREATE TABLE: its columns, key, watermark and options.

use super::{EventTime, Field, Origin, Table};
use crate::code;
use crate::expr::{Expr, external};
use crate::plan::bind::expr::{Place, Typed, check_depth};
use crate::plan::bind::planner::Planner;
use crate::plan::bind::scope::{Relation, Scope};
use crate::plan::bind::stream::Schema;
use crate::plan::bind::types;
use crate::syntax::ast::{self, ColumnKind, CreateTable, ExprKind, Name, Property, WatermarkFor};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::{Column, Type, Value};

/// A table whose names are yet to be resolved, since LIKE may add to it.
pub struct Declaration {
    pub fields: Vec<Field>,
    pub watermark: Option<WatermarkFor>,
    pub key: Vec<Name>,
    pub partitioned_by: Vec<Name>,
    pub options: Vec<Property>,
}

impl Planner<'_> {
    /// `like` is the table that its LIKE names, and `selected` the columns of its AS SELECT, which
    /// go into the table by their names.
    pub fn create_table(
        &mut self,
        create: &CreateTable,
        like: Option<&Table>,
        selected: Option<&[Column]>,
    ) -> Result<Table> {
        let mut declaration = self.declaration(create, selected)?;
        if let Some((clause, base)) = create.like.as_ref().zip(like) {
            declaration.inherit(base, clause)?;
        }
        let Declaration { fields, watermark, key, partitioned_by, options } = declaration;
        if fields.is_empty() {
            let error = unsupported(create.name.span, format!("`{}` has no columns", create.name));
            return Err(error.help("list them after its name, or add LIKE or AS SELECT"));
        }
        types::check_width(fields.len(), create.name.span)?;
        let mut table = Table {
            name: create.name.clone(),
            key: Vec::new(),
            fields,
            event_time: None,
            partitioned_by: Vec::new(),
            options: Vec::new(),
        };
        options.into_iter().for_each(|option| table.set_option(option));
        self.bind_computed(&mut table)?;
        table.key = physical(&table, &key, "a PRIMARY KEY")?;
        table.partitioned_by = physical(&table, &partitioned_by, "PARTITIONED BY")?;
        table.event_time = watermark.map(|it| self.event_time(&table, it)).transpose()?;
        if table.option("rejects").is_some() {
            // The stream that it names can be read before the table is.
            self.scan_with(&table, String::new())?;
        }
        Ok(table)
    }

    fn declaration(
        &mut self,
        create: &CreateTable,
        selected: Option<&[Column]>,
    ) -> Result<Declaration> {
        types::check_unique(&Vec::from_iter(create.columns.iter().map(|it| it.name.clone())))?;
        let mut fields = Vec::new();
        for ast::TableColumn { name, kind } in &create.columns {
            let (column, origin) = match kind {
                ColumnKind::Physical { ty, not_null } => {
                    (self.declared_type(ty)?, Origin::Physical { not_null: *not_null })
                }
                ColumnKind::Metadata { ty, from, is_virtual } => {
                    let key = from.clone().unwrap_or_else(|| name.clone());
                    (self.declared_type(ty)?, Origin::Metadata { key, is_virtual: *is_virtual })
                }
                ColumnKind::Computed(written) => {
                    let value = Expr::Literal(Value::Null);
                    (Type::Null.into(), Origin::Computed { written: written.clone(), value })
                }
                ColumnKind::Selected => {
                    (selected_column(name, selected)?, Origin::Physical { not_null: false })
                }
            };
            fields.push(Field { name: name.clone(), column: column.named(&name.text), origin });
        }
        if let Some(selected) = selected {
            add_selected(create, selected, &mut fields)?;
        }
        let fill = |Property { key, value }: &Property| {
            let value = Name { text: self.configuration.fill(value)?, span: value.span };
            Ok(Property { key: key.clone(), value })
        };
        Ok(Declaration {
            fields,
            watermark: create.watermark.clone(),
            key: create.primary_key.clone(),
            partitioned_by: create.partitioned_by.clone(),
            options: create.options.iter().map(fill).collect::<Result<_>>()?,
        })
    }

    fn declared_type(&mut self, ty: &ast::TypeName) -> Result<Column> {
        types::warn_of_precision(ty, self.remarks);
        types::resolve(ty, self.script.user.dialect)
    }

    fn bind_computed(&mut self, table: &mut Table) -> Result<()> {
        let fields = &table.fields;
        let read = Vec::from_iter((0..fields.len()).filter(|place| !fields[*place].is_computed()));
        let scope = scope_of(table, read.iter().map(|it| fields[*it].column.clone()).collect());
        for place in 0..table.fields.len() {
            let Origin::Computed { written, .. } = &table.fields[place].origin else { continue };
            let bound = self.binder(&scope).typed(written, Place::From("a computed column"));
            let Typed { expr, column } = bound.map_err(|error| explain(error, written, table))?;
            if column.ty == Type::Null {
                let error = unsupported(written.span, "this column has no type");
                return Err(error.help("write CAST(NULL AS …)"));
            }
            check_depth(expr.depth(), written.span)?;
            let (written, value) = (written.clone(), expr.renumbered(|column| read[column]));
            let field = &mut table.fields[place];
            field.column = column.named(&field.name.text);
            field.origin = Origin::Computed { written, value };
        }
        Ok(())
    }

    fn event_time(&mut self, table: &Table, written: WatermarkFor) -> Result<EventTime> {
        let WatermarkFor { column: name, value, .. } = &written;
        let field = table.find(name)?;
        let Field { column, origin, .. } = &table.fields[field];
        let fault = |span, message: &str| Diagnostic::error(code::WINDOW, span, message);
        if column.ty != Type::Timestamp {
            let message =
                format!("a WATERMARK needs a TIMESTAMP or TIMESTAMP_LTZ, not {}", column.ty);
            let help = format!("compute one, such as `event_time AS TO_TIMESTAMP_LTZ({name}, 3)`");
            return Err(fault(name.span, &message).help(help));
        } else if let Origin::Computed { value, .. } = origin {
            if external::has_call(value) {
                let message = "a WATERMARK's column cannot use a Java or PROCESS function";
                return Err(fault(name.span, message).help("compute it with built-in functions"));
            } else if matches!(value, Expr::Call { function, .. } if function == "proctime") {
                let help =
                    "remove the WATERMARK: windows and joins can go by this column without one";
                return Err(fault(name.span, "processing time has no WATERMARK").help(help));
            }
        }
        let remedy = format!(
            "write WATERMARK FOR {name} AS {name} - INTERVAL '5' SECOND, with the delay that its rows may have"
        );
        if matches!(&value.kind, ExprKind::Call(call) if call.name.key() == "source_watermark") {
            return Err(fault(value.span, "no connector has a watermark of its own").help(remedy));
        }
        let scope = scope_of(table, table.columns());
        let bound = self.binder(&scope).bind(value, Place::From("a WATERMARK"))?;
        match delay(&bound, field) {
            Some(delay @ 0..) => Ok(EventTime { written, field, delay }),
            Some(_) => {
                Err(fault(value.span, "a watermark cannot be ahead of its column").help(remedy))
            }
            None => {
                let message = "a watermark is its column, less a fixed interval";
                Err(fault(value.span, message).help(remedy))
            }
        }
    }
}

/// How far a watermark is behind its column, if by a fixed time.
fn delay(watermark: &Expr, column: usize) -> Option<i64> {
    match watermark {
        Expr::Column(place, _) => (*place == column).then_some(0),
        Expr::Call { function, args, .. } if function == "add_interval" => match &args[..] {
            [time, Expr::Literal(Value::Long(millis))] => delay(time, column)?.checked_sub(*millis),
            _ => None,
        },
        _ => None,
    }
}

fn scope_of(table: &Table, columns: Vec<Column>) -> Scope {
    let (stream, schema) = (Some(table.name.key()), Schema::new(columns).into());
    Scope::of(&Relation { alias: None, stream, schema, offset: 0 })
}

/// Says so, if the column that was not found is a computed one.
fn explain(error: Diagnostic, written: &ast::Expr, table: &Table) -> Diagnostic {
    let mut pending = vec![written];
    while let Some(expr) = pending.pop() {
        if let ExprKind::Column(None, name) = &expr.kind
            && error.span == Some(name.span)
            && table.find(name).is_ok_and(|place| table.fields[place].is_computed())
        {
            let message =
                format!("`{name}` is computed, so another computed column cannot read it");
            return Diagnostic { message, ..error }.help("repeat its expression here");
        }
        pending.extend(expr.kind.children());
    }
    error
}

/// The places of the columns that a clause names.
fn physical(table: &Table, names: &[Name], clause: &str) -> Result<Vec<usize>> {
    types::check_unique(names)?;
    let place = |name: &Name| match table.find(name)? {
        place if table.fields[place].is_physical() => Ok(place),
        _ => Err(unsupported(
            name.span,
            format!("{clause} cannot have a computed or METADATA column"),
        )),
    };
    names.iter().map(place).collect()
}

fn selected_column(name: &Name, selected: Option<&[Column]>) -> Result<Column> {
    let fault = |message| Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message);
    let columns = selected.ok_or_else(|| fault(format!("the column `{name}` needs a type")))?;
    let found = columns.iter().find(|column| column.name.to_lowercase() == name.key());
    found.cloned().ok_or_else(|| {
        fault(format!("the SELECT gives no column `{name}`"))
            .suggest(&name.text, columns.iter().map(|column| &*column.name))
    })
}

/// The SELECT's columns follow those that only the table declares. One that both have takes the
/// table's type and the SELECT's place, unless the table lists bare names, which give the order.
fn add_selected(create: &CreateTable, selected: &[Column], fields: &mut Vec<Field>) -> Result<()> {
    let span = create.name.span;
    let names = Vec::from_iter(selected.iter().map(|it| Name { text: it.name.clone(), span }));
    types::check_unique(&names)
        .map_err(|it| it.help("give each column of the SELECT its own name, with AS"))?;
    let is_ordered = create.columns.iter().any(|it| matches!(it.kind, ColumnKind::Selected));
    for (name, column) in names.into_iter().zip(selected) {
        match fields.iter().position(|field| field.name.key() == name.key()) {
            Some(place) if !fields[place].is_written() => {
                let message =
                    format!("the SELECT gives `{name}`, so it cannot be computed or VIRTUAL");
                return Err(unsupported(fields[place].name.span, message));
            }
            Some(_) if is_ordered => {}
            Some(place) => fields[place..].rotate_left(1),
            None if column.ty == Type::Null => {
                let error = unsupported(span, format!("the SELECT's column `{name}` has no type"));
                return Err(error.help("write CAST(NULL AS …)"));
            }
            None => {
                let origin = Origin::Physical { not_null: false };
                fields.push(Field { name, column: column.clone(), origin });
            }
        }
    }
    Ok(())
}
