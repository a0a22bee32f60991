-- Crashes are read against their project's repository, and against a module proxy.

ALTER TABLE projects
    ADD COLUMN is_code_public boolean NOT NULL DEFAULT false,
    -- Raised to have all of the project's stacks read again.
    ADD COLUMN source_generation bigint NOT NULL DEFAULT 1;

CREATE TABLE repositories (
    project_id bigint PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    -- Names its mirror. A new address gets a new one.
    public_id text COLLATE "C" NOT NULL UNIQUE,
    -- An address without credentials, or a path on the server.
    git_url text NOT NULL,
    -- Sealed.
    credential bytea,
    -- The tracker that offered it, and lends its token.
    tracker_id bigint REFERENCES trackers ON DELETE CASCADE,
    state text NOT NULL DEFAULT 'fetching' CHECK (state IN ('fetching', 'ready', 'failed')),
    error text,
    tried_at timestamptz,
    -- As of the last fetch: the default branch's commit, and a hash of all tags.
    head text,
    tags_digest text
);

-- It has a row while the server that started last has a module proxy.
CREATE TABLE module_proxy (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row)
);

-- Projects whose stored crashes are not all in `source_readings` yet.
CREATE TABLE source_backlog (
    project_id bigint PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    last_group_id bigint NOT NULL DEFAULT 0
);

-- One row for a group's crashes with one stack and one release ('' for none).
CREATE TABLE source_readings (
    group_id bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    stack_hash bytea NOT NULL,
    release text NOT NULL,
    project_id bigint NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- Of the crashes that count. Null where all are quotations.
    first_seen timestamptz,
    last_seen timestamptz,
    module_version text,
    -- It is due while this is below the project's. New rows have 0, and urgent ones less.
    generation bigint NOT NULL DEFAULT 0,
    read_at timestamptz,
    -- A crash after this could be from a tag that was ruled out as too young.
    holds_until timestamptz,
    -- JSON, as the API gives it.
    reading text,
    error text,
    -- The rest is drawn from the reading, for lists, statuses and grouping.
    statement text,
    is_likely_fixed boolean NOT NULL DEFAULT false,
    has_dependency boolean NOT NULL DEFAULT false,
    files text[] NOT NULL DEFAULT '{}',
    revisions jsonb,
    -- The culprit's statement through history, and its line in this stack.
    lineage jsonb,
    line integer,
    -- Set when the lineage changes, until the group's cluster has been chosen again.
    needs_review boolean NOT NULL DEFAULT false,
    PRIMARY KEY (group_id, stack_hash, release)
);
CREATE INDEX source_readings_due ON source_readings (project_id, generation);
CREATE INDEX source_readings_likely_fixed ON source_readings (group_id) WHERE is_likely_fixed;
CREATE INDEX source_readings_of_dependencies ON source_readings (read_at) WHERE has_dependency;
CREATE INDEX source_readings_to_review ON source_readings (project_id, group_id) WHERE needs_review;

-- Whether every stack of a project's in a cluster that has a known statement is likely fixed.
CREATE FUNCTION is_likely_fixed(cluster bigint, project bigint) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(bool_and(r.is_likely_fixed), false)
    FROM groups g JOIN source_readings r ON r.group_id = g.id
    WHERE g.cluster_id = cluster AND g.project_id = project AND r.statement IS NOT NULL
$$;
