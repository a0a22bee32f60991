//! Finds reports, latest first.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::FromRow;
use utoipa::ToSchema;

use super::filter::{Filter, Sql, within};
use super::group_search::GroupSearch;
use super::word_search;
use crate::model::{ClusterId, Headline, ProjectSet};
use crate::store::Db;
use crate::store::ingest::search_words;

/// Words find the reports of at most this many groups, the newest.
const MOST_GROUPS: i64 = 500;

#[derive(FromRow, Serialize, ToSchema)]
pub struct ReportSummary {
    pub id: String,
    pub project: String,
    pub title: Option<String>,
    pub occurred_at: DateTime<Utc>,
    /// What the list is ordered by. In a search, that is the time of the crash that was found.
    #[serde(skip)]
    pub listed_at: DateTime<Utc>,
    pub crash_count: i32,
    /// That of its first crash, or else as submitted.
    pub release: Option<String>,
    /// Its first crash's message, or else the start of its text.
    pub excerpt: Option<String>,
    /// Only in a search for reports.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_crash: Option<Headline>,
    /// That crash's failing line, where the caller may read its source.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
}

pub struct Search<'a> {
    pub scope: &'a ProjectSet,
    pub text: &'a str,
    pub cluster: Option<ClusterId>,
    pub only_without_crash: bool,
    pub only_unplaced: bool,
    /// The time and id of the report that the last page ended with.
    pub after: Option<(DateTime<Utc>, &'a str)>,
    pub limit: i64,
}

