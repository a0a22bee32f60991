-- The version of the grouping rules that last chose the group's cluster. Only `panicle regroup`
-- merges the clusters that older rules made.
ALTER TABLE groups ADD COLUMN placed_by smallint NOT NULL DEFAULT 1;

-- The lines at which a group has failed in one version of the culprit's code. The zero keeps these
-- lookups off `crashes_by_group`, and the condition keeps other queries off this index.
CREATE INDEX crashes_by_line ON crashes ((group_id + 0), coalesce(module_version, release, ''), culprit_line)
    WHERE culprit_line IS NOT NULL;
