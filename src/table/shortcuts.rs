//! Finds most strings of a small dictionary in one step, without branching on them.

use std::hint::select_unpredictable;

use super::Texts;
use super::short_form::{Reach, ShortForm};

const MOST_STRINGS: usize = 1024;
/// With fewer slots, too many strings would share a slot.
const SLOTS_PER_STRING: usize = 16;
const LEAST_SLOTS: usize = 256;
/// Marks a slot that a later string hashes to as well. The earlier string keeps the slot, as it is
/// probably the commoner.
const CONTESTED: u16 = 1 << 15;

#[derive(Clone, Debug, Default)]
pub struct Shortcuts {
    /// For the hash of a form, one more than its string's code, or else 0.
    slots: Vec<u16>,
    /// Each string's form, indexed by one more than its code.
    forms: Vec<ShortForm>,
    reach: Reach,
    shift: u32,
}

impl Shortcuts {
    /// The code of `text`, or `absent` if it has none. `None` if that takes a longer search.
    #[inline(always)]
    pub fn code_or(&self, text: &[u8], absent: u32) -> Option<u32> {
        // Each reach gets its own inlined copy of `probe`, which leaves out the words that it does
        // not need.
        if self.reach == Reach::Tiny {
            self.probe(text, absent, Reach::Tiny)
        } else if self.reach <= Reach::Short {
            self.probe(text, absent, Reach::Short)
        } else if self.reach <= Reach::Medium {
            self.probe(text, absent, Reach::Medium)
        } else {
            self.probe(text, absent, Reach::Long).filter(|_| text.len() <= Reach::Long as usize)
        }
    }

    #[inline(always)]
    fn probe(&self, text: &[u8], absent: u32, reach: Reach) -> Option<u32> {
        let form = ShortForm::of(text, reach);
        let slot = *self.slots.get((form.hash() >> self.shift) as usize)?;
        let number = slot & !CONTESTED;
        let is_found = form.equals(self.forms.get(usize::from(number))?, reach);
        let code = select_unpredictable(is_found, u32::from(number).wrapping_sub(1), absent);
        (slot < CONTESTED || is_found).then_some(code)
    }

    /// Adds the last of `texts`. The others must have been added before.
    pub fn add_last(&mut self, texts: &Texts) {
        if texts.len() > MOST_STRINGS {
            return *self = Self::default();
        }
        let reach = Reach::of(texts.get(texts.len() - 1)).unwrap_or(Reach::Long).max(self.reach);
        let slots = (SLOTS_PER_STRING * texts.len()).next_power_of_two().max(LEAST_SLOTS);
        if (slots, reach) != (self.slots.len(), self.reach) {
            let (shift, forms) = (u64::BITS - slots.ilog2(), vec![ShortForm::NONE]);
            *self = Self { slots: vec![0; slots], forms, reach, shift };
        }
        for number in self.forms.len()..=texts.len() {
            let text = texts.get(number - 1);
            let form = ShortForm::of(text, reach);
            self.forms.push(form);
            if Reach::of(text).is_some() {
                let slot = &mut self.slots[(form.hash() >> self.shift) as usize];
                *slot = if *slot == 0 { number as u16 } else { *slot | CONTESTED };
            }
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots) + size_of_val(&*self.forms)
    }
}
