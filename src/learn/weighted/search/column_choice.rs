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
    /// For each output and feature: the roots of its rules' gains, and the samples that it was in.
    records: Vec<Vec<[f32; 2]>>,
}

impl<'a> ColumnChoice<'a> {
    /// Of the learned orders, those that were made without `fold` are used.
    pub fn new(data: &'a Data, outputs: usize, fold: u8, tuning: &'a Tuning) -> Self {
        let is_usable =
            |probe: &&Probe| data.columns[probe.feature].learned.is_none_or(|it| it.fold == fold);
        let probes = data.probes.iter().filter(is_usable).copied().collect();
        Self {
            data,
            tuning,
            probes,
            records: vec![vec![[1e-3, 0.0]; data.columns.len()]; outputs.min(RECORDS)],
        }
    }

    pub fn credit(&mut self, output: usize, premise: &[Attribute], gain: f64) {
        let record = output % self.records.len();
        for attribute in premise {
            self.records[record][attribute.feature][0] += gain.sqrt() as f32;
        }
    }

    /// The probes of the `allowed` features.
    pub fn all(&self, output: usize, allowed: &[bool]) -> Vec<Probe> {
        let is_offered = |probe: &&Probe| {
            allowed[probe.feature]
                && self.data.columns[probe.feature].learned.is_none_or(|it| it.output == output)
        };
        self.probes.iter().filter(is_offered).copied().collect()
    }

    pub fn choose(&mut self, output: usize, allowed: &[bool], rng: &mut Generator) -> Vec<Probe> {
        let (probes, record) = (self.all(output, allowed), output % self.records.len());
        let record = &mut self.records[record];
        let cubed = |probe: &Probe| f64::from(record[probe.feature][0]).powi(3);
        let mean = probes.iter().map(cubed).sum::<f64>() / probes.len() as f64;
        let mut raced = Vec::with_capacity(probes.len());
        for probe in &probes {
            // A newcomer has yet to show what it gains.
            let benefit = 4.0 / (1.0 + f64::from(record[probe.feature][1]));
            let place = random::unit(rng)
                / (2.7 * cubed(probe) / mean + benefit).max(self.tuning.least_column_chance);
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
        let chosen = Vec::from_iter(raced.into_iter().map(|(_, probe)| probe));
        chosen
            .chunk_by(|a, b| a.feature == b.feature)
            .for_each(|it| record[it[0].feature][1] += 1.0);
        chosen
    }
}
