//! Keeps the number of labels that a group counts within its limits.

use std::collections::{BTreeSet, HashMap};

use crate::model::labels::PROCESS;
use crate::model::{GroupId, Tally};
use crate::store::{Locked, column};

/// Changes tallies that are about to be counted: a value for which its group has no room becomes
/// "other", and such a tag is dropped.
pub async fn limit(db: &mut Locked, tallies: &mut [(GroupId, &mut Tally)]) -> sqlx::Result<()> {
    let given = tallies.iter().flat_map(|(group, tally)| {
        tally
            .each_facet()
            .map(|(key, value, _)| (*group, key, value))
    });
    let given = Vec::from_iter(BTreeSet::from_iter(
        given.filter(|(_, key, _)| *key != PROCESS),
    ));
    if given.is_empty() {
        return Ok(());
    }
    // `OFFSET 0` makes this look each value up, and count only for those that are new.
    let unknown = sqlx::query!(
        r#"SELECT f.group_id AS "group!: GroupId", f.key AS "key!", f.value AS "value!", n.value_count AS "value_count!",
               CASE WHEN n.value_count = 0 THEN (SELECT count(DISTINCT key) FROM group_facets WHERE group_id = f.group_id) END
                   AS key_count
           FROM (
               SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[]) AS g (group_id, key, value)
               WHERE NOT EXISTS (
                   SELECT FROM group_facets WHERE group_id = g.group_id AND key = g.key AND value = g.value OFFSET 0)
               OFFSET 0
           ) AS f, LATERAL (SELECT count(*) AS value_count FROM group_facets WHERE group_id = f.group_id AND key = f.key) AS n"#,
        column(&given, |it| it.0) as _,
        column(&given, |it| it.1) as _,
        column(&given, |it| it.2) as _,
    )
    .fetch_all(&mut **db)
    .await?;
    let (mut key_counts, mut value_counts) = (HashMap::new(), HashMap::new());
    for new in &unknown {
        let values = value_counts
            .entry((new.group, &new.key))
            .or_insert(new.value_count as usize);
        let own =
            (tallies.iter_mut().filter(|(group, _)| *group == new.group)).map(|it| &mut *it.1);
        if let Some(stored) = new.key_count.filter(|_| *values == 0) {
            let keys = key_counts.entry(new.group).or_insert(stored as usize);
            if *keys >= Tally::MOST_KEYS && Tally::is_optional(&new.key) {
                own.for_each(|tally| drop(tally.facets.remove(&new.key)));
                continue;
            }
            *keys += 1;
        }
        if *values >= Tally::MOST_VALUES {
            own.for_each(|tally| tally.rename(&new.key, &new.value, Tally::OTHER));
        }
        *values += 1;
    }
    Ok(())
}
