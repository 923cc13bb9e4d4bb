//! The Parquet schema that columns are written with.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type as Node, TypePtr};

use crate::code;
use crate::format::scales;
use crate::properties::Review;
use crate::value::{Column, Type};

/// The most digits that warehouses read. They fit 16 bytes.
pub const PRECISION: u32 = 38;
/// For a DECIMAL that declares none.
const SCALE: u32 = 18;

pub fn scale_of(column: &Column) -> u32 {
    column.scale.unwrap_or(SCALE)
}

/// A Parquet column has one scale for all its values.
pub fn check_decimals(review: &mut Review, columns: &[Column]) {
    for (name, scale) in scales::of(columns) {
        match scale {
            None => {
                let written = format!(
                    "DECIMAL({PRECISION}, {SCALE}), which rounds to {SCALE} places and rejects over {} \
                     digits before the point",
                    PRECISION - SCALE
                );
                scales::warn_of_none(review, &name, &written);
            }
            Some(scale) if scale > PRECISION => {
                let message = format!(
                    "`{name}` has {scale} places, but ParquetSerDe writes up to {PRECISION}"
                );
                review.error(code::PROPERTY_RANGE, "", message);
            }
            Some(_) => {}
        }
    }
}

pub fn schema(columns: &[Column]) -> Result<TypePtr> {
    Node::group_type_builder("schema").with_fields(optional(columns)?).build().map(Arc::new)
}

fn optional(columns: &[Column]) -> Result<Vec<TypePtr>> {
    columns.iter().map(|column| node(column, Repetition::OPTIONAL)).collect()
}

fn node(column: &Column, repetition: Repetition) -> Result<TypePtr> {
    let group = |name: &str, repetition, logical, fields| {
        let group = Node::group_type_builder(name).with_repetition(repetition);
        group.with_logical_type(logical).with_fields(fields).build().map(Arc::new)
    };
    let primitive = |physical, logical| {
        let builder = Node::primitive_type_builder(&column.name, physical);
        builder.with_repetition(repetition).with_logical_type(logical)
    };
    let leaf = match column.ty {
        Type::Row(fields) => return group(&column.name, repetition, None, optional(fields)?),
        Type::Array(element) => {
            let list = group("list", Repetition::REPEATED, None, optional(element)?)?;
            return group(&column.name, repetition, Some(LogicalType::List), vec![list]);
        }
        Type::Map([key, value]) => {
            let entry = vec![node(key, Repetition::REQUIRED)?, node(value, Repetition::OPTIONAL)?];
            let entries = group("key_value", Repetition::REPEATED, None, entry)?;
            return group(&column.name, repetition, Some(LogicalType::Map), vec![entries]);
        }
        Type::Null | Type::Int => primitive(Physical::INT32, None),
        Type::Long => primitive(Physical::INT64, None),
        Type::Float => primitive(Physical::FLOAT, None),
        Type::Double => primitive(Physical::DOUBLE, None),
        Type::Boolean => primitive(Physical::BOOLEAN, None),
        Type::String => primitive(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Bytes => primitive(Physical::BYTE_ARRAY, None),
        Type::Date => primitive(Physical::INT32, Some(LogicalType::Date)),
        Type::Time => primitive(Physical::INT32, Some(LogicalType::time(false, TimeUnit::MILLIS))),
        Type::Timestamp => primitive(
            Physical::INT64,
            Some(LogicalType::timestamp(!column.is_wall_clock(), TimeUnit::MILLIS)),
        ),
        Type::Decimal => {
            let precision = column.digits().map_or(PRECISION, |(precision, _)| precision);
            let (scale, precision) = (scale_of(column) as i32, precision as i32);
            primitive(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision)))
                .with_length(16)
                .with_precision(precision)
                .with_scale(scale)
        }
    };
    leaf.build().map(Arc::new)
}
