//! A report and its crashes, with all that can be worked out before taking the lock.

use chrono::{DateTime, SubsecRound, Utc};

use super::intake::ReadText;
use super::memory::Reservation;
use super::occurrences::{self, Log, Occurrence, redact_labels, stable_hash};
use crate::app::access::secrets::{SecretHash, hash_secret};
use crate::app::{Error, InField, Result, validate};
use crate::crash::{Crash, Note, ReleaseOrigin};
use crate::formats::redact::{Patterns, Removal, redact_in_place, redact_in_place_with};
use crate::grouping::Profile;
use crate::model::{
    Arrival, CulpritLine, CulpritLocation, Group, Labels, Project, Tally, new_public_id,
};
use crate::store::ingest::crashes::CrashColumns;
use crate::store::ingest::groups::Sample;
use crate::store::ingest::marks::Mark;
use crate::store::ingest::messages::Message;
use crate::store::ingest::reports::ReportRow;
use crate::store::ingest::stacks::Packed;
use crate::store::to_json;

/// What a submitter says about a report.
#[derive(Default)]
pub struct Details {
    pub release: Option<String>,
    pub title: Option<String>,
    pub source_url: Option<String>,
    pub labels: Labels,
    /// If it is not given, the text's own times count, or else now.
    pub occurred_at: Option<DateTime<Utc>>,
    pub idempotency_key: Option<String>,
}

impl Details {
    pub fn validated(self) -> Result<Self> {
        let plausible = DateTime::UNIX_EPOCH..Utc::now() + chrono::Days::new(1);
        if self
            .occurred_at
            .is_some_and(|moment| !plausible.contains(&moment))
        {
            return Err(Error::invalid(
                "`occurred_at` is in the future or before 1970.",
            ));
        }
        Ok(Self {
            release: validate::optional_line("release", self.release.as_deref(), 100)
                .in_field("release")?,
            title: validate::optional_line("title", self.title.as_deref(), 500)?,
            source_url: validate::optional_web_address("source URL", self.source_url.as_deref())?,
            idempotency_key: validate::optional_line(
                "Idempotency-Key",
                self.idempotency_key.as_deref(),
                200,
            )?,
            labels: validate::labels(self.labels)?,
            occurred_at: self.occurred_at,
        })
    }

    pub fn redact(&mut self, patterns: &Patterns) {
        for text in [&mut self.title, &mut self.source_url]
            .into_iter()
            .flatten()
        {
            redact_in_place_with(text, patterns);
        }
        redact_labels(&mut self.labels, patterns);
        // A pattern for addresses or numbers would make a version useless.
        if let Some(release) = &mut self.release {
            redact_in_place(release);
        }
    }

    /// Whether a running service sent it, as opposed to a person.
    fn is_from_service(&self) -> bool {
        (self.labels.environment.is_some() || self.labels.host.is_some())
            && self.title.is_none()
            && self.source_url.is_none()
    }

    /// A hash of what it says about where the text came from.
    fn source(&self, project: &Project) -> i64 {
        let parts = [&self.release, &self.labels.environment, &self.labels.host];
        let [release, environment, host] =
            parts.map(|it| it.as_deref().unwrap_or_default().as_bytes());
        stable_hash(&[project.public_id.as_bytes(), release, environment, host])
    }
}

/// Whether a report is stored when its crash repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    Always,
    /// Only while its crash has too few samples. After that it is only counted.
    AsSample,
    /// The same for shipped traces and events, each of which is a crash. It is dropped if none is new.
    AsSampleOfStream,
}

pub struct NewReport {
    pub public_id: String,
    pub project: Project,
    pub details: Details,
    pub occurred_at: DateTime<Utc>,
    pub text: String,
    /// Tells a retry from another text under the same idempotency key.
    pub text_hash: Option<SecretHash>,
    pub redactions: Vec<Removal>,
    pub notes: Vec<Note>,
    pub crashes: Vec<NewCrash>,
    pub keeping: Keeping,
    pub reservation: Reservation,
}

impl NewReport {
    /// `details` are validated and redacted already.
    pub fn new(project: Project, details: Details, read: ReadText) -> Self {
        let now = Utc::now().trunc_subsecs(6);
        let crashes = &read.reading.crashes;
        let may_repeat = !crashes.is_empty() && details.is_from_service();
        let source = details.source(&project);
        let mut log = Log::new(
            if crashes.is_empty() { "" } else { &read.text },
            &details.labels,
        );
        let key = details.idempotency_key.as_ref();
        let occurrences_of =
            |(position, crash): (u32, _)| match details.occurred_at.map(|at| at.trunc_subsecs(6)) {
                None => log.dated_by_text(crash, source, now),
                Some(at) => {
                    // A report that is only counted leaves no row to hold its key.
                    let mark = key.filter(|_| may_repeat).map(|key| Mark {
                        source: stable_hash(&[project.public_id.as_bytes()]),
                        at,
                        hash: stable_hash(&[
                            project.public_id.as_bytes(),
                            key.as_bytes(),
                            &position.to_be_bytes(),
                        ]),
                    });
                    log.dated_by_sender(crash, at, mark)
                }
            };
        let occurrences = Vec::from_iter((0..).zip(crashes).map(occurrences_of));
        let is_retry_known =
            key.is_none() || occurrences.iter().flatten().all(|it| it.mark.is_some());
        let keeping = if may_repeat && is_retry_known {
            Keeping::AsSample
        } else {
            Keeping::Always
        };
        Self::with_occurrences(project, details, read, occurrences, keeping)
    }

