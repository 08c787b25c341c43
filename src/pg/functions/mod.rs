//! The SQL functions, one thin file per group. `sql/install` declares them.

mod evaluate;
mod inspect;
mod predict;
mod retrain;
mod scorer;
mod train;
mod versions;
