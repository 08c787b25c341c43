//! The published VKF method: keep the chain's draws that no counter-example contains.

mod abduction;
mod effort;
mod examples;
mod induction;
mod relevance;
mod scaling;
mod shortcut;
#[cfg(test)]
mod tests;

pub use examples::Examples;
pub use induction::{Induced, Induction, sample_size};
pub use scaling::chosen_context;
