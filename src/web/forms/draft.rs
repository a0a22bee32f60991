//! A form that was sent and is to be shown again, filled in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::fields::Fields;
use crate::web::problem::Problem;

pub enum Reason {
    Refused(Problem),
    /// It showed what would happen, and changed nothing.
    Previewed,
    /// Its sender had to sign in first.
    SignedIn,
}

pub struct Draft {
    pub fields: Fields,
    pub reason: Reason,
    /// The field that a refusal is about.
    pub(super) refused_field: Option<String>,
    was_shown: AtomicBool,
}

impl Draft {
    /// A 422 that names no field is put beside the edited field, if there is only one.
    pub fn new(fields: Fields, reason: Reason) -> Arc<Self> {
        let refused_field = match (&reason, &fields.entered()[..]) {
            (
                Reason::Refused(Problem {
                    field: Some(name), ..
                }),
                _,
            ) => Some((*name).to_owned()),
            (Reason::Refused(Problem { status: 422, .. }), [(only, _)]) => Some((*only).to_owned()),
            _ => None,
        };
        Arc::new(Self {
            fields,
            reason,
            refused_field,
            was_shown: AtomicBool::new(false),
        })
    }

    pub(super) fn mark_as_shown(&self) {
        self.was_shown.store(true, Ordering::Relaxed);
    }

    /// False if its page no longer has the form.
    pub(super) fn was_shown(&self) -> bool {
        self.was_shown.load(Ordering::Relaxed)
    }
}
