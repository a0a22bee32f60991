//! A report as one caller may see it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::related::{Related, related};
use crate::app::ingest::intake::SMALL_BYTES;
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::new_report::NewReport;
use crate::app::ingest::search::{Search, profile_of};
use crate::app::ingest::storing::StoredReport;
use crate::app::source::view::{self as source, SourceView};
use crate::app::triage::advice::{self, Advice};
use crate::app::{App, Caller, Error, Result};
use crate::crash::{Crash, Note, ReleaseOrigin};
use crate::formats::redact::Removal;
use crate::model::labels::{ENVIRONMENT, HOST, PROCESS, TAG};
use crate::model::{Action, Arrival, Group, Project, ProjectId, Tally};
use crate::store::ingest::reports::{self, Report};
use crate::store::ingest::stacks::StackKey;
use crate::store::ingest::{crashes, groups};
use crate::store::{self, projects};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Full,
    /// Without `text` and `related`.
    Minimal,
}

/// How a crash stood on arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Known,
    Similar,
    New,
    /// Too little evidence to place, such as a bare message.
    Insufficient,
}

/// A crash, and how it stands to those seen before.
#[derive(Serialize, ToSchema)]
pub struct MatchedCrash {
    #[serde(flatten)]
    pub crash: Crash,
    pub release: Option<String>,
    pub release_origin: Option<ReleaseOrigin>,
    pub verdict: Verdict,
    pub cluster_id: Option<String>,
    /// Other clusters worth a look, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related: Option<Vec<Related>>,
    /// What a recorded fix means for this crash.
    pub advice: Option<Advice>,
    #[serde(flatten)]
    pub source: SourceView,
}

impl MatchedCrash {
    /// Its release, unless that is only inferred.
    pub fn stated_release(&self) -> Option<&str> {
        (self.release.as_deref()).filter(|_| self.release_origin != Some(ReleaseOrigin::Inferred))
    }
}

#[derive(Serialize, ToSchema)]
pub struct ReportedCrash {
    pub id: String,
    /// The first and the last of the occurrences that it counts.
    pub occurred_at: DateTime<Utc>,
    pub last_occurred_at: DateTime<Utc>,
    /// What it adds to its cluster's `occurrence_count`: its `occurrences`, less those that were sent
    /// before, plus those of later reports that were only counted.
    pub counted_occurrences: i64,
    /// This and the next three are those of most of these occurrences.
    pub environment: Option<String>,
    pub host: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// `died` or `recovered`, where the trace shows it.
    pub process: Option<String>,
    pub group_id: Option<String>,
    #[serde(flatten)]
    pub matched: MatchedCrash,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Report)]
pub struct ReportView {
    pub id: String,
    pub project: String,
    pub project_id: String,
    /// Redacted. Null once retention has dropped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub text: Option<Option<String>>,
    pub title: Option<String>,
    pub source_url: Option<String>,
    pub occurred_at: DateTime<Utc>,
    /// The secrets that were replaced before storage.
    pub redactions: Vec<Removal>,
    pub notes: Vec<Note>,
    pub crashes: Vec<ReportedCrash>,
    /// Only in the answer to a submission: its text was not kept, since its crash has enough samples.
    /// `id` is then that of the sample on which it was counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub is_folded: bool,
    /// It answers a submission that had arrived before, and so added nothing.
    #[serde(skip)]
    pub is_retry: bool,
    #[serde(skip)]
    pub may_triage: bool,
    /// Keep it until the answer is sent.
    #[serde(skip)]
    pub reservation: Reservation,
}

impl ReportView {
    /// The release of its crashes, unless they differ.
    pub fn common_release(&self) -> Option<&str> {
        let mut releases = self.crashes.iter().map(|it| it.matched.stated_release());
        let first = releases.next()?;
        first.filter(|_| releases.all(|release| release == first))
    }
}

/// A stored crash, before anything is worked out for a reader.
struct Stored {
    seen: Crash,
    release: Option<String>,
    release_origin: Option<ReleaseOrigin>,
    group: Option<Group>,
    key: Option<StackKey>,
    arrival: Arrival,
    tally: Tally,
}

pub async fn report(app: &App, caller: &Caller, id: &str, depth: Depth) -> Result<ReportView> {
    caller.require_scope(Action::Read)?;
    let report = reports::by_public_id(&mut app.db().await?, id, &caller.visible()).await?;
    view_of_stored(app, caller, report.ok_or(Error::NotFound("report"))?, depth).await
}

pub(in crate::app) async fn view_of_stored(
    app: &App,
    caller: &Caller,
    report: Report,
    depth: Depth,
) -> Result<ReportView> {
    let mut reservation = Reservation::default();
    let text_bytes = report
        .text_bytes
        .filter(|_| depth == Depth::Full)
        .unwrap_or(0)
        .unsigned_abs() as usize;
    app.intake
        .memory
        .reserve(&mut reservation, text_bytes)
        .await?;
    let mut db = app.db().await?;
    if text_bytes > 16 * SMALL_BYTES {
        // Its buffers would stay as large as the text.
        db.close_on_drop();
    }
    let project = projects::by_id(&mut db, report.project_id)
        .await?
        .ok_or(Error::NotFound("report"))?;
    let text = match depth {
        Depth::Full => Some(reports::text(&mut db, report.id).await?),
        Depth::Minimal => None,
    };
    let mut stored = Vec::new();
    for row in crashes::of_reports(&mut db, &[report.id]).await? {
        let group = match row.group_id {
            Some(group) => groups::by_id(&mut db, group).await?,
            None => None,
        };
        stored.push(Stored {
            seen: project.view(row.crash()?),
            key: row
                .group_id
                .map(|id| row.packed.key(id, row.release.as_deref())),
            release_origin: row.release_origin,
            release: row.release,
            group,
            arrival: row.arrival,
            tally: row.tally,
        });
    }
    drop(db);
    let view = ReportView {
        is_folded: false,
        is_retry: false,
        id: report.public_id,
        project: project.name.clone(),
        project_id: project.public_id.clone(),
        text,
        title: report.title,
        source_url: report.source_url,
        occurred_at: report.occurred_at,
        redactions: store::from_json(&report.redactions)?,
        notes: store::from_json(&report.notes)?,
        crashes: Vec::new(),
        may_triage: false,
        reservation,
    };
    with_crashes(app, view, caller, &project, stored, depth).await
}

