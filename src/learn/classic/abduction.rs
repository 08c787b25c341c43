//! Abduction: a hypothesis for each example that has none.
//!
//! The search starts from all the objects. It keeps asking for one more of the example's
//! attributes: the one that best excludes counter-examples and keeps other examples. The hypothesis
//! is what the remaining examples share. Examples that would ask for the same attributes take those
//! steps together.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::fca::{BitMatrix, BitSet, Context, bits};
use crate::runtime::{Control, Reservation, Result, simd};
use crate::task::Limits;

/// Once fewer than one in this many of a part's objects are left, they get a part of their own.
const SHRINKAGE: usize = 4;

pub(super) struct Abduction<'a> {
    pub context: &'a Context,
    pub examples: &'a BitSet,
    pub counter_examples: &'a BitSet,
    pub limits: Limits,
}

/// Some objects of the context, numbered anew so that their sets are short.
struct Part {
    objects: Vec<usize>,
    columns: BitMatrix,
    _memory: Reservation,
}

/// The examples, or the counter-examples, that have all the attributes asked for so far.
#[derive(Clone)]
struct Side {
    part: Rc<Part>,
    left: BitSet,
    count: usize,
}

struct Step {
    sides: [Side; 2],
    /// The examples that have reached this step, and have yet to go on.
    waiting: Vec<usize>,
    /// The attributes that the waiting examples may ask for next, the best one last.
    options: Vec<usize>,
    _memory: Reservation,
}

impl Side {
    fn of(context: &Context, objects: Vec<usize>, control: &Control) -> Result<Self> {
        let count = objects.len();
        let mut memory = control.reserve(Context::bytes_for(count, context.attributes()))?;
        memory.grow_by::<usize>(count)?;
        let columns = context.rows().select(objects.iter().copied()).transposed(control)?;
        Ok(Self {
            part: Rc::new(Part { objects, columns, _memory: memory }),
            left: BitSet::full(count),
            count,
        })
    }

    #[inline(always)]
    fn count_with(&self, attribute: usize) -> usize {
        bits::count_common(&self.left, self.part.columns.row(attribute))
    }

    fn with(&self, attribute: usize, context: &Context, control: &Control) -> Result<Self> {
        let mut side = Self { count: self.count_with(attribute), ..self.clone() };
        bits::intersect(&mut side.left, self.part.columns.row(attribute));
        if side.left.len() > SHRINKAGE && SHRINKAGE * side.count < side.left.universe() {
            return Self::of(
                context,
                side.left.ones().map(|it| self.part.objects[it]).collect(),
                control,
            );
        }
        Ok(side)
    }
}

