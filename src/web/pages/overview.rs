//! The overview, and the ranking of dependencies.

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::charts::{Chart, Series, Sparkline};
use super::layout::Layout;
use super::respond::{link, render};
use super::words::{CountWords, TextWords};
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::overview::{
    DEFAULT_DAYS, Dependency, LISTED, MOST_COUNTED, MOST_UNPLACED, Overview, Shortlist,
};
use crate::app::browse::query::ClusterQuery;
use crate::app::browse::report_list::ReportQuery;
use crate::app::{Caller, Result, browse};
use crate::model::{Action, Status};
use crate::web::state::WebApp;

const PERIODS: [u32; 4] = [7, 14, 30, 90];
/// The stylesheet has a colour for each, and grey for the rest.
const NAMED_CLASSES: usize = 6;

#[derive(Deserialize)]
pub struct Scope {
    #[serde(default)]
    project: String,
    days: Option<u32>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    layout: Layout,
    overview: Overview,
    project: String,
    projects: Vec<String>,
    days: u32,
}

struct Panel<'a> {
    title: &'a str,
    clusters: Vec<&'a ClusterSummary>,
    link: String,
    when_empty: &'a str,
    shows_trend: bool,
}

impl OverviewPage {
    fn search(&self, q: &str, status: &str, sort: &str) -> String {
        let query = ClusterQuery {
            q: q.to_owned(),
            status: status.to_owned(),
            sort: sort.to_owned(),
            project: self.project.clone(),
            ..ClusterQuery::default()
        };
        link("/clusters", &query)
    }

    fn since(&self) -> String {
        format!("since:{}", self.overview.first_day)
    }

    fn new_link(&self) -> String {
        self.search(&format!("new:{}", self.overview.first_day), "", "new")
    }

    fn unplaced_link(&self) -> String {
        let query = ReportQuery {
            project: self.project.clone(),
            unplaced: true,
            ..ReportQuery::default()
        };
        link("/reports", &query)
    }

    fn chart(&self) -> Chart {
        let classes = &self.overview.classes;
        let (named, others) = classes.split_at(classes.len().min(NAMED_CLASSES));
        let mut series: Vec<_> = (named.iter())
            .map(|counts| Series {
                name: counts.class.title().to_owned(),
                link: Some(self.search(
                    &format!("class:{} {}", counts.class, self.since()),
                    "",
                    "count",
                )),
                counts: counts.daily_counts.clone(),
            })
            .collect();
        if !others.is_empty() {
            let on_day = |day| others.iter().map(|counts| counts.daily_counts[day]).sum();
            series.push(Series {
                name: "Other classes".to_owned(),
                link: None,
                counts: (0..self.days as usize).map(on_day).collect(),
            });
        }
        Chart::new(self.overview.first_day, 1, series)
    }

    fn change(&self) -> String {
        let (now, before) = (
            self.overview.crash_count,
            self.overview.previous_crash_count,
        );
        match before {
            0 => format!("none in the {} before", self.days.of("day")),
            _ => format!(
                "{:+}% on the {} before",
                (now - before) * 100 / before,
                self.days.of("day")
            ),
        }
    }

    fn panels(&self) -> [Panel<'_>; 5] {
        let it = &self.overview;
        let mut came_back = Panel::new(
            "Came back",
            &it.regressed,
            self.search(
                "",
                if it.regressed.count > 0 {
                    "regressed"
                } else {
                    "needs_look"
                },
                "",
            ),
            "Nothing that was fixed has come back.",
        );
        let unclear = it.needs_look.clusters.iter();
        (came_back.clusters).extend(unclear.filter(|it| it.status != Status::Regressed));
        came_back.clusters.truncate(LISTED);
        let growing = Panel::new(
            "Growing",
            &it.growing,
            self.search("", "unresolved", "trend"),
            "Nothing crashes more than it did last week.",
        );
        [
            Panel::new(
                "New",
                &it.new,
                self.new_link(),
                "No new cluster in this period.",
            ),
            came_back,
            Panel {
                shows_trend: true,
                ..growing
            },
            Panel::new(
                "Most crashes",
                &it.top,
                self.search(&self.since(), "unresolved", "count"),
                "Nothing unresolved crashed in this period.",
            ),
            Panel::new(
                "Across projects",
                &it.shared,
                self.search("is:shared", "unresolved", "spread"),
                "No unresolved bug hits more than one project.",
            ),
        ]
    }
}

impl<'a> Panel<'a> {
    fn new(title: &'a str, list: &'a Shortlist, link: String, when_empty: &'a str) -> Self {
        Self {
            title,
            clusters: list.clusters.iter().collect(),
            link,
            when_empty,
            shows_trend: false,
        }
    }
}

fn counted(list: &Shortlist) -> String {
    let more = list.count as i64 >= MOST_COUNTED;
    format!("{}{}", list.count, if more { "+" } else { "" })
}

fn clusters_of(module: &str, project: &str) -> String {
    let query = ClusterQuery {
        module: module.to_owned(),
        project: project.to_owned(),
        status: "all".to_owned(),
        sort: "count".to_owned(),
        ..ClusterQuery::default()
    };
    link("/clusters", &query)
}

pub async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Query(scope): Query<Scope>,
) -> Result<Response> {
    let days = scope.days.unwrap_or(DEFAULT_DAYS);
    render(&OverviewPage {
        layout: Layout::new(&caller).within("overview"),
        overview: browse::overview(&app, &caller, &scope.project, days).await?,
        projects: browse::project_names(&app, &caller, Action::Read).await?,
        project: scope.project,
        days,
    })
}

#[derive(Template)]
#[template(path = "dependencies.html")]
struct DependenciesPage {
    layout: Layout,
    dependencies: Vec<Dependency>,
    project: String,
    projects: Vec<String>,
}

pub async fn dependencies(
    State(app): State<WebApp>,
    caller: Caller,
    Query(scope): Query<Scope>,
) -> Result<Response> {
    let ranking = browse::dependencies(&app, &caller, &scope.project).await?;
    render(&DependenciesPage {
        layout: Layout::new(&caller).within("dependencies"),
        dependencies: ranking.dependencies,
        projects: browse::project_names(&app, &caller, Action::Read).await?,
        project: scope.project,
    })
}
