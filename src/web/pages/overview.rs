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
    DEFAULT_DAYS, Dependency, MOST_COUNTED, MOST_UNPLACED, Overview, ProjectCounts, Repeats,
    Shortlist, by_project,
};
use crate::app::browse::query::ClusterQuery;
use crate::app::browse::report_list::ReportQuery;
use crate::app::{Caller, Result, browse};
use crate::model::{Action, Status};
use crate::web::state::WebApp;

const PERIODS: [u32; 4] = [7, 14, 30, 90];
/// The stylesheet has a colour for each, and grey for the rest.
const NAMED_SERIES: usize = 6;

#[derive(Deserialize)]
pub struct Scope {
    #[serde(default)]
    project: String,
    days: Option<u32>,
    /// `project`, or else by class.
    #[serde(default)]
    by: String,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    layout: Layout,
    overview: Overview,
    project: String,
    projects: Vec<String>,
    days: u32,
    /// Set where the chart is split by project.
    by_project: Option<Vec<ProjectCounts>>,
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
        let series = |name: &str, link: String, counts: &[i64]| Series {
            name: name.to_owned(),
            link: Some(link),
            counts: counts.to_vec(),
        };
        let (mut all, rest) =
            match &self.by_project {
                Some(projects) => (
                    Vec::from_iter(projects.iter().map(|it| {
                        series(&it.name, self.of_project(&it.name), &it.daily_occurrences)
                    })),
                    "Other projects",
                ),
                None => (
                    Vec::from_iter(self.overview.classes.iter().map(|it| {
                        let link = self.search(
                            &format!("class:{} {}", it.class, self.since()),
                            "",
                            "occurrences",
                        );
                        series(it.class.title(), link, &it.daily_occurrences)
                    })),
                    "Other classes",
                ),
            };
        let others = all.split_off(all.len().min(NAMED_SERIES));
        if !others.is_empty() {
            let on_day = |day| others.iter().map(|it| it.counts[day]).sum();
            all.push(Series {
                name: rest.to_owned(),
                link: None,
                counts: (0..self.days as usize).map(on_day).collect(),
            });
        }
        Chart::new(self.overview.first_day, 1, all).of_occurrences()
    }

    fn of_project(&self, name: &str) -> String {
        link(
            "/overview",
            &[("project", name), ("days", &self.days.to_string())],
        )
    }

    fn change(&self) -> String {
        let (now, before) = (
            self.overview.occurrence_count,
            self.overview.previous_occurrence_count,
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
        came_back.clusters.extend(&it.needs_look.clusters);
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
                "Most occurrences",
                &it.top,
                self.search(&self.since(), "unresolved", "occurrences"),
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
            when_empty: if list.count > 0 {
                "All of them are on the other cards."
            } else {
                when_empty
            },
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
    let overview = browse::overview(&app, &caller, &scope.project, days, Repeats::None).await?;
    render(&OverviewPage {
        layout: Layout::new(&caller).within("overview"),
        by_project: match scope.by.as_str() {
            "project" => {
                Some(by_project(&app, &caller, &scope.project, overview.first_day, days).await?)
            }
            _ => None,
        },
        overview,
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
