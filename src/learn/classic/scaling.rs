//! Chooses the context that `classic` and `jsm` learn from.
//!
//! A hypothesis is all that its examples share. With many attributes it is a tiny box around a few
//! rows, which no new row meets. With too few, examples equal counter-examples. So the cuts and labels
//! are ranked by what they tell, and held-out rows choose how many stay.

use super::abduction::Abduction;
use super::relevance::{Levels, NULL, Question, ranked_questions};
use crate::fca::{BitSet, Context};
use crate::model::{Ballot, Method, Undecided};
use crate::runtime::{Control, Reservation, parallel};
use crate::scale::{Axis, Feature, Scale, Variable, Variables};
use crate::table::{Cells, Scaling};
use crate::task::{Result, Task};

/// The levels of a column whose scale `interval` the user has named.
const GIVEN_BINS: usize = 64;
/// The rows from which the cuts are ranked. They are the first rows, which are a uniform sample.
const MOST_ROWS: usize = 30_000;
/// The rows on which the degrees are compared.
const MOST_TRIED_ROWS: usize = 12_000;
/// Up to this many questions are always tried. Beyond that, their number doubles until doubling has
/// failed twice.
const CHEAP_QUESTIONS: usize = 32;
/// `jsm` finds all minimal hypotheses. If it takes more than this many to explain the rows at all,
/// their number explodes with the questions, so `jsm` gets at most `NOISY_QUESTIONS`.
const NOISY_HYPOTHESES: usize = 200;
const NOISY_QUESTIONS: usize = 16;
/// Two degrees do equally well if their hits differ by at most one in this many held-out rows.
const ROWS_PER_SLIP: usize = 400;
const FOLDS: usize = 5;
/// Folds are held out until this many rows have been tested.
const ENOUGH_TESTED: usize = 1000;
/// A table with fewer rows cannot hold any out, and keeps every question that tells two rows apart.
const LEAST_ROWS: usize = 30;

/// How fine a scale is.
#[derive(Clone, Copy)]
struct Degree {
    /// How many of the ranked questions the scale keeps.
    questions: usize,
    /// Whether each column of labels that tells anything has an attribute for each label, as in the
    /// published method. If not, there is one for and one against each label that a question names.
    has_all_labels: bool,
    /// Whether every row that was learned from could be explained.
    explains_all: bool,
}

struct Trial {
    /// The tested rows that got their class.
    hits: usize,
    explains_all: bool,
    hypotheses: usize,
}

/// A table's variables: those with a scale of their own, and those that questions may ask about.
struct Choice<'a, 't> {
    task: &'a Task<'t>,
    variables: &'a Variables<'t>,
    given: Vec<Feature>,
    /// The variables that questions may ask about, each with its finest axis. `levels` has their
    /// rows' levels at the same index.
    open: Vec<(&'a Variable<'t>, Axis)>,
    levels: Vec<Levels>,
    /// The places in `open` of the columns of labels that tell something by themselves.
    telling: Vec<usize>,
    _memory: Reservation,
}

/// The reservation covers the context.
pub fn chosen_context(task: &Task, control: &Control) -> Result<(Scale, Context, Reservation)> {
    let variables = Variables::by_name(task.table, control)?;
    let choice = Choice::new(task, &variables, control)?;
    let rows = task.table.rows.min(MOST_ROWS);
    let all = || choice.questions((0..rows as u32).collect(), control);
    let (questions, degree) =
        rayon::join(all, || choice.best_degree(rows.min(MOST_TRIED_ROWS), control));
    let (questions, mut degree) = (questions?, degree?);
    loop {
        let chosen = choice.context(&questions, degree, control)?;
        if degree.questions >= questions.len()
            || choice.is_fine_enough(&chosen.1, degree, control)?
        {
            return Ok(chosen);
        }
        degree.questions += 1 + degree.questions / 4;
    }
}

