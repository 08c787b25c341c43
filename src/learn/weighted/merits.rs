//! Which columns a sample looks at, judged by what rules have gained from them.
//!
//! A column with many thresholds always offers some that fit noise. Letting the ones that seldom
//! help sit out most samples keeps them out of the rules, and saves their time.

use super::data::{Data, Probe};
use super::learner::Rule;
use super::sample::TESTS_PER_FEATURE;
use crate::runtime::random::{self, Generator};

/// A wider table is searched a part at a time.
const PROBES_AT_ONCE: usize = 40;
/// The chance of a column with average merit, before it is capped at 1, and the least chance.
const GENEROSITY: f64 = 2.7;
const LEAST_CHANCE: f64 = 0.1;
/// With no more columns of many tests than this, none sits out.
const NARROW: f64 = 12.0;
/// The samples of each class that look at every column.
const WARM_UP: usize = 5;
/// Classes beyond this many share their records.
const RECORDS: usize = 64;

pub struct Merits<'a> {
    data: &'a Data,
    probes: Vec<Probe>,
    least_chance: f64,
    records: Vec<Record>,
}

#[derive(Clone)]
struct Record {
    samples: usize,
    of_feature: Vec<f32>,
}

impl<'a> Merits<'a> {
    /// Of the learned orders, those that were made without `fold` are used.
    pub fn new(data: &'a Data, scored_classes: usize, fold: u8) -> Self {
        let is_usable =
            |probe: &&Probe| data.columns[probe.feature].fold.is_none_or(|it| it == fold);
        let record = Record { samples: 0, of_feature: vec![1e-3; data.columns.len()] };
        let probes: Vec<Probe> = data.probes.iter().filter(is_usable).copied().collect();
        let share = NARROW
            / probes.iter().filter(|probe| has_many_tests(data, probe)).count().max(1) as f64;
        let least_chance = (share * share).clamp(LEAST_CHANCE, 1.0);
        Self { data, probes, least_chance, records: vec![record; scored_classes.min(RECORDS)] }
    }

    pub fn credit(&mut self, rule: &Rule, gain: f64) {
        let record = rule.class % self.records.len();
        for attribute in &rule.premise {
            self.records[record].of_feature[attribute.feature] += gain.sqrt() as f32;
        }
    }

    pub fn choose(&mut self, class: usize, rng: &mut Generator) -> Vec<Probe> {
        let record = class % self.records.len();
        let record = &mut self.records[record];
        record.samples += 1;
        if record.samples <= WARM_UP {
            return self.probes.clone();
        }
        let cubed = |probe: &Probe| {
            let merit = f64::from(record.of_feature[probe.feature]);
            merit * merit * merit
        };
        let mean = self.probes.iter().map(cubed).sum::<f64>() / self.probes.len() as f64;
        let mut raced = Vec::with_capacity(self.probes.len());
        for probe in &self.probes {
            let place =
                random::unit(rng) / (GENEROSITY * cubed(probe) / mean).max(self.least_chance);
            if place < 1.0 || !has_many_tests(self.data, probe) {
                raced.push((place, *probe));
            }
        }
        let most = PROBES_AT_ONCE.max(self.probes.len() / 8);
        if raced.len() > most {
            raced.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        raced.into_iter().take(most).map(|(_, probe)| probe).collect()
    }
}

fn has_many_tests(data: &Data, probe: &Probe) -> bool {
    let levels = data.columns[probe.feature].feature.axis.levels() as usize;
    probe.item.is_none() && levels > TESTS_PER_FEATURE
}
