//! Gives each occurrence of a crash its time, its labels and the mark that recognises it.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use ring::digest::{Context, SHA256};

use crate::crash::occurrences::{self, Dating, Ending, Printing};
use crate::crash::{Crash, LineSpan};
use crate::formats::line_index::LineIndex;
use crate::formats::line_labels;
use crate::formats::redact::{Patterns, redact_in_place_with};
use crate::model::{Labels, Tally};
use crate::store::ingest::marks::Mark;

/// A trace's goroutine is named within this many lines.
const OPENING_LINES: usize = 5;

/// One time that a program failed.
pub struct Occurrence {
    pub at: DateTime<Utc>,
    /// None where nothing tells it from a later one.
    pub mark: Option<Mark>,
    pub labels: Arc<Labels>,
    pub ending: Option<Ending>,
}

/// The tally of a crash with these occurrences. With none, it is dated `otherwise`.
pub fn tally<'a>(
    occurrences: impl IntoIterator<Item = &'a Occurrence>,
    otherwise: DateTime<Utc>,
) -> Tally {
    let mut tally = Tally::empty(otherwise);
    for it in occurrences {
        tally.add(it.at, &it.labels, it.ending, 1);
    }
    tally
}

/// A hash that stays the same from one release of panicle to the next.
pub fn stable_hash(parts: &[&[u8]]) -> i64 {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    let hash = hash.finish();
    i64::from_be_bytes(std::array::from_fn(|at| hash.as_ref()[at]))
}

/// A sender's time as an occurrence is counted: never in the future, and to the microsecond, which
/// is what PostgreSQL keeps.
pub fn plausible(moment: DateTime<Utc>, now: DateTime<Utc>) -> DateTime<Utc> {
    moment.min(now).trunc_subsecs(6)
}

/// A label's value without its secrets. Its key can show that it is one.
pub fn redacted_label(key: &str, value: &str, patterns: &Patterns) -> String {
    let mut value = value.to_owned();
    redact_in_place_with(&mut value, patterns);
    let mut pair = format!("{key}={value}");
    redact_in_place_with(&mut pair, &Patterns::default());
    pair.split_once('=')
        .map_or(value, |(_, value)| value.to_owned())
}

pub fn redact_labels(labels: &mut Labels, patterns: &Patterns) {
    for value in [&mut labels.environment, &mut labels.host]
        .into_iter()
        .flatten()
    {
        redact_in_place_with(value, patterns);
    }
    for (key, value) in &mut labels.tags {
        *value = redacted_label(key, value, patterns);
    }
}

/// A redacted text, and the labels that its sender gave.
pub struct Log<'a> {
    lines: LineIndex<'a>,
    given: Arc<Labels>,
    last_labels: Arc<Labels>,
    /// By line, since one huge line can hold thousands of traces.
    starts: HashMap<u32, Start>,
}

/// What the line on which a trace starts says about it.
#[derive(Clone)]
pub struct Start {
    /// The sender's labels, and then the line's.
    pub labels: Arc<Labels>,
    /// A hash of the trace down to its goroutine's number. A log that is cut further down gives the same.
    pub hash: i64,
}

impl<'a> Log<'a> {
    pub fn new(text: &'a str, given: &Labels) -> Self {
        let given = Arc::new(given.clone());
        Self {
            lines: LineIndex::new(text),
            last_labels: given.clone(),
            given,
            starts: HashMap::new(),
        }
    }

