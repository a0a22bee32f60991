//! How many times a crash happened, given each time that a text prints it.

use chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, Timelike, Utc};
use foldhash::HashSet;

use super::LineSpan;

/// Lines that may lie between a handler's copy of a panic and the next copy of that same panic.
pub const REPANIC_LINES: u32 = 20;
const REPANIC_TIME: TimeDelta = TimeDelta::seconds(2);

/// What became of the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Died,
    Recovered,
}

/// The time that a log line gives. One that names no zone is taken as UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Without a year, this is in [`Stamp::ANY_YEAR`].
    pub utc: NaiveDateTime,
    pub has_year: bool,
}

impl Stamp {
    /// A leap year, so that it has every date.
    pub const ANY_YEAR: i32 = 2000;

    /// A stamp without a year is in the latest that does not put it well after `now`.
    pub fn moment(self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if self.has_year {
            return Some(self.utc.and_utc());
        }
        let years = [1, 0, -1].map(|step| now.year() + step).into_iter();
        (years.filter_map(|year| Some(self.utc.with_year(year)?.and_utc())))
            .find(|&moment| moment < now + TimeDelta::days(1))
    }
}

/// Where a trace's time comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dating {
    #[default]
    None,
    /// Its first line.
    Own(Stamp),
    /// A line just above it, and a line below it is at most an hour later.
    Between(Stamp),
    /// Only a line just above it. A quiet program may have crashed long after that.
    After(Stamp),
}

impl Dating {
    pub fn stamp(self) -> Option<Stamp> {
        match self {
            Self::None => None,
            Self::Own(stamp) | Self::Between(stamp) | Self::After(stamp) => Some(stamp),
        }
    }
}

/// One time that a text prints a crash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Printing {
    pub lines: LineSpan,
    pub dating: Dating,
    /// A hash of its lines. It is not the same in every build, so it is never stored.
    pub digest: u64,
    pub ending: Option<Ending>,
    pub frame_count: u16,
    /// How many of its frames are a recover handler's.
    pub handler_frames: u16,
}

impl Printing {
    fn time_apart(&self, other: &Self) -> Option<TimeDelta> {
        Some((self.dating.stamp()?.utc - other.dating.stamp()?.utc).abs())
    }
}

/// The printings that are each a failure of their own, in a log that nobody has edited. A panic
/// that a handler logged and raised again is one, and spans the lines of both copies.
pub fn in_log(printings: &[Printing]) -> Vec<Printing> {
    let has_stack = printings.iter().any(|it| it.frame_count > 0);
    // Beside a stack, a lone message only announces it.
    let mut sorted = Vec::from_iter(
        printings
            .iter()
            .filter(|it| it.frame_count > 0 || !has_stack),
    );
    sorted.sort_by_key(|it| it.lines.first);
    let mut occurrences: Vec<Printing> = Vec::new();
    for on_line in sorted.chunk_by(|one, other| one.lines.first == other.lines.first) {
        // Two on one line are two fields of one record. More are a whole log on one line.
        for next in on_line {
            let is_copy = |earlier: &&mut Printing| {
                on_line.len() == 2 && earlier.lines.first == next.lines.first
                    || is_raised_again(earlier, next)
            };
            match occurrences.last_mut().filter(is_copy) {
                Some(earlier) => {
                    earlier.lines.last = earlier.lines.last.max(next.lines.last);
                    earlier.ending = next.ending.or(earlier.ending);
                }
                None => occurrences.push(**next),
            }
        }
    }
    occurrences
}

fn is_raised_again(earlier: &Printing, next: &Printing) -> bool {
    let is_near = next.lines.first.saturating_sub(earlier.lines.last) <= REPANIC_LINES
        && (earlier.time_apart(next)).is_none_or(|apart| apart <= REPANIC_TIME);
    // One handler always adds the same frames, so a different number shows a second handler.
    let is_passed_on =
        next.ending == Some(Ending::Died) || next.handler_frames != earlier.handler_frames;
    is_near && earlier.ending != Some(Ending::Died) && is_passed_on
}

/// The same in a text that someone may have put together, where a part can be pasted twice.
pub fn in_text(printings: &[Printing]) -> Vec<Printing> {
    let mut occurrences = in_log(printings);
    if let [one, other] = &occurrences[..] {
        let is_one_moment = one.time_apart(other).is_none_or(|apart| apart.is_zero());
        if is_one_moment && (one.digest == other.digest || one.frame_count != other.frame_count) {
            occurrences.truncate(1);
        }
        return occurrences;
    }
    // From three on, equal copies are a loop, unless their times show that the log starts over.
    let mut seen = HashSet::default();
    let mut last_kept = None;
    occurrences.retain(|it| {
        let Some(stamp) = it.dating.stamp() else {
            return true;
        };
        let is_exact = matches!(it.dating, Dating::Own(_)) && stamp.utc.nanosecond() != 0;
        let identity = (stamp, it.digest);
        let is_in_run = |(last, line)| last == stamp && (!is_exact || line == it.lines.first);
        let is_kept = seen.insert(identity) || last_kept.is_some_and(is_in_run);
        last_kept = is_kept.then_some((stamp, it.lines.first));
        is_kept
    });
    occurrences
}
