//! The part of a search that asks about groups. The planner cannot tell how rare a word is, so
//! this measures it: a walk for a rare word would read every row, and a list for a common one too.

use super::filter::{Filter, Sql, within};
use super::word_search;
use crate::go::Class;
use crate::go::import_path::readable;
use crate::model::{ClusterId, ProjectSet};
use crate::store::{Db, column};

/// Up to this many matching groups are listed first; more are common enough to meet on a walk.
const FEW_GROUPS: usize = 5000;
/// Up to this many groups in scope are simply all read.
const SMALL_SCOPE: i64 = 2000;
/// Where a sample of newer groups is taken, and one of older ones, in hundredths of the range of ids.
/// Each has two places, since groups that arrive together tend to be alike.
const SAMPLES: [[u8; 2]; 2] = [[100, 90], [50, 10]];
const GROUPS_PER_PLACE: i64 = 75;
const COMMON_IN_SAMPLE: i64 = 3;

pub(super) struct GroupSearch<'a> {
    pub filter: &'a Filter,
    pub scope: &'a ProjectSet,
}

/// Where to look for a search's clusters.
pub(super) enum Candidates {
    /// Exactly those with a matching group.
    Listed(Vec<ClusterId>),
    /// The scope has few, and there is no condition on groups.
    InScope,
    /// Walk them in order, and test each one's groups.
    All,
}

impl GroupSearch<'_> {
    pub async fn candidates(&self, db: &mut Db) -> sqlx::Result<Candidates> {
        let is_small = self.is_scope_small(db).await?;
        if !self.has_conditions() {
            return Ok(if is_small {
                Candidates::InScope
            } else {
                Candidates::All
            });
        }
        let mut sql = Sql::new("SELECT g.cluster_id FROM ");
        if is_small {
            // `OFFSET 0` makes this read the scope's few groups, and not all with a common word.
            sql.push("(SELECT * FROM groups WHERE true");
            within(&mut sql, "project_id", self.scope);
            sql.push(" OFFSET 0)");
        } else if self.is_common(db).await? {
            return Ok(Candidates::All);
        } else {
            sql.push("groups");
        }
        sql.push(" AS g WHERE true");
        self.push_conditions(&mut sql);
        sql.push(format_args!(" LIMIT {}", FEW_GROUPS + 1));
        let query = sql.build_query_scalar().persistent(false);
        let mut clusters: Vec<ClusterId> = query.fetch_all(db).await?;
        if clusters.len() > FEW_GROUPS {
            return Ok(Candidates::All);
        }
        clusters.sort_unstable();
        clusters.dedup();
        Ok(Candidates::Listed(clusters))
    }

    async fn is_scope_small(&self, db: &mut Db) -> sqlx::Result<bool> {
        if self.scope.is_all() {
            return Ok(false);
        }
        sqlx::query_scalar(
            "SELECT NOT EXISTS (SELECT FROM (SELECT FROM groups WHERE project_id = ANY ($1) OFFSET $2) AS more)",
        )
        .bind(self.scope.listed())
        .bind(SMALL_SCOPE)
        .persistent(false)
        .fetch_one(db)
        .await
    }

    /// Whether several newer groups match, and older ones too, so that it is no burst.
    pub async fn is_common(&self, db: &mut Db) -> sqlx::Result<bool> {
        let mut sql = Sql::new("WITH ids AS MATERIALIZED (SELECT (");
        // The lowest and highest id in scope. Each is taken from an array, since for `LIMIT 1` the
        // planner would walk all groups, expecting to meet one in scope soon.
        self.push_ids(&mut sql, "true", "ASC");
        sql.push(")[1] AS first, (");
        self.push_ids(&mut sql, "true", "DESC");
        sql.push(")[1] AS last) SELECT true");
        for places in SAMPLES {
            sql.push(format_args!(
                " AND (SELECT count(*) >= {COMMON_IN_SAMPLE} FROM (SELECT * FROM groups WHERE id = ANY ('{{}}'"
            ));
            for place in places {
                let up_to =
                    format!("id <= (SELECT first + (last - first) * {place} / 100 FROM ids)");
                self.push_ids(sql.push(" || "), &up_to, "DESC");
            }
            // `OFFSET 0` tests the conditions on the sample alone. Their indexes cover all groups.
            sql.push(") OFFSET 0) AS g WHERE true");
            self.push_conditions(&mut sql);
            sql.push(")");
        }
        sql.build_query_scalar()
            .persistent(false)
            .fetch_one(db)
            .await
    }

    /// Adds an array of the first ids in scope, in this order.
    fn push_ids(&self, sql: &mut Sql, condition: &str, order: &str) {
        sql.push(format_args!(
            "ARRAY(SELECT id FROM groups WHERE {condition}"
        ));
        within(sql, "project_id", self.scope);
        sql.push(format_args!(
            " ORDER BY id {order} LIMIT {GROUPS_PER_PLACE})"
        ));
    }

    pub fn has_conditions(&self) -> bool {
        let filter = self.filter;
        !(filter.words.is_empty()
            && filter.classes.is_empty()
            && filter.modules.is_empty()
            && filter.releases.is_empty()
            && filter.labels.is_empty()
            && filter.function.is_none()
            && filter.file.is_none()
            && filter.likely_fixed_in.is_none()
            && filter.until.is_none())
    }

    /// For the group `g`.
    pub fn push_conditions(&self, sql: &mut Sql) {
        let filter = self.filter;
        within(sql, "g.project_id", self.scope);
        word_search::push_condition(sql, filter);
        if !filter.classes.is_empty() {
            sql.push(" AND g.class = ANY (")
                .push_bind(column(&filter.classes, Class::to_string))
                .push(")");
        }
        if !filter.modules.is_empty() {
            sql.push(" AND g.culprit_module = ANY (")
                .push_bind(&filter.modules)
                .push(")");
        }
        for (column, part) in [("function", &filter.function), ("file", &filter.file)] {
            // The words have found it. This checks their order, where no locale is needed.
            if let Some(part) = part.as_ref().filter(|part| part.is_ascii()) {
                sql.push(format_args!(
                    " AND strpos(replace(lower(g.culprit_{column} COLLATE \"C\"), '%2e', '.'), "
                ))
                .push_bind(readable(part).to_ascii_lowercase())
                .push(") > 0");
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
        for (key, values) in &filter.labels {
            // `<> ''` is the condition of the index `group_facets_by_value`.
            sql.push(
                " AND EXISTS (SELECT FROM group_facets f WHERE f.group_id = g.id AND f.key = ",
            )
            .push_bind(key)
            .push(" AND f.value <> '' AND f.value = ANY (")
            .push_bind(values)
            .push("))");
        }
        if let Some(projects) = &filter.likely_fixed_in {
            within(sql, "g.project_id", projects);
            sql.push(
                " AND EXISTS (SELECT FROM source_readings r WHERE r.group_id = g.id AND r.is_likely_fixed
                      AND is_likely_fixed(g.cluster_id, r.project_id))",
            );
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
