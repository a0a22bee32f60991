//! The distinct messages of each group, and their words. `crashes` keeps them in step with its rows,
//! so that a deleted crash leaves no word behind.

use ring::digest::{SHA256, digest};

use super::search_words;
use crate::crash::Crash;
use crate::model::{CrashId, GroupId};
use crate::store::{Locked, column};

/// What a crash's messages and signal are found by.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub(super) key: i64,
    pub(super) words: String,
}

impl Message {
    pub fn of(crash: &Crash) -> Self {
        let words = search_words::of_messages(crash);
        let hash = digest(&SHA256, words.as_bytes());
        let key = i64::from_be_bytes(std::array::from_fn(|at| hash.as_ref()[at]));
        Self { key, words }
    }
}

/// Notes that groups have crashes with these messages.
pub(super) async fn add(
    db: &mut Locked,
    mut messages: Vec<(GroupId, &Message)>,
) -> sqlx::Result<()> {
    messages.sort_unstable();
    messages.dedup();
    if messages.is_empty() {
        return Ok(());
    }
    // `OFFSET 0` makes this read the sample's words once for each message, and not for each word.
    sqlx::query!(
        "WITH added AS (
             INSERT INTO group_messages SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[])
             ON CONFLICT DO NOTHING RETURNING *
         )
         INSERT INTO group_words AS w (group_id, word, message_keys, message_count, in_sample)
         SELECT group_id, word, bit_xor(key), count(*), bool_or(word = ANY (sample_words))
         FROM (
             SELECT *, (SELECT tsvector_to_array(search) FROM groups WHERE id = group_id) AS sample_words
             FROM added OFFSET 0
         ) AS m, string_to_table(words, ' ') AS word
         GROUP BY 1, 2
         ON CONFLICT (group_id, word) DO UPDATE SET message_keys = w.message_keys # excluded.message_keys,
             message_count = w.message_count + excluded.message_count",
        column(&messages, |(group, _)| *group) as _,
        &column(&messages, |(_, message)| message.key),
        column(&messages, |(_, message)| message.words.as_str()) as _,
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Call it once these crashes have moved between the groups.
pub(super) async fn follow(
    db: &mut Locked,
    crashes: &[CrashId],
    from: GroupId,
    to: GroupId,
) -> sqlx::Result<()> {
    // `OFFSET 0` makes this look each key up, and not read all the messages of the group.
    let moved = sqlx::query_as!(
        Message,
        "SELECT key, words FROM (SELECT DISTINCT message_key FROM crashes WHERE id = ANY ($2)) AS c, LATERAL (
             SELECT key, words FROM group_messages WHERE group_id = $1 AND key = c.message_key OFFSET 0
         ) AS m",
        from.0,
        crashes as _
    )
    .fetch_all(&mut **db)
    .await?;
    add(db, column(&moved, |message| (to, message))).await?;
    delete_if_unused(db, column(&moved, |message| (from, message.key))).await
}

/// Call it once groups have lost crashes with these keys.
pub(super) async fn delete_if_unused(
    db: &mut Locked,
    mut lost: Vec<(GroupId, i64)>,
) -> sqlx::Result<()> {
    lost.sort_unstable();
    lost.dedup();
    if lost.is_empty() {
        return Ok(());
    }
    // `+ 0` selects the index `crashes_by_message`. By group, this would read all of a crash loop.
    sqlx::query!(
        "WITH deleted AS (
             DELETE FROM group_messages m USING unnest($1::bigint[], $2::bigint[]) AS lost (group_id, key)
             WHERE (m.group_id, m.key) = (lost.group_id, lost.key) AND NOT EXISTS (
                 SELECT FROM crashes c WHERE c.message_key = lost.key AND c.group_id + 0 = lost.group_id)
             RETURNING m.*
         ), lost AS (
             SELECT group_id, word, bit_xor(key) AS keys, count(*) AS messages
             FROM deleted, string_to_table(words, ' ') AS word GROUP BY 1, 2
         ), unused AS (
             DELETE FROM group_words w USING lost
             WHERE (w.group_id, w.word) = (lost.group_id, lost.word) AND message_count = messages
         )
         UPDATE group_words w SET message_count = message_count - messages, message_keys = message_keys # keys
         FROM lost WHERE (w.group_id, w.word) = (lost.group_id, lost.word) AND message_count > messages",
        column(&lost, |(group, _)| *group) as _,
        &column(&lost, |(_, key)| *key),
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Sets the words that a group has from its sample. Writes only what differs.
pub async fn set_sample_words(db: &mut Locked, group: GroupId, sample: &Crash) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH marked AS (
             UPDATE group_words SET in_sample = NOT in_sample
             WHERE group_id = $1 AND in_sample <> (word = ANY ($2))
               AND word = ANY ($2 || (SELECT tsvector_to_array(search) FROM groups WHERE id = $1))
         )
         UPDATE groups SET search = array_to_tsvector($2), is_indexed = true
         WHERE id = $1 AND (search <> array_to_tsvector($2) OR NOT is_indexed)",
        group.0,
        &search_words::of_crash(sample),
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
