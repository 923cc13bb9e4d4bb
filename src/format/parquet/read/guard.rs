//! Calling the `parquet` crate, which may panic at a damaged file.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::errors::{ParquetError, Result};

use crate::format::{Stop, is_damage};
use crate::value::printable;

thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, whose reader must not be used again if it fails. `damaged` words its error.
pub fn guarded<T>(
    work: impl FnOnce() -> Result<T>,
    damaged: impl FnOnce(&str) -> Stop,
) -> Result<T, Stop> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    let why = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ParquetError::External(error))) => match error.downcast::<io::Error>() {
            Ok(error) if !is_damage(&error) => return Err(Stop::Io(*error)),
            Ok(error) => error.to_string(),
            Err(error) => error.to_string(),
        },
        Ok(Err(ParquetError::General(why) | ParquetError::EOF(why))) => why,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it cannot be decoded".into(),
    };
    Err(damaged(&printable(why)))
}