    /// `occurrences` has a list for each crash.
    pub fn with_occurrences(
        project: Project,
        details: Details,
        read: ReadText,
        occurrences: Vec<Vec<Occurrence>>,
        keeping: Keeping,
    ) -> Self {
        let ReadText {
            text,
            redactions,
            reading,
            reservation,
        } = read;
        let latest = occurrences.iter().flatten().map(|it| it.at).max();
        // PostgreSQL keeps microseconds.
        let occurred_at =
            (details.occurred_at.or(latest).unwrap_or_else(Utc::now)).trunc_subsecs(6);
        let prepare = |(crash, occurrences): (Crash, Vec<Occurrence>)| NewCrash {
            tally: occurrences::tally(&occurrences, occurred_at),
            occurrences,
            ..NewCrash::new(&project, crash, details.release.as_deref())
        };
        Self {
            public_id: new_public_id(),
            occurred_at,
            text_hash: details
                .idempotency_key
                .is_some()
                .then(|| hash_secret(&text)),
            crashes: reading
                .crashes
                .into_iter()
                .zip(occurrences)
                .map(prepare)
                .collect(),
            notes: reading.notes,
            keeping,
            project,
            details,
            text,
            redactions,
            reservation,
        }
    }

    pub(super) fn row(&self) -> ReportRow<'_> {
        ReportRow {
            public_id: &self.public_id,
            project_id: self.project.id,
            text: &self.text,
            title: self.details.title.as_deref(),
            source_url: self.details.source_url.as_deref(),
            release: self.details.release.as_deref(),
            crash_count: self.crashes.len().try_into().unwrap_or(i32::MAX),
            redactions: to_json(&self.redactions),
            notes: to_json(&self.notes),
            idempotency_key: self.details.idempotency_key.as_deref(),
            text_hash: self.text_hash.as_ref().map(|hash| &hash[..]),
            occurred_at: self.occurred_at,
        }
    }
}

pub struct NewCrash {
    /// Under the project's rules.
    pub seen: Crash,
    pub columns: CrashColumns,
    pub line: CulpritLine,
    pub occurrences: Vec<Occurrence>,
    /// Of all its occurrences, whether or not they were counted before.
    pub tally: Tally,
    /// False for a crash that may only quote another.
    pub is_counted: bool,
    /// Set where it replaces an earlier reading of itself, whose place it takes.
    pub inherited: Option<(Group, Arrival)>,
}

impl NewCrash {
    pub fn new(project: &Project, mut crash: Crash, submitted_release: Option<&str>) -> Self {
        crash.printings = Vec::new();
        let packed = Packed::new(&mut crash);
        // Taken before the project's rules apply, so that a split by site outlasts a change of them.
        let line = crash
            .culprit
            .as_ref()
            .and_then(|frame| frame.line?.try_into().ok());
        let caller = crash
            .culprit_index
            .and_then(|index| crash.frames.get(index + 1)?.function.clone());
        let goroutines = (!crash.goroutines.is_empty()).then(|| to_json(&crash.goroutines));

        let seen = project.view(crash);
        let submitted = submitted_release.map(|release| (release, ReleaseOrigin::Submitter));
        let release = submitted.or(seen
            .release_hint
            .as_ref()
            .filter(|hint| hint.origin != ReleaseOrigin::Doubted)
            .map(|hint| (hint.version.as_str(), hint.origin)));
        let module_version = seen
            .culprit
            .as_ref()
            .and_then(|frame| frame.module_version.as_deref());
        let columns = CrashColumns {
            location: CulpritLocation {
                release: release.map(|(version, _)| indexable(version)),
                line,
                caller,
            },
            release_origin: release.map(|(_, origin)| origin),
            go_version: seen.go_version.as_deref().map(indexable),
            module_version: module_version.map(indexable),
            packed,
            message: Message::of(&seen),
            goroutines,
            source_text: None,
        };
        Self {
            line: CulpritLine {
                number: line,
                release: columns.location.release.clone(),
                module_version: columns.module_version.clone(),
                statement: None,
            },
            seen,
            columns,
            occurrences: Vec::new(),
            tally: Tally::default(),
            is_counted: true,
            inherited: None,
        }
    }

    pub fn release(&self) -> Option<&str> {
        self.columns.location.release.as_deref()
    }

    pub fn profile(&self, project: &Project) -> Profile {
        Profile::new(&self.seen, &project.name, &project.rules).at(&self.line)
    }

    /// Its group among `twins`, which are of its project and fingerprint: the newest site that a
    /// person split off and that holds it, else the main group.
    pub fn own_group<'a>(&self, twins: &'a [Group]) -> Option<&'a Group> {
        let holds = |twin: &&Group| {
            twin.site
                .as_ref()
                .is_some_and(|it| it.holds(&self.columns.location))
        };
        let at_site = twins.iter().filter(holds).max_by_key(|twin| twin.id);
        at_site.or_else(|| twins.iter().find(|twin| twin.site.is_none()))
    }

    /// The crash as the sample of a group that it starts.
    pub fn sample(&self, profile: &Profile) -> sqlx::Result<Sample<'_>> {
        Ok(Sample {
            json: to_json(&self.columns.packed.unpack()?),
            seen: &self.seen,
            keys: profile.keys(),
        })
    }
}

/// Versions are parts of keys, whose size PostgreSQL limits.
fn indexable(version: &str) -> String {
    version.chars().take(100).collect()
}
