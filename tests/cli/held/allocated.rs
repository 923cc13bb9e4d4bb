//! Counts the memory that each thread of the tests holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static BYTES: Cell<isize> = const { Cell::new(0) });

/// What this thread has allocated, less what it has freed.
pub fn by_this_thread() -> isize {
    BYTES.get()
}

/// With glibc's header and rounding.
fn taken(layout: Layout) -> isize {
    (layout.size() + 8).next_multiple_of(16).max(32) as isize
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: each call is passed on as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + taken(layout));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - taken(layout));
        unsafe { System.dealloc(pointer, layout) }
    }
}
