-- What keeps the dashboard's queries to index walks.

-- Whether other projects have a row in the same cluster. A row that is not shared is a whole
-- cluster, so lists walk those by index and add up only the shared ones.
ALTER TABLE cluster_projects ADD COLUMN shared boolean NOT NULL DEFAULT false;

-- The shared rows added up, for readers who see every project. The triggers below keep it.
CREATE TABLE shared_clusters (
    cluster_id bigint PRIMARY KEY,
    lead_group_id bigint NOT NULL,
    crash_count bigint NOT NULL,
    trend bigint NOT NULL,
    spread bigint NOT NULL,
    first_seen timestamptz NOT NULL,
    last_seen timestamptz NOT NULL
);

-- An order in which one project outweighs any number of crashes.
CREATE FUNCTION spread(projects bigint, crashes bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT (projects - 1) * 1099511627776 + crashes';

CREATE FUNCTION add_up_cluster() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed bigint := coalesce(NEW.cluster_id, OLD.cluster_id);
    is_shared boolean := EXISTS (SELECT FROM cluster_projects WHERE cluster_id = changed OFFSET 1);
BEGIN
    UPDATE cluster_projects SET shared = is_shared WHERE cluster_id = changed AND shared <> is_shared;
    DELETE FROM shared_clusters WHERE cluster_id = changed;
    INSERT INTO shared_clusters
    SELECT changed, min(lead_group_id), sum(crash_count), sum(trend),
        spread(count(*), sum(crash_count)::bigint), min(first_seen), max(last_seen)
    FROM cluster_projects WHERE cluster_id = changed HAVING is_shared;
    RETURN NULL;
END
$$;

CREATE FUNCTION shift_cluster() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shared_clusters SET crash_count = crash_count + NEW.crash_count - OLD.crash_count,
        spread = spread + NEW.crash_count - OLD.crash_count, trend = trend + NEW.trend - OLD.trend,
        first_seen = least(first_seen, NEW.first_seen), last_seen = greatest(last_seen, NEW.last_seen)
    WHERE cluster_id = NEW.cluster_id;
    RETURN NULL;
END
$$;

-- Triggers run in the order of their names, so adding up afresh has the last word. Any statement
-- that narrows a row's dates sets `lead_group_id` too, and changes only that row of the cluster.
CREATE TRIGGER first_shift AFTER UPDATE OF crash_count, trend ON cluster_projects
    FOR EACH ROW WHEN (NEW.shared) EXECUTE FUNCTION shift_cluster();
CREATE TRIGGER then_add_up AFTER INSERT OR DELETE OR UPDATE OF lead_group_id ON cluster_projects
    FOR EACH ROW EXECUTE FUNCTION add_up_cluster();

CREATE INDEX shared_clusters_by_last_seen ON shared_clusters (last_seen, lead_group_id);
CREATE INDEX shared_clusters_by_first_seen ON shared_clusters (first_seen, lead_group_id);
CREATE INDEX shared_clusters_by_count ON shared_clusters (crash_count, lead_group_id);
CREATE INDEX shared_clusters_by_trend ON shared_clusters (trend, lead_group_id);
CREATE INDEX shared_clusters_by_spread ON shared_clusters (spread, lead_group_id);

CREATE INDEX cluster_projects_by_project ON cluster_projects (project_id, shared);
CREATE INDEX cluster_projects_by_last_seen ON cluster_projects (last_seen, lead_group_id) WHERE NOT shared;
CREATE INDEX cluster_projects_by_first_seen ON cluster_projects (first_seen, lead_group_id) WHERE NOT shared;
CREATE INDEX cluster_projects_by_count ON cluster_projects (crash_count, lead_group_id) WHERE NOT shared;
CREATE INDEX cluster_projects_by_trend ON cluster_projects (trend, lead_group_id)
    WHERE NOT shared AND trend_day IS NOT NULL;
CREATE INDEX cluster_projects_by_status ON cluster_projects (status) WHERE status <> 'open';
CREATE INDEX cluster_projects_needing_look ON cluster_projects (cluster_id) WHERE needs_look;
CREATE INDEX cluster_projects_by_assignee ON cluster_projects (assignee_id) WHERE assignee_id IS NOT NULL;

CREATE INDEX groups_by_class ON groups (class);
CREATE INDEX groups_in_dependencies ON groups (culprit_module, cluster_id, project_id, id)
    WHERE culprit_in_dependency;
CREATE INDEX group_versions_by_release ON group_versions (release) WHERE release <> '';

-- The words of a text's start, split at ASCII marks so that no locale changes them. The cost keeps
-- the planner from computing them where an index has them.
CREATE FUNCTION words_of(content text) RETURNS tsvector
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 100000
    AS $$
        SELECT array_to_tsvector(ARRAY(
            SELECT DISTINCT word FROM regexp_split_to_table(
                lower(left(content, 100000) COLLATE "C"), '[\x01-\x2f\x3a-\x60\x7b-\x7f]+'
            ) AS word WHERE length(word) BETWEEN 1 AND 100
        ))
    $$;

-- A report with a grouped crash is found through its groups. These find the others.
CREATE INDEX reports_by_time ON reports (occurred_at, id);
CREATE INDEX reports_without_crash ON reports (occurred_at, id) WHERE crash_count = 0;
CREATE INDEX reports_by_words ON reports USING gin (words_of(text)) WHERE crash_count = 0;
CREATE INDEX reports_by_title ON reports USING gin (words_of(title)) WHERE title IS NOT NULL;
CREATE INDEX crashes_by_words ON crashes USING gin (words_of(detail::json ->> 'message'))
    WHERE group_id IS NULL;