impl Abduction<'_> {
    /// Intents that explain the `unexplained` examples, each with its support. With a `min_support`
    /// of 1, every example that can be explained is explained, unless `is_late` ends the search.
    pub fn run(
        &self,
        mut unexplained: BitSet,
        is_late: &dyn Fn() -> bool,
        control: &Control,
    ) -> Result<Vec<(BitSet, usize)>> {
        let Self { context, limits, .. } = *self;
        let (mut found, mut memory, mut waiting) = (Vec::new(), control.reserve(0)?, Vec::new());
        for example in unexplained.ones() {
            control.check()?;
            if self.is_consistent(context.row(example)) {
                memory.push(&mut waiting, example)?;
            }
        }
        let wanted = unexplained.clone();
        let side = |objects: &BitSet| Side::of(context, objects.ones().collect(), control);
        let sides = [side(self.examples)?, side(self.counter_examples)?];
        let (mut steps, mut asked) = (vec![self.step(sides, waiting, control)?], Vec::new());
        while let Some(step) = steps.last_mut().filter(|_| !is_late()) {
            control.check()?;
            step.waiting.retain(|&it| unexplained.has(it));
            let [examples, counter_examples] = &step.sides;
            let is_done = counter_examples.count <= limits.max_counter_examples;
            if is_done && !step.waiting.is_empty() && examples.count >= limits.min_support {
                let extent = self.widest_extent(&asked);
                bits::subtract(&mut unexplained, &extent);
                memory.grow_by::<u64>(bits::words_for(context.attributes()))?;
                memory.push(&mut found, (context.intent(&extent), extent.count()))?;
            }
            let is_wanted = |attribute: &usize| {
                step.waiting.iter().any(|&it| bits::contains(context.column(*attribute), it))
            };
            let Some(place) = step.options.iter().rposition(is_wanted) else {
                steps.pop();
                asked.pop();
                continue;
            };
            let attribute = step.options[place];
            step.options.truncate(place);
            let going = step
                .waiting
                .extract_if(.., |it| bits::contains(context.column(attribute), *it))
                .collect();
            let sides = [
                examples.with(attribute, context, control)?,
                counter_examples.with(attribute, context, control)?,
            ];
            steps.push(self.step(sides, going, control)?);
            asked.push(attribute);
        }
        self.without_needless(found, &wanted, control)
    }

    /// Drops an intent if intents of more support explain all the `wanted` examples that it
    /// explains.
    fn without_needless(
        &self,
        mut found: Vec<(BitSet, usize)>,
        wanted: &BitSet,
        control: &Control,
    ) -> Result<Vec<(BitSet, usize)>> {
        found.sort_by_key(|&(_, support)| Reverse(support));
        let (mut left, mut kept) = (wanted.clone(), Vec::new());
        for (intent, support) in found {
            control.check()?;
            let mut explained = left.clone();
            self.context.narrow(&mut explained, 0, &intent);
            if !bits::is_empty(&explained) {
                bits::subtract(&mut left, &explained);
                kept.push((intent, support));
            }
        }
        Ok(kept)
    }

    fn is_consistent(&self, attributes: &[u64]) -> bool {
        !self.context.extent_exceeds(
            attributes,
            self.counter_examples,
            self.limits.max_counter_examples,
        )
    }

    /// Ranks the attributes by how far they raise the share of examples, as Quinlan's FOIL does, but
    /// weighed by only the square root of the examples that stay.
    fn step(&self, sides: [Side; 2], waiting: Vec<usize>, control: &Control) -> Result<Step> {
        let ([examples, counter_examples], context) = (&sides, self.context);
        let mut memory = control.reserve_for::<u64>(
            waiting.len() + examples.left.len() + counter_examples.left.len(),
        )?;
        let mut offered = BitSet::empty(context.attributes());
        if counter_examples.count > self.limits.max_counter_examples {
            waiting.iter().for_each(|&example| bits::unite(&mut offered, context.row(example)));
        }
        let mut gains = memory.list(offered.count())?;
        let before = examples.count as f32 / (examples.count + counter_examples.count) as f32;
        simd::dispatch(
            #[inline(always)]
            || {
                for attribute in offered.ones() {
                    control.check()?;
                    let against = counter_examples.count_with(attribute);
                    let support = if against < counter_examples.count {
                        examples.count_with(attribute)
                    } else {
                        0
                    };
                    if support >= self.limits.min_support {
                        let share = support as f32 / (support + against) as f32;
                        gains.push((
                            (support as f32).sqrt() * libm::logf(share / before),
                            Reverse(attribute),
                        ));
                    }
                }
                Result::Ok(())
            },
        )?;
        gains.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let options = gains.into_iter().map(|(_, Reverse(attribute))| attribute).collect();
        Ok(Step { sides, waiting, options, _memory: memory })
    }

    /// The examples that have the `asked` attributes, after dropping each attribute that the others
    /// make needless.
    fn widest_extent(&self, asked: &[usize]) -> BitSet {
        let mut premise = BitSet::from_members(self.context.attributes(), asked.iter().copied());
        for &attribute in asked {
            premise.remove(attribute);
            if !self.is_consistent(&premise) {
                premise.insert(attribute);
            }
        }
        let mut extent = self.context.extent(&premise);
        bits::intersect(&mut extent, self.examples);
        extent
    }
}
