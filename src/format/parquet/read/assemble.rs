//! Building a record's values from its leaves' definition and repetition levels.

use super::column::Leaf;
use super::plan::{Plan, Step};
use super::scalar::Stored;
use crate::format::misfit::shown;
use crate::format::{Dialect, overflow, too_long};
use crate::value::{Allowance, Entries, Needed, Value, json};

/// What a value counts towards `maxRecordSize`, unless it is text or bytes that are longer.
const VALUE_BYTES: usize = 4;

pub enum Fault {
    /// A value that rejects its record. `place` is such as `items[2].price`.
    Misfit { why: String, place: String },
    /// The levels of this leaf contradict the others'.
    Damaged(usize),
}

impl Fault {
    fn misfit(why: String) -> Fault {
        Fault::Misfit { why, place: String::new() }
    }

    #[cold]
    fn within(mut self, step: &str) -> Fault {
        if let Fault::Misfit { place, .. } = &mut self {
            place.insert_str(0, step);
        }
        self
    }
}

pub struct Assembler<'a> {
    leaves: &'a mut [Leaf],
    dialect: &'a Dialect,
    limit: usize,
    bytes: usize,
    allowance: Allowance,
}

impl<'a> Assembler<'a> {
    pub fn new(leaves: &'a mut [Leaf], dialect: &'a Dialect, limit: usize) -> Assembler<'a> {
        Assembler { leaves, dialect, limit, bytes: 0, allowance: Allowance::for_size(limit) }
    }

    /// Gives the record's size. After a misfit too, the leaves stand at the next record.
    pub fn record(&mut self, plans: &[(usize, Plan)], row: &mut [Value]) -> Result<usize, Fault> {
        self.leaves.iter_mut().for_each(Leaf::mark);
        let mut misfit = None;
        for (index, plan) in plans {
            match overflow::in_column(&plan.part, || self.value(plan)) {
                Ok(value) => row[*index] = value,
                Err(fault @ Fault::Damaged(_)) => return Err(fault),
                Err(fault) => {
                    misfit.get_or_insert(fault.within(&plan.part.name));
                    self.leaves[plan.leaves.clone()].iter_mut().for_each(Leaf::rewind);
                    self.pass(plan)?;
                }
            }
        }
        match self.leaves.iter().position(|leaf| leaf.repetition() != 0) {
            Some(leaf) => Err(Fault::Damaged(leaf)),
            None => misfit.map_or(Ok(self.bytes), Err),
        }
    }

    fn count(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        if self.bytes > self.limit { Err(Fault::misfit(too_long(self.limit))) } else { Ok(()) }
    }

    fn spend(&self, values: usize) -> Result<(), Fault> {
        self.allowance.spend(values).map_err(Fault::misfit)
    }

    /// Passes over one value.
    fn pass(&mut self, plan: &Plan) -> Result<(), Fault> {
        for at in plan.leaves.clone() {
            let leaf = &mut self.leaves[at];
            leaf.definition().ok_or(Fault::Damaged(at))?;
            leaf.advance();
            while leaf.repetition() > plan.levels.repeated {
                leaf.advance();
            }
        }
        Ok(())
    }

    fn value(&mut self, plan: &Plan) -> Result<Value, Fault> {
        self.count(VALUE_BYTES)?;
        let first = plan.leaves.start;
        let level = self.leaves[first].definition().ok_or(Fault::Damaged(first))?;
        let is_empty = level == plan.levels.defined;
        let passed = match &plan.step {
            _ if level < plan.levels.defined => Value::Null,
            Step::Pass => Value::Null,
            Step::Array(_) if is_empty => Value::array([]),
            Step::Map(_) if is_empty => Value::map([]),
            Step::Scalar(scalar) => {
                let stored = self.leaves[first].stored().ok_or(Fault::Damaged(first))?;
                if let Stored::Bytes(bytes) = stored {
                    self.bytes += bytes.len().saturating_sub(VALUE_BYTES);
                }
                if self.bytes > self.limit {
                    return Err(Fault::misfit(too_long(self.limit)));
                }
                let value = scalar.read(stored, &plan.part, self.dialect, &self.allowance);
                self.leaves[first].advance();
                return value.map_err(Fault::misfit);
            }
            Step::Row(fields) => return self.row(plan, fields),
            Step::Array(element) => return self.array(plan, element),
            Step::Map(entry) => return self.map(plan, entry),
            Step::Json(own) => {
                let mut text = Vec::new();
                json::write(&self.value(own)?, own.part.ty, self.dialect, &mut text);
                return Ok(Value::from(&*String::from_utf8_lossy(&text)));
            }
        };
        self.pass(plan).map(|()| passed)
    }

    fn row(&mut self, plan: &Plan, fields: &[(usize, Plan)]) -> Result<Value, Fault> {
        self.spend(plan.part.ty.parts().len())?;
        let mut values = vec![Value::Null; plan.part.ty.parts().len()];
        for (index, field) in fields {
            let value = self.value(field);
            values[*index] = value.map_err(|it| it.within(&format!(".{}", field.part.name)))?;
        }
        Ok(Value::Row(values.into()))
    }

    /// Whether the list has another element.
    fn goes_on(&self, list: &Plan) -> bool {
        self.leaves[list.leaves.start].repetition() > list.levels.repeated
    }

    fn array(&mut self, plan: &Plan, element: &Plan) -> Result<Value, Fault> {
        let mut values = Vec::new();
        while values.is_empty() || self.goes_on(plan) {
            let value = self.spend(1).and_then(|()| self.value(element));
            values.push(value.map_err(|it| it.within(&format!("[{}]", values.len() + 1)))?);
        }
        Ok(Value::Array(values.into()))
    }

    fn map(&mut self, plan: &Plan, [key, value]: &[Plan; 2]) -> Result<Value, Fault> {
        let (mut entries, leaf) = (Entries::new(&Needed::Yes), key.leaves.start);
        loop {
            self.spend(2)?;
            let place = self.leaves[leaf].place();
            let key = self.value(key).map_err(|fault| fault.within(".key"))?;
            let inserted = self.value(value).and_then(|value| {
                let is_same = |a: &usize, b: &usize| self.leaves[leaf].has_same_at(*a, *b);
                entries.insert((place, key.clone()), value, is_same).map_err(Fault::misfit)
            });
            let step = || format!("[{}]", shown(&key, &self.dialect.zone));
            inserted.map_err(|fault| fault.within(&step()))?;
            if !self.goes_on(plan) {
                return Ok(entries.finish());
            }
        }
    }
}
