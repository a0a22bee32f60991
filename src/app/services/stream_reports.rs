//! Adds a batch's lines to those that their stream holds, and makes reports of the complete traces.

use std::sync::Arc;

use chrono::Utc;

use crate::app::ingest::intake::ReadText;
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::new_report::{Details, Keeping, NewReport};
use crate::app::ingest::occurrences::{Log, Occurrence, plausible, stable_hash};
use crate::app::{App, Result};
use crate::crash::Crash;
use crate::crash::occurrences::{Dating, Printing};
use crate::formats::logs::traces::{self, Repeats};
use crate::formats::logs::{Lines, Origin};
use crate::formats::read_redacted_with;
use crate::formats::redact::{Patterns, redact_in_place_with};
use crate::model::Project;
use crate::store::ingest::marks::Mark;
use crate::store::services::streams::Held;

/// A dump that grows past this is counted as it stands, and the rest of it is dropped.
const MOST_HELD_BYTES: usize = 1024 * 1024;
const REMEMBERED_BATCHES: usize = 64;

/// One stream's part of a batch.
pub struct Part {
    pub lines: Lines,
    pub idempotency_key: Option<String>,
}

/// A stream that has something to do.
pub struct Arrival {
    pub key: i64,
    pub project: Project,
    /// Redacted. It has a service only if that chose the project.
    pub origin: Origin,
    patterns: Arc<Patterns>,
    /// None for a stream that has waited in vain for more.
    pub part: Option<Part>,
}

/// What became of a stream.
pub struct Step {
    pub held: Held,
    pub has_grown: bool,
    /// One for each distinct crash.
    pub reports: Vec<NewReport>,
}

impl Part {
    /// Whether the stream has had this part before. If not, notes it in `batches`.
    fn is_resent(&self, batches: &mut Vec<i64>) -> bool {
        let Lines { text, times } = &self.lines;
        let key = self.idempotency_key.as_deref().unwrap_or_default();
        let ends = [times.first(), times.last()].map(|time| time.unwrap_or(&0).to_be_bytes());
        let hash = stable_hash(&[text.as_bytes(), &ends[0], &ends[1], key.as_bytes()]);
        // A loop prints the same few lines again and again. Without an exact time, such a part is only
        // taken for a resend right after itself.
        let is_distinctive = !key.is_empty()
            || times.iter().any(|&time| Lines::is_exact(time))
            || traces::opens_crash(text) && text.contains(".go:");
        if batches.last() == Some(&hash) || is_distinctive && batches.contains(&hash) {
            return true;
        }
        batches.drain(..(batches.len() + 1).saturating_sub(REMEMBERED_BATCHES));
        batches.push(hash);
        false
    }
}

impl Arrival {
    pub fn new(
        app: &App,
        key: i64,
        project: Project,
        origin: Origin,
        part: Option<Part>,
    ) -> Result<Self> {
        let patterns = app.intake.patterns.of(&project)?;
        let mut details = Details {
            release: origin.release,
            labels: origin.labels,
            ..Details::default()
        };
        details.redact(&patterns);
        let origin = Origin {
            release: details.release,
            labels: details.labels,
            ..origin
        };
        Ok(Self {
            key,
            project,
            origin,
            patterns,
            part,
        })
    }

    /// None if nothing changes: the part is a resend, or more has come while the stream was due.
    pub fn advance(&mut self, held: Held) -> Option<Step> {
        let Held {
            text,
            times,
            mut batches,
            is_due,
        } = held;
        let mut lines = Lines { text, times };
        let has_ended = self.part.is_none();
        let first_new = match self.part.take() {
            Some(part) if part.is_resent(&mut batches) => return None,
            Some(part) => lines.join(part.lines),
            None if is_due => 0,
            None => return None,
        };
        redact_in_place_with(&mut lines.text, &self.patterns);
        let crashes = read_redacted_with(&lines.text, &self.patterns).crashes;
        let mut division = traces::divide(&lines.text, &crashes, has_ended);
        let held_lines = lines.text.split_inclusive('\n').skip(division.hold_from);
        if held_lines.map(str::len).sum::<usize>() > MOST_HELD_BYTES {
            division = traces::divide(&lines.text, &crashes, true);
        }
        let mut log = Log::new(&lines.text, &self.origin.labels);
        let reports = Vec::from_iter(division.complete.into_iter().map(|repeats| {
            let occurrences = repeats
                .occurrences
                .iter()
                .map(|it| self.occurrence(&lines, &mut log, it));
            let occurrences = occurrences.collect();
            self.report(&crashes[repeats.crash], repeats, occurrences)
        }));
        lines.skip(division.hold_from);
        Some(Step {
            held: Held {
                text: lines.text,
                times: lines.times,
                batches,
                is_due: false,
            },
            has_grown: division.last_sign.is_some_and(|line| line >= first_new),
            reports,
        })
    }