impl<'a, 't> Choice<'a, 't> {
    fn new(task: &'a Task<'t>, variables: &'a Variables<'t>, control: &Control) -> Result<Self> {
        let (rows, mut memory) = (task.table.rows, control.reserve(0)?);
        let (mut given, mut open, mut levels) = (Vec::new(), Vec::new(), Vec::new());
        for variable in &variables.list {
            control.check()?;
            let _sorting =
                control.reserve(2 * variable.cells.bytes() + variable.bytes_in_full(rows))?;
            let is_named = task.scaled.contains(&variable.column)
                && matches!(variable.spec.scaling, Scaling::Nominal | Scaling::Interval);
            // Sets keep all their items. An item says nothing of the rows that lack it, so items
            // cannot make a hypothesis too narrow.
            if is_named
                || variable.has_fixed_axis()
                || matches!(*variable.cells, Cells::Sets { .. })
            {
                given.push(variable.feature(variable.plain_axis(GIVEN_BINS, control)?, false));
                continue;
            }
            let axis = finest_axis(variable, control)?;
            let (feature, mut of_row) =
                (variable.feature(axis, false), memory.list(rows.min(MOST_ROWS))?);
            feature.for_each_level(&variable.in_full(rows).cells, |row, level| {
                if row < MOST_ROWS {
                    of_row.push(if level == feature.null_level() { NULL } else { level as u8 });
                }
            });
            let (is_ordered, count) = (feature.axis.is_ordered(), feature.other_level() as usize);
            memory.grow_by::<String>(count)?;
            // No question names the commonest label, so that a label that training never met counts
            // as the commonest and not as a rare one.
            let mut nameable = BitSet::from_members(256, 0..count);
            let mut rows_at = [0; 256];
            of_row.iter().for_each(|&level| rows_at[usize::from(level)] += 1);
            (0..count)
                .rev()
                .max_by_key(|&level| rows_at[level])
                .inspect(|&commonest| nameable.remove(commonest));
            levels.push(Levels { of_row, is_ordered, nameable });
            open.push((variable, feature.axis));
        }
        let is_telling = |&place: &usize| {
            control.check().is_ok()
                && !levels[place].is_ordered
                && levels[place].is_telling(&task.labels)
        };
        let telling = (0..levels.len()).filter(is_telling).collect();
        Ok(Self { task, variables, given, open, levels, telling, _memory: memory })
    }

    fn questions(&self, rows: Vec<u32>, control: &Control) -> Result<Vec<Question>> {
        let Task { labels, classes, positive, .. } = self.task;
        let Some(positive) = *positive else {
            return Ok(ranked_questions(&self.levels, (labels, classes.len()), rows, control)?);
        };
        let labels = Vec::from_iter(labels.iter().map(|&it| u32::from(it as usize == positive)));
        Ok(ranked_questions(&self.levels, (&labels, 2), rows, control)?)
    }

    fn scale(&self, ranked: &[Question], degree: Degree) -> Result<Scale> {
        let (mut features, mut questions) =
            (self.given.clone(), ranked[..degree.questions.min(ranked.len())].to_vec());
        if degree.has_all_labels {
            questions
                .extend(self.telling.iter().map(|&variable| Question { variable, level: NULL }));
        }
        questions.sort_unstable();
        for own in questions.chunk_by(|a, b| a.variable == b.variable) {
            let (variable, finest) = &self.open[own[0].variable];
            let levels = own.iter().map(|it| it.level).filter(|&it| it != NULL).map(usize::from);

            features.push(match finest {
                Axis::Interval(cuts) => {
                    variable.feature(Axis::Interval(levels.map(|it| cuts[it - 1]).collect()), false)
                }
                _ if degree.has_all_labels => variable.feature(finest.clone(), false),
                // To refuse new labels, a feature must know all the others.
                _ if variable.spec.new_labels.are_refused() => {
                    variable.feature(finest.clone(), true)
                }
                _ => {
                    let labels = levels.map(|it| finest.labels_at(it as u32)[0].clone());
                    variable.feature(Axis::Nominal(labels.collect()), true)
                }
            });
        }
        features.sort_by(|a, b| self.variables.place_of(a).cmp(&self.variables.place_of(b)));
        Ok(Scale::new(self.task.table.specs(), features)?)
    }

    fn context(
        &self,
        ranked: &[Question],
        degree: Degree,
        control: &Control,
    ) -> Result<(Scale, Context, Reservation)> {
        let scale = self.scale(ranked, degree)?;
        let memory =
            control.reserve(Context::bytes_for(self.variables.rows, scale.attributes().len()))?;
        let context = Context::from_columns(scale.extents(self.variables, control)?, control)?;
        Ok((scale, context, memory))
    }

    /// Whether each class has an example that can be explained. If the trials explained all their
    /// examples, all examples must be explicable.
    fn is_fine_enough(&self, context: &Context, degree: Degree, control: &Control) -> Result<bool> {
        let (labels, most) = (&self.task.labels, self.task.limits(0).max_counter_examples);
        for class in self.task.learned_classes() {
            let members = BitSet::from_members(
                labels.len(),
                (0..labels.len()).filter(|&row| labels[row] as usize == class),
            );
            let others = members.complement();
            let mut explicable = members
                .ones()
                .take_while(|_| control.check().is_ok())
                .map(|row| !context.extent_exceeds(context.row(row), &others, most));
            if !(if degree.explains_all {
                explicable.all(|it| it)
            } else {
                explicable.any(|it| it)
            }) {
                return Ok(false);
            }
        }
        Ok(control.check().map(|()| true)?)
    }

