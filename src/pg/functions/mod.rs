//! The SQL functions, one thin file per group. `sql/install` declares them.

mod compare;
mod drift;
mod effects;
mod evaluate;
mod explain;
mod findings;
mod inspect;
mod interval;
mod metrics;
mod options;
mod predict;
mod related;
mod remembered;
mod report;
mod request;
mod retrain;
mod scorer;
mod segments;
mod train;
mod train_context;
mod versions;