    fn occurrence(&self, lines: &Lines, log: &mut Log, printing: &Printing) -> Occurrence {
        let (now, start) = (Utc::now(), log.start_of(printing));
        let printed = match printing.dating {
            Dating::Own(stamp) | Dating::Between(stamp) => {
                stamp.moment(now).and_then(|it| it.timestamp_nanos_opt())
            }
            Dating::After(_) | Dating::None => None,
        };
        let time = lines.time_of(printing.lines.first).or(printed);
        // A shipper that starts over cuts its batches anew, so each trace must be known by itself too.
        let mark = time.filter(|&time| Lines::is_exact(time)).map(|time| {
            let hash = stable_hash(&[
                &self.key.to_be_bytes(),
                &time.to_be_bytes(),
                &start.hash.to_be_bytes(),
            ]);
            Mark::new(self.key, Lines::moment(time), hash)
        });
        Occurrence {
            at: plausible(time.map_or(now, Lines::moment), now),
            mark,
            labels: start.labels,
            ending: printing.ending,
        }
    }

    /// The sample is read again by itself, since that is how regrouping will read it.
    fn report(&self, crash: &Crash, repeats: Repeats, occurrences: Vec<Occurrence>) -> NewReport {
        let mut reading = read_redacted_with(&repeats.sample, &self.patterns);
        let own = reading
            .crashes
            .drain(..)
            .max_by_key(|it| (it.fingerprint == crash.fingerprint, it.frames.len()));
        reading.crashes.push(own.unwrap_or_else(|| Crash {
            source_lines: Vec::new(),
            ..crash.clone()
        }));
        let details = Details {
            release: self.origin.release.clone(),
            ..Details::default()
        };
        let read = ReadText {
            text: repeats.sample,
            redactions: Vec::new(),
            reading,
            reservation: Reservation::default(),
        };
        NewReport::with_occurrences(
            self.project.clone(),
            details,
            read,
            vec![occurrences],
            Keeping::AsSampleOfStream,
        )
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const HANDLER: &str = "main.guard.func1()\n\t/src/guard.go:5 +0x1d\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:860 +0x13a\n";

    /// A piece of a log, and the function in which it shows one occurrence.
    fn piece(kind: usize, bug: usize) -> (String, Option<String>) {
        let stack = format!(
            "main.ship{bug}(...)\n\t/src/ship.go:{bug}1\nmain.serve(0x1)\n\t/src/main.go:20 +0x25\nmain.main()\n\t/src/main.go:7 +0x25\n"
        );
        let died = format!("panic: no stock\n\ngoroutine 1 [running]:\n{stack}");
        let logged = format!(
            "panic recovered: no stock\ngoroutine 1 [running]:\nruntime/debug.Stack()\n\t/go/src/runtime/debug/stack.go:26 +0x5e\n{HANDLER}{stack}"
        );
        let idle = "\ngoroutine 7 [chan receive]:\nmain.wait()\n\t/src/wait.go:3 +0x1\ncreated by main.main in goroutine 1\n\t/src/main.go:4 +0x1\n";
        let text = match kind {
            0 => died,
            1 => format!("{died}{}exit status 2\n", idle.repeat(12)),
            2 => format!(
                "{logged}panic: no stock [recovered]\n\tpanic: no stock\n\ngoroutine 1 [running]:\n{HANDLER}{stack}"
            ),
            3 => logged + &"INFO served\n".repeat(25),
            4 => return ("INFO served\n".repeat(bug * 30 + 1), None),
            _ => return ("INFO stats panic_total=0 goroutines=4\n".to_owned(), None),
        };
        (text, Some(format!("main.ship{bug}")))
    }

    proptest! {
        #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_trace_is_counted_once_and_whole_however_its_stream_is_cut(
            pieces in prop::collection::vec((0..6_usize, 0..3_usize), 1..8),
            cuts in prop::collection::vec((prop_oneof![1..5_usize, 1..90_usize], any::<bool>()), 1..12),
        ) {
            let (mut log, mut expected) = (String::new(), BTreeMap::new());
            for (text, culprit) in pieces.into_iter().map(|(kind, bug)| piece(kind, bug)) {
                log += &text;
                culprit.into_iter().for_each(|it| *expected.entry(it).or_insert(0) += 1);
            }
            let mut lines = log.split_inclusive('\n').zip((1_700_000_000_100_000_000..).step_by(1000)).peekable();
            let mut parts = Vec::new();
            for &(length, is_resent) in cuts.iter().cycle() {
                let (text, times) = lines.by_ref().take(length).unzip();
                let part = Lines { text, times };
                parts.extend(std::iter::repeat_n(Some(part), 1 + usize::from(is_resent)));
                if lines.peek().is_none() {
                    break;
                }
            }
            let mut stream = Arrival { key: 1, project: Project::default(), origin: Origin::default(), patterns: Arc::default(), part: None };
            let (mut held, mut counted) = (Held::default(), BTreeMap::new());
            for lines in parts.into_iter().chain([None]) {
                stream.part = lines.map(|lines| Part { lines, idempotency_key: None });
                let Some(step) = stream.advance(Held { is_due: true, ..held.clone() }) else {
                    continue;
                };
                held = step.held;
                prop_assert_eq!(held.text.lines().count(), held.times.len());
                for crash in step.reports.iter().flat_map(|it| &it.crashes) {
                    prop_assert_eq!(crash.seen.frames.len() - crash.seen.origin_index, 3);
                    let culprit = crash.seen.culprit.clone().and_then(|it| it.function).unwrap_or_default();
                    *counted.entry(culprit).or_insert(0) += crash.occurrences.len();
                }
            }
            prop_assert_eq!(counted, expected);
            prop_assert_eq!(held.text, "");
        }
    }
}
