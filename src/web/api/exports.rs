//! Every cluster that a search finds, as one file, sent a page at a time.

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use chrono::SecondsFormat;
use futures_util::{StreamExt, stream};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::browse::cluster_list::{ClusterSummary, LARGEST_PAGE};
use crate::app::browse::query::ClusterQuery;
use crate::app::{Caller, Error, Result, browse};
use crate::store::to_json;
use crate::web::site::Client;
use crate::web::state::WebApp;

/// The byte order mark tells spreadsheets that it is UTF-8.
const CSV_HEAD: &str = "\u{feff}id,class,culprit,file,module,message,projects,status,crashes,first_seen,last_seen,url,needs_look,occurrences\r\n";

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(export_csv))
        .routes(routes!(export_json))
}

/// Export clusters as CSV
///
/// A cell that a spreadsheet would run as a formula starts with an apostrophe.
#[utoipa::path(
    get, path = "/api/v1/exports/clusters.csv", tag = "clusters", params(ClusterQuery),
    responses((status = 200, description = "All that match", body = String, content_type = "text/csv")),
)]
async fn export_csv(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Query(query): Query<ClusterQuery>,
) -> Result<Response> {
    let rows = move |clusters: &[ClusterSummary], _| csv_rows(clusters, &client.origin);
    let body = pages(app, caller, query, CSV_HEAD, rows, "").await?;
    Ok(download("clusters.csv", "text/csv; charset=utf-8", body))
}

/// Export clusters as JSON
#[utoipa::path(
    get, path = "/api/v1/exports/clusters.json", tag = "clusters", params(ClusterQuery),
    responses((status = 200, description = "All that match", body = Vec<ClusterSummary>)),
)]
async fn export_json(
    State(app): State<WebApp>,
    caller: Caller,
    Query(query): Query<ClusterQuery>,
) -> Result<Response> {
    let rows = |clusters: &[ClusterSummary], written: usize| {
        let row = |(cluster, place)| {
            let comma = if place == 0 { "" } else { "," };
            format!("{comma}\n{}", to_json(cluster))
        };
        let rows: String = clusters.iter().zip(written..).map(row).collect();
        Ok(rows.into_bytes())
    };
    let body = pages(app, caller, query, "[", rows, "\n]\n").await?;
    Ok(download("clusters.json", "application/json", body))
}

fn download(name: &str, content_type: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_DISPOSITION, &disposition),
    ];
    (headers, body).into_response()
}

/// `rows` is also told how many came before. The first page is read at once, so that a bad search
/// gets its error. A later failure breaks the download off.
async fn pages(
    app: WebApp,
    caller: Caller,
    query: ClusterQuery,
    head: &'static str,
    rows: impl Fn(&[ClusterSummary], usize) -> anyhow::Result<Vec<u8>> + Send + 'static,
    tail: &'static str,
) -> Result<Body> {
    let first = browse::clusters(&app, &caller, &query, LARGEST_PAGE).await?;
    let later = stream::try_unfold(first.next, move |cursor| {
        let (app, caller, query) = (app.clone(), caller.clone(), query.clone());
        async move {
            let Some(cursor) = cursor else {
                return Ok::<_, Error>(None);
            };
            let query = ClusterQuery { cursor, ..query };
            let page = browse::clusters(&app, &caller, &query, LARGEST_PAGE).await?;
            Ok(Some((page.clusters, page.next)))
        }
    });
    let mut written = 0;
    let middle = stream::iter([Ok(first.clusters)]).chain(later);
    let middle = middle.map(move |page| {
        let clusters = page?;
        written += clusters.len();
        Ok::<_, Error>(rows(&clusters, written - clusters.len())?)
    });
    let fixed = |text: &str| stream::iter([Ok(text.as_bytes().to_vec())]);
    Ok(Body::from_stream(
        fixed(head).chain(middle).chain(fixed(tail)),
    ))
}

fn csv_rows(clusters: &[ClusterSummary], origin: &str) -> anyhow::Result<Vec<u8>> {
    // Quoting every cell keeps it whole where a spreadsheet splits at semicolons too.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for cluster in clusters {
        let projects: Vec<_> = cluster.projects.iter().map(|it| &it.name[..]).collect();
        let cells = [
            cluster.id.clone(),
            cluster.class.to_string(),
            cluster.culprit_function.clone().unwrap_or_default(),
            cluster.culprit_file.clone().unwrap_or_default(),
            cluster.culprit_module.clone().unwrap_or_default(),
            cluster.message.clone().unwrap_or_default(),
            projects.join(", "),
            cluster.status.to_string(),
            cluster.crash_count.to_string(),
            (cluster.first_seen).to_rfc3339_opts(SecondsFormat::Secs, true),
            (cluster.last_seen).to_rfc3339_opts(SecondsFormat::Secs, true),
            format!("{origin}/clusters/{}", cluster.id),
            cluster.needs_look.to_string(),
            cluster.occurrence_count.to_string(),
        ];
        csv.write_record(cells.map(inert))?;
    }
    Ok(csv.into_inner()?)
}

fn inert(cell: String) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if cell.trim_start().starts_with(FORMULA_STARTS) || cell.starts_with(['\t', '\r', '\n']) {
        format!("'{cell}")
    } else {
        cell
    }
}
