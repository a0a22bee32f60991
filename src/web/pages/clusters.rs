//! The list of clusters. All its state is in the URL.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use strum::IntoEnumIterator;

use super::charts::Sparkline;
use super::connect::Connect;
use super::layout::Layout;
use super::respond::{PAGE_SIZE, link, render};
use super::words::{CountWords, TextWords, TimeWords};
use crate::app::browse::cluster_list::{ClusterList, ClusterSummary};
use crate::app::browse::query::ClusterQuery;
use crate::app::{Caller, Error, Result, browse};
use crate::go::Class;
use crate::model::Action;
use crate::web::site::Client;
use crate::web::state::WebApp;

/// A value and its label.
type Choice<'a> = (&'a str, &'a str);

const STATUSES: [Choice; 7] = [
    ("to_do", "To do"),
    ("unresolved", "Unresolved"),
    ("regressed", "Regressed"),
    ("needs_look", "Needs a look"),
    ("resolved", "Resolved"),
    ("ignored", "Ignored"),
    ("all", "All"),
];
const PERIODS: [Choice; 5] = [
    ("", "Any time"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("90d", "Last 90 days"),
];
const ORDERS: [Choice; 5] = [
    ("", "Last seen"),
    ("new", "First seen"),
    ("occurrences", "Most occurrences"),
    ("trend", "Growing fastest"),
    ("spread", "Most projects"),
];

#[derive(Template)]
#[template(path = "clusters.html")]
struct ClustersPage {
    layout: Layout,
    query: ClusterQuery,
    /// The tab that is open, also if the URL names none.
    status: String,
    /// The project that a bulk change is limited to.
    only_project: Option<String>,
    list: ClusterList,
    /// Whether the list is empty only because of its tab.
    has_others: bool,
    projects: Vec<String>,
    /// What is wrong with the search.
    mistake: Option<String>,
    /// For a project with no report.
    connect: Option<Connect>,
}

struct Select<'a> {
    name: &'a str,
    label: &'a str,
    chosen: &'a str,
    choices: Vec<Choice<'a>>,
}

impl ClustersPage {
    fn selects(&self) -> [Select<'_>; 3] {
        let classes = Class::iter().map(|class| (class.into(), class.title()));
        let classes = [("", "All classes")].into_iter().chain(classes).collect();
        let query = &self.query;
        [
            ("class", "Class", &query.class, classes),
            ("since", "Seen", &query.since, PERIODS.to_vec()),
            ("sort", "Order", &query.sort, ORDERS.to_vec()),
        ]
        .map(|(name, label, chosen, mut choices)| {
            // A value that was typed into the URL outlasts the next search.
            if !choices.iter().any(|(value, _)| value == chosen) {
                let is_by_crashes = name == "sort" && chosen == "count";
                choices.push((
                    chosen,
                    if is_by_crashes {
                        "Most crashes"
                    } else {
                        chosen
                    },
                ));
            }
            Select {
                name,
                label,
                chosen,
                choices,
            }
        })
    }

    fn first_page(&self) -> ClusterQuery {
        ClusterQuery {
            cursor: String::new(),
            ..self.query.clone()
        }
    }

    fn status_link(&self, status: &str) -> String {
        let query = ClusterQuery {
            status: status.to_owned(),
            ..self.first_page()
        };
        link("/clusters", &query)
    }

    fn page_link(&self, cursor: &str) -> String {
        let query = ClusterQuery {
            cursor: cursor.to_owned(),
            ..self.first_page()
        };
        link("/clusters", &query)
    }

    fn export_link(&self, format: &str) -> String {
        let path = format!("/api/v1/exports/clusters.{format}");
        let query = ClusterQuery {
            status: self.status.clone(),
            ..self.first_page()
        };
        link(&path, &query)
    }

    fn is_filtered(&self) -> bool {
        self.status_link("") != "/clusters"
    }

    fn may_triage(&self, cluster: &ClusterSummary) -> bool {
        let only = self.only_project.as_deref().map(str::to_lowercase);
        let projects = || cluster.projects.iter();
        // A search by a project's old name matches none of them.
        match projects().find(|it| Some(it.name.to_lowercase()) == only) {
            Some(project) => project.may_triage,
            None => projects().any(|it| it.may_triage),
        }
    }

    fn may_triage_any(&self) -> bool {
        (self.list.clusters.iter()).any(|cluster| self.may_triage(cluster))
    }
}

/// The list opens on what there is to do, but whoever searches also wants to find what is resolved.
fn open_tab(query: &ClusterQuery) -> &str {
    match query.status.trim() {
        "" if query.q.trim().is_empty() => "to_do",
        "" => "all",
        chosen => chosen,
    }
}

pub async fn list(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Query(query): Query<ClusterQuery>,
) -> Result<Response> {
    let in_tab = |status: &str| ClusterQuery {
        status: status.to_owned(),
        ..query.clone()
    };
    let listed = in_tab(open_tab(&query));
    let (status, list, mistake) = match browse::clusters(&app, &caller, &listed, PAGE_SIZE).await {
        Ok(list) => (StatusCode::OK, list, None),
        Err(Error::Invalid(mistake)) => (
            StatusCode::UNPROCESSABLE_ENTITY,
            ClusterList::default(),
            Some(mistake),
        ),
        Err(other) => return Err(other),
    };
    let has_others = list.clusters.is_empty()
        && mistake.is_none()
        && listed.status != "all"
        && !(browse::clusters(&app, &caller, &in_tab("all"), 1)
            .await?
            .clusters)
            .is_empty();
    let connect = match query
        .only_project()
        .filter(|_| list.clusters.is_empty() && !has_others)
    {
        Some(project) => Connect::if_empty(&app, &caller, &client, &project).await,
        None => None,
    };
    let page = ClustersPage {
        connect,
        layout: Layout::new(&caller).within("clusters"),
        projects: browse::project_names(&app, &caller, Action::Read).await?,
        status: listed.status,
        only_project: query.only_project(),
        query,
        list,
        has_others,
        mistake,
    };
    Ok((status, render(&page)?).into_response())
}
