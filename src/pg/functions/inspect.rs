//! What a model contains.

use std::rc::Rc;

use crate::learn::classic;
use crate::model::Hypothesis;
use crate::pg::context::attribute_values;
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Call, Regclass, Rows};
use crate::pg::store::{Compiled, Need, stored_model};

sql_functions!(vkf_rules, vkf_attributes, vkf_sample_size);

arguments! {
    pub(super) struct ModelVersion {
        model: Regclass,
        version: i32,
    }

    struct SampleSize {
        attributes: i64,
        epsilon: f64,
        delta: f64,
    }
}

impl ModelVersion<'_> {
    pub fn compiled(self, call: &Call) -> Result<Rc<Compiled>> {
        stored_model(call, self.model.required()?, self.version.get()?, Need::Hypotheses)
    }
}

fn vkf_rules(call: &Call, args: ModelVersion) -> Result<Rows> {
    let (compiled, mut rows) = (args.compiled(call)?, Rows::new(call));
    let model = compiled.model();
    for (hypothesis, rule) in model.hypotheses.iter().zip(compiled.rules()?) {
        let Hypothesis { id, class, weight, intent, premise, support, counter_examples } =
            hypothesis;
        let class = model.class_name(*class);
        rows.push(|| {
            values![*id, class, *weight, rule, *support, *counter_examples, intent, premise]
        });
    }
    Ok(rows)
}

fn vkf_attributes(call: &Call, args: ModelVersion) -> Result<Rows> {
    let (compiled, mut rows) = (args.compiled(call)?, Rows::new(call));
    let (scale, writer) = (&compiled.model().scale, compiled.rule_writer());
    for bit in 0..scale.attributes().len() {
        rows.push(|| attribute_values(scale, &writer, bit));
    }
    Ok(rows)
}

fn vkf_sample_size(_: &Call, args: SampleSize) -> Result<u64> {
    let attributes = usize::try_from(args.attributes.required()?)
        .map_err(|_| out_of_range("attributes", "at least 0"))?;
    let (epsilon, delta) = (args.epsilon.required()?, args.delta.required()?);
    classic::sample_size(attributes, epsilon, delta).ok_or_else(|| {
        match 0.0 < delta && delta < 1.0 {
            true => out_of_range(
                "epsilon",
                "above 0 and below 1, and large enough for the result to fit a bigint",
            ),
            false => out_of_range("delta", "above 0 and below 1"),
        }
    })
}
