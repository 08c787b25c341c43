//! Finds most strings of a small dictionary in one step, without branching on them.

use std::hint::{cold_path, select_unpredictable};

use super::Texts;
use super::short_form::{PaddedText, Reach, ShortForm};
use crate::runtime::simd;

/// Stands for a code that only a search of the dictionary's hash table can find.
pub const UNSURE: u32 = u32::MAX - 1;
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

/// The fields of [`Shortcuts`], in registers.
#[derive(Clone, Copy)]
struct Table<'a> {
    slots: &'a [u16],
    forms: &'a [ShortForm],
    reach: Reach,
    shift: u32,
}

impl Table<'_> {
    #[inline(always)]
    fn probe(self, form: ShortForm, length: usize, absent: u32) -> Option<u32> {
        if self.reach == Reach::Long && length > Reach::Long as usize {
            return None;
        }
        let slot = usize::from(*self.slots.get((form.hash() >> self.shift) as usize)?);
        // A contested slot's value exceeds every index, so the bounds check catches it too.
        let Some(known) = self.forms.get(slot) else {
            cold_path();
            let number = slot & usize::from(!CONTESTED);
            return form.equals(self.forms.get(number)?, self.reach).then(|| number as u32 - 1);
        };
        let is_found = form.equals(known, self.reach);
        Some(select_unpredictable(is_found, (slot as u32).wrapping_sub(1), absent))
    }
}

impl Shortcuts {
    /// The code of `text`, or `absent` if it has none. `None` if the shortcuts cannot tell.
    #[inline(always)]
    pub fn code_or(&self, text: &[u8], absent: u32) -> Option<u32> {
        self.with_reach(
            #[inline(always)]
            |table| table.probe(ShortForm::of(text, table.reach), text.len(), absent),
        )
    }

    /// Like [`Self::code_or`] for each of the `texts`, with [`UNSURE`] for `None`. Returns whether
    /// any code is [`UNSURE`].
    #[inline(never)]
    pub fn codes_or<'t>(
        &self,
        texts: impl Iterator<Item = PaddedText<'t>>,
        absent: u32,
        codes: &mut [u32],
    ) -> bool {
        let mut is_unsure = false;
        simd::dispatch(
            #[inline(always)]
            || {
                self.with_reach(
                    #[inline(always)]
                    |table| {
                        for (code, text) in codes.iter_mut().zip(texts) {
                            let form = ShortForm::of_padded(text, table.reach);
                            *code = table.probe(form, text.length.into(), absent).unwrap_or_else(
                                || {
                                    cold_path();
                                    is_unsure = true;
                                    UNSURE
                                },
                            );
                        }
                    },
                )
            },
        );
        is_unsure
    }

    /// Inlines `work` once for each reach, so that each copy leaves out the words it does not need.
    #[inline(always)]
    fn with_reach<R>(&self, work: impl FnOnce(Table) -> R) -> R {
        let table =
            Table { slots: &self.slots, forms: &self.forms, reach: self.reach, shift: self.shift };
        if self.reach == Reach::Tiny {
            work(Table { reach: Reach::Tiny, ..table })
        } else if self.reach <= Reach::Short {
            work(Table { reach: Reach::Short, ..table })
        } else if self.reach <= Reach::Medium {
            work(Table { reach: Reach::Medium, ..table })
        } else {
            work(Table { reach: Reach::Long, ..table })
        }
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
