-- What keeps the dashboard's queries to index walks.

-- Whether other projects have a row in the same cluster. A row that is not shared is a whole
-- cluster, so lists walk those by index and add up only the shared ones.
ALTER TABLE cluster_projects ADD COLUMN shared boolean NOT NULL DEFAULT false;

CREATE FUNCTION mark_shared_cluster() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed bigint := coalesce(NEW.cluster_id, OLD.cluster_id);
    is_shared boolean := EXISTS (SELECT FROM cluster_projects WHERE cluster_id = changed OFFSET 1);
BEGIN
    UPDATE cluster_projects SET shared = is_shared WHERE cluster_id = changed AND shared <> is_shared;
    RETURN NULL;
END
$$;
CREATE TRIGGER mark_shared_cluster AFTER INSERT OR DELETE ON cluster_projects
    FOR EACH ROW EXECUTE FUNCTION mark_shared_cluster();

CREATE INDEX cluster_projects_by_last_seen ON cluster_projects (last_seen, lead_group_id);
CREATE INDEX cluster_projects_by_first_seen ON cluster_projects (first_seen, lead_group_id);
CREATE INDEX cluster_projects_by_count ON cluster_projects (crash_count, lead_group_id) WHERE NOT shared;
CREATE INDEX cluster_projects_shared ON cluster_projects (cluster_id) WHERE shared;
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
