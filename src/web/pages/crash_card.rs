//! One crash with its verdict and facts, as Check and a report's page show it.

use askama::Template;

use super::code::CodePanel;
use super::excerpt::LINKED_SPANS;
use super::layout::Layout;
use super::stack::Stack;
use super::words::{CountWords, TextWords, TimeWords};
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::report_view::{MatchedCrash, ReportedCrash, Verdict};
use crate::crash::explain::Explanation;
use crate::crash::{Crash, GoroutineBucket, LineSpan, Role};
use crate::render::code::explanation;
use crate::source::hosting::Website;
use crate::source::links::Sources;

/// A page's crashes share this many frames, and as many again for their other goroutines.
const FRAMES_PER_PAGE: usize = 2000;
const FRAMES_PER_BUCKET: usize = 25;

/// What the cards of one page have in common.
pub struct Context<'a> {
    pub crash_count: usize,
    pub clusters: &'a [ClusterSummary],
    pub layout: &'a Layout,
    /// Empty for a text that is checked with no project named.
    pub project: &'a str,
    pub website: Option<&'a Website>,
    /// None for a text that is only checked.
    pub report_id: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "parts/crash_card.html")]
pub struct CrashCard<'a> {
    number: usize,
    context: &'a Context<'a>,
    matched: &'a MatchedCrash,
    crash: &'a Crash,
    /// None for a text that is only checked.
    stored: Option<&'a ReportedCrash>,
    group_id: Option<&'a str>,
    cluster: Option<&'a ClusterSummary>,
    explanation: Explanation,
    sources: Sources,
    stack: Stack<'a>,
    other_access: Stack<'a>,
    buckets: Vec<(&'a GoroutineBucket, Stack<'a>)>,
}

impl<'a> CrashCard<'a> {
    pub fn new(
        context: &'a Context<'a>,
        number: usize,
        matched: &'a MatchedCrash,
        stored: Option<&'a ReportedCrash>,
    ) -> Self {
        let crash = &matched.crash;
        let sources = Sources::new(
            crash,
            context.website,
            (matched.release.as_deref(), matched.release_origin),
            matched.source.reading.code.as_ref(),
        );
        let frames = (FRAMES_PER_PAGE / context.crash_count.max(1)).max(10);
        let buckets = crash.goroutines.iter().take(frames / FRAMES_PER_BUCKET);
        let with_stack = |bucket: &'a GoroutineBucket| {
            let creator = bucket.created_by.as_ref();
            let stack = Stack::plain(&bucket.frames, creator, &sources, FRAMES_PER_BUCKET);
            (bucket, stack)
        };
        Self {
            number,
            context,
            matched,
            crash,
            stored,
            group_id: stored.and_then(|it| it.group_id.as_deref()),
            cluster: (context.clusters.iter())
                .find(|cluster| Some(&cluster.id) == matched.cluster_id.as_ref()),
            explanation: explanation(crash, &matched.source.reading),
            stack: Stack::of_crash(crash, &matched.source.reading, &sources, frames),
            other_access: Stack::plain(&crash.other_access, None, &sources, frames),
            buckets: buckets.map(with_stack).collect(),
            sources,
        }
    }

    fn code(&self) -> CodePanel<'_> {
        let share = self.cluster.map(|cluster| match &cluster.projects[..] {
            [only] if self.context.project.is_empty() => (cluster, only.name.as_str()),
            _ => (cluster, self.context.project),
        });
        CodePanel {
            layout: self.context.layout,
            source: &self.matched.source,
            sources: &self.sources,
            share,
            number: self.number,
        }
    }

    fn verdict(&self) -> (&'static str, &'static str) {
        match self.matched.verdict {
            Verdict::Known => ("Known", "This crash was seen before."),
            Verdict::Similar => ("Similar", "Not seen before, but others are like it."),
            Verdict::New => ("New", "Nothing like it was seen before."),
            Verdict::Insufficient => ("Too little to tell", "Placing it takes a stack."),
        }
    }

    fn goroutine_count(&self) -> usize {
        let buckets = self.crash.goroutines.iter();
        buckets.map(|bucket| bucket.count as usize).sum()
    }

    /// The facts that are plain text, by name.
    fn facts(&self) -> Vec<(&str, String)> {
        let (crash, parts) = (self.crash, &self.crash.message_parts);
        let number = |value: Option<i64>| value.map(|value| value.to_string());
        let signal = crash.signal.as_ref().map(|signal| {
            let values = [
                ("code", &signal.code),
                ("addr", &signal.address),
                ("pc", &signal.pc),
            ];
            let values = (values.iter())
                .filter_map(|(name, value)| Some(format!(" {name}={}", value.as_ref()?)));
            signal.name.clone() + &values.collect::<String>()
        });
        let stored = self.stored;
        let counted = stored
            .map(|it| it.counted_occurrences)
            .filter(|&count| count != i64::from(crash.occurrences));
        let span = stored.filter(|it| it.occurred_at != it.last_occurred_at);
        let facts = [
            (
                "Occurrences",
                (crash.occurrences > 1).then(|| crash.occurrences.grouped()),
            ),
            (
                "Counted here",
                counted.map(|count| match count < crash.occurrences.into() {
                    true => format!("{}; the others were sent before", count.grouped()),
                    false => format!("{}, with repeats whose texts are not kept", count.grouped()),
                }),
            ),
            (
                "When",
                span.map(|it| {
                    format!(
                        "{} to {}",
                        it.occurred_at.in_full(),
                        it.last_occurred_at.in_full()
                    )
                }),
            ),
            ("Environment", stored.and_then(|it| it.environment.clone())),
            ("Host", stored.and_then(|it| it.host.clone())),
            ("The process", stored.and_then(|it| it.process.clone())),
            ("Has type", parts.have.clone()),
            ("Wanted type", parts.want.clone()),
            ("Missing method", parts.missing_method.clone()),
            ("Index", number(parts.index)),
            ("Bounds", parts.bounds.clone()),
            ("Length", number(parts.length)),
            ("Capacity", number(parts.capacity)),
            ("Signal", signal),
            ("Go", crash.go_version.clone()),
            ("Platform", crash.platform.clone()),
            ("Copies", (crash.copies > 1).then(|| crash.copies.grouped())),
            ("Fingerprint", Some(crash.fingerprint.clone())),
        ];
        (facts.into_iter())
            .filter_map(|(name, value)| Some((name, value?)))
            .chain(
                stored
                    .iter()
                    .flat_map(|it| &it.tags)
                    .map(|(key, value)| (key.as_str(), value.clone())),
            )
            .collect()
    }
}

fn lines(span: &LineSpan) -> String {
    if span.first == span.last {
        span.first.to_string()
    } else {
        format!("{}–{}", span.first, span.last)
    }
}

/// Where a goroutine is, in its innermost frame that is not Go's own.
fn whereabouts(bucket: &GoroutineBucket) -> &str {
    let mut frames = bucket.frames.iter();
    let theirs = frames.find(|frame| matches!(frame.role, Role::Own | Role::Dependency));
    (theirs.or(bucket.frames.first())).map_or("", |frame| frame.name())
}
