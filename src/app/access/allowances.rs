//! What this server has taken from each shared rate limit and not yet spent.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};

/// A limit's key, and when its window ends.
pub type Window = (String, DateTime<Utc>);

#[derive(Default)]
pub struct Allowances(Mutex<HashMap<Window, i64>>);

impl Allowances {
    /// False if nothing is left.
    pub fn spend_one(&self, window: &Window) -> bool {
        let mut all = self.lock();
        all.get_mut(window)
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    }

    pub fn add(&self, window: Window, amount: i64) {
        *self.lock().entry(window).or_default() += amount;
    }

    pub fn remove_expired(&self) {
        let now = Utc::now();
        self.lock().retain(|(_, ends_at), _| *ends_at > now);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Window, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