/// The same view of a report that was just committed, without reading it back.
pub(in crate::app) async fn view_of_new(
    app: &App,
    caller: &Caller,
    report: NewReport,
    stored: StoredReport,
    depth: Depth,
) -> Result<ReportView> {
    let folded_into = stored.folded_into;
    let is_retry = folded_into.is_some() && stored.placed.iter().all(|it| it.added.crashes == 0);
    let stored = (report.crashes.into_iter().zip(stored.placed))
        .map(|(crash, placed)| Stored {
            key: (placed.group.as_ref()).map(|it| crash.columns.packed.key(it.id, crash.release())),
            seen: crash.seen,
            release: crash.columns.location.release,
            release_origin: crash.columns.release_origin,
            group: placed.group,
            arrival: placed.arrival,
            tally: placed.added,
        })
        .collect();
    let view = ReportView {
        is_folded: folded_into.is_some(),
        is_retry,
        id: folded_into.unwrap_or(report.public_id),
        project: report.project.name.clone(),
        project_id: report.project.public_id.clone(),
        text: (depth == Depth::Full).then_some(Some(report.text)),
        title: report.details.title,
        source_url: report.details.source_url,
        occurred_at: report.occurred_at,
        redactions: report.redactions,
        notes: report.notes,
        crashes: Vec::new(),
        may_triage: false,
        reservation: report.reservation,
    };
    with_crashes(app, view, caller, &report.project, stored, depth).await
}

async fn with_crashes(
    app: &App,
    mut view: ReportView,
    caller: &Caller,
    project: &Project,
    stored: Vec<Stored>,
    depth: Depth,
) -> Result<ReportView> {
    view.may_triage = caller.may(Action::Triage, project.id);
    let visible = caller.visible();
    let mut search = Search::within(&visible);
    for (position, crash) in stored.into_iter().enumerate() {
        let group = crash.group.as_ref();
        let mut source = SourceView::default();
        // A minimal answer costs no query unless there is advice to give.
        if let Some(key) = &crash.key
            && (depth == Depth::Full || group.is_some_and(|group| group.has_fix))
        {
            let db = &mut app.db().await?;
            source = (source::stored(db, caller, project.id, key).await?).unwrap_or_default();
        }
        let mut others = None;
        if depth == Depth::Full {
            let db = &mut app.db().await?;
            let mut profile = profile_of(project, &crash.seen);
            profile.line.release.clone_from(&crash.release);
            profile.line.statement.clone_from(&source.lineage);
            let found = search
                .neighbours(db, project, profile, group.map(|group| group.id))
                .await?;
            others = Some(related(db, &search, &found, group.map(|group| group.cluster_id)).await?);
        }
        let mut advice = None;
        if let Some(group) = group.filter(|group| group.has_fix) {
            let occurrence = advice::Occurrence {
                seen: &crash.seen,
                release: crash.release.as_deref(),
                revisions: source.revisions.as_ref(),
                at: crash.tally.last,
            };
            advice = advice::advise(
                &mut app.db().await?,
                group.cluster_id,
                Some(project.id),
                &occurrence,
            )
            .await?;
            if !visible.contains(project.id) {
                advice = advice.and_then(Advice::for_submitter);
            }
        }
        // A token that may only submit still learns whether its own project knew the crash.
        let is_seen = |projects: &[ProjectId]| {
            projects.contains(&project.id) || visible.contains_any(projects)
        };
        let verdict = match group {
            None => Verdict::Insufficient,
            Some(_) if is_seen(&crash.arrival.known_in) => Verdict::Known,
            Some(_) if is_seen(&crash.arrival.similar_in) => Verdict::Similar,
            Some(_) => Verdict::New,
        };
        let (release, release_origin) =
            source.release_or_inferred(crash.release, crash.release_origin);
        let tally = &crash.tally;
        let commonest = |key: &str| tally.commonest(key).map(str::to_owned);
        view.crashes.push(ReportedCrash {
            id: format!("{}-{}", view.id, position + 1),
            occurred_at: tally.first,
            last_occurred_at: tally.last,
            counted_occurrences: tally.occurrences(),
            environment: commonest(ENVIRONMENT),
            host: commonest(HOST),
            tags: (tally.facets.keys())
                .filter_map(|key| Some((key.strip_prefix(TAG)?.to_owned(), commonest(key)?)))
                .collect(),
            process: commonest(PROCESS),
            group_id: group.map(|group| group.public_id.clone()),
            matched: MatchedCrash {
                cluster_id: group.map(|group| group.cluster_public_id.clone()),
                crash: crash.seen,
                release,
                release_origin,
                source,
                verdict,
                related: others,
                advice,
            },
        });
    }
    Ok(view)
}
