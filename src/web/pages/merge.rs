//! Merging clusters: a page that says what will happen, and the form that confirms it.

use askama::Template;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::{Redirect, Response};
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::respond::{PAGE_SIZE, link, render};
use super::words::CountWords;
use crate::app::browse::query::ClusterQuery;
use crate::app::triage::merge_preview::MergePreview;
use crate::app::{Caller, Error, Result, browse, triage};
use crate::web::forms::is_local;
use crate::web::state::WebApp;

const MOST_CLUSTERS: usize = PAGE_SIZE as usize;

/// What to do with the cluster in the path.
#[derive(Serialize, Deserialize)]
pub struct Merge {
    /// The cluster that stays.
    other: String,
    /// More clusters that move, separated by commas.
    #[serde(default)]
    also: String,
    /// The only project that moves, or empty for all that the caller may triage.
    #[serde(default)]
    project: String,
    /// Where Cancel leads.
    back: Option<String>,
}

impl Merge {
    fn project(&self) -> Option<&str> {
        Some(self.project.as_str()).filter(|name| !name.is_empty())
    }

    async fn preview(&self, app: &WebApp, caller: &Caller, id: &str) -> Result<MergePreview> {
        let more = self.also.split_terminator(',');
        let ids: Vec<_> = [id].into_iter().chain(more).collect();
        if ids.len() >= MOST_CLUSTERS {
            return Err(wrong_number());
        }
        triage::preview_merge(app, caller, &ids, &self.other, self.project()).await
    }
}

fn wrong_number() -> Error {
    Error::invalid(format!("Choose 2 to {MOST_CLUSTERS} clusters to merge."))
}

/// Leads to the page for merging a list's ticked clusters into the largest.
pub async fn propose(
    app: &WebApp,
    caller: &Caller,
    ids: &[String],
    list: &ClusterQuery,
) -> Result<Redirect> {
    if ids.len() > MOST_CLUSTERS {
        return Err(wrong_number());
    }
    let mut clusters = browse::summaries_of(app, caller, ids).await?;
    clusters.sort_by_key(|cluster| cluster.crash_count);
    let ids: Vec<_> = clusters.iter().map(|it| it.id.as_str()).collect();
    let [first, more @ .., largest] = &ids[..] else {
        return Err(wrong_number());
    };
    let merge = Merge {
        other: (*largest).to_owned(),
        also: more.join(","),
        project: list.only_project().unwrap_or_default(),
        back: Some(link("/clusters", list)),
    };
    Ok(Redirect::to(&link(
        &format!("/clusters/{first}/merge"),
        &merge,
    )))
}

#[derive(Template)]
#[template(path = "merge.html")]
struct MergePage {
    layout: Layout,
    preview: MergePreview,
    project: String,
    back: String,
}

impl MergePage {
    fn also(&self) -> String {
        let more = self.preview.from[1..].iter().map(|it| it.id.as_str());
        more.collect::<Vec<_>>().join(",")
    }
}

pub async fn form(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Query(merge): Query<Merge>,
) -> Result<Response> {
    let preview = merge.preview(&app, &caller, &id).await?;
    let back = merge.back.filter(|address| is_local(address));
    render(&MergePage {
        layout: Layout::new(&caller).within("clusters"),
        back: back.unwrap_or_else(|| format!("/clusters/{}", preview.from[0].id)),
        project: merge.project,
        preview,
    })
}

/// Each cluster's merge is a decision of its own, with its own undo. The preview refuses them all
/// before any is made.
pub async fn confirm(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(merge): Form<Merge>,
) -> Result<Redirect> {
    let MergePreview { from, into, .. } = merge.preview(&app, &caller, &id).await?;
    for cluster in from {
        triage::merge(&app, &caller, &cluster.id, &into.id, merge.project()).await?;
    }
    Ok(Redirect::to(&format!("/clusters/{}", into.id)))
}
