//! The seconds that the fcars crate takes to count the concepts of a context, and their number.
//!
//! Reads the context from standard input, a line of attribute numbers per object.

use std::time::Instant;

fn main() {
    let context = fcars::FormalContext::from_dat(std::io::stdin());
    let runs = [(); 2].map(|()| {
        let start = Instant::now();
        let count = context.num_concepts();
        (start.elapsed(), count)
    });
    let (time, count) = runs[0].min(runs[1]);
    println!("{} {count}", time.as_secs_f64());
}
