//! Finds and orders clusters by walking indexes. Figures and order come from the search's scope
//! alone.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, Postgres, QueryBuilder};
use utoipa::ToSchema;

use super::states::Status;
use super::{ProjectSet, search_words};
use crate::trace::Class;

/// A trend sets this many days against as many before them.
pub const TREND_DAYS: u64 = 7;
/// Up to this many matching groups are listed first; more are common enough to meet on a walk.
const FEW_GROUPS: usize = 2000;
/// Listing is not even tried if this many of the `SAMPLED_GROUPS` newest ones match.
const COMMON_IN_SAMPLE: i64 = 10;
const SAMPLED_GROUPS: i64 = 200;

type Sql = QueryBuilder<Postgres>;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Sort {
    /// Last seen.
    #[default]
    Recent,
    /// First seen.
    New,
    Count,
    /// This week's crashes less last week's.
    Trend,
    /// The number of projects.
    Spread,
}

/// A cluster must meet every part. Within a list, any one value will do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub words: Vec<String>,
    pub classes: Vec<Class>,
    pub modules: Vec<String>,
    pub releases: Vec<String>,
    pub function: Option<String>,
    pub file: Option<String>,
    pub statuses: Vec<Status>,
    pub needs_look: bool,
    pub assignee: Option<String>,
    pub is_assigned: Option<bool>,
    pub is_shared: bool,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<NaiveDate>,
    pub new_since: Option<DateTime<Utc>>,
}

/// Where a page ended. Ties go by a public id, since an internal one would tell of hidden rows.
#[derive(Debug, Clone, FromRow)]
pub struct Position {
    pub key: i64,
    pub id: String,
}

#[derive(FromRow)]
pub struct Found {
    pub cluster_id: i64,
    #[sqlx(flatten)]
    pub position: Position,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub visible: &'a ProjectSet,
    /// The visible projects that the search is about.
    pub scope: &'a ProjectSet,
    pub filter: &'a Filter,
    pub sort: Sort,
    pub after: Option<&'a Position>,
    pub limit: i64,
    pub today: NaiveDate,
}

pub async fn find(db: &mut PgConnection, search: Search<'_>) -> sqlx::Result<Vec<Found>> {
    let week_start = search.today - Days::new(TREND_DAYS - 1);
    let active_since =
        (search.sort == Sort::Trend).then(|| week_start.and_time(NaiveTime::MIN).and_utc());
    let search = Search {
        filter: &Filter {
            since: search.filter.since.max(active_since),
            ..search.filter.clone()
        },
        ..search
    };
    let few = search.few_clusters(db).await?;
    let key = match search.sort {
        Sort::Recent | Sort::New => "(extract(epoch FROM place) * 1000000)::bigint",
        _ => "place",
    };
    let mut sql = Sql::new(format!(
        "SELECT cluster_id, {key} AS key, (SELECT public_id FROM groups WHERE id = tie) AS id FROM (("
    ));
    search.in_one_project(&mut sql, few.as_deref());
    sql.push(") UNION ALL (");
    search.in_several_projects(&mut sql, few.as_deref());
    sql.push(format_args!(
        ")) AS found (cluster_id, place, tie) ORDER BY place DESC, tie DESC LIMIT {}",
        search.limit
    ));
    // Not kept, so that it is planned for these very projects and values.
    sql.build_query_as().persistent(false).fetch_all(db).await
}

impl Sort {
    /// In `shared_clusters`.
    fn column(self) -> &'static str {
        match self {
            Self::Recent => "last_seen",
            Self::New => "first_seen",
            Self::Count => "crash_count",
            Self::Trend => "trend",
            Self::Spread => "spread",
        }
    }
}

