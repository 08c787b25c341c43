//! Interruption of code that has no [`super::Control`], or that runs on the server's own thread.

use std::sync::OnceLock;

static HANDLER: OnceLock<fn()> = OnceLock::new();

/// Sets what every [`checkpoint`] calls, on whatever thread it is.
pub fn on_checkpoint(handler: fn()) {
    HANDLER.get_or_init(|| handler);
}

/// Unwinds if the work has been cancelled. It is cheap enough for each string of a long pass.
#[inline]
pub fn checkpoint() {
    if let Some(handler) = HANDLER.get() {
        handler();
    }
}
