//! Which lines of the text a trace came from.

use crate::crash::LineSpan;

/// Where a logical line came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SourceRange {
    /// The first of any blank lines just before it, which join it to what came earlier.
    pub gap: u32,
    pub first: u32,
    pub last: u32,
}

/// A set of lines of the text, as runs.
#[derive(Debug, Clone, Default)]
pub struct LineSet(Vec<SourceRange>);

impl SourceRange {
    /// Both lines of a wrap. They are in the other order in a log that was turned over.
    pub fn joined(self, other: Self) -> Self {
        Self {
            gap: self.gap.min(other.gap),
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    /// Grows to hold `next`, if only blank lines lie between the two.
    fn reach(&mut self, next: Self) -> bool {
        let touches = self.first <= next.first && next.gap <= self.last.saturating_add(1);
        if touches {
            self.last = self.last.max(next.last);
        }
        touches
    }
}

impl LineSet {
    pub fn add(&mut self, source: SourceRange) {
        if !self.0.last_mut().is_some_and(|run| run.reach(source)) {
            self.0.push(source);
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn first(&self) -> u32 {
        self.0.iter().map(|run| run.first).min().unwrap_or(0)
    }

    pub fn into_spans(mut self) -> Vec<LineSpan> {
        self.0.sort_by_key(|run| run.first);
        self.0.dedup_by(|next, run| run.reach(*next));
        self.0
            .iter()
            .map(|run| LineSpan {
                first: run.first,
                last: run.last,
            })
            .collect()
    }
}
