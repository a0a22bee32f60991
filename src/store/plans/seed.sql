-- Skewed data, in three batches, of which `seed.batch` chooses one: a few rows, then nearly all
-- the others, then project 51.
--
-- Group n, up to 20,000, has crash n in report n, and is six minutes younger than group n - 1.
-- Project 1 has four fifths of the groups, and projects 2 to 50 take turns with the rest. Cluster 4
-- has every fourth group, and group 4 has 5,000 more crashes. Reports 25,001 to 27,000 have no
-- crash. Project 51 has the groups from 27,001 on.

-- Foreign keys go unchecked, which saves most of the time.
SET LOCAL session_replication_role = replica;

CREATE TEMPORARY TABLE seed ON COMMIT DROP AS
SELECT n, g, CASE WHEN g > 27000 THEN 51 WHEN g % 5 = 0 THEN 2 + g / 410 ELSE 1 END AS project,
    CASE WHEN g > 27000 THEN g WHEN g % 4 = 0 THEN 4 WHEN g % 10 = 5 THEN g - 2 ELSE g END AS cluster,
    now() - interval '6 minutes' * CASE WHEN n <= 20000 THEN 20000 - n ELSE 30000 - n END AS at
FROM generate_series(1::bigint, 29500) AS n,
    LATERAL (SELECT CASE WHEN n <= 20000 OR n > 27000 THEN n WHEN n <= 25000 THEN 4 END) AS its (g)
WHERE current_setting('seed.batch')::int
    = CASE WHEN n <= 20 OR n BETWEEN 19991 AND 20010 THEN 1 WHEN n <= 27000 THEN 2 ELSE 3 END;

INSERT INTO projects (id, public_id, name) SELECT n, n, n FROM generate_series(1, 51) AS n ON CONFLICT DO NOTHING;
INSERT INTO clusters SELECT n, n FROM seed WHERE n = cluster;
INSERT INTO groups (id, public_id, project_id, cluster_id, fingerprint, sample, class, culprit_module,
    culprit_in_dependency, pinned, is_indexed, search)
SELECT n, n, project, cluster, n, '{}', 'custom', 'module' || n % 7, cluster = 4 OR n % 10 = 3, n % 10 = 1, n > 10,
    array_to_tsvector(ARRAY['common', CASE WHEN n = 4 THEN 'loop' WHEN n % 1000 = 7 THEN 'rare'
        WHEN n < 2500 THEN 'early' ELSE 'x' || n % 500 END]
        || CASE WHEN n = 7 OR n > 300 AND n NOT BETWEEN 19800 AND 20000 THEN ARRAY['usual'] END)
FROM seed WHERE n = g;
-- All groups have key 0.
INSERT INTO group_keys SELECT unnest(ARRAY[0, n]), project, n FROM seed WHERE n = g;
INSERT INTO stacks SELECT int8send(n), '[]' FROM seed WHERE n = g;

INSERT INTO reports (id, public_id, project_id, text, title, crash_count, redactions, notes, idempotency_key,
    occurred_at, received_at, search)
SELECT n, n, project, 'text ' || n, CASE WHEN n % 20 = 0 THEN 'title' END, (g IS NOT NULL)::int, '[]', '[]', n, at, at,
    CASE WHEN g IS NULL THEN array_to_tsvector(ARRAY['text', n::text]) WHEN n % 20 = 0 AND n > 100 THEN 'title' END
FROM seed;
-- The release `rare` has two crashes, one at each end of the loop, and `once` has one in its middle.
INSERT INTO crashes (id, report_id, position, group_id, occurred_at, release, known_in, similar_in, detail, stack_hash,
    message_key, sample_key)
SELECT n, n, 0, g, at, CASE WHEN n IN (20010, 24990) THEN 'rare' WHEN n = 22500 THEN 'once' ELSE 'v' || n % 3 END,
    '{}', '{}', '{}', int8send(g),
    CASE WHEN n <> g AND n % 2 = 1 THEN n WHEN n % 100 <> 98 THEN 0 END, n / 10
FROM seed WHERE g IS NOT NULL;

INSERT INTO occurrence_marks (report_id, source, first_at, last_at, marks) SELECT n, g, at, at, ARRAY[n] FROM seed WHERE g IS NOT NULL;
INSERT INTO group_facets SELECT n, unnest(ARRAY['environment', 'host']), unnest(ARRAY['production', 'host' || n % 5000]), 1
FROM seed WHERE n = g;

