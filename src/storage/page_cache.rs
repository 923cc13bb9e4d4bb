//! Advice to Linux on the pages of a file that is being written. It changes only the speed, so
//! other systems go without, and nothing fails if it is refused.

use std::fs::File;
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;

/// Has the disk start on what has been written, so that less is left for a sync to wait for.
pub fn start_writing(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the file is open. Without a flag to wait, errors are left for the sync to report.
    unsafe {
        libc::sync_file_range(_file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE)
    };
}

/// Frees the pages of a file that has been synced.
pub fn release(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the file is open.
    unsafe {
        libc::posix_fadvise(_file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED)
    };
}
