//! The one test of every change: is it larger than a gradual world and chance would make it?

use std::collections::BTreeMap;

use super::Objection;
use super::turnover::Turnover;

/// Chance gives a change of so many standard errors. It combines with a gradual one as independent errors do.
const ERRORS: f64 = 3.0;
/// Time and new rows together widen the usual size of a change by at most this factor.
const MOST_WIDENING: f64 = 3.0;
/// A change of this multiple of a first night's limit is no bad luck, and waiting never excuses it.
const CLEAR: f64 = 1.5;
/// A header cannot store an infinite size.
const LARGEST: f64 = 1e6;

/// Something that differs between the active version's night and this one.
pub struct Change {
    /// What changed. It names the same change on the next night.
    pub subject: String,
    pub size: f64,
    /// The size that is gradual for one night with few new rows.
    pub usual: f64,
    /// One standard error of the size.
    pub noise: f64,
    pub objection: Objection,
}

/// What the nights that were held back since the active version leave to the next one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hold {
    pub nights: u32,
    /// By subject: half the size of a clear change. It stays held back until it is smaller than this.
    pub ceilings: BTreeMap<String, f64>,
}

pub struct Allowance<'a> {
    pub turnover: Turnover,
    /// Since the active version was trained.
    pub days: f64,
    /// `None` if rejections are not stored, so that nothing is known of earlier nights.
    pub hold: Option<&'a Hold>,
}

impl Change {
    fn limit(&self, widening: f64) -> f64 {
        (widening * self.usual).hypot(ERRORS * self.noise)
    }
}

impl Allowance<'_> {
    fn first_limit(&self, change: &Change) -> f64 {
        change.limit(1.0 + self.turnover.new)
    }

    pub fn is_abrupt(&self, change: &Change) -> bool {
        let nights = self.days.max(1.0 + self.hold.map_or(0.0, |it| it.nights.into()));
        let widened = change.limit((nights.sqrt() + self.turnover.new).min(MOST_WIDENING));
        let ceiling = match self.hold {
            Some(hold) => hold.ceilings.get(&change.subject).copied().unwrap_or(f64::INFINITY),
            None => CLEAR * self.first_limit(change),
        };
        change.size > widened.min(ceiling).max(self.first_limit(change))
    }

    /// After a night with these `abrupt` changes.
    pub fn next_hold(&self, abrupt: &[Change]) -> Hold {
        let mut tonight = BTreeMap::<&String, f64>::new();
        for change in abrupt.iter().filter(|it| it.size > CLEAR * self.first_limit(it)) {
            let ceiling = tonight.entry(&change.subject).or_default();
            *ceiling = ceiling.max(change.size.min(LARGEST) / 2.0);
        }
        let Hold { nights, mut ceilings } = self.hold.cloned().unwrap_or_default();
        for (subject, ceiling) in tonight {
            let lowest = ceilings.entry(subject.clone()).or_insert(ceiling);
            *lowest = lowest.min(ceiling);
        }
        Hold { nights: nights.saturating_add(1), ceilings }
    }
}
