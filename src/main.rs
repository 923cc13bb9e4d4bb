//! The `stormcql` command.

mod allocator;

use std::ffi::{c_int, c_void};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const OPENSSL_INIT_NO_ATEXIT: u64 = 0x0008_0000;

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

fn main() -> std::process::ExitCode {
    // Kafka's threads use OpenSSL, even without TLS, and may still be ending when the process does.
    // Its clean-up at exit would free their state a second time. Only its first call can stop that.
    // SAFETY: the settings may be null.
    unsafe { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, std::ptr::null()) };
    allocator::allow_huge_pages();
    stormcql::cli::main()
}