    /// Ask once for each occurrence. Those on one line get different hashes.
    pub fn start_of(&mut self, printing: &Printing) -> Start {
        let LineSpan { first, last } = printing.lines;
        if let Some(start) = self.starts.get_mut(&first) {
            start.hash = start.hash.wrapping_add(1);
            return start.clone();
        }
        let text = self.lines.from(first);
        let mut length = 0;
        for line in text
            .split_inclusive('\n')
            .take(OPENING_LINES.min((last - first) as usize + 1))
        {
            length += line.len();
            if line.contains("goroutine ") {
                break;
            }
        }
        let own = line_labels::of_line(text.lines().next().unwrap_or_default());
        let labels = if own == Labels::default() {
            self.given.clone()
        } else {
            self.with_given(&own)
        };
        let start = Start {
            labels,
            hash: stable_hash(&[text[..length].trim_end().as_bytes()]),
        };
        self.starts.insert(first, start.clone());
        start
    }

    /// The occurrences of a loop share their labels.
    fn with_given(&mut self, own: &Labels) -> Arc<Labels> {
        let labels = Labels::clone(&self.given).or(own);
        if labels != *self.last_labels {
            self.last_labels = Arc::new(labels);
        }
        self.last_labels.clone()
    }

    /// A crash's occurrences, each at the time that the text gives, or else `now`. `source` is a hash
    /// of the project, the release and the given labels.
    pub fn dated_by_text(
        &mut self,
        crash: &Crash,
        source: i64,
        now: DateTime<Utc>,
    ) -> Vec<Occurrence> {
        let culprit = crash
            .culprit
            .as_ref()
            .and_then(|frame| frame.function.as_deref());
        let source = stable_hash(&[
            &source.to_be_bytes(),
            culprit.unwrap_or_default().as_bytes(),
        ]);
        let mut equals = HashMap::<i64, u32>::new();
        let mut last_time = None;
        self.occurrences(crash, now, |start, printing| {
            let printed = printing.dating.stamp().and_then(|stamp| stamp.moment(now));
            let earlier = std::mem::replace(&mut last_time, printed);
            let Some(printed) = printed.map(|it| it.trunc_subsecs(6)) else {
                return (now, None);
            };
            // In a restart loop, the line above a crash is never much older than the crash.
            let is_clear = !matches!(printing.dating, Dating::After(_))
                || earlier.is_some_and(|earlier| (printed - earlier).abs() <= TimeDelta::hours(1));
            let time = printed.timestamp_micros().to_be_bytes();
            let hash = stable_hash(&[&source.to_be_bytes(), &time, &start.hash.to_be_bytes()]);
            // A fast loop prints equal traces within one second.
            let equal = equals
                .entry(hash)
                .and_modify(|count| *count += 1)
                .or_default();
            let mark = Mark {
                source,
                at: printed,
                hash: hash.wrapping_add((*equal).into()),
            };
            (
                if is_clear {
                    plausible(printed, now)
                } else {
                    now
                },
                Some(mark),
            )
        })
    }

    /// A crash's occurrences, all at the time that the sender gives. They are known again by `mark`.
    pub fn dated_by_sender(
        &mut self,
        crash: &Crash,
        at: DateTime<Utc>,
        mut mark: Option<Mark>,
    ) -> Vec<Occurrence> {
        self.occurrences(crash, at, |_, _| {
            mark.iter_mut()
                .for_each(|it| it.hash = it.hash.wrapping_add(1));
            (at, mark)
        })
    }

    fn occurrences(
        &mut self,
        crash: &Crash,
        otherwise: DateTime<Utc>,
        mut date: impl FnMut(&Start, &Printing) -> (DateTime<Utc>, Option<Mark>),
    ) -> Vec<Occurrence> {
        let mut all = Vec::new();
        for printing in occurrences::in_text(&crash.printings) {
            let start = self.start_of(&printing);
            let (at, mark) = date(&start, &printing);
            all.push(Occurrence {
                at,
                mark,
                labels: start.labels,
                ending: printing.ending,
            });
        }
        // A crash that is only quoted has no printing, and a huge loop has more than are listed.
        let unlisted = || Occurrence {
            at: otherwise,
            mark: None,
            labels: self.given.clone(),
            ending: None,
        };
        all.resize_with(all.len().max(crash.occurrences as usize), unlisted);
        all
    }
}