-- Every other crash of the loop has a message of its own. A few rows are not indexed yet.
INSERT INTO group_messages SELECT g, 0, 'common' FROM seed WHERE n = g;
INSERT INTO group_messages SELECT g, n, n || ' common order' FROM seed WHERE n <> g AND n % 2 = 1;
INSERT INTO group_words SELECT group_id, bit_xor(key), count(*), word = 'common', word
FROM group_messages, string_to_table(words, ' ') AS word WHERE group_id IN (SELECT g FROM seed) GROUP BY group_id, word
ON CONFLICT (group_id, word) DO UPDATE SET message_keys = excluded.message_keys, message_count = excluded.message_count;

-- All but a few stacks have been read against source.
INSERT INTO source_readings (group_id, stack_hash, release, project_id, generation, statement, needs_review)
SELECT n, int8send(n), 'v' || n % 3, project, (n > 3)::int, 'return', n = 7 FROM seed WHERE n = g AND n % 100 IN (1, 2, 7, 99);

-- Someone has split group 1 off the huge cluster.
INSERT INTO separations (decision, side, group_id, cluster_id, project_id)
SELECT 'split', n = 1, n, cluster, project FROM seed WHERE n = g AND cluster IN (1, 4);
-- Many others are kept apart in pairs.
INSERT INTO separations (decision, side, group_id, cluster_id, project_id)
SELECT md5((n / 4)::text), n % 4 = 1, n, cluster, project FROM seed WHERE n = cluster AND n % 4 IN (1, 2) AND n > 20;
INSERT INTO events (public_id, cluster_id, project_id, actor, kind, text)
SELECT n, cluster, project, '', 'note', '' FROM seed WHERE n = cluster AND n % 3 = 1;

-- The counts, afresh. Trends are a day old.
DELETE FROM group_days;
DELETE FROM group_hours;
DELETE FROM group_versions;
DELETE FROM project_days;
DELETE FROM class_days;
DELETE FROM cluster_projects;
DELETE FROM shared_clusters;
CREATE TEMPORARY VIEW counted AS
    SELECT c.*, utc_day(occurred_at) AS day, cluster_id, project_id FROM crashes c JOIN groups g ON g.id = group_id;
INSERT INTO group_days SELECT group_id, day, cluster_id, project_id, count(*) FROM counted GROUP BY 2, 1, 3, 4 ORDER BY 2, 1;
INSERT INTO group_hours
SELECT group_id, date_trunc('hour', occurred_at), '', cluster_id, project_id, count(*) FROM counted GROUP BY 2, 1, 4, 5 ORDER BY 2, 1;
INSERT INTO group_versions SELECT group_id, release, '', '', count(*) FROM crashes GROUP BY 1, 2 ORDER BY 1;
INSERT INTO project_days SELECT day, project_id, 'custom', sum(crash_count) FROM group_days GROUP BY 1, 2;
INSERT INTO class_days SELECT day, 'custom', sum(crash_count) FROM group_days GROUP BY 1;
INSERT INTO cluster_projects (cluster_id, project_id, lead_group_id, crash_count, first_seen, last_seen, trend,
    trend_day, shared, status)
SELECT cluster_id, project_id, min(group_id), count(*), min(occurred_at), max(occurred_at),
    coalesce(sum(trend_weight(day)), 0), CASE WHEN count(trend_weight(day)) > 0 THEN utc_day(now()) - 1 END,
    count(*) OVER (PARTITION BY cluster_id) > 1, CASE WHEN cluster_id % 10 = 7 THEN 'resolved' ELSE 'open' END
FROM counted GROUP BY 1, 2;
UPDATE cluster_projects SET resolved_at = now() WHERE cluster_id IN (17, 19997);
INSERT INTO shared_clusters
SELECT cluster_id, min(lead_group_id), sum(crash_count), sum(trend), spread(count(*), sum(crash_count)::bigint),
    min(first_seen), max(last_seen)
FROM cluster_projects WHERE shared GROUP BY 1;
INSERT INTO project_releases SELECT project_id, release, min(occurred_at) FROM counted GROUP BY 1, 2 ON CONFLICT DO NOTHING;
DROP VIEW counted;