impl Search<'_> {
    /// The clusters with a matching group, where those are few. The planner cannot tell how rare
    /// a word is, and a walk for a rare one would read every cluster.
    async fn few_clusters(&self, db: &mut PgConnection) -> sqlx::Result<Option<Vec<i64>>> {
        if !self.asks_about_groups() {
            return Ok(None);
        }
        let mut sql = Sql::new("SELECT CASE WHEN count(*) < ");
        sql.push(format_args!(
            "{COMMON_IN_SAMPLE} THEN ARRAY(SELECT g.cluster_id FROM groups g WHERE true"
        ));
        self.group_conditions(&mut sql);
        sql.push(format_args!(
            " LIMIT {}) END FROM (SELECT * FROM groups WHERE true",
            FEW_GROUPS + 1
        ));
        within(&mut sql, "project_id", self.scope);
        sql.push(format_args!(
            " ORDER BY id DESC LIMIT {SAMPLED_GROUPS}) AS g WHERE true"
        ));
        self.group_conditions(&mut sql);
        let query = sql.build_query_scalar().persistent(false);
        let clusters: Option<Vec<i64>> = query.fetch_one(db).await?;
        let mut few = clusters.filter(|clusters| clusters.len() <= FEW_GROUPS);
        if let Some(few) = &mut few {
            few.sort_unstable();
            few.dedup();
        }
        Ok(few)
    }

    fn in_one_project(&self, sql: &mut Sql, few: Option<&[i64]>) {
        let column = match self.sort {
            Sort::Spread => Sort::Count.column(),
            sort => sort.column(),
        };
        sql.push(format_args!(
            "SELECT cluster_id, {column}, lead_group_id FROM cluster_projects p WHERE NOT shared AND {}",
            !self.filter.is_shared
        ));
        if self.sort == Sort::Trend {
            sql.push(" AND trend_day IS NOT NULL");
        }
        within(sql, "p.project_id", self.scope);
        self.state_conditions(sql, "p");
        self.page(sql, few, column);
    }

    fn in_several_projects(&self, sql: &mut Sql, few: Option<&[i64]>) {
        let column = self.sort.column();
        sql.push(format_args!(
            "SELECT cluster_id, {column}, lead_group_id FROM "
        ));
        if self.scope.is_all() {
            sql.push("shared_clusters");
        } else {
            self.shared_in_scope(sql);
        }
        sql.push(" AS p WHERE true");
        self.share_conditions(sql);
        self.page(sql, few, column);
    }

    /// What `shared_clusters` would hold if there were no other projects.
    fn shared_in_scope(&self, sql: &mut Sql) {
        sql.push(
            "(SELECT cluster_id, min(lead_group_id) AS lead_group_id, min(first_seen) AS first_seen,
                 max(last_seen) AS last_seen, sum(crash_count)::bigint AS crash_count,
                 sum(trend)::bigint AS trend, ",
        );
        if self.sort == Sort::Spread {
            sql.push(
                "spread((SELECT count(*) FROM cluster_projects WHERE cluster_id = own.cluster_id",
            );
            within(sql, "project_id", self.visible);
            sql.push("), sum(crash_count)::bigint)");
        } else {
            sql.push("NULL");
        }
        sql.push(" AS spread FROM cluster_projects own WHERE shared");
        within(sql, "project_id", self.scope);
        // The offset keeps the conditions outside, where they are tried only until a page is full.
        sql.push(format_args!(
            " GROUP BY 1 ORDER BY {} DESC, lead_group_id DESC OFFSET 0)",
            self.sort.column()
        ));
    }

    /// The conditions that both kinds of row `p` can answer, and the order.
    fn page(&self, sql: &mut Sql, few: Option<&[i64]>, column: &str) {
        if let Some(moment) = self.filter.new_since {
            sql.push(" AND p.first_seen >= ").push_bind(moment);
        }
        if let Some(after) = self.after {
            sql.push(format_args!(" AND (p.{column}, p.lead_group_id) < ("));
            match self.sort {
                Sort::Recent | Sort::New => {
                    sql.push_bind(DateTime::from_timestamp_micros(after.key).unwrap_or_default())
                }
                _ => sql.push_bind(after.key),
            };
            self.end_position(sql, after);
        }
        self.has_matching_group(sql, few);
        sql.push(format_args!(
            " ORDER BY p.{column} DESC, p.lead_group_id DESC LIMIT {}",
            self.limit
        ));
    }

    /// If the group is gone, ties are repeated rather than lost.
    fn end_position(&self, sql: &mut Sql, after: &Position) {
        sql.push(", coalesce((SELECT id FROM groups WHERE public_id = ")
            .push_bind(&after.id);
        within(sql, "project_id + 0", self.scope);
        sql.push(format_args!("), {}))", i64::MAX));
    }

    /// The conditions on the projects' rows in the cluster `p.cluster_id`.
    fn share_conditions(&self, sql: &mut Sql) {
        let filter = self.filter;
        let rows = "EXISTS (SELECT FROM cluster_projects s WHERE s.cluster_id = p.cluster_id";
        if !filter.statuses.is_empty()
            || filter.needs_look
            || filter.assignee.is_some()
            || filter.is_assigned.is_some()
            || filter.since.is_some()
        {
            sql.push(format_args!(" AND {rows}"));
            within(sql, "s.project_id", self.scope);
            self.state_conditions(sql, "s");
            sql.push(")");
        }
        if filter.is_shared && !self.visible.is_all() {
            sql.push(format_args!(" AND {rows}"));
            within(sql, "s.project_id", self.visible);
            sql.push(" OFFSET 1)");
        }
    }

    fn state_conditions(&self, sql: &mut Sql, row: &str) {
        let filter = self.filter;
        if !filter.statuses.is_empty() {
            sql.push(format_args!(" AND {row}.status = ANY ("))
                .push_bind(super::column(&filter.statuses, Status::to_string))
                .push(")");
        }
        if filter.needs_look {
            sql.push(format_args!(" AND {row}.needs_look"));
        }
        if let Some(name) = &filter.assignee {
            sql.push(format_args!(
                " AND {row}.assignee_id = (SELECT id FROM users WHERE lower(name) = lower("
            ))
            .push_bind(name)
            .push("))");
        }
        if let Some(is_assigned) = filter.is_assigned {
            let not = if is_assigned { "NOT" } else { "" };
            sql.push(format_args!(" AND {row}.assignee_id IS {not} NULL"));
        }
        if let Some(since) = filter.since {
            sql.push(format_args!(" AND {row}.last_seen >= "))
                .push_bind(since);
        }
    }

    fn asks_about_groups(&self) -> bool {
        let filter = self.filter;
        !(filter.words.is_empty()
            && filter.classes.is_empty()
            && filter.modules.is_empty()
            && filter.releases.is_empty()
            && filter.function.is_none()
            && filter.file.is_none()
            && filter.until.is_none())
    }

    fn has_matching_group(&self, sql: &mut Sql, few: Option<&[i64]>) {
        if let Some(few) = few {
            sql.push(" AND p.cluster_id = ANY (")
                .push_bind(few)
                .push(")");
        } else if self.asks_about_groups() {
            sql.push(" AND EXISTS (SELECT FROM groups g WHERE g.cluster_id = p.cluster_id");
            self.group_conditions(sql);
            sql.push(" OFFSET 0)");
        }
    }

    fn group_conditions(&self, sql: &mut Sql) {
        let filter = self.filter;
        within(sql, "g.project_id", self.scope);
        if !filter.words.is_empty() {
            sql.push(" AND g.search @@ ")
                .push_bind(search_words::as_query(&filter.words))
                .push("::tsquery");
        }
        if !filter.classes.is_empty() {
            sql.push(" AND g.class = ANY (")
                .push_bind(super::column(&filter.classes, Class::to_string))
                .push(")");
        }
        if !filter.modules.is_empty() {
            sql.push(" AND g.culprit_module = ANY (")
                .push_bind(&filter.modules)
                .push(")");
        }
        for (column, part) in [("function", &filter.function), ("file", &filter.file)] {
            if let Some(part) = part {
                sql.push(format_args!(
                    " AND strpos(lower(g.culprit_{column}), lower("
                ))
                .push_bind(part)
                .push(")) > 0");
            }
        }
        if !filter.releases.is_empty() {
            sql.push(
                " AND EXISTS (SELECT FROM group_versions v
                      WHERE v.group_id = g.id AND v.release <> '' AND v.release = ANY (",
            )
            .push_bind(&filter.releases)
            .push("))");
        }
        if let Some(until) = filter.until {
            sql.push(
                " AND EXISTS (SELECT FROM group_days d WHERE d.group_id = g.id AND d.day BETWEEN ",
            )
            .push_bind(filter.since.unwrap_or_default().date_naive())
            .push(" AND ")
            .push_bind(until)
            .push(")");
        }
    }
}

pub(super) fn within(sql: &mut Sql, project: &str, projects: &ProjectSet) {
    sql.push(format_args!(" AND in_set({project}, "))
        .push_bind(projects)
        .push(")");
}
