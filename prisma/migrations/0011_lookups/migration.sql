-- Deleting a session checks every table that refers to it. Without an index, each check reads the whole table.
CREATE INDEX artifacts_by_session ON artifacts (session_key);
CREATE INDEX automations_by_session ON automations (session_key) WHERE session_key IS NOT NULL;

-- The order of the list when it names no agent.
CREATE INDEX conversations_by_time ON conversations (last_active_at, id);
