//! Removes from a model's scale the values and JSON paths of single rows that no rule needs.

use hashbrown::HashSet;

use crate::fca::BitSet;
use crate::learn::renumber;
use crate::model::Model;
use crate::runtime::Control;
use crate::scale::{Attribute, Axis, Feature, SHARED_BY, Scale, Variable, Variables};
use crate::table::{self, Cells, Origin, Part, Reading, Scaling, Table};

/// The most spellings of a column that are kept for drift alone.
const MOST_COMMON_SPELLINGS: usize = 1000;

/// What the premises name of one feature.
struct Needed {
    is_tested: bool,
    levels: BitSet,
}

impl Model {
    /// Drops the levels that reveal single rows. No prediction changes: an intent loses only
    /// attributes that its premise does not need.
    pub(super) fn drop_private_levels(
        &mut self,
        table: &Table,
        variables: &Variables,
        control: &Control,
    ) -> table::Result<()> {
        self.restrict_features(variables, control)?;
        self.drop_private_spellings(table)
    }

    fn restrict_features(&mut self, variables: &Variables, control: &Control) -> table::Result<()> {
        let (scale, mut needed) = (&self.scale, self.needed_levels(control)?);
        let has_paths = scale.features().iter().any(|it| matches!(it.part, Some(Part::Json(_))));
        if !has_paths && needed.iter().all(|it| it.levels.count() == it.levels.universe()) {
            return Ok(());
        }
        let (mut features, mut kept) = (Vec::new(), Vec::new());
        for (index, (feature, Needed { is_tested, levels })) in
            scale.features().iter().zip(&mut needed).enumerate()
        {
            control.check()?;
            let variable = variables.behind(feature);
            if !*is_tested && variable.is_some_and(is_private_path) {
                continue;
            }
            variable.iter().for_each(|variable| add_public_levels(feature, variable, levels));
            let (restricted, tests) = feature.restricted(&levels.ones().collect::<Vec<_>>());
            kept.extend(
                tests
                    .into_iter()
                    .filter_map(|test| scale.index_of(Attribute { feature: index, test })),
            );
            features.push(restricted);
        }
        if (kept.len(), features.len()) == (scale.attributes().len(), scale.features().len()) {
            return Ok(());
        }
        renumber(&mut self.hypotheses, scale.attributes().len(), &kept, control)?;
        self.scale = Scale::new(scale.columns().to_vec(), features)?;
        Ok(())
    }

    /// Of the labels that a `Collated` reading lists, keeps those that attributes name, and some of
    /// those that several rows have.
    fn drop_private_spellings(&mut self, table: &Table) -> table::Result<()> {
        if !self.scale.columns().iter().any(|it| matches!(it.reading, Reading::Collated(_))) {
            return Ok(());
        }
        let (mut columns, features) = (self.scale.columns().to_vec(), self.scale.features());
        for (index, (spec, column)) in columns.iter_mut().zip(&table.columns).enumerate() {
            let Reading::Collated(collated) = &mut spec.reading else { continue };
            let own = features.iter().filter(|feature| feature.column == index);
            let named: HashSet<&str> = own.flat_map(|it| it.axis.labels()).map(|it| it.0).collect();
            let (counts, mut places) = (column.cells.code_counts(), 0..MOST_COMMON_SPELLINGS);
            collated.labels.retain(|label| {
                let code = column.cells.dictionary().and_then(|it| it.find(label.as_bytes()));
                let is_shared = code.is_some_and(|it| counts[it as usize] >= SHARED_BY as u32);
                named.contains(&**label) || is_shared && places.next().is_some()
            });
        }
        self.scale = Scale::new(columns, features.to_vec())?;
        Ok(())
    }

    fn needed_levels(&self, control: &Control) -> table::Result<Vec<Needed>> {
        let untested = |feature: &Feature| match feature.stand_in {
            Some(_) => {
                Needed { is_tested: true, levels: BitSet::full(feature.other_level() as usize) }
            }
            None => Needed { is_tested: false, levels: feature.base_levels() },
        };
        let mut needed: Vec<Needed> = self.scale.features().iter().map(untested).collect();
        for hypothesis in &self.hypotheses {
            control.check()?;
            for (feature, tests) in self.scale.conditions(&hypothesis.premise) {
                let levels = tests.into_iter().filter_map(|mut test| test.level().copied());
                levels.for_each(|level| needed[feature].levels.insert(level as usize));
                needed[feature].is_tested = true;
            }
        }
        Ok(needed)
    }
}

/// Whether too few rows have a JSON path for it to be stored. A key may itself be a value, such as
/// an address.
fn is_private_path(Variable { part, cells, .. }: &Variable) -> bool {
    let mut present = (0..cells.rows()).filter(|&row| match **cells {
        // A missing path has no elements.
        Cells::Sets { .. } => !cells.items(row).is_empty(),
        _ => !cells.is_null(row),
    });
    matches!(part, Some(Part::Json(_))) && present.nth(SHARED_BY - 1).is_none()
}

/// Adds the levels that reveal no row: those that the user gave, and those whose value several rows
/// have or no row has.
fn add_public_levels(
    feature: &Feature,
    Variable { spec, cells, .. }: &Variable,
    levels: &mut BitSet,
) {
    if levels.count() == levels.universe() {
        return;
    }
    let mut rows = vec![0; feature.null_level() as usize];
    match (&feature.axis, &**cells, &spec.scaling) {
        // The attributes of a context that was given as sets are its subject, not its rows' values.
        _ if spec.origin != Origin::Column => {}
        (.., Scaling::Cuts(_) | Scaling::Order(_)) => {}
        (Axis::Interval(cuts), Cells::Keys { .. }, _) => {
            (cells.present_keys())
                .filter_map(|key| cuts.binary_search(&key).ok())
                .for_each(|cut| rows[cut + 1] += 1);
        }
        _ => {
            for (level, count) in feature.code_levels(cells).into_iter().zip(cells.code_counts()) {
                rows[level as usize] = count as usize;
            }
        }
    }
    if let (Axis::Taxonomy(groups), Scaling::Taxonomy(parents)) = (&feature.axis, &spec.scaling) {
        for (group, rows) in groups.iter().zip(&mut rows) {
            if group.members.len() > 1 || parents.contains_key(&group.label) {
                *rows = 0;
            }
        }
    }
    let public = (0..levels.universe()).filter(|&level| !(1..SHARED_BY).contains(&rows[level]));
    public.for_each(|level| levels.insert(level));
}
