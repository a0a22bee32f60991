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
/// How many of the largest active clusters are ranked by trend. None grows by more than its size.
const TREND_CANDIDATES: i64 = 500;
/// Up to this many matching groups are listed first; more are common enough to meet on a walk.
const FEW_GROUPS: usize = 2000;
/// In the key of `Sort::Spread`, one project outweighs any number of crashes.
const PROJECT_WEIGHT: i64 = 1 << 40;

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
    let few = search.few_clusters(db).await?;
    let few = few.as_deref();
    let mut sql = Sql::new(
        "SELECT cluster_id, key, (SELECT public_id FROM groups WHERE id = tie) AS id FROM (",
    );
    match search.sort {
        Sort::Recent => search.by_time(&mut sql, few, "last_seen", ">"),
        Sort::New => search.by_time(&mut sql, few, "first_seen", "<"),
        Sort::Count => search.by_size(&mut sql, few, 0),
        Sort::Spread => search.by_size(&mut sql, few, PROJECT_WEIGHT),
        Sort::Trend => search.by_trend(&mut sql, few),
    }
    sql.push(") AS found ORDER BY key DESC, tie DESC");
    // Not kept, so that it is planned for these very projects and values.
    sql.build_query_as().persistent(false).fetch_all(db).await
}

impl Search<'_> {
    /// The clusters with a matching group, where those are few. The planner cannot tell how rare
    /// a word is, and a walk for a rare one would read every cluster.
    async fn few_clusters(&self, db: &mut PgConnection) -> sqlx::Result<Option<Vec<i64>>> {
        if !self.asks_about_groups() {
            return Ok(None);
        }
        let mut sql = Sql::new("SELECT g.cluster_id FROM groups g WHERE true");
        self.group_conditions(&mut sql);
        sql.push(format_args!(" LIMIT {}", FEW_GROUPS + 1));
        let query = sql.build_query_scalar().persistent(false);
        let clusters: Vec<i64> = query.fetch_all(db).await?;
        Ok((clusters.len() <= FEW_GROUPS).then_some(clusters))
    }

    /// Each cluster is met at its row that no other in scope is `beyond`.
    fn by_time(&self, sql: &mut Sql, few: Option<&[i64]>, column: &str, beyond: &str) {
        sql.push(format_args!(
            "SELECT p.cluster_id, (extract(epoch FROM p.{column}) * 1000000)::bigint AS key,
                 p.lead_group_id AS tie
             FROM cluster_projects p WHERE (NOT p.shared OR NOT EXISTS (
                 SELECT FROM cluster_projects o WHERE o.cluster_id = p.cluster_id
                 AND (o.{column}, o.lead_group_id) {beyond} (p.{column}, p.lead_group_id)"
        ));
        within(sql, "o.project_id + 0", self.scope);
        sql.push("))");
        within(sql, "p.project_id", self.scope);
        let earliest = match self.sort {
            Sort::Recent => self.filter.since.max(self.filter.new_since),
            _ => self.filter.new_since,
        };
        if let Some(earliest) = earliest {
            sql.push(format_args!(" AND p.{column} >= "))
                .push_bind(earliest);
        }
        if self.filter.is_shared {
            sql.push(" AND p.shared");
        }
        if let Some(after) = self.after {
            let moment = DateTime::from_timestamp_micros(after.key).unwrap_or_default();
            sql.push(format_args!(" AND (p.{column}, p.lead_group_id) < ("))
                .push_bind(moment);
            self.end_position(sql, after);
        }
        self.cluster_conditions(sql, few);
        sql.push(format_args!(
            " ORDER BY p.{column} DESC, p.lead_group_id DESC LIMIT {}",
            self.limit
        ));
    }

    /// By crashes, with `weight` more for each visible project.
    fn by_size(&self, sql: &mut Sql, few: Option<&[i64]>, weight: i64) {
        sql.push(format_args!(
            "(SELECT p.cluster_id, {weight} + p.crash_count AS key, p.lead_group_id AS tie
              FROM cluster_projects p WHERE NOT p.shared AND {}",
            !self.filter.is_shared
        ));
        within(sql, "p.project_id", self.scope);
        self.state_conditions(sql, "p");
        if let Some(moment) = self.filter.new_since {
            sql.push(" AND p.first_seen >= ").push_bind(moment);
        }
        if let Some(after) = self.after {
            sql.push(" AND (p.crash_count, p.lead_group_id) < (")
                .push_bind(after.key.saturating_sub(weight));
            self.end_position(sql, after);
        }
        self.has_matching_group(sql, few);
        let limit = self.limit;
        sql.push(format_args!(
            " ORDER BY p.crash_count DESC, p.lead_group_id DESC LIMIT {limit})
             UNION ALL (SELECT * FROM (
                 SELECT cluster_id, count(*) * {weight} + sum(crash_count) FILTER (WHERE in_scope)::bigint AS key,
                     min(lead_group_id) FILTER (WHERE in_scope) AS tie
                 FROM (SELECT *, in_set(project_id, "
        ));
        sql.push_bind(self.scope)
            .push(") AS in_scope FROM cluster_projects WHERE shared");
        let counted = if weight > 0 { self.visible } else { self.scope };
        within(sql, "project_id", counted);
        if let Some(few) = few {
            sql.push(" AND cluster_id = ANY (").push_bind(few).push(")");
        }
        // The offset keeps the conditions outside, where they are tried only until a page is full.
        sql.push(
            ") AS share GROUP BY 1 HAVING bool_or(in_scope) ORDER BY 2 DESC, 3 DESC OFFSET 0
             ) AS p WHERE true",
        );
        self.after_key(sql);
        self.cluster_conditions(sql, few);
        sql.push(format_args!(
            " ORDER BY key DESC, tie DESC LIMIT {limit}) ORDER BY key DESC, tie DESC LIMIT {limit}"
        ));
    }

    fn by_trend(&self, sql: &mut Sql, few: Option<&[i64]>) {
        let week_start = self.today - Days::new(TREND_DAYS - 1);
        let since = Some(week_start.and_time(NaiveTime::MIN).and_utc());
        let active = Filter {
            since: self.filter.since.max(since),
            ..self.filter.clone()
        };
        sql.push(
            "SELECT * FROM (SELECT cluster_id, tie, (
                 SELECT coalesce(sum(CASE WHEN d.day >= ",
        )
        .push_bind(week_start)
        .push(
            " THEN d.crash_count ELSE -d.crash_count END), 0)::bigint
                 FROM groups g JOIN group_days d ON d.group_id = g.id
                 WHERE g.cluster_id = large.cluster_id AND d.day >= ",
        )
        .push_bind(week_start - Days::new(TREND_DAYS));
        within(sql, "g.project_id + 0", self.scope);
        sql.push(") AS key FROM (");
        let largest = Search {
            filter: &active,
            after: None,
            limit: TREND_CANDIDATES,
            ..*self
        };
        largest.by_size(sql, few, 0);
        sql.push(") AS large OFFSET 0) AS p WHERE true");
        self.after_key(sql);
        sql.push(format_args!(
            " ORDER BY key DESC, tie DESC LIMIT {}",
            self.limit
        ));
    }

    fn after_key(&self, sql: &mut Sql) {
        if let Some(after) = self.after {
            sql.push(" AND (p.key, p.tie) < (").push_bind(after.key);
            self.end_position(sql, after);
        }
    }

    /// If the group is gone, ties are repeated rather than lost.
    fn end_position(&self, sql: &mut Sql, after: &Position) {
        sql.push(", coalesce((SELECT id FROM groups WHERE public_id = ")
            .push_bind(&after.id);
        within(sql, "project_id + 0", self.scope);
        sql.push(format_args!("), {}))", i64::MAX));
    }

    /// The whole filter, for the cluster `p.cluster_id`.
    fn cluster_conditions(&self, sql: &mut Sql, few: Option<&[i64]>) {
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
        if let Some(moment) = filter.new_since {
            sql.push(format_args!(" AND NOT {rows} AND s.first_seen < "))
                .push_bind(moment);
            within(sql, "s.project_id + 0", self.scope);
            sql.push(" OFFSET 0)");
        }
        if filter.is_shared {
            sql.push(format_args!(" AND {rows}"));
            within(sql, "s.project_id + 0", self.visible);
            sql.push(" OFFSET 1)");
        }
        self.has_matching_group(sql, few);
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
