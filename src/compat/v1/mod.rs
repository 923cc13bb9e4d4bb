//! Version 1 of the descriptor and of checkpoints. `tests/released/1` has samples of both.
//!
//! The types here are what that version stored, and never change. Postcard goes by the places of
//! variants and fields, and JSON by their names.

mod blocks;
mod descriptor;
mod entries;
mod expr;
mod query;
mod shape;

pub use blocks::read_blocks;
pub use descriptor::read_plan;
pub use entries::Entries;
pub use shape::{direct_source, is_shaped_in_part, is_sink, read_state};

fn all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
