//! A one-second cache of tokens and projects, which saves a flood of submissions a query for each.
//!
//! A server empties it whenever it changes anything else. So only a change made on another server
//! can go unseen, for at most [`LIFETIME`], and only by submissions that ask for a minimal answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(1);
const MOST_ENTRIES: usize = 10_000;

pub struct Recent<Key, Value>(Mutex<Entries<Key, Value>>);

struct Entries<Key, Value> {
    /// Each with the moment when its query started.
    by_key: HashMap<Key, (Instant, Value)>,
    forgotten_at: Instant,
}

impl<Key, Value> Default for Recent<Key, Value> {
    fn default() -> Self {
        Self(Mutex::new(Entries {
            by_key: HashMap::new(),
            forgotten_at: Instant::now(),
        }))
    }
}

impl<Key: Eq + Hash, Value: Clone> Recent<Key, Value> {
    /// Failures are not remembered.
    pub async fn get_or<E>(
        &self,
        key: Key,
        ask: impl Future<Output = Result<Value, E>>,
    ) -> Result<Value, E> {
        let now = Instant::now();
        if let Some((_, value)) = self
            .lock()
            .by_key
            .get(&key)
            .filter(|(asked_at, _)| now < *asked_at + LIFETIME)
        {
            return Ok(value.clone());
        }
        let value = ask.await?;
        let mut entries = self.lock();
        if entries.by_key.len() >= MOST_ENTRIES {
            entries.by_key.clear();
        }
        // A value that was being read while the cache was emptied may be stale already.
        if now > entries.forgotten_at {
            entries.by_key.insert(key, (now, value.clone()));
        }
        Ok(value)
    }

    pub fn forget(&self) {
        let mut entries = self.lock();
        entries.by_key.clear();
        entries.forgotten_at = Instant::now();
    }

    fn lock(&self) -> MutexGuard<'_, Entries<Key, Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
