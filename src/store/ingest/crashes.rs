//! The crashes of reports. Each change here also changes the counts, and the groups' messages.

use std::collections::{BTreeSet, HashSet};

use sqlx::types::Json;

use super::counts;
use super::delta::{Changes, Countable, tally_of};
use super::messages::{self, Message};
use super::search_index::ungrouped_words;
use super::stacks::{self, Packed, StackKey};
use crate::crash::{Crash, GoroutineBucket, ReleaseOrigin};
use crate::model::{Arrival, CrashId, CulpritLocation, GroupId, ProjectId, ReportId, Tally};
use crate::store::source::queue::{self, Arrived};
use crate::store::{Db, Locked, column, from_json, to_json};

/// A crash ready to be stored, all but its report and group.
pub struct CrashColumns {
    pub location: CulpritLocation,
    pub release_origin: Option<ReleaseOrigin>,
    pub go_version: Option<String>,
    pub module_version: Option<String>,
    pub packed: Packed,
    pub message: Message,
    pub goroutines: Option<String>,
    pub source_text: Option<String>,
}

pub struct CrashRow<'a> {
    pub report_id: ReportId,
    pub position: i32,
    pub group_id: Option<GroupId>,
    pub counted: bool,
    pub tally: &'a Tally,
    /// Set for a sample of a crash loop.
    pub sample_key: Option<i64>,
    pub arrival: &'a Arrival,
    pub columns: &'a CrashColumns,
}

impl CrashRow<'_> {
    /// None for a crash that is found through its group.
    fn own_words(&self) -> sqlx::Result<Option<String>> {
        let CrashColumns {
            packed, message, ..
        } = self.columns;
        let crash = self
            .group_id
            .is_none()
            .then(|| packed.unpack())
            .transpose()?;
        Ok(crash.map(|crash| ungrouped_words(&crash, message)))
    }

    fn arrived(&self) -> Option<Arrived<'_>> {
        let columns = self.columns;
        Some(Arrived {
            key: columns
                .packed
                .key(self.group_id?, columns.location.release.as_deref()),
            counted_span: self.counted.then_some((self.tally.first, self.tally.last)),
            module_version: columns.module_version.as_deref(),
        })
    }

    fn countable(&self) -> Countable {
        Countable {
            group_id: self.group_id,
            counted: self.counted,
            occurred_at: self.tally.first,
            tally: Some(Json(self.tally.clone())),
            release: self.columns.location.release.clone(),
            module_version: self.columns.module_version.clone(),
            go_version: self.columns.go_version.clone(),
        }
    }
}

