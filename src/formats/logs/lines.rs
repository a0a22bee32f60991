//! Lines of one stream, each with its time.

use chrono::{DateTime, Utc};

#[derive(Debug, Clone, Default)]
pub struct Lines {
    /// Its last line lacks a line break while the rest of that line is still to come.
    pub text: String,
    /// For each line, nanoseconds since 1970, or 0 where the shipper gave no time.
    pub times: Vec<i64>,
}

impl Lines {
    /// Whether a time is finer than a second, and so tells one trace from another.
    pub fn is_exact(time: i64) -> bool {
        time % 1_000_000_000 >= 1_000_000
    }

    /// The time of a line, counted from 1.
    pub fn time_of(&self, number: u32) -> Option<i64> {
        let time = self.times.get((number as usize).checked_sub(1)?);
        time.copied().filter(|&time| time != 0)
    }

    pub fn moment(time: i64) -> DateTime<Utc> {
        DateTime::from_timestamp_nanos(time)
    }

    /// Adds one line, or a part of one.
    pub(super) fn push(&mut self, line: &str, time: i64, is_partial: bool) {
        if !self.is_in_line() {
            self.times.push(time);
        }
        let line = line.trim_end_matches('\r');
        match memchr::memchr2(b'\0', b'\r', line.as_bytes()) {
            Some(_) => self
                .text
                .push_str(&line.replace('\0', "").replace('\r', " ")),
            None => self.text.push_str(line),
        }
        if !is_partial {
            self.text.push('\n');
        } else if !self.is_in_line() {
            // An empty part starts no line.
            self.times.pop();
        }
    }

    fn is_in_line(&self) -> bool {
        !self.text.is_empty() && !self.text.ends_with('\n')
    }

    /// Adds a later batch's lines, or an earlier one's that was overtaken on its way. Gives the place
    /// of the first line that follows what was there, counted from 0.
    pub fn join(&mut self, mut other: Self) -> usize {
        let ends = other.times.last().zip(self.times.first());
        // Equal times were told apart by nanoseconds, which say nothing about the order of batches.
        if ends.is_some_and(|(&last, &first)| last != 0 && last < first.saturating_sub(1_000_000)) {
            std::mem::swap(self, &mut other);
        }
        let continued = usize::from(self.is_in_line());
        let start = self.times.len() - continued;
        self.times.extend(other.times.iter().skip(continued));
        self.text.push_str(&other.text);
        start
    }

    /// Drops the first `count` lines.
    pub fn skip(&mut self, count: usize) {
        let bytes: usize = self
            .text
            .split_inclusive('\n')
            .take(count)
            .map(str::len)
            .sum();
        self.text.drain(..bytes);
        self.times.drain(..count.min(self.times.len()));
    }
}
