//! The part of a search that asks for words. A group has those of its sample in `groups.search`, and
//! those of its other messages in `group_words`.

use super::filter::{Filter, LaterWords, Sql};
use crate::model::GroupId;
use crate::store::Db;
use crate::store::ingest::search_words::as_query;

/// A word with more matches than this beyond samples is left to a test of each group.
const FEW_MATCHES: usize = 500;

/// Whether `w.word` starts with the word `asked`.
const STARTS_WITH: &str = "w.word >= asked AND w.word < asked || chr(1114111)";

/// Looks the filter's words up in the messages that are not their group's sample.
pub(super) async fn with_later_words(db: &mut Db, filter: &Filter) -> sqlx::Result<Filter> {
    let mut filter = filter.clone();
    if filter.words.is_empty() {
        return Ok(filter);
    }
    let matches = sqlx::query!(
        r#"SELECT asked AS "word!", ARRAY(
               SELECT group_id FROM group_words w
               WHERE NOT in_sample AND w.word >= asked AND w.word < asked || chr(1114111) ORDER BY w.word LIMIT $2
           ) AS "groups!: Vec<GroupId>"
           FROM unnest($1::text[]) AS asked"#,
        &filter.words,
        FEW_MATCHES as i64 + 1
    )
    .fetch_all(db)
    .await?;
    if matches.iter().any(|found| !found.groups.is_empty()) {
        let few = (matches.into_iter()).filter(|found| found.groups.len() <= FEW_MATCHES);
        let (rare, groups): (_, Vec<_>) = few.map(|found| (found.word, found.groups)).unzip();
        let mut groups = groups.concat();
        groups.sort_unstable();
        groups.dedup();
        filter.later_words = Some(LaterWords { rare, groups });
    }
    Ok(filter)
}

/// Adds the condition that the group `g` has all the filter's words.
pub(super) fn push_condition(sql: &mut Sql, filter: &Filter) {
    if filter.words.is_empty() {
        return;
    }
    sql.push(" AND (g.search @@ ")
        .push_bind(as_query(&filter.words))
        .push("::tsquery");
    if let Some(later) = &filter.later_words {
        sql.push(" OR NOT EXISTS (SELECT FROM ");
        push_words(sql, filter);
        sql.push(format_args!(
            " WHERE NOT g.search @@ prefix AND NOT EXISTS (
                 SELECT FROM group_words w WHERE w.group_id = g.id AND {STARTS_WITH} OFFSET 0))"
        ));
        // This follows from the above, and is what indexes can answer.
        if !later.rare.is_empty() {
            sql.push(") AND (g.search @@ ")
                .push_bind(as_query(&later.rare))
                .push("::tsquery OR g.id = ANY (")
                .push_bind(&later.groups)
                .push(")");
        }
    }
    sql.push(")");
}

/// Whether a word may single out one message of a group.
pub(super) fn may_single_out(filter: &Filter) -> bool {
    let is_value = |word: &String| word.starts_with(|c: char| c.is_ascii_digit());
    filter.later_words.is_some() || filter.words.iter().any(is_value)
}

/// Adds the key of the only message of the group `g` that has one of the words, or else null. A word
/// of the sample may be a frame's, which all messages share, so it counts only if it is a number.
pub(super) fn push_only_message(sql: &mut Sql, filter: &Filter) {
    sql.push("(SELECT key FROM ");
    push_words(sql, filter);
    sql.push(format_args!(
        ", LATERAL (
             SELECT min(message_keys) AS key FROM (
                 SELECT * FROM group_words w WHERE w.group_id = g.id AND {STARTS_WITH} ORDER BY w.word LIMIT 2
             ) AS found HAVING sum(message_count) = 1
         ) AS message WHERE asked ~ '^[0-9]' OR NOT g.search @@ prefix LIMIT 1)"
    ));
}

fn push_words(sql: &mut Sql, filter: &Filter) {
    let prefixes: Vec<_> = filter.words.chunks(1).map(as_query).collect();
    sql.push("unnest(")
        .push_bind(&filter.words)
        .push(", ")
        .push_bind(prefixes)
        .push("::tsquery[]) AS words (asked, prefix)");
}
