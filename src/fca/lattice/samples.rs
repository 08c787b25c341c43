//! Raw draws of the coupled chain.

use super::Concept;
use crate::fca::chain::Chain;
use crate::fca::{Context, Matrix};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, random};

/// `count` concepts, each with the steps that it took. A larger count only adds to the list.
pub fn samples(
    matrix: Matrix,
    count: usize,
    seed: u64,
    control: &Control,
) -> Batches<(Concept, u64)> {
    const DRAWS_PER_TASK: usize = 16;
    const TASKS_AT_ONCE: usize = 256;
    let tasks = count.div_ceil(DRAWS_PER_TASK);
    let some_tasks =
        move |first: usize| Ok(Vec::from_iter(first..tasks.min(first + TASKS_AT_ONCE)));
    let tasks = Box::new((0..tasks).step_by(TASKS_AT_ONCE).map(some_tasks));
    let cost =
        DRAWS_PER_TASK * Context::bytes_for(matrix.context.objects(), matrix.context.attributes());
    let control = control.clone();
    batches::par_flat_map(tasks, cost, &control.clone(), move |task| {
        let context = &matrix.context;
        let (mut chain, mut rng) = (Chain::new(context), random::generator(seed, task as u64));
        let draw = |_| {
            let steps = chain.draw(&mut rng, &control)?;
            let (support, intent) =
                (context.extent(chain.intent()).count(), matrix.originals(chain.intent()));
            Ok((Concept { support, intent }, steps))
        };
        (0..DRAWS_PER_TASK.min(count - task * DRAWS_PER_TASK)).map(draw).collect()
    })
}
