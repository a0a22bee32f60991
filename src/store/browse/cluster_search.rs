//! Finds and orders clusters by walking indexes. Figures and order come from the search's scope
//! alone.

use chrono::{DateTime, Days, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::filter::{Filter, Sql, within};
use super::group_search::{Candidates, GroupSearch};
use super::word_search::with_later_words;
use crate::model::{ClusterId, ProjectSet, Status};
use crate::store::{Db, column};

/// A trend sets this many days against as many before them.
pub const TREND_DAYS: u64 = 7;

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
    /// The number of crashes.
    Count,
    Occurrences,
    /// This week's crashes less last week's.
    Trend,
    /// The number of projects.
    Spread,
}

/// Where a page ended. Ties go by a public id, since an internal one would tell of hidden rows.
#[derive(Debug, Clone, FromRow)]
pub struct Position {
    pub key: i64,
    pub id: String,
}

#[derive(FromRow)]
pub struct Found {
    pub cluster_id: ClusterId,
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

pub async fn find(db: &mut Db, search: Search<'_>) -> sqlx::Result<Vec<Found>> {
    let filter = &with_later_words(db, search.filter).await?;
    let search = Search { filter, ..search };
    let candidates = search.groups().candidates(db).await?;
    let key = match search.sort {
        Sort::Recent | Sort::New => "(extract(epoch FROM place) * 1000000)::bigint",
        _ => "place",
    };
    let mut sql = Sql::new(format!(
        "SELECT cluster_id, {key} AS key, (SELECT public_id FROM groups WHERE id = tie) AS id FROM (("
    ));
    search.in_one_project(&mut sql, &candidates);
    sql.push(") UNION ALL (");
    search.in_several_projects(&mut sql, &candidates);
    sql.push(format_args!(
        ")) AS found (cluster_id, place, tie) ORDER BY place DESC, tie DESC LIMIT {}",
        search.limit
    ));
    sql.build_query_as().persistent(false).fetch_all(db).await
}

impl Sort {
    /// In `shared_clusters`.
    fn column(self) -> &'static str {
        match self {
            Self::Recent => "last_seen",
            Self::New => "first_seen",
            Self::Count => "crash_count",
            Self::Occurrences => "occurrence_count",
            Self::Trend => "trend",
            Self::Spread => "spread",
        }
    }
}

