-- Occurrences: each time that a program really failed, with when and where.

ALTER TABLE crashes
    -- `occurred_at` is its first occurrence, and this its last. Null where the two are the same.
    ADD COLUMN last_at timestamptz,
    -- All that it adds to the counts: see `Tally`. Null for one occurrence at `occurred_at`.
    ADD COLUMN tally jsonb,
    -- Set on a sample of a crash loop. Later crashes with this key are added to its tally.
    ADD COLUMN sample_key bigint;
CREATE INDEX crashes_by_last_at ON crashes (group_id, last_at) WHERE counted AND last_at IS NOT NULL;
-- The zero keeps the two apart, as in `crashes_by_versions`.
CREATE INDEX crashes_by_versions_last_at
    ON crashes ((group_id + 0), coalesce(release, ''), coalesce(module_version, ''), last_at)
    WHERE counted AND last_at IS NOT NULL;
CREATE INDEX crashes_by_sample_key ON crashes (sample_key) WHERE sample_key IS NOT NULL;

CREATE FUNCTION last_occurrence(of_group bigint) RETURNS timestamptz
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$
        SELECT greatest(
            (SELECT occurred_at FROM crashes WHERE group_id = of_group AND counted ORDER BY occurred_at DESC LIMIT 1),
            (SELECT last_at FROM crashes WHERE group_id = of_group AND counted AND last_at IS NOT NULL
             ORDER BY last_at DESC LIMIT 1))
    $$;

-- Hashes that recognise occurrences when they are sent again. A row takes more until it has 200.
CREATE TABLE occurrence_marks (
    -- The report that counted them.
    report_id bigint NOT NULL REFERENCES reports ON DELETE CASCADE,
    -- A hash of where they came from.
    source bigint NOT NULL,
    first_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    marks bigint[] NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX occurrence_marks_by_source ON occurrence_marks (source, last_at);
CREATE INDEX occurrence_marks_by_report ON occurrence_marks (report_id);
CREATE INDEX occurrence_marks_by_age ON occurrence_marks (written_at);
CREATE UNIQUE INDEX occurrence_marks_with_room ON occurrence_marks (report_id, source) WHERE cardinality(marks) < 200;

-- Each crash that is stored already counts as one occurrence.
ALTER TABLE group_days ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
ALTER TABLE group_versions ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
ALTER TABLE project_days ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
ALTER TABLE class_days ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
ALTER TABLE cluster_projects ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
ALTER TABLE shared_clusters ADD COLUMN occurrence_count bigint NOT NULL DEFAULT 0;
UPDATE group_days SET occurrence_count = crash_count;
UPDATE group_versions SET occurrence_count = crash_count;
UPDATE project_days SET occurrence_count = crash_count;
UPDATE class_days SET occurrence_count = crash_count;
UPDATE cluster_projects SET occurrence_count = crash_count;
UPDATE shared_clusters SET occurrence_count = crash_count;
CREATE INDEX cluster_projects_by_occurrences ON cluster_projects (occurrence_count, lead_group_id) WHERE NOT shared;
CREATE INDEX shared_clusters_by_occurrences ON shared_clusters (occurrence_count, lead_group_id);

-- An unknown environment is the empty string.
CREATE TABLE group_hours (
    group_id bigint NOT NULL,
    hour timestamptz NOT NULL,
    environment text NOT NULL,
    cluster_id bigint NOT NULL,
    project_id bigint NOT NULL,
    occurrence_count bigint NOT NULL,
    PRIMARY KEY (group_id, hour, environment),
    FOREIGN KEY (cluster_id, project_id, group_id) REFERENCES groups (cluster_id, project_id, id)
        ON UPDATE CASCADE ON DELETE CASCADE
) WITH (fillfactor = 80);
INSERT INTO group_hours
SELECT g.id, date_trunc('hour', c.occurred_at, 'UTC'), '', g.cluster_id, g.project_id, count(*)
FROM crashes c JOIN groups g ON g.id = c.group_id WHERE c.counted GROUP BY 1, 2;
-- The condition keeps the cascade from `groups` off this index, as in `group_days_by_cluster`.
CREATE INDEX group_hours_by_cluster ON group_hours (cluster_id, hour) WHERE hour IS NOT NULL;

-- A key is `environment`, `host`, `process` or `tag.NAME`.
CREATE TABLE group_facets (
    group_id bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    key text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    occurrence_count bigint NOT NULL,
    PRIMARY KEY (group_id, key, value)
) WITH (fillfactor = 80);
-- The condition keeps the lookups of one group's values off this index.
CREATE INDEX group_facets_by_value ON group_facets (key, value) WHERE value <> '';
