-- Regular expressions for what a project's reports must not keep, beside the built-in rules.
ALTER TABLE projects ADD COLUMN redaction_patterns text[] NOT NULL DEFAULT '{}';