pub async fn insert(db: &mut Locked, rows: &[CrashRow<'_>]) -> sqlx::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // `unnest` flattens nested arrays, so each row's array travels as its literal.
    let literal =
        |ids: &[ProjectId]| format!("{{{}}}", column(ids, |id| id.0.to_string()).join(","));
    let own_words: Vec<_> = (rows.iter().map(CrashRow::own_words)).collect::<sqlx::Result<_>>()?;
    let inserted = sqlx::query!(
        r#"INSERT INTO crashes (report_id, position, group_id, counted, occurred_at, release, release_origin,
             go_version, module_version, culprit_line, caller, detail, goroutines, source_text, known_in, similar_in,
             stack_hash, message_key, search, last_at, tally, sample_key)
         SELECT unnest($1::bigint[]), unnest($2::integer[]), unnest($3::bigint[]), unnest($4::boolean[]),
             unnest($5::timestamptz[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
             unnest($9::text[]), unnest($10::integer[]), unnest($11::text[]), unnest($12::text[]),
             unnest($13::text[]), unnest($14::text[]), unnest($15::text[])::bigint[], unnest($16::text[])::bigint[],
             unnest($17::bytea[]), unnest($18::bigint[]), array_to_tsvector(string_to_array(unnest($19::text[]), ' ')),
             unnest($20::timestamptz[]), unnest($21::text[])::jsonb, unnest($22::bigint[])
         RETURNING nullif(stack_hash, (SELECT hash FROM stacks WHERE hash = stack_hash)) AS new_stack,
             (SELECT key FROM group_messages m WHERE (m.group_id, key) = (crashes.group_id, message_key)) IS NULL AS "is_message_new!",
             EXISTS (SELECT FROM repositories) OR EXISTS (SELECT FROM module_proxy) AS "is_source_read!""#,
        column(rows, |row| row.report_id) as _,
        &column(rows, |row| row.position),
        column(rows, |row| row.group_id) as _,
        &column(rows, |row| row.counted),
        &column(rows, |row| row.tally.first),
        column(rows, |row| row.columns.location.release.as_deref()) as _,
        column(rows, |row| row.columns.release_origin.map(<&str>::from)) as _,
        column(rows, |row| row.columns.go_version.as_deref()) as _,
        column(rows, |row| row.columns.module_version.as_deref()) as _,
        column(rows, |row| row.columns.location.line) as _,
        column(rows, |row| row.columns.location.caller.as_deref()) as _,
        column(rows, |row| row.columns.packed.detail.as_str()) as _,
        column(rows, |row| row.columns.goroutines.as_deref()) as _,
        column(rows, |row| row.columns.source_text.as_deref()) as _,
        &column(rows, |row| literal(&row.arrival.known_in)),
        &column(rows, |row| literal(&row.arrival.similar_in)),
        column(rows, |row| &row.columns.packed.stack_hash[..]) as _,
        &column(rows, |row| row.columns.message.key),
        own_words as _,
        column(rows, |row| row.tally.later()) as _,
        &column(rows, |row| to_json(row.tally)),
        column(rows, |row| row.sample_key) as _,
    )
    .fetch_all(&mut **db)
    .await?;
    // Each of these three statements is sent only if it has something to do.
    if inserted.iter().any(|row| row.is_source_read) {
        queue::add(
            db,
            &Vec::from_iter(rows.iter().filter_map(CrashRow::arrived)),
        )
        .await?;
    }
    if inserted.iter().any(|row| row.is_message_new) {
        let grouped = (rows.iter()).filter_map(|row| Some((row.group_id?, &row.columns.message)));
        messages::add(db, grouped.collect()).await?;
    }
    let mut new_stacks: HashSet<_> = inserted
        .into_iter()
        .filter_map(|row| row.new_stack)
        .collect();
    if !new_stacks.is_empty() {
        let mut packed = column(rows, |row| &row.columns.packed);
        packed.retain(|packed| new_stacks.remove(&packed.stack_hash));
        stacks::insert(db, &packed).await?;
    }
    let mut changes = Changes::default();
    for row in rows {
        changes.count(row.countable(), 1);
    }
    counts::apply(db, &changes).await
}

/// Moves crashes from one group to another.
pub async fn move_between(
    db: &mut Locked,
    crashes: &[CrashId],
    from: GroupId,
    to: GroupId,
) -> sqlx::Result<()> {
    let mut keys = queue::keys_of(db, crashes).await?;
    let moved = sqlx::query_as!(
        Countable,
        "UPDATE crashes SET group_id = $2 WHERE id = ANY ($1)
         RETURNING group_id, counted, occurred_at, tally, release, module_version, go_version",
        crashes as _,
        to.0
    )
    .fetch_all(&mut **db)
    .await?;
    messages::follow(db, crashes, from, to).await?;
    keys.extend(queue::keys_of(db, crashes).await?);
    queue::recount(db, keys).await?;
    let mut changes = Changes::default();
    for after in moved {
        changes.count(
            Countable {
                group_id: Some(from),
                ..after.clone()
            },
            -1,
        );
        changes.count(after, 1);
    }
    counts::apply(db, &changes).await
}

/// Makes quotations of crashes that counted, and the reverse.
pub async fn toggle_counted(db: &mut Locked, crashes: &[CrashId]) -> sqlx::Result<()> {
    let toggled = sqlx::query_as!(
        Countable,
        "UPDATE crashes SET counted = NOT counted WHERE id = ANY ($1)
         RETURNING group_id, counted, occurred_at, tally, release, module_version, go_version",
        crashes as _
    )
    .fetch_all(&mut **db)
    .await?;
    let keys = queue::keys_of(db, crashes).await?;
    queue::recount(db, keys).await?;
    let mut changes = Changes::default();
    for after in toggled {
        let sign = if after.counted { 1 } else { -1 };
        changes.count(
            Countable {
                counted: true,
                ..after
            },
            sign,
        );
    }
    counts::apply(db, &changes).await
}

/// Gives the groups that lost a crash.
pub async fn delete(db: &mut Locked, crashes: &[CrashId]) -> sqlx::Result<BTreeSet<GroupId>> {
    let deleted = sqlx::query!(
        "DELETE FROM crashes WHERE id = ANY ($1)
         RETURNING group_id, counted, occurred_at, tally, release, module_version, go_version, stack_hash, message_key",
        crashes as _
    )
    .fetch_all(&mut **db)
    .await?;
    let (mut groups, mut hashes, mut changes) = (BTreeSet::new(), Vec::new(), Changes::default());
    let lost = (deleted.iter()).filter_map(|row| row.group_id.zip(row.message_key));
    messages::delete_if_unused(db, lost.collect()).await?;
    let key = |(group, hash, release): (Option<_>, &Vec<u8>, Option<_>)| {
        Some(StackKey::new(group?, hash, release))
    };
    let keys = deleted
        .iter()
        .map(|row| (row.group_id, &row.stack_hash, row.release.as_deref()));
    queue::recount(db, Vec::from_iter(keys.filter_map(key))).await?;
    for row in deleted {
        groups.extend(row.group_id);
        hashes.push(row.stack_hash);
        let crash = Countable {
            group_id: row.group_id,
            counted: row.counted,
            occurred_at: row.occurred_at,
            tally: row.tally,
            release: row.release,
            module_version: row.module_version,
            go_version: row.go_version,
        };
        changes.count(crash, -1);
    }
    stacks::delete_if_unused(db, &hashes).await?;
    counts::apply(db, &changes).await?;
    Ok(groups)
}

pub async fn keep_source(db: &mut Locked, crash: CrashId, source_text: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE crashes SET source_text = $2 WHERE id = $1",
        crash.0,
        source_text
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub struct StoredCrash {
    pub id: CrashId,
    pub report_id: ReportId,
    pub group_id: Option<GroupId>,
    pub counted: bool,
    pub release: Option<String>,
    pub release_origin: Option<ReleaseOrigin>,
    pub arrival: Arrival,
    pub tally: Tally,
    /// False for a crash that was stored before occurrences were counted.
    pub has_own_tally: bool,
    pub sample_key: Option<i64>,
    pub packed: Packed,
    pub goroutines: Option<String>,
    pub source_text: Option<String>,
}

impl StoredCrash {
    /// The whole crash, by built-in rules alone.
    pub fn crash(&self) -> sqlx::Result<Crash> {
        let mut crash = self.packed.unpack()?;
        if let Some(goroutines) = &self.goroutines {
            crash.goroutines = from_json(goroutines)?;
        }
        Ok(crash)
    }
}

pub async fn of_reports(db: &mut Db, reports: &[ReportId]) -> sqlx::Result<Vec<StoredCrash>> {
    sqlx::query!(
        r#"SELECT id, report_id, group_id, counted, release, release_origin, known_in, similar_in, detail, stack_hash,
               goroutines, source_text, occurred_at, tally, sample_key,
               (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
           FROM crashes WHERE report_id = ANY ($1) ORDER BY report_id, position"#,
        reports as _
    )
    .map(|row| StoredCrash {
        id: row.id,
        report_id: row.report_id,
        group_id: row.group_id,
        counted: row.counted,
        release: row.release,
        has_own_tally: row.tally.is_some(),
        sample_key: row.sample_key,
        tally: tally_of(row.tally, row.occurred_at),
        release_origin: row.release_origin,
        arrival: Arrival { known_in: row.known_in, similar_in: row.similar_in },
        packed: Packed { detail: row.detail, frames: row.frames, stack_hash: row.stack_hash },
        goroutines: row.goroutines,
        source_text: row.source_text,
    })
    .fetch_all(db)
    .await
}

pub async fn ids_of_reports(db: &mut Db, reports: &[ReportId]) -> sqlx::Result<Vec<CrashId>> {
    sqlx::query_scalar!(
        "SELECT id FROM crashes WHERE report_id = ANY ($1)",
        reports as _
    )
    .fetch_all(db)
    .await
}

/// The oldest crash of a group.
pub async fn first_of_group(db: &mut Db, group: GroupId) -> sqlx::Result<Option<Crash>> {
    sqlx::query!(
        r#"SELECT detail, (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
           FROM crashes WHERE group_id = $1 ORDER BY occurred_at LIMIT 1"#,
        group.0
    )
    .try_map(|row| stacks::unpack(&row.detail, &row.frames))
    .fetch_optional(db)
    .await
}

/// A group's latest crash from `release`, or else its latest of all.
pub async fn latest_of_release(
    db: &mut Db,
    group: GroupId,
    release: Option<&str>,
) -> sqlx::Result<Option<(StackKey, Crash)>> {
    sqlx::query!(
        r#"SELECT detail, stack_hash, release, (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
           FROM crashes WHERE id = coalesce(
               (SELECT id FROM crashes WHERE group_id + 0 = $1 AND coalesce(release, '') = $2 AND counted
                ORDER BY coalesce(module_version, '') DESC, occurred_at DESC LIMIT 1),
               (SELECT id FROM crashes WHERE group_id = $1 ORDER BY occurred_at DESC LIMIT 1))"#,
        group.0,
        release
    )
    .try_map(|row| {
        let key = StackKey::new(group, &row.stack_hash, row.release.as_deref());
        Ok((key, stacks::unpack(&row.detail, &row.frames)?))
    })
    .fetch_optional(db)
    .await
}

/// The other goroutines of a group's oldest crash.
pub async fn first_goroutines(db: &mut Db, group: GroupId) -> sqlx::Result<Vec<GoroutineBucket>> {
    let found = sqlx::query_scalar!(
        "SELECT goroutines FROM crashes WHERE group_id = $1 ORDER BY occurred_at LIMIT 1",
        group.0
    );
    let json = found.fetch_optional(db).await?.flatten();
    json.map_or(Ok(Vec::new()), |json| from_json(&json))
}

/// Each of a group's crashes, with what a split by site looks at.
pub async fn locations_in_group(
    db: &mut Db,
    group: GroupId,
) -> sqlx::Result<Vec<(CrashId, CulpritLocation)>> {
    sqlx::query!(
        "SELECT id, release, culprit_line, caller FROM crashes WHERE group_id = $1",
        group.0
    )
    .map(|row| {
        (
            row.id,
            CulpritLocation {
                release: row.release,
                line: row.culprit_line,
                caller: row.caller,
            },
        )
    })
    .fetch_all(db)
    .await
}

/// Counts a group's latest 2,000 crashes by location.
pub async fn tally_recent_locations(
    db: &mut Db,
    group: GroupId,
) -> sqlx::Result<Vec<(CulpritLocation, i64)>> {
    sqlx::query!(
        r#"SELECT release, culprit_line, caller, sum(coalesce((tally -> 'crashes')::bigint, 1))::bigint AS "crashes!" FROM (
               SELECT release, culprit_line, caller, tally FROM crashes WHERE group_id = $1
               ORDER BY occurred_at DESC LIMIT 2000
           ) AS recent GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"#,
        group.0
    )
    .map(|row| {
        (
            CulpritLocation {
                release: row.release,
                line: row.culprit_line,
                caller: row.caller,
            },
            row.crashes,
        )
    })
    .fetch_all(db)
    .await
}

/// Gives stored crashes the release and the versions of `columns`.
pub async fn set_versions(
    db: &mut Locked,
    crashes: &[CrashId],
    columns: &CrashColumns,
) -> sqlx::Result<()> {
    let mut keys = queue::keys_of(db, crashes).await?;
    let before = sqlx::query_as!(
        Countable,
        "UPDATE crashes c SET release = $2, release_origin = $3, module_version = $4, sample_key = NULL
         FROM crashes old
         WHERE c.id = ANY ($1) AND old.id = c.id
           AND (c.release, c.release_origin, c.module_version) IS DISTINCT FROM ($2, $3, $4)
         RETURNING old.group_id, old.counted, old.occurred_at, old.tally, old.release, old.module_version, old.go_version",
        crashes as _,
        columns.location.release,
        columns.release_origin.map(<&str>::from),
        columns.module_version
    )
    .fetch_all(&mut **db)
    .await?;
    if !before.is_empty() {
        keys.extend(queue::keys_of(db, crashes).await?);
        queue::recount(db, keys).await?;
    }
    let mut changes = Changes::default();
    for before in before {
        let after = Countable {
            release: columns.location.release.clone(),
            module_version: columns.module_version.clone(),
            ..before.clone()
        };
        changes.count(before, -1);
        changes.count(after, 1);
    }
    counts::apply(db, &changes).await
}

/// A group's crashes in sets that have one stack and one release, and so the same versions: the
/// ids, one of the crashes, and the release if the submitter gave it.
pub async fn alike_in_group(
    db: &mut Db,
    group: GroupId,
) -> sqlx::Result<Vec<(Vec<CrashId>, Crash, Option<String>)>> {
    sqlx::query!(
        r#"SELECT ids AS "ids!: Vec<CrashId>", CASE WHEN release_origin = 'submitter' THEN release END AS submitted,
               (SELECT detail FROM crashes WHERE id = ids[1]) AS "detail!",
               (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
           FROM (
               SELECT array_agg(id) AS ids, stack_hash, release, release_origin FROM crashes WHERE group_id = $1 GROUP BY 2, 3, 4
           ) AS alike"#,
        group.0
    )
    .try_map(|row| Ok((row.ids, stacks::unpack(&row.detail, &row.frames)?, row.submitted)))
    .fetch_all(db)
    .await
}
