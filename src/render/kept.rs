//! The rules that two versions share.

use hashbrown::HashSet;

use super::RuleWriter;
use crate::model::Model;
use crate::runtime::checkpoint;

/// The number of the first model's rules that the second has for the same class, word for word.
pub fn rules_kept(models: [&Model; 2]) -> usize {
    let [own, others] = models.map(|model| {
        let writer = RuleWriter::new(&model.scale, |_, _| true);
        let rules = model.hypotheses.iter().inspect(|_| checkpoint());
        // Digests keep the memory small where rules are long.
        let digest = |text: String| xxhash_rust::xxh3::xxh3_128(text.as_bytes());
        Vec::from_iter(
            rules.map(|it| (model.class_name(it.class), digest(writer.term(model, it, |_| false)))),
        )
    });
    let others: HashSet<_> = others.into_iter().collect();
    own.iter().filter(|&rule| others.contains(rule)).count()
}
