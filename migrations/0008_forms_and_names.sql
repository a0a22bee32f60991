-- Forms that were sent, so that sending one again does nothing more. The id and the key that seals
-- the answer both come from what the browser sent, which is not stored.
CREATE TABLE form_receipts (
    id bytea PRIMARY KEY,
    -- Null while the form is being acted on.
    sealed_answer bytea,
    claimed_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);

-- Names that still lead to a renamed project.
CREATE TABLE former_project_names (
    name text PRIMARY KEY,
    project_id bigint NOT NULL REFERENCES projects ON DELETE CASCADE
);

-- Keeps two servers from creating one name in two letter cases at once. Null for earlier projects,
-- which may differ only in case.
ALTER TABLE projects ADD COLUMN folded_name text UNIQUE;

-- Where the server that started last is reached, for links that the command line prints.
CREATE TABLE server_origin (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    origin text NOT NULL
);
