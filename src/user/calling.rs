//! Lets an operator call user functions row by row, where no Call before it could make the calls.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use super::functions::Functions;
use crate::expr::external::{self, External};
use crate::operator::{Context, Operator, Waiting};
use crate::state::Tables;
use crate::value::{Block, Row, Value};

pub struct Calling {
    operator: Box<dyn Operator>,
    calls: Rc<RefCell<SingleCalls>>,
    /// No operator finishes after it, so it ends the functions' processes.
    is_last: bool,
}

/// An operator cannot drop a row halfway, so a call that throws gives NULL, and is reported afterwards.
struct SingleCalls {
    functions: Rc<RefCell<Functions>>,
    keys: Vec<String>,
    rejects: Vec<(String, Row)>,
    failure: Option<anyhow::Error>,
}

impl External for SingleCalls {
    fn call(&mut self, function: &str, args: Row) -> Value {
        let index = self.keys.iter().position(|key| key == function);
        let Some(index) = index.filter(|_| self.failure.is_none()) else { return Value::Null };
        match self.functions.borrow_mut().call(index, std::slice::from_ref(&args)) {
            Ok(mut outcomes) => match outcomes.remove(0) {
                Ok(result) => return result,
                Err(reason) => self.rejects.push((reason, args)),
            },
            Err(error) => self.failure = Some(error),
        }
        Value::Null
    }
}

impl Calling {
    pub fn new(
        operator: Box<dyn Operator>,
        functions: Rc<RefCell<Functions>>,
        is_last: bool,
    ) -> Calling {
        let keys = functions.borrow().keys();
        let calls = SingleCalls { functions, keys, rejects: Vec::new(), failure: None };
        Calling { operator, calls: Rc::new(calls.into()), is_last }
    }

    fn run(
        &mut self,
        cx: &mut Context,
        call: impl FnOnce(&mut dyn Operator, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let Calling { operator, calls, .. } = self;
        // A result that rests on a call that was never made must not get out.
        let check = || calls.borrow_mut().failure.take().map_or(Ok(()), Err);
        external::with(calls.clone(), || cx.checked(&check, |cx| call(operator.as_mut(), cx)))?;
        check()?;
        calls
            .borrow_mut()
            .rejects
            .drain(..)
            .try_for_each(|(reason, args)| cx.reject(&reason, &args))
    }

    /// For saving and restoring. A call that throws then was reported when its row came.
    fn run_quietly(&mut self, call: impl FnOnce(&mut dyn Operator) -> Result<()>) -> Result<()> {
        external::with(self.calls.clone(), || call(self.operator.as_mut()))?;
        let mut calls = self.calls.borrow_mut();
        calls.rejects.clear();
        calls.failure.take().map_or(Ok(()), Err)
    }
}

impl Operator for Calling {
    fn process(&mut self, input: usize, rows: Block, cx: &mut Context) -> Result<()> {
        self.run(cx, |it, cx| it.process(input, rows, cx))
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.run(cx, |it, cx| it.flush(cx))
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.run(cx, |it, cx| it.advance(cx))
    }

    fn loaded(&mut self, cx: &mut Context) -> Result<()> {
        self.run(cx, |it, cx| it.loaded(cx))
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.run(cx, |it, cx| it.finish(cx).and_then(|()| it.flush(cx)))?;
        if self.is_last {
            self.calls.borrow().functions.borrow_mut().stop();
        }
        Ok(())
    }

    fn waiting(&self) -> Waiting {
        self.operator.waiting()
    }

    fn state_bytes(&self) -> usize {
        self.operator.state_bytes()
    }

    fn disk_bytes(&self) -> u64 {
        self.operator.disk_bytes()
    }

    fn with_tables(&mut self, work: &mut dyn FnMut(Tables) -> Result<()>) -> Result<()> {
        self.run_quietly(|it| it.with_tables(work))
    }

    fn restored(&mut self) -> Result<()> {
        self.run_quietly(|it| it.restored())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.operator.dropped_all()
    }
}
