//! A `Watcher` with a clock: a crash is over when its lines stop coming.

use std::time::{Duration, Instant};

use chrono::Utc;

use super::courier::Courier;
use super::warn;
use crate::formats::watch::Watcher;

/// A crash is sent this long after its last line, and a flood of them this often.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Tap<'a> {
    courier: &'a Courier,
    watcher: Watcher,
    /// When the first and the latest signs of the crashes in hand came.
    signs: Option<(Instant, Instant)>,
    is_at_start: bool,
    has_sent: bool,
}

impl<'a> Tap<'a> {
    pub fn new(courier: &'a Courier) -> Self {
        Self {
            courier,
            watcher: Watcher::default(),
            signs: None,
            is_at_start: true,
            has_sent: false,
        }
    }

    pub fn push(&mut self, piece: &[u8]) {
        let encoding = || encoding_rs::Encoding::for_bom(piece).map(|it| it.0);
        if std::mem::take(&mut self.is_at_start)
            && encoding().is_some_and(|it| it != encoding_rs::UTF_8)
        {
            warn(
                "this output is in UTF-16, and only UTF-8 can be watched; send it whole with `panicle submit`",
            );
        }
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

    /// Whether it has sent a crash since this was last asked.
    pub fn take_has_sent(&mut self) -> bool {
        std::mem::take(&mut self.has_sent)
    }

    /// How many of the last bytes may belong to a crash that is not sent yet.
    pub fn held_bytes(&self) -> u64 {
        self.watcher.held_bytes() as u64
    }

    fn send(&mut self, at: Instant) {
        for excerpt in self.watcher.take_excerpts() {
            self.courier.send(excerpt, Utc::now() - at.elapsed());
            self.has_sent = true;
        }
    }
}
