//! A plain GreConD on bit sets, with the engine's own derivation operators and vector instructions.
//!
//! Reads a line of attribute numbers per object. Prints its seconds, and the number of factors that
//! cover 90% and all of the crosses.

use std::time::Instant;

use vkf_pg::fca::{BitMatrix, BitSet, Context, bits};
use vkf_pg::runtime::{Control, simd};

fn main() {
    let number = |text: &str| text.parse::<usize>().expect("a number");
    let lines = std::io::stdin().lines().map(|line| line.expect("text"));
    let lists =
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split_whitespace().map(number))));
    let mut rows = BitMatrix::new(0, lists.iter().flatten().max().map_or(0, |last| last + 1));
    lists.into_iter().for_each(|list| rows.push(&BitSet::from_members(rows.width(), list)));
    let context = Context::from_rows(rows, &Control::unlimited()).expect("nothing cancels it");
    let runs = [(); 3].map(|()| {
        let start = Instant::now();
        let covered = factors(&context);
        (start.elapsed(), covered)
    });
    let (time, covered) = runs.into_iter().min().expect("there are runs");
    let most = 1 + covered.partition_point(|&it| 10 * it < 9 * covered[covered.len() - 1]);
    println!("{} {most} {}", time.as_secs_f64(), covered.len());
}

/// The crosses that are covered after each factor.
fn factors(context: &Context) -> Vec<usize> {
    let (mut open, mut covered) = (context.columns().clone(), Vec::new());
    loop {
        let (mut extent, mut intent, mut most) =
            (BitSet::full(context.objects()), BitSet::empty(context.attributes()), 0);
        loop {
            let (from, before) = (extent.clone(), most);
            for attribute in intent.complement().ones() {
                let mut objects = from.clone();
                bits::intersect(&mut objects, context.column(attribute));
                let shared = context.intent(&objects);
                let count = simd::dispatch(
                    #[inline(always)]
                    || {
                        let mut count = 0;
                        for attribute in shared.ones() {
                            count += bits::count_common(&objects, open.row(attribute));
                        }
                        count
                    },
                );
                if count > most {
                    (extent, intent, most) = (objects, shared, count);
                }
            }
            if most == before {
                break;
            }
        }
        if most == 0 {
            return covered;
        }
        intent.ones().for_each(|attribute| bits::subtract(open.row_mut(attribute), &extent));
        covered.push(covered.last().unwrap_or(&0) + most);
    }
}
