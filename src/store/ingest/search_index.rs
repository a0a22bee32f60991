//! Gives stored rows their search words, and finds the rows that still lack them.

use super::messages::{self, Message};
use super::search_words::{self, INDEXED_TEXT};
use super::stacks;
use crate::crash::Crash;
use crate::model::{GroupId, ProjectId, ReportId};
use crate::store::{Db, Locked, column, from_json};

/// Whether any group, crash or report lacks its words.
pub async fn has_backlog(db: &mut Db) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT (SELECT max(id) FROM groups WHERE NOT is_indexed) IS NOT NULL
               OR (SELECT true FROM crashes WHERE message_key IS NULL ORDER BY message_key DESC LIMIT 1) IS NOT NULL
               OR (SELECT max(id) FROM reports WHERE search IS NULL AND (title IS NOT NULL OR crash_count = 0)) IS NOT NULL
               AS "has_backlog!""#
    )
    .fetch_one(db)
    .await
}

/// The newest groups that lack their words, each with its sample by built-in rules alone.
pub async fn unindexed_groups(
    db: &mut Db,
    limit: i64,
) -> sqlx::Result<Vec<(GroupId, ProjectId, Crash)>> {
    sqlx::query!(
        "SELECT id, project_id, sample FROM groups WHERE NOT is_indexed ORDER BY id DESC LIMIT $1",
        limit
    )
    .try_map(|row| Ok((row.id, row.project_id, from_json(&row.sample)?)))
    .fetch_all(db)
    .await
}

/// Indexes up to `limit` crashes that lack their words.
pub async fn index_next_crashes(db: &mut Locked, limit: i64) -> sqlx::Result<()> {
    // This is the order of the index `crashes_by_message`, zero included, so nothing is sorted.
    let crashes = sqlx::query!(
        r#"SELECT id, group_id, detail,
               coalesce((SELECT frames FROM stacks WHERE hash = stack_hash AND group_id IS NULL), '[]') AS "frames!"
           FROM crashes WHERE message_key IS NULL ORDER BY message_key DESC, group_id + 0 DESC LIMIT $1"#,
        limit
    )
    .try_map(|row| {
        let crash = stacks::unpack(&row.detail, &row.frames)?;
        let message = Message::of(&crash);
        let words = row.group_id.is_none().then(|| ungrouped_words(&crash, &message));
        Ok((row.id, row.group_id, message, words))
    })
    .fetch_all(&mut **db)
    .await?;
    sqlx::query!(
        "UPDATE crashes c SET message_key = key, search = array_to_tsvector(string_to_array(words, ' '))
         FROM unnest($1::bigint[], $2::bigint[], $3::text[]) AS own (id, key, words) WHERE c.id = own.id",
        column(&crashes, |(id, ..)| *id) as _,
        &column(&crashes, |(_, _, message, _)| message.key),
        column(&crashes, |(.., words)| words.as_deref()) as _,
    )
    .execute(&mut **db)
    .await?;
    let grouped = (crashes.iter()).filter_map(|(_, group, message, _)| Some(((*group)?, message)));
    messages::add(db, grouped.collect()).await
}

/// All the words of a crash that no group stands for, with spaces between them.
pub(super) fn ungrouped_words(crash: &Crash, message: &Message) -> String {
    let words = search_words::of_crash(crash).join(" ") + " " + &message.words;
    words.trim_end().to_owned()
}

/// Indexes up to `limit` reports that lack their words.
pub async fn index_next_reports(db: &mut Locked, limit: i64) -> sqlx::Result<()> {
    let reports = sqlx::query_scalar!(
        "SELECT id FROM reports WHERE search IS NULL AND (title IS NOT NULL OR crash_count = 0)
         ORDER BY id DESC LIMIT $1",
        limit
    )
    .fetch_all(&mut **db)
    .await?;
    index_reports(db, &reports).await
}

/// Call it once the title, text or number of crashes of reports has changed.
pub(in crate::store) async fn index_reports(
    db: &mut Locked,
    reports: &[ReportId],
) -> sqlx::Result<()> {
    if reports.is_empty() {
        return Ok(());
    }
    let words = sqlx::query!(
        "SELECT id, title, crash_count, CASE WHEN crash_count = 0 THEN substr(text, 1, $2) END AS start
         FROM reports WHERE id = ANY ($1)",
        reports as _,
        INDEXED_TEXT as i32
    )
    .map(|row| (row.id, report_words(row.title.as_deref(), row.start.as_deref(), row.crash_count)))
    .fetch_all(&mut **db)
    .await?;
    sqlx::query!(
        "UPDATE reports r SET search = own.search FROM (
             SELECT id, array_to_tsvector(string_to_array(words, ' ')) AS search
             FROM unnest($1::bigint[], $2::text[]) AS given (id, words)
         ) AS own WHERE r.id = own.id AND r.search IS DISTINCT FROM own.search",
        column(&words, |(id, _)| *id) as _,
        column(&words, |(_, words)| words.as_deref()) as _,
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// None for a report that is found through its crashes alone.
pub(super) fn report_words(
    title: Option<&str>,
    text: Option<&str>,
    crash_count: i32,
) -> Option<String> {
    (title.is_some() || crash_count == 0)
        .then(|| search_words::of_report(title, text.filter(|_| crash_count == 0)))
}
