//! One report, and the search for reports.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::crash_card::{Context, CrashCard};
use super::excerpt::{self, Piece};
use super::layout::Layout;
use super::respond::{PAGE_SIZE, link, render};
use super::words::{CountWords, TextWords, TimeWords};
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::report_list::{ReportList, ReportQuery};
use crate::app::browse::report_view::{Depth, ReportView};
use crate::app::ingest::intake::SMALL_BYTES;
use crate::app::source::website;
use crate::app::{Caller, Result, browse};
use crate::model::Action;
use crate::source::hosting::Website;
use crate::web::state::WebApp;
use crate::web::upload;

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
    website: Option<Website>,
    may_delete: bool,
    from: Option<u32>,
}

impl ReportPage {
    fn cards(&self) -> askama::Result<String> {
        let context = Context {
            crash_count: self.report.crashes.len(),
            clusters: &self.clusters,
            layout: &self.layout,
            project: &self.report.project,
            website: self.website.as_ref(),
            report_id: Some(&self.report.id),
        };
        (self.report.crashes.iter().zip(1..))
            .map(|(crash, number)| {
                CrashCard::new(&context, number, &crash.matched, Some(crash)).render()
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
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Query(window): Query<Window>,
) -> Result<Response> {
    let report = browse::report(&app, &caller, &id, Depth::Full).await?;
    let clusters = report.crashes.iter();
    let clusters: Vec<_> = (clusters.flat_map(|it| it.matched.cluster_id.clone())).collect();
    let project = browse::visible_project(&app, &caller, &report.project).await?;
    let page = ReportPage {
        layout: Layout::new(&caller).within("reports"),
        clusters: browse::summaries_of(&app, &caller, &clusters).await?,
        may_delete: (project.as_ref()).is_some_and(|it| caller.may(Action::Manage, it.id)),
        website: website::by_name(&app, &caller, &report.project).await?,
        from: window.from,
        report,
    };
    let weight = page.text().map_or(0, str::len) + clusters.len() * SMALL_BYTES / 2;
    app.intake.work(weight, move || render(&page)).await?
}

pub async fn raw(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let (text, reservation) = browse::report_text(&app, &caller, &id).await?;
    let content_type = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
    Ok((
        content_type,
        upload::reserved_body(text.into_bytes(), reservation),
    )
        .into_response())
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
    State(app): State<WebApp>,
    caller: Caller,
    Query(query): Query<ReportQuery>,
) -> Result<Response> {
    render(&ReportsPage {
        layout: Layout::new(&caller).within("reports"),
        list: browse::reports(&app, &caller, &query, PAGE_SIZE).await?,
        projects: browse::project_names(&app, &caller, Action::Read).await?,
        query,
    })
}