pub async fn find(db: &mut Db, search: &Search<'_>) -> sqlx::Result<Vec<ReportSummary>> {
    let mut sql = Sql::new(
        "SELECT r.public_id AS id, (SELECT name FROM projects WHERE id = r.project_id) AS project,
             r.title, r.occurred_at, r.listed_at, r.crash_count, coalesce(c.release, r.release) AS release,
             coalesce(left(c.detail::json ->> 'message', 300), substr(r.text, 1, 300)) AS excerpt
         FROM (SELECT * FROM (",
    );
    let filter = Filter {
        words: search_words::of_query(search.text),
        ..Filter::default()
    };
    let groups = GroupSearch {
        filter: &word_search::with_later_words(db, &filter).await?,
        scope: search.scope,
    };
    if search.cluster.is_some() || groups.has_conditions() {
        let is_common = search.cluster.is_none() && groups.is_common(db).await?;
        sql.push("SELECT r.*, listed_at FROM (SELECT id, max(at) AS listed_at FROM (");
        search.through_groups(&mut sql, &groups, is_common);
        if search.cluster.is_none() {
            search.through_texts(&mut sql);
        }
        // `OFFSET 0` makes this look up the reports that were found. A join may read all reports.
        sql.push(
            ") AS hits (id, at) GROUP BY id) AS found, LATERAL (SELECT * FROM reports WHERE id = found.id OFFSET 0) AS r",
        );
    } else {
        sql.push("SELECT *, occurred_at AS listed_at FROM reports");
    }
    sql.push(") AS r WHERE true");
    within(&mut sql, "r.project_id", search.scope);
    if search.only_without_crash {
        sql.push(" AND r.crash_count = 0");
    }
    if search.only_unplaced {
        sql.push(" AND r.id IN (SELECT report_id FROM crashes WHERE group_id IS NULL)");
    }
    search.after_position(&mut sql, "r.listed_at, r.id");
    sql.push(format_args!(
        " ORDER BY r.listed_at DESC, r.id DESC LIMIT {}) AS r LEFT JOIN LATERAL (
             SELECT release, detail FROM crashes WHERE report_id = r.id ORDER BY position LIMIT 1
         ) AS c ON true ORDER BY r.listed_at DESC, r.id DESC",
        search.limit
    ));
    sql.build_query_as().persistent(false).fetch_all(db).await
}

/// The ways to the matching crashes of the group `g`: all of them, or those with `g.message`.
fn walks(groups: &GroupSearch<'_>) -> &'static [&'static str] {
    if word_search::may_single_out(groups.filter) {
        &[
            "group_id = g.id AND g.message IS NULL",
            "message_key = g.message AND group_id + 0 = g.id",
        ]
    } else {
        &["group_id = g.id"]
    }
}

impl Search<'_> {
    /// Only the groups with the latest crashes can hold a page's reports.
    fn leading_groups(&self, sql: &mut Sql, groups: &GroupSearch<'_>, is_common: bool) {
        sql.push(
            "SELECT id, message FROM (SELECT *, dense_rank() OVER (ORDER BY latest DESC NULLS LAST) AS place FROM (
                 SELECT *, coalesce(NULL",
        );
        for walk in walks(groups) {
            sql.push(format_args!(
                ", (SELECT max(occurred_at) FROM crashes WHERE {walk}"
            ));
            if let Some((moment, _)) = self.after {
                sql.push(" AND occurred_at <= ").push_bind(moment);
            }
            sql.push(")");
        }
        sql.push(") AS latest FROM (SELECT id, ");
        if word_search::may_single_out(groups.filter) {
            word_search::push_only_message(sql, groups.filter);
        } else {
            sql.push("NULL::bigint");
        }
        sql.push(" AS message FROM ");
        if is_common {
            // `OFFSET 0` makes this walk from the newest group, and not collect every match first.
            sql.push("(SELECT * FROM groups WHERE true");
            within(sql, "project_id", self.scope);
            sql.push(" ORDER BY id DESC OFFSET 0)");
        } else {
            sql.push("groups");
        }
        sql.push(format_args!(" AS g WHERE {}", !self.only_without_crash));
        groups.push_conditions(sql);
        match self.cluster {
            Some(cluster) => sql.push(" AND cluster_id = ").push_bind(cluster),
            None if is_common => sql.push(format_args!(" ORDER BY id DESC LIMIT {MOST_GROUPS}")),
            // `+ 0` rules out that walk, which for a word that is not common may pass every group.
            None => sql.push(format_args!(" ORDER BY id + 0 DESC LIMIT {MOST_GROUPS}")),
        };
        // One more, since the last page may have had all the reports of the first place.
        sql.push(format_args!(
            ") AS g) AS timed) AS ranked WHERE place <= {}",
            self.limit + 1
        ));
    }

    fn through_groups(&self, sql: &mut Sql, groups: &GroupSearch<'_>, is_common: bool) {
        sql.push("(SELECT report_id, occurred_at FROM (SELECT DISTINCT c.* FROM (");
        self.leading_groups(sql, groups, is_common);
        // `+ 0` and `OFFSET 0` make the test for an earlier crash go by report. By group, it would
        // read all of a crash loop.
        sql.push(") AS g, LATERAL (");
        for (at, walk) in walks(groups).iter().enumerate() {
            let union = if at == 0 { "" } else { " UNION ALL " };
            sql.push(format_args!(
                "{union}(SELECT occurred_at, report_id FROM crashes own WHERE {walk}
                     AND NOT EXISTS (SELECT FROM crashes WHERE report_id = own.report_id
                         AND group_id + 0 = own.group_id AND id < own.id
                         AND (g.message IS NULL OR message_key = g.message) OFFSET 0)"
            ));
            if let Some((moment, _)) = self.after {
                sql.push(" AND occurred_at <= ").push_bind(moment);
            }
            self.after_position(sql, "occurred_at, report_id");
            // The subquery hides the limit from the planner, which then walks the index by time. With
            // a limit above the size of an average group, it would read and sort all of a large one.
            sql.push(format_args!(
                " ORDER BY occurred_at DESC FETCH FIRST (SELECT {}) ROWS WITH TIES)",
                self.limit
            ));
        }
        sql.push(format_args!(
            ") AS c ORDER BY occurred_at DESC, report_id DESC LIMIT {}) AS latest)",
            self.limit
        ));
    }

    fn through_texts(&self, sql: &mut Sql) {
        let query = search_words::as_query(&search_words::of_query(self.text));
        for source in [
            "id, occurred_at FROM reports",
            "report_id, occurred_at FROM crashes",
        ] {
            sql.push(format_args!(" UNION ALL SELECT {source} WHERE search @@ "))
                .push_bind(&query)
                .push("::tsquery");
        }
    }

    fn after_position(&self, sql: &mut Sql, columns: &str) {
        if let Some((moment, report)) = self.after {
            sql.push(format_args!(" AND ({columns}) < ("))
                .push_bind(moment)
                .push(", coalesce((SELECT id FROM reports WHERE public_id = ")
                .push_bind(report);
            within(sql, "project_id", self.scope);
            sql.push(format_args!("), {}))", i64::MAX));
        }
    }
}
