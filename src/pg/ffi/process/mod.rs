//! What belongs to the backend as a whole: its memory, threads and settings.

#[cfg(target_os = "linux")]
pub mod allocator;
mod memory;
pub mod settings;
pub mod threads;

pub use self::memory::OwnedContext;
pub(super) use self::memory::run_in;