    /// The degree at which most held-out rows get their class. Of two that do alike, the finer wins.
    fn best_degree(&self, rows: usize, control: &Control) -> Result<Degree> {
        let finest = Degree { questions: usize::MAX, has_all_labels: true, explains_all: true };
        if rows < LEAST_ROWS || self.open.is_empty() {
            return Ok(finest);
        }

        let fold =
            |row: usize| self.task.deal.as_ref().map_or(row % FOLDS, |it| it.fold(row, FOLDS));
        let folds = ENOUGH_TESTED.div_ceil(rows / FOLDS).min(FOLDS);
        let trials = parallel::map(0..folds, |held_out| {
            let (tested, fitted): (Vec<_>, Vec<_>) =
                (0..rows as u32).partition(|&row| fold(row as usize) == held_out);
            Result::Ok((self.questions(fitted.clone(), control)?, fitted, tested))
        })?;
        let most = trials.iter().map(|it| it.0.len()).max().unwrap_or(0);
        let (mut best, slack) =
            ((0, finest), trials.iter().map(|it| it.2.len()).sum::<usize>() / ROWS_PER_SLIP);
        let mut offer = |questions: usize, has_all_labels: bool| {
            let mut degree = Degree {
                questions: if questions >= most { usize::MAX } else { questions },
                has_all_labels,
                ..finest
            };
            let outcomes = parallel::map(trials.iter(), |(ranked, fitted, tested)| {
                self.try_out(&self.context(ranked, degree, control)?, fitted, tested, control)
            })?;
            let is_noisy = outcomes.iter().any(|it| it.hypotheses > NOISY_HYPOTHESES);
            if self.task.options.method == Method::Jsm && is_noisy && questions > NOISY_QUESTIONS {
                return Ok(false);
            }
            let hits = outcomes.iter().map(|it| it.hits).sum();
            degree.explains_all = outcomes.iter().all(|it| it.explains_all);
            best = if hits + slack >= best.0 { (best.0.max(hits), degree) } else { best };
            Result::Ok(best.1.questions == degree.questions)
        };
        let (mut count, mut chosen, mut misses) = (if self.given.is_empty() { 2 } else { 0 }, 0, 0);
        while (misses < 2 || count <= CHEAP_QUESTIONS) && !self.task.is_late() {
            (chosen, misses) = if offer(count, false)? { (count, 0) } else { (chosen, misses + 1) };
            if count >= most {
                break;
            }
            count = (2 * count).max(2);
        }
        if self.open.iter().any(|(_, axis)| !axis.is_ordered()) && !self.task.is_late() {
            offer(chosen, true)?;
            if chosen < most && most <= 2 * CHEAP_QUESTIONS {
                offer(most, true)?;
            }
        }
        Ok(best.1)
    }

    /// Tests the hypotheses that abduction alone finds in the `fitted` rows.
    fn try_out(
        &self,
        (scale, context, _): &(Scale, Context, Reservation),
        fitted: &[u32],
        tested: &[u32],
        control: &Control,
    ) -> Result<Trial> {
        let task = self.task;
        let explain = |class: usize| {
            let is_member = |&row: &usize| task.labels[row] as usize == class;
            let sides: (Vec<_>, Vec<_>) =
                fitted.iter().map(|&row| row as usize).partition(is_member);
            let [examples, counter_examples] =
                &[sides.0, sides.1].map(|it| BitSet::from_members(context.objects(), it));
            let abduction =
                Abduction { context, examples, counter_examples, limits: task.limits(0) };
            abduction.run(examples.clone(), &|| task.is_late(), control)
        };
        let (mut ballot, mut hypotheses) = (Ballot::new(&task.classes, scale), 0);
        for (class, found) in
            task.learned_classes().zip(parallel::map(task.learned_classes(), explain)?)
        {
            hypotheses += found.len();
            found.iter().for_each(|(intent, support)| ballot.add(class, intent, *support as u64));
        }
        let is_hit = |&&row: &&u32| {
            let verdict = ballot.count(context.row(row as usize));
            let is_decided = task.options.undecided == Some(Undecided::Vote)
                || verdict.has_fired && verdict.is_unanimous;
            match task.positive {
                Some(positive) => {
                    verdict.has_fired == (task.labels[row as usize] as usize == positive)
                }
                None => is_decided && verdict.class == task.labels[row as usize] as usize,
            }
        };
        let is_explained = |&row: &u32| {
            !task.learned_classes().contains(&(task.labels[row as usize] as usize))
                || ballot.count(context.row(row as usize)).has_fired
        };
        Ok(Trial {
            hits: tested.iter().take(2 * ENOUGH_TESTED).filter(is_hit).count(),
            explains_all: fitted.iter().all(is_explained),
            hypotheses,
        })
    }
}

/// The commonest labels, or round cuts between all values or between equal shares of the rows.
fn finest_axis(variable: &Variable, control: &Control) -> Result<Axis> {
    const MOST_LEVELS: usize = NULL as usize - 1;
    let Some(dictionary) = variable.cells.dictionary() else {
        return Ok(Axis::Interval(variable.round_cuts(MOST_LEVELS, control)?));
    };
    let (mut codes, counts) = (variable.sorted_codes(), variable.cells.code_counts());
    codes.sort_by_key(|&code| std::cmp::Reverse(counts[code as usize]));
    codes.truncate(MOST_LEVELS);
    Ok(Axis::Nominal(
        variable.sort_codes(codes).into_iter().map(|it| dictionary.text(it)).collect(),
    ))
}
