//! Takes the derived columns that no rule uses out of a new version, since each would cost every prediction time.

use crate::intake::{Arranged, Sample};
use crate::lifecycle::{ComparedRows, Sketch, Version};
use crate::runtime::Control;
use crate::scale::{Feature, Scale};
use crate::task::Result;

impl Version {
    /// `sample` has the rows of the version's training, and loses the same columns. At least one
    /// derived column stays.
    pub fn drop_unused_derived(
        &mut self,
        sample: &mut Sample<Arranged>,
        control: &Control,
    ) -> Result<()> {
        let Self { model, training, .. } = self;
        let Some(derivation) = &mut training.derivation else { return Ok(()) };
        let specs = model.scale.columns();
        let mut stays = Vec::from_iter(specs.iter().map(|it| derivation.find(&it.name).is_none()));
        let own = stays.iter().filter(|&&it| it).count();
        model.scale.features().iter().for_each(|it| stays[it.column] = true);
        model.slopes.iter().for_each(|it| stays[it.column] = true);
        // Derived columns come last. Without any, a retraining would no longer read the related tables.
        if own < specs.len() && !stays[own..].contains(&true) {
            stays[own] = true;
        }
        let place = |column: usize| stays[..column].iter().filter(|&&it| it).count();
        let (mut specs, features) = (specs.to_vec(), model.scale.features().iter());
        let features =
            features.map(|it| Feature { column: place(it.column), ..it.clone() }).collect();
        keep(&mut specs, &stays);
        let is_kept = |name: &String| specs.iter().any(|it| it.name == *name);
        *derivation = derivation
            .narrowed(derivation.columns.iter().filter(|it| is_kept(&it.name)).cloned().collect());
        model.scale = Scale::new(specs, features)?;
        model.slopes.iter_mut().for_each(|it| it.column = place(it.column));
        keep(&mut training.profiles, &stays);
        keep(&mut sample.table.columns, &stays);
        if let Some(baseline) = &mut training.baseline {
            baseline.sketch = Sketch::of(&ComparedRows::of(sample, control)?.table, control)?;
        }
        Ok(())
    }
}

fn keep<T>(items: &mut Vec<T>, stays: &[bool]) {
    let mut stays = stays.iter();
    items.retain(|_| stays.next() == Some(&true));
}
