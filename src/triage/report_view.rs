//! A report as one caller may see it.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::advice::{self, Advice};
use super::filing::{Filed, Filing};
use super::intake::{Room, SMALL_BYTES};
use super::neighbours::{self, Related, profile_of};
use super::{Action, Caller, Error, Result, Triage};
use crate::crash::{Crash, Note, ReleaseOrigin};
use crate::formats::redact::Removal;
use crate::store::crashes::{self, Arrival};
use crate::store::groups::{self, Group};
use crate::store::projects::{self, Project};
use crate::store::reports::{self, Report};
use crate::store::{self};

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
}

#[derive(Serialize, ToSchema)]
pub struct ReportedCrash {
    pub id: String,
    pub occurred_at: DateTime<Utc>,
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
    /// Keep it until the answer is sent.
    #[serde(skip)]
    pub room: Room,
}

/// A stored crash, before anything is worked out for a reader.
struct Stored {
    seen: Crash,
    release: Option<String>,
    release_origin: Option<ReleaseOrigin>,
    group: Option<Group>,
    arrival: Arrival,
}

impl Triage {
    pub async fn report(&self, caller: &Caller, id: &str, depth: Depth) -> Result<ReportView> {
        caller.require_scope(Action::Read)?;
        let report = reports::by_public_id(&mut *self.db().await?, id, &caller.visible()).await?;
        self.view_of_stored(caller, report.ok_or(Error::NotFound("report"))?, depth)
            .await
    }

    pub(super) async fn view_of_stored(
        &self,
        caller: &Caller,
        report: Report,
        depth: Depth,
    ) -> Result<ReportView> {
        let mut room = Room::default();
        let text_bytes = report
            .text_bytes
            .filter(|_| depth == Depth::Full)
            .unwrap_or(0)
            .unsigned_abs() as usize;
        self.intake.make_room(&mut room, text_bytes).await?;
        let mut db = self.db().await?;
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
                release_origin: row.release_origin.and_then(|origin| origin.parse().ok()),
                release: row.release,
                group,
                arrival: row.arrival,
            });
        }
        drop(db);
        let view = ReportView {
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
            room,
        };
        self.with_crashes(view, caller, &project, stored, depth)
            .await
    }

    /// The same view of a report that was just committed, without reading it back.
    pub(super) async fn view_of_filed(
        &self,
        caller: &Caller,
        filing: Filing,
        filed: Filed,
        depth: Depth,
    ) -> Result<ReportView> {
        let stored = (filing.crashes.into_iter().zip(filed.placed))
            .map(|(crash, placed)| Stored {
                seen: crash.seen,
                release: crash.columns.release,
                release_origin: crash
                    .columns
                    .release_origin
                    .and_then(|origin| origin.parse().ok()),
                group: placed.group,
                arrival: placed.arrival,
            })
            .collect();
        let view = ReportView {
            id: filing.public_id,
            project: filing.project.name.clone(),
            project_id: filing.project.public_id.clone(),
            text: (depth == Depth::Full).then_some(Some(filing.text)),
            title: filing.details.title,
            source_url: filing.details.source_url,
            occurred_at: filing.occurred_at,
            redactions: filing.redactions,
            notes: filing.notes,
            crashes: Vec::new(),
            room: filing.room,
        };
        self.with_crashes(view, caller, &filing.project, stored, depth)
            .await
    }

    async fn with_crashes(
        &self,
        mut view: ReportView,
        caller: &Caller,
        project: &Project,
        stored: Vec<Stored>,
        depth: Depth,
    ) -> Result<ReportView> {
        let visible = caller.visible();
        for (position, crash) in stored.into_iter().enumerate() {
            let group = crash.group.as_ref();
            let mut related = None;
            if depth == Depth::Full {
                let db = &mut *self.db().await?;
                let profile = profile_of(project, &crash.seen);
                let found = neighbours::search(
                    db,
                    &profile,
                    Some(project.id),
                    &visible,
                    group.map(|group| group.id),
                )
                .await?;
                related = Some(
                    found
                        .related(db, group.map(|group| group.cluster_id), &visible)
                        .await?,
                );
            }
            let mut advice = None;
            if let Some(group) = group.filter(|group| group.has_fix && visible.contains(project.id))
            {
                let occurrence = advice::Occurrence {
                    seen: &crash.seen,
                    release: crash.release.as_deref(),
                    at: view.occurred_at,
                };
                advice = advice::advise(
                    &mut *self.db().await?,
                    group.cluster_id,
                    Some(project.id),
                    &occurrence,
                )
                .await?;
            }
            // A token that may only submit still learns whether its own project knew the crash.
            let is_seen =
                |projects: &[i64]| projects.contains(&project.id) || visible.contains_any(projects);
            let verdict = match group {
                None => Verdict::Insufficient,
                Some(_) if is_seen(&crash.arrival.known_in) => Verdict::Known,
                Some(_) if is_seen(&crash.arrival.similar_in) => Verdict::Similar,
                Some(_) => Verdict::New,
            };
            view.crashes.push(ReportedCrash {
                id: format!("{}-{}", view.id, position + 1),
                occurred_at: view.occurred_at,
                group_id: group.map(|group| group.public_id.clone()),
                matched: MatchedCrash {
                    cluster_id: group.map(|group| group.cluster_public_id.clone()),
                    crash: crash.seen,
                    release: crash.release,
                    release_origin: crash.release_origin,
                    verdict,
                    related,
                    advice,
                },
            });
        }
        Ok(view)
    }
}
