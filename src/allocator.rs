//! Where the program's memory comes from.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

/// From this size on, a block is the system's.
const LARGE: usize = 512 << 10;
/// From this size on, it is worth huge pages.
const HUGE: usize = 4 << 20;

/// mimalloc is quicker for strings and rows. But the system grows a large table without copying it,
/// which would keep rows waiting and need twice the room.
pub struct Allocator;

/// With huge pages for small blocks, an idle task would take 40 MB instead of 25. mimalloc does
/// without them by turning them off for the process. This undoes that where they must be asked for.
pub fn allow_huge_pages() {
    #[cfg(target_os = "linux")]
    if std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|modes| modes.contains("[madvise]"))
    {
        // SAFETY: this touches no memory.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 0_usize, 0_usize, 0_usize, 0_usize) };
    }
}

/// Tables of state are read all over, and with small pages much of that goes on finding the page.
fn with_huge_pages(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= HUGE && !block.is_null() {
        // SAFETY: the block is the system's, and advice changes none of its bytes. It covers the
        // block's whole mapping, since one that has been split can no longer be moved.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let length = before + libc::malloc_usable_size(block.cast());
            libc::madvise(block.wrapping_sub(before).cast(), length, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: a block's size says which of two sound allocators has it.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            ..LARGE => unsafe { MiMalloc.alloc(layout) },
            size => with_huge_pages(unsafe { System.alloc(layout) }, size),
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            ..LARGE => unsafe { MiMalloc.alloc_zeroed(layout) },
            size => with_huge_pages(unsafe { System.alloc_zeroed(layout) }, size),
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match layout.size() {
            ..LARGE => unsafe { MiMalloc.dealloc(block, layout) },
            _ => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.size().max(size) < LARGE {
            return unsafe { MiMalloc.realloc(block, layout, size) };
        } else if layout.size().min(size) >= LARGE {
            return with_huge_pages(unsafe { System.realloc(block, layout, size) }, size);
        }
        // SAFETY: the caller vouches for the new layout, and the blocks are distinct.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
