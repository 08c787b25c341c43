//! The one test of every change: is it larger than gradual drift and chance would make it?

use std::collections::BTreeMap;

use super::Objection;
use super::turnover::Turnover;

/// Chance can give a change of this many standard errors. Chance and a gradual change combine as
/// independent errors do.
const ERRORS: f64 = 3.0;
/// Time and new rows together widen the usual size of a change by at most this factor.
const MOST_WIDENING: f64 = 3.0;
/// A change is clear if it exceeds this multiple of a first night's limit. Bad luck does not
/// explain a clear change, and waiting never widens the limit enough to accept it.
const CLEAR: f64 = 1.5;
/// A change that has grown by this share of a first night's limit is still under way.
const GROWN: f64 = 0.2;
/// The cap on a stored size, since a header cannot store an infinite one.
const LARGEST: f64 = 1e6;

/// Something that differs between the active version's night and this one.
pub struct Change {
    /// What changed. The same text identifies the change on the next night.
    pub subject: String,
    pub size: f64,
    /// The size that is gradual for one night with few new rows.
    pub usual: f64,
    /// One standard error of the size.
    pub noise: f64,
    pub objection: Objection,
}

/// What the nights that were rejected since the active version pass on to the next night.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hold {
    pub nights: u32,
    /// By subject: half the size of a clear change. The change stays abrupt until it is smaller
    /// than this.
    pub ceilings: BTreeMap<String, f64>,
    /// By subject: the sizes of the last night's abrupt changes, while no night has had a clear one.
    pub doubtful: BTreeMap<String, f64>,
}

pub struct Allowance<'a> {
    pub turnover: Turnover,
    /// The days since the active version was trained.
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

    /// Whether a change is clear. If the last night had only doubtful changes, only the growth
    /// since then counts.
    fn is_clear(&self, change: &Change) -> bool {
        let (limit, doubtful) = (self.first_limit(change), self.hold.map(|it| &it.doubtful));
        let last = doubtful
            .filter(|it| !it.is_empty())
            .map(|it| it.get(&change.subject).copied().unwrap_or(limit));
        change.size - last.unwrap_or(0.0) > CLEAR * limit
    }

    /// Whether the abrupt changes are real drift: a doubtful one has kept growing, and none is
    /// clear. Damaged data would stay as it is, while drift would in time exceed any limit.
    pub fn is_drift(&self, abrupt: &[Change]) -> bool {
        let has_grown = |change: &Change| {
            let last = self.hold.and_then(|it| it.doubtful.get(&change.subject));
            last.is_some_and(|last| change.size > last + GROWN * self.first_limit(change))
        };
        abrupt.iter().any(has_grown) && !abrupt.iter().any(|it| self.is_clear(it))
    }

    /// The hold after a night with these `abrupt` changes.
    pub fn next_hold(&self, abrupt: &[Change]) -> Hold {
        let largest = |changes: &mut dyn Iterator<Item = &Change>| {
            let mut sizes = BTreeMap::<String, f64>::new();
            for change in changes {
                let size = sizes.entry(change.subject.clone()).or_default();
                *size = size.max(change.size.min(LARGEST));
            }
            sizes
        };
        let Hold { nights, mut ceilings, .. } = self.hold.cloned().unwrap_or_default();
        for (subject, size) in largest(&mut abrupt.iter().filter(|it| self.is_clear(it))) {
            let ceiling = ceilings.entry(subject).or_insert(size);
            *ceiling = ceiling.min(size / 2.0);
        }
        let doubtful = largest(&mut abrupt.iter().filter(|_| ceilings.is_empty()));
        Hold { nights: nights.saturating_add(1), ceilings, doubtful }
    }
}
