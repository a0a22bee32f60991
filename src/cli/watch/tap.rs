//! A `Watcher` with a clock: a crash is over when its lines stop coming.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::courier::Courier;
use crate::formats::watch::Watcher;

/// A crash is sent this long after its last line, and a flood of them this often.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Tap<'a> {
    courier: &'a Courier,
    watcher: Watcher,
    /// When the first and the latest signs of the crashes in hand came.
    signs: Option<(Instant, Instant)>,
    /// False while old lines are read, whose time only they can tell.
    pub is_live: bool,
}

impl<'a> Tap<'a> {
    pub fn new(courier: &'a Courier) -> Self {
        Self {
            courier,
            watcher: Watcher::default(),
            signs: None,
            is_live: true,
        }
    }

    pub fn push(&mut self, piece: &[u8]) {
        if self.watcher.push(piece) {
            let now = Instant::now();
            self.signs = Some((self.signs.map_or(now, |(first, _)| first), now));
        }
        self.tick();
    }

    /// How long to wait for more output before calling `tick`.
    pub fn patience(&self) -> Option<Duration> {
        self.signs
            .map(|(_, last)| SETTLING.saturating_sub(last.elapsed()))
    }

    pub fn tick(&mut self) {
        let Some((first, last)) = self.signs else {
            return;
        };
        if last.elapsed() >= SETTLING {
            self.watcher.end_crash();
            self.signs = None;
        } else if last - first >= SETTLING {
            self.watcher.take_complete_traces();
            self.signs = Some((last, last));
        }
        self.send(last);
    }

    /// The output has ended.
    pub fn finish(&mut self) {
        self.watcher.finish();
        let last = self
            .signs
            .take()
            .map_or_else(Instant::now, |(_, last)| last);
        self.send(last);
    }

    pub fn is_between_crashes(&self) -> bool {
        self.watcher.is_between_crashes()
    }

    fn send(&mut self, at: Instant) {
        for excerpt in self.watcher.take_excerpts() {
            let occurred_at: DateTime<Utc> = Utc::now() - at.elapsed();
            self.courier
                .send(excerpt, self.is_live.then_some(occurred_at));
        }
    }
}
