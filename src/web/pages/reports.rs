//! One report, and the search for reports.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::crash_card::{Context, CrashCard};
use super::excerpt::{self, Piece};
use super::words::{CountWords, TextWords, TimeWords};
use super::{Layout, PAGE_SIZE, link, render};
use crate::triage::cluster_list::ClusterSummary;
use crate::triage::intake::SMALL_BYTES;
use crate::triage::report_list::{ReportList, ReportQuery};
use crate::triage::report_view::{Depth, ReportView};
use crate::triage::{Action, Caller, Result};
use crate::web::{App, upload};

#[derive(Deserialize)]
pub struct Window {
    /// The first line of the text to show.
    from: Option<u32>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage {
    layout: Layout,
    report: ReportView,
    clusters: Vec<ClusterSummary>,
    repository_url: Option<String>,
    may_delete: bool,
    from: Option<u32>,
}

impl ReportPage {
    fn cards(&self) -> askama::Result<String> {
        let context = Context {
            crash_count: self.report.crashes.len(),
            clusters: &self.clusters,
            repository_url: self.repository_url.as_deref(),
            report_id: Some(&self.report.id),
        };
        (self.report.crashes.iter().zip(1..))
            .map(|(crash, number)| {
                CrashCard::new(&context, number, &crash.matched, crash.group_id.as_deref()).render()
            })
            .collect()
    }

    fn text(&self) -> Option<&str> {
        self.report.text.as_ref()?.as_deref()
    }

    fn excerpt(&self) -> Vec<Piece<'_>> {
        let crashes = self.report.crashes.iter();
        let lines: Vec<_> = (crashes.map(|it| &it.matched.crash.source_lines[..])).collect();
        excerpt::excerpt(self.text().unwrap_or_default(), &lines, self.from)
    }
}

pub async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
    Query(window): Query<Window>,
) -> Result<Response> {
    let report = app.triage.report(&caller, &id, Depth::Full).await?;
    let clusters = report.crashes.iter();
    let clusters: Vec<_> = (clusters.flat_map(|it| it.matched.cluster_id.clone())).collect();
    let project = app.triage.visible_project(&caller, &report.project).await?;
    let page = ReportPage {
        layout: Layout::new(&caller).within("reports"),
        clusters: app.triage.summaries(&caller, &clusters).await?,
        may_delete: (project.as_ref()).is_some_and(|it| caller.may(Action::Manage, it.id)),
        repository_url: project.and_then(|project| project.repository_url),
        from: window.from,
        report,
    };
    let weight = page.text().map_or(0, str::len) + clusters.len() * SMALL_BYTES / 2;
    app.triage
        .intake
        .work(weight, move || render(&page))
        .await?
}

pub async fn raw(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let (text, room) = app.triage.report_text(&caller, &id).await?;
    let content_type = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
    Ok((content_type, upload::body_in_room(text.into_bytes(), room)).into_response())
}

#[derive(Template)]
#[template(path = "reports.html")]
struct ReportsPage {
    layout: Layout,
    query: ReportQuery,
    list: ReportList,
    projects: Vec<String>,
}

impl ReportsPage {
    fn page_link(&self, cursor: &str) -> String {
        let query = ReportQuery {
            cursor: cursor.to_owned(),
            ..self.query.clone()
        };
        link("/reports", &query)
    }
}

pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Query(query): Query<ReportQuery>,
) -> Result<Response> {
    render(&ReportsPage {
        layout: Layout::new(&caller).within("reports"),
        list: app.triage.reports(&caller, &query, PAGE_SIZE).await?,
        projects: app.triage.project_names(&caller, Action::Read).await?,
        query,
    })
}
