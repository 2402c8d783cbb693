//! What a guard is asked, and what it answers.

use crate::model::{Note, Quantity, Resource};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;

/// A change that a guard may object to.
pub struct Move<'m> {
    pub facts: &'m WorkloadFacts<'m>,
    pub draft: &'m ResourceDraft<'m>,
    pub from: Option<Quantity>,
    pub to: Quantity,
}

/// Where the value ends up, and why.
pub struct Objection {
    pub value: Option<Quantity>,
    pub note: Note,
}

impl Move<'_> {
    pub fn falls(&self) -> bool {
        Some(self.to) < self.from
    }

    pub fn memory_falls(&self) -> bool {
        self.draft.resource == Resource::Memory && self.falls()
    }

    pub fn is_inherited(&self) -> bool {
        self.draft.basis.is_some_and(|basis| basis.inherited)
    }

    /// The note's message is the cause; the numbers are put before it.
    pub fn hold(&self, note: Note) -> Option<Objection> {
        Some(self.objection(self.from, note))
    }

    /// Stops a fall at `floor`. It never causes a rise.
    pub fn no_lower_than(&self, floor: Quantity, note: Note) -> Option<Objection> {
        (self.falls() && self.to < floor).then(|| self.objection(self.from.min(Some(floor)), note))
    }

    fn objection(&self, value: Option<Quantity>, note: Note) -> Objection {
        let message = format!("{}: {}", self.draft.ends_at(value, self.to), note.message);
        Objection { value, note: Note { message, ..note } }
    }
}
