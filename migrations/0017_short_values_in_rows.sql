-- Before PostgreSQL compresses a `MAIN` column, it moves the row's other values of over 24 bytes out
-- to a second table. Reading each then costs a lookup. As `MAIN` columns too, they stay in the row.
ALTER TABLE groups ALTER fingerprint SET STORAGE MAIN, ALTER site SET STORAGE MAIN, ALTER class SET STORAGE MAIN,
    ALTER message SET STORAGE MAIN, ALTER culprit_function SET STORAGE MAIN, ALTER culprit_file SET STORAGE MAIN,
    ALTER culprit_module SET STORAGE MAIN;
ALTER TABLE reports ALTER title SET STORAGE MAIN, ALTER source_url SET STORAGE MAIN, ALTER release SET STORAGE MAIN,
    ALTER redactions SET STORAGE MAIN, ALTER notes SET STORAGE MAIN, ALTER idempotency_key SET STORAGE MAIN,
    ALTER text_hash SET STORAGE MAIN;
ALTER TABLE crashes ALTER release SET STORAGE MAIN, ALTER module_version SET STORAGE MAIN, ALTER caller SET STORAGE MAIN,
    ALTER stack_hash SET STORAGE MAIN, ALTER known_in SET STORAGE MAIN;
ALTER TABLE stacks ALTER hash SET STORAGE MAIN;

-- Writes the stored groups anew, since a search reads thousands of them. The other tables are read a
-- few rows at a time. An empty table is left alone, or the planner would expect it to stay empty.
DO $$ BEGIN
    IF EXISTS (SELECT FROM groups) THEN
        CLUSTER groups USING groups_pkey;
        ALTER TABLE groups SET WITHOUT CLUSTER;
    END IF;
END $$;
