//! Which columns a sample looks at, judged by what rules have gained from them.
//!
//! A column with many thresholds always offers some that fit noise. Letting the ones that seldom
//! help sit out most samples keeps them out of the rules, and saves their time.

use super::Tuning;
use crate::learn::weighted::data::{Data, Probe};
use crate::runtime::random::{self, Generator};
use crate::scale::Attribute;

/// Outputs beyond this many share their records.
const RECORDS: usize = 64;

pub struct ColumnChoice<'a> {
    data: &'a Data<'a>,
    tuning: &'a Tuning,
    probes: Vec<Probe>,
    least_chance: f64,
    records: Vec<Record>,
}

#[derive(Clone)]
struct Record {
    samples: usize,
    of_feature: Vec<f32>,
}

impl<'a> ColumnChoice<'a> {
    /// Of the learned orders, those that were made without `fold` are used.
    pub fn new(data: &'a Data, outputs: usize, fold: u8, tuning: &'a Tuning) -> Self {
        let is_usable =
            |probe: &&Probe| data.columns[probe.feature].fold.is_none_or(|it| it == fold);
        let record = Record { samples: 0, of_feature: vec![1e-3; data.columns.len()] };
        let probes: Vec<Probe> = data.probes.iter().filter(is_usable).copied().collect();
        let share = tuning.few_columns
            / probes.iter().filter(|probe| has_many_tests(data, probe, tuning)).count().max(1)
                as f64;
        let least_chance = (share * share).clamp(tuning.least_column_chance, 1.0);
        Self { data, tuning, probes, least_chance, records: vec![record; outputs.min(RECORDS)] }
    }

    pub fn credit(&mut self, output: usize, premise: &[Attribute], gain: f64) {
        let record = output % self.records.len();
        for attribute in premise {
            self.records[record].of_feature[attribute.feature] += gain.sqrt() as f32;
        }
    }

    pub fn choose(&mut self, output: usize, rng: &mut Generator) -> Vec<Probe> {
        let record = output % self.records.len();
        let record = &mut self.records[record];
        record.samples += 1;
        if record.samples <= self.tuning.full_samples {
            return self.probes.clone();
        }
        let cubed = |probe: &Probe| {
            let gain = f64::from(record.of_feature[probe.feature]);
            gain * gain * gain
        };
        let mean = self.probes.iter().map(cubed).sum::<f64>() / self.probes.len() as f64;
        let mut raced = Vec::with_capacity(self.probes.len());
        for probe in &self.probes {
            let place = random::unit(rng)
                / (self.tuning.column_chance * cubed(probe) / mean).max(self.least_chance);
            if place < 1.0 || !has_many_tests(self.data, probe, self.tuning) {
                raced.push((place, *probe));
            }
        }
        let most = self.tuning.columns_at_once.max(self.probes.len() / 8);
        if raced.len() > most {
            raced.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        raced.into_iter().take(most).map(|(_, probe)| probe).collect()
    }
}

fn has_many_tests(data: &Data, probe: &Probe, tuning: &Tuning) -> bool {
    let levels = data.columns[probe.feature].feature.axis.levels() as usize;
    probe.item.is_none() && levels > tuning.tests_per_feature
}
