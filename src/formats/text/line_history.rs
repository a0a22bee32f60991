//! The times and hashes of the lines that were read last, which date a trace once it is complete.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};

use chrono::TimeDelta;
use foldhash::fast::FixedState;

use crate::crash::occurrences::{Dating, Stamp};
use crate::crash::trace::Trace;

/// A trace whose dump is longer than this has no time.
const MOST_LINES: usize = 32 * 1024;
/// Lines above and below a trace that are searched for a time, if it has none of its own.
const ABOVE: u32 = 5;
const BELOW: usize = 200;

#[derive(Debug)]
struct Seen {
    number: u32,
    digest: u64,
    stamp: Option<Stamp>,
}

#[derive(Debug, Default)]
pub struct LineHistory(VecDeque<Seen>);

impl LineHistory {
    pub fn note(&mut self, number: u32, line: &str, stamp: Option<Stamp>) {
        if self.0.len() == MOST_LINES {
            self.0.pop_front();
        }
        let digest = FixedState::default().hash_one(line.trim());
        self.0.push_back(Seen {
            number,
            digest,
            stamp,
        });
    }

    /// Sets a trace's time and its hash.
    pub fn describe(&self, mut trace: Trace) -> Trace {
        let from = |number: u32| self.0.partition_point(|it| it.number < number);
        let mut digest = FixedState::default().build_hasher();
        for span in &trace.source_lines {
            let lines = self.0.range(from(span.first)..);
            (lines.take_while(|it| it.number <= span.last))
                .for_each(|it| digest.write_u64(it.digest));
        }
        trace.digest = digest.finish();
        let Some((first, last)) = trace.source_lines.first().zip(trace.source_lines.last()) else {
            return trace;
        };
        let (start, end) = (from(first.first), from(last.last.saturating_add(1)));
        let own = self.0.get(start).filter(|it| it.number == first.first);
        let mut above =
            (self.0.range(..start).rev()).take_while(|it| first.first - it.number <= ABOVE);
        trace.dating = if let Some(stamp) = own.and_then(|it| it.stamp) {
            Dating::Own(stamp)
        } else if let Some(stamp) = above.find_map(|it| it.stamp) {
            let below = self.0.range(end..).take(BELOW).find_map(|it| it.stamp);
            match below.is_some_and(|later| (later.utc - stamp.utc).abs() <= TimeDelta::hours(1)) {
                true => Dating::Between(stamp),
                false => Dating::After(stamp),
            }
        } else {
            Dating::None
        };
        trace
    }
}
