//! The published VKF method: keep the chain's draws that no counter-example contains.

mod abduction;
mod examples;
mod induction;
#[cfg(test)]
mod tests;

pub use examples::Examples;
pub use induction::{Induced, Induction, sample_size};
