-- The Dependencies page's totals over all projects, for the groups whose culprit is in a dependency.

-- The zero keeps other searches within a project off this index.
CREATE INDEX groups_in_dependencies_by_project ON groups ((project_id + 0), culprit_module)
    WHERE culprit_in_dependency AND culprit_module IS NOT NULL;

CREATE TABLE dependency_totals (
    module text PRIMARY KEY,
    cluster_count bigint NOT NULL,
    project_count bigint NOT NULL
);
INSERT INTO dependency_totals
SELECT culprit_module, count(DISTINCT cluster_id), count(DISTINCT project_id) FROM groups
WHERE culprit_in_dependency AND culprit_module IS NOT NULL GROUP BY 1;

CREATE TABLE dependency_versions (
    module text NOT NULL,
    module_version text NOT NULL,
    crash_count bigint NOT NULL,
    occurrence_count bigint NOT NULL,
    PRIMARY KEY (module, module_version)
) WITH (fillfactor = 80);
INSERT INTO dependency_versions
SELECT culprit_module, module_version, sum(crash_count), sum(occurrence_count) FROM groups JOIN group_versions ON group_id = id
WHERE culprit_in_dependency AND culprit_module IS NOT NULL GROUP BY 1, 2;
