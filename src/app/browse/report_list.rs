//! Lists of reports, and what their pages need beside the report.

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::cluster_list::{self, ClusterSummary, check_limit, scope_of};
use super::query;
use crate::app::ingest::intake::SMALL_BYTES;
use crate::app::ingest::memory::Reservation;
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Headline, Project};
use crate::store::browse::report_search::{self, Search};
use crate::store::browse::row_facts;
use crate::store::ingest::reports;
use crate::store::source::readings;
use crate::store::triage::clusters;
use crate::store::{Db, projects};

pub use crate::store::browse::report_search::ReportSummary;

/// A search for reports. A blank filter is left out.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// Words of a title, of a crash, or of a text that holds no crash.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    /// A project's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    /// A cluster's id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// Only those that hold no crash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_crash: bool,
    /// Only those with a crash that shows too little to be in a cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unplaced: bool,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cursor: String,
}

#[derive(Serialize, ToSchema)]
pub struct ReportList {
    /// Latest first.
    pub reports: Vec<ReportSummary>,
    /// The next page's `cursor`.
    pub next: Option<String>,
}

pub async fn reports(
    app: &App,
    caller: &Caller,
    query: &ReportQuery,
    limit: u32,
) -> Result<ReportList> {
    caller.require_scope(Action::Read)?;
    check_limit(limit)?;
    query::check_length(&query.q)?;
    let after = query::parse_cursor(&query.cursor)?;
    let db = &mut app.db().await?;
    let search = Search {
        scope: &scope_of(db, caller, &[&query.project]).await?,
        text: &query.q,
        cluster: match query.cluster.as_str() {
            "" => None,
            id => Some(caller.cluster(db, id).await?.id),
        },
        only_without_crash: query.no_crash,
        only_unplaced: query.unplaced,
        after: after.as_ref().and_then(|after| {
            Some((
                DateTime::from_timestamp_micros(after.key)?,
                after.id.as_str(),
            ))
        }),
        limit: i64::from(limit) + 1,
    };
    let mut reports = report_search::find(db, &search).await?;
    let has_more = reports.len() > limit as usize;
    reports.truncate(limit as usize);
    let next = (reports.last().filter(|_| has_more))
        .map(|last| query::cursor(last.listed_at.timestamp_micros(), &last.id));
    add_first_crashes(db, caller, &mut reports).await?;
    Ok(ReportList { reports, next })
}

async fn add_first_crashes(
    db: &mut Db,
    caller: &Caller,
    reports: &mut [ReportSummary],
) -> Result<()> {
    let ids: Vec<_> = reports.iter().map(|report| report.id.as_str()).collect();
    let crashes = row_facts::first_crashes(db, &ids).await?;
    let statements = readings::first_statements(db, &ids, &caller.source_visible()).await?;
    for (report, statement) in reports.iter_mut().zip(statements) {
        report.statement = statement;
    }
    let owners: Vec<_> = crashes.iter().map(|&(_, project, _)| project).collect();
    let owners = projects::by_ids(db, &owners).await?;
    for (id, project, crash) in crashes {
        let report = reports.iter_mut().find(|report| report.id == id);
        let owner = owners.iter().find(|owner| owner.id == project);
        if let Some((report, owner)) = report.zip(owner) {
            report.first_crash = Some(Headline::of(&owner.view(crash)));
        }
    }
    Ok(())
}

/// A report's redacted text, and the room to keep until it is sent.
pub async fn report_text(app: &App, caller: &Caller, id: &str) -> Result<(String, Reservation)> {
    caller.require_scope(Action::Read)?;
    let report = reports::by_public_id(&mut app.db().await?, id, &caller.visible()).await?;
    let report = report.ok_or(Error::NotFound("report"))?;
    let bytes = report.text_bytes.unwrap_or(0).unsigned_abs() as usize;
    let mut reservation = Reservation::default();
    app.intake.memory.reserve(&mut reservation, bytes).await?;
    let mut db = app.db().await?;
    if bytes > 16 * SMALL_BYTES {
        // Its buffers would stay as large as the text.
        db.close_on_drop();
    }
    let text = reports::text(&mut db, report.id).await?;
    Ok((text.ok_or(Error::NotFound("text"))?, reservation))
}

/// The project of this name, if the caller may see it.
pub async fn visible_project(app: &App, caller: &Caller, name: &str) -> Result<Option<Project>> {
    let project = projects::by_name(&mut app.db().await?, name).await?;
    Ok(project.filter(|project| caller.may(Action::Read, project.id)))
}

/// Those of these clusters that the caller may see.
pub async fn summaries_of(
    app: &App,
    caller: &Caller,
    ids: &[String],
) -> Result<Vec<ClusterSummary>> {
    let (db, visible) = (&mut app.db().await?, caller.visible());
    let mut found = Vec::new();
    for id in ids {
        let cluster = clusters::resolve(db, id, &visible).await?;
        found.extend(cluster.map(|cluster| cluster.id));
    }
    cluster_list::summaries(db, caller, &visible, &found).await
}
