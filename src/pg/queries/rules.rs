//! Association rules.

use super::names::Names;
use super::stream::{Answer, stream};
use super::subject::Subject;
use super::{Query, flag};
use crate::fca::lattice::{self, Rule, RuleLimits};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Call, Elements, PlainRows, RowType, Value};

sql_functions!(vkf_association_rules);

arguments! {
    struct Rules {
        min_confidence: f64,
        basis: bool,
        ..query: Query,
    }
}

fn vkf_association_rules(
    call: &Call,
    Rules { min_confidence, basis, query }: Rules,
) -> Result<Value> {
    stream(call, query, |job| {
        let min_confidence = min_confidence.get()?.unwrap_or(0.0);
        if !(0.0..=1.0).contains(&min_confidence) {
            return Err(out_of_range("min_confidence", "between 0 and 1"));
        }
        let limits = RuleLimits {
            min_support: query.min_support()?,
            min_confidence,
            max_length: query.max_length()?,
        };
        let find = if flag(basis)? { lattice::rule_basis } else { lattice::association_rules };
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let context = &names.subject.context;
        let items = job.run(|control| find(context, limits, control))?;
        let (mut rows, objects) = (PlainRows::new(RowType::returned_by(call)), context.objects());
        // No rule shows an infrequent attribute.
        let shown = names.attributes.iter().zip(context.supports());
        let elements =
            Elements::from_iter(shown.map(|(name, &support)| {
                if support < limits.min_support as u64 { "" } else { name }
            }));
        let show = move |rule: Rule| {
            let _memory = &names;
            let (confidence, lift) = (rule.confidence(), rule.lift(objects));
            let numbers =
                [rule.support.to_ne_bytes(), confidence.to_ne_bytes(), lift.to_ne_bytes()];
            Ok(rows.row(&elements, [&rule.premise, &rule.conclusion], numbers))
        };
        Ok(Answer { items, show })
    })
}
