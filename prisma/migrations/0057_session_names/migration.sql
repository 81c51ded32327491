-- Written here because pg_trgm is not part of every Postgres, and leaves out punctuation, of which keys are full.
CREATE FUNCTION trigrams(text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
  RETURN ARRAY(SELECT substr($1, at, 3) FROM generate_series(1, length($1) - 2) at);

ALTER TABLE sessions ADD COLUMN rested_at timestamptz(3);

-- Activity takes a session out of the first index and into the second, so a turn never pays for trigrams.
CREATE INDEX sessions_by_name ON sessions USING gin ((trigrams(lower(key COLLATE "default" || ' ' || coalesce(label,
  CASE WHEN kind = 'main' THEN agent_id ELSE coalesce(title, 'Session with ' || agent_id) END COLLATE "default"))) COLLATE "C"))
  WITH (gin_pending_list_limit = 256) WHERE rested_at = last_active_at;
CREATE INDEX sessions_stirring ON sessions (last_active_at) WHERE nullif(rested_at = last_active_at, false) IS NULL;
