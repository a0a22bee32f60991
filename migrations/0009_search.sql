-- Search finds every message of a group, in any script and case. The server splits all texts into
-- words, so no locale has a say. It indexes the rows that exist already in the background.

DROP FUNCTION words_of CASCADE;

-- The words of a report's title, and of its text if that holds no crash.
ALTER TABLE reports ADD COLUMN search tsvector;
CREATE INDEX reports_search ON reports USING gin (search) WHERE search IS NOT NULL;
CREATE INDEX reports_unindexed ON reports (id)
    WHERE search IS NULL AND (title IS NOT NULL OR crash_count = 0);

ALTER TABLE groups ADD COLUMN is_indexed boolean NOT NULL DEFAULT false;
CREATE INDEX groups_unindexed ON groups (id) WHERE NOT is_indexed;

ALTER TABLE crashes
    -- A hash of the words of its messages and signal. Null until it is indexed.
    ADD COLUMN message_key bigint,
    -- Only for a crash with no group.
    ADD COLUMN search tsvector;
CREATE INDEX crashes_search ON crashes USING gin (search) WHERE search IS NOT NULL;
-- Queries add the zero too, so that they cannot walk a whole group by `crashes_by_group`.
CREATE INDEX crashes_by_message ON crashes (message_key, (group_id + 0), occurred_at);

-- Each distinct message of a group, for as long as one of its crashes has it.
CREATE TABLE group_messages (
    group_id bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    key bigint NOT NULL,
    -- With spaces between them.
    words text NOT NULL,
    PRIMARY KEY (group_id, key)
);

-- Each word of those messages once, so that no search reads all the messages of a group.
CREATE TABLE group_words (
    group_id bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    -- The messages that have it, and the XOR of their keys: for one message, that is its key.
    message_keys bigint NOT NULL,
    message_count integer NOT NULL,
    -- Whether `groups.search` has it too.
    in_sample boolean NOT NULL,
    word text COLLATE "C" NOT NULL,
    PRIMARY KEY (group_id, word)
);
CREATE INDEX group_words_beyond_sample ON group_words (word) WHERE NOT in_sample;

-- The list that the dashboard opens on, which may be a small part of all.
CREATE INDEX cluster_projects_to_do ON cluster_projects (last_seen, lead_group_id)
    WHERE NOT shared AND (status IN ('open', 'regressed') OR needs_look);
