//! The only code that talks to the server.
//!
//! Server errors arrive as panics, which pgrx unwinds and raises again, so guards are always
//! dropped. Our own errors are returned as [`errors::Report`] and raised by [`ffi::Call::enter`].

#![deny(unsafe_code)]

#[macro_use]
mod ffi;

mod context;
mod errors;
mod functions;
mod job;
mod planner;
mod progress;
mod queries;
mod related;
mod score;
mod source;
mod store;
mod value;
mod visibility;

pgrx::pg_module_magic!();

// For `cargo pgrx install`. The Makefile joins the same files.
pgrx::extension_sql_file!("../../sql/install/10_models.sql", name = "models", bootstrap);
pgrx::extension_sql_file!("../../sql/install/20_training.sql", name = "training");
pgrx::extension_sql_file!("../../sql/install/30_prediction.sql", name = "prediction");
pgrx::extension_sql_file!("../../sql/install/40_evaluation.sql", name = "evaluation");
pgrx::extension_sql_file!("../../sql/install/50_lifecycle.sql", name = "lifecycle");
pgrx::extension_sql_file!("../../sql/install/60_explanation.sql", name = "explanation");
pgrx::extension_sql_file!("../../sql/install/70_contexts.sql", name = "contexts");
pgrx::extension_sql_file!(
    "../../sql/install/75_aggregates.sql",
    name = "aggregates",
    requires = ["contexts"]
);
pgrx::extension_sql_file!(
    "../../sql/install/80_queries.sql",
    name = "queries",
    requires = ["contexts"]
);
pgrx::extension_sql_file!(
    "../../sql/install/90_learning.sql",
    name = "learning",
    requires = ["training", "contexts"]
);

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    pass_server_errors_quietly();
    crate::runtime::on_checkpoint(job::at_checkpoint);
    crate::runtime::parallel::forbid_global_pool();
    ffi::settings::define();
    ffi::packing::register(source::RowPacker::boxed);
    ffi::changes::watch();
    ffi::watch_transactions();
}

/// Where `RUST_BACKTRACE` is set, pgrx's hook takes a backtrace of every server error that unwinds
/// through us. That delays a cancel by up to a second, and ends up in the error's detail.
fn pass_server_errors_quietly() {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload().is::<pgrx::pg_sys::panic::CaughtError>() {
            hook(panic);
        }
    }));
}
