-- The server keeps every count by itself, and finds what it needs of a large cluster by index.

DROP FUNCTION add_up_cluster, shift_cluster CASCADE;
DROP FUNCTION lock_repeats;

-- A large text is written before its transaction has the lock, and must hold no row meanwhile.
ALTER TABLE reports ALTER CONSTRAINT reports_project_id_fkey DEFERRABLE;

-- Set while a job deletes the project's reports.
ALTER TABLE projects ADD COLUMN is_being_deleted boolean NOT NULL DEFAULT false;

-- The newest groups with a key, in any project. The condition always holds. It keeps the search in
-- one project off this index, through which that would read all groups with a common key.
CREATE INDEX group_keys_by_age ON group_keys (key, group_id) INCLUDE (project_id) WHERE group_id <> 0;
-- A cluster's oldest groups. A query adds the zeros too, so that no other index can serve it: on a
-- table without statistics, the planner would as soon read the whole cluster and sort it.
CREATE INDEX groups_by_age ON groups ((cluster_id + 0), (id + 0));
CREATE INDEX groups_pinned ON groups (cluster_id) WHERE pinned;

-- A share's days in order, for its trend and its first and last crash. The condition always holds,
-- and any comparison of `day` implies it. It keeps the cascade from `groups` off this index, through
-- which deleting or moving one group would read the days of its whole cluster.
DROP INDEX group_days_by_cluster;
CREATE INDEX group_days_by_cluster ON group_days (cluster_id, project_id, day, group_id) WHERE day IS NOT NULL;

-- `in_set` for a query that another condition should lead. It can use no index, and the planner
-- takes it to keep half of the rows. `in_set` can seem to keep next to none, when its arguments are
-- unknown or a project is newer than the statistics, and the planner then reads the whole project.
CREATE FUNCTION passes(project bigint, projects bigint[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT coalesce(project = ANY (projects), true)';

-- A side of "not the same" follows its group from cluster to cluster.
ALTER TABLE separations ADD COLUMN cluster_id bigint, ADD COLUMN project_id bigint;
UPDATE separations SET cluster_id = g.cluster_id, project_id = g.project_id
    FROM groups g WHERE g.id = group_id;
ALTER TABLE separations
    ALTER cluster_id SET NOT NULL,
    ALTER project_id SET NOT NULL,
    DROP CONSTRAINT separations_group_id_fkey,
    ADD FOREIGN KEY (cluster_id, project_id, group_id) REFERENCES groups (cluster_id, project_id, id)
        ON UPDATE CASCADE ON DELETE CASCADE;
-- The zero keeps the cascade off this index, through which it would read the whole cluster's sides.
CREATE INDEX separations_by_cluster ON separations ((cluster_id + 0), decision, side);
DROP INDEX separations_by_decision;
CREATE INDEX separations_by_decision ON separations (decision, side, cluster_id);
