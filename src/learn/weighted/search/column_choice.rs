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
    /// Whether there are keys that samples may not look at yet.
    withholds_keys: bool,
    records: Vec<Record>,
}

#[derive(Clone)]
struct Record {
    samples: usize,
    of_feature: Vec<f32>,
}

impl<'a> ColumnChoice<'a> {
    /// Of the learned orders, those that were made without `fold` are used, if there is one.
    pub fn new(data: &'a Data, outputs: usize, fold: Option<u8>, tuning: &'a Tuning) -> Self {
        let learned = |probe: &Probe| data.columns[probe.feature].learned;
        let is_usable = |probe: &&Probe| learned(probe).is_none_or(|it| Some(it.fold) == fold);
        let record = Record { samples: 0, of_feature: vec![1e-3; data.columns.len()] };
        let probes: Vec<Probe> = data.probes.iter().filter(is_usable).copied().collect();
        let is_counted = |it: &&Probe| it.is_fine && learned(it).is_none_or(|it| it.output == 0);
        let share = tuning.few_columns / probes.iter().filter(is_counted).count().max(1) as f64;
        let least_chance = (share * share).clamp(tuning.least_column_chance, 1.0);
        let withholds_keys = probes.iter().any(|it| data.is_key(it.feature));
        let records = vec![record; outputs.min(RECORDS)];
        Self { data, tuning, probes, least_chance, withholds_keys, records }
    }

    /// The next samples look at all columns, so that the keys can show what they gain.
    pub fn admit_keys(&mut self) {
        if std::mem::take(&mut self.withholds_keys) {
            self.records.iter_mut().for_each(|record| record.samples = 0);
        }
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
        let is_offered = |probe: &&Probe| {
            self.data.columns[probe.feature].learned.is_none_or(|it| it.output == output)
                && !(self.withholds_keys && self.data.is_key(probe.feature))
        };
        let probes: Vec<Probe> = self.probes.iter().filter(is_offered).copied().collect();
        if record.samples <= self.tuning.full_samples {
            return probes;
        }
        let cubed = |probe: &Probe| {
            let gain = f64::from(record.of_feature[probe.feature]);
            gain * gain * gain
        };
        let mean = probes.iter().map(cubed).sum::<f64>() / probes.len() as f64;
        let mut raced = Vec::with_capacity(probes.len());
        for probe in &probes {
            let place = random::unit(rng)
                / (self.tuning.column_chance * cubed(probe) / mean).max(self.least_chance);
            if place < 1.0 || !probe.is_fine {
                raced.push((place, *probe));
            }
        }
        let most = self.tuning.columns_at_once.max(probes.len() / 8);
        if raced.len() > most {
            raced.sort_by(|a, b| a.0.total_cmp(&b.0));
            raced.truncate(most);
            // Neighbours are gathered together.
            raced.sort_by_key(|(_, probe)| probe.feature);
        }
        raced.into_iter().map(|(_, probe)| probe).collect()
    }
}