impl Search<'_> {
    fn groups(&self) -> GroupSearch<'_> {
        GroupSearch {
            filter: self.filter,
            scope: self.scope,
        }
    }

    fn in_one_project(&self, sql: &mut Sql, candidates: &Candidates) {
        let column = match self.sort {
            Sort::Spread => Sort::Count.column(),
            sort => sort.column(),
        };
        sql.push(format_args!(
            "SELECT cluster_id, {column}, lead_group_id FROM "
        ));
        self.rows_of(sql, "cluster_projects", candidates);
        sql.push(format_args!(
            " AS p WHERE NOT shared AND {}",
            !self.filter.is_shared
        ));
        within(sql, "p.project_id", self.scope);
        self.state_conditions(sql, "p");
        self.page(sql, candidates, column);
    }

    fn in_several_projects(&self, sql: &mut Sql, candidates: &Candidates) {
        let column = self.sort.column();
        sql.push(format_args!(
            "SELECT cluster_id, {column}, lead_group_id FROM "
        ));
        if self.scope.is_all() {
            self.rows_of(sql, "shared_clusters", candidates);
        } else {
            self.shared_in_scope(sql, candidates);
        }
        sql.push(" AS p WHERE true");
        self.share_conditions(sql);
        self.page(sql, candidates, column);
    }

    /// The offsets make the planner fetch the few candidates and sort them. It would otherwise walk
    /// the whole table in the page's order, hoping to meet them early.
    fn rows_of(&self, sql: &mut Sql, table: &str, candidates: &Candidates) {
        match candidates {
            Candidates::Listed(clusters) => sql
                .push(format_args!(
                    "(SELECT * FROM {table} WHERE cluster_id = ANY ("
                ))
                .push_bind(clusters)
                .push(") OFFSET 0)"),
            Candidates::InScope => sql
                .push(format_args!(
                    "(SELECT * FROM {table} WHERE project_id = ANY ("
                ))
                .push_bind(self.scope.listed())
                .push(") OFFSET 0)"),
            Candidates::All => sql.push(table),
        };
    }

    /// What `shared_clusters` would hold if there were no other projects.
    fn shared_in_scope(&self, sql: &mut Sql, candidates: &Candidates) {
        sql.push(
            "(SELECT cluster_id, min(lead_group_id) AS lead_group_id, min(first_seen) AS first_seen,
                 max(last_seen) AS last_seen, sum(crash_count)::bigint AS crash_count,
                 sum(occurrence_count)::bigint AS occurrence_count, sum(trend)::bigint AS trend, ",
        );
        // Spread counts every visible project, also outside the scope.
        if self.sort == Sort::Spread && self.visible != self.scope {
            sql.push(
                "spread((SELECT count(*) FROM cluster_projects WHERE cluster_id = own.cluster_id",
            );
            within(sql, "project_id", self.visible);
            sql.push("), sum(crash_count)::bigint)");
        } else {
            sql.push("spread(count(*), sum(crash_count)::bigint)");
        }
        sql.push(" AS spread FROM cluster_projects own WHERE shared");
        if let Candidates::Listed(clusters) = candidates {
            sql.push(" AND cluster_id = ANY (")
                .push_bind(clusters)
                .push(")");
        }
        within(sql, "project_id", self.scope);
        sql.push(format_args!(
            " GROUP BY 1 ORDER BY {} DESC, lead_group_id DESC)",
            self.sort.column()
        ));
    }

    /// The conditions that both kinds of row `p` can answer, and the order.
    fn page(&self, sql: &mut Sql, candidates: &Candidates, column: &str) {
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
        if matches!(candidates, Candidates::All) && self.groups().has_conditions() {
            // `OFFSET 0` makes this go by cluster. Through the index on a condition, it would read
            // all of a project's or a module's groups for each cluster.
            sql.push(
                " AND EXISTS (SELECT FROM (SELECT * FROM groups WHERE cluster_id = p.cluster_id OFFSET 0) AS g
                      WHERE true",
            );
            self.groups().push_conditions(sql);
            sql.push(")");
        }
        sql.push(format_args!(
            " ORDER BY p.{column} DESC, p.lead_group_id DESC LIMIT {}",
            self.limit
        ));
    }

    /// If the group is gone, ties are repeated rather than lost.
    fn end_position(&self, sql: &mut Sql, after: &Position) {
        sql.push(", coalesce((SELECT id FROM groups WHERE public_id = ")
            .push_bind(&after.id);
        within(sql, "project_id", self.scope);
        sql.push(format_args!("), {}))", i64::MAX));
    }

    /// The conditions on the projects' rows in the cluster `p.cluster_id`.
    fn share_conditions(&self, sql: &mut Sql) {
        let filter = self.filter;
        let rows = "EXISTS (SELECT FROM cluster_projects s WHERE s.cluster_id = p.cluster_id";
        if !filter.statuses.is_empty()
            || filter.needs_look
            || filter.is_to_do
            || filter.assignee.is_some()
            || filter.is_assigned.is_some()
            || filter.since.is_some()
            || self.sort == Sort::Trend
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
                .push_bind(column(&filter.statuses, Status::to_string))
                .push(")");
        }
        if filter.needs_look {
            sql.push(format_args!(" AND {row}.needs_look"));
        }
        if filter.is_to_do {
            sql.push(format_args!(
                " AND ({row}.status IN ('open', 'regressed') OR {row}.needs_look)"
            ));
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
        if self.sort == Sort::Trend {
            let week_start = self.today - Days::new(TREND_DAYS - 1);
            sql.push(format_args!(
                " AND {row}.trend_day IS NOT NULL AND {row}.last_seen >= "
            ))
            .push_bind(week_start.and_time(NaiveTime::MIN).and_utc());
        }
        if let Some(since) = filter.since {
            sql.push(format_args!(" AND {row}.last_seen >= "))
                .push_bind(since);
        }
    }
}
