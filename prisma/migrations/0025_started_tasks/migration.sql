ALTER DOMAIN key_role DROP CONSTRAINT key_role_check;
ALTER DOMAIN key_role ADD CHECK (VALUE IN ('admin', 'operator', 'viewer', 'invoker', 'runner')) NOT VALID;

ALTER DOMAIN task_kind DROP CONSTRAINT task_kind_check;
ALTER DOMAIN task_kind ADD CHECK (VALUE IN ('chat', 'subagent', 'automation', 'acp', 'cli', 'api', 'tool')) NOT VALID;

ALTER TABLE sessions ADD COLUMN starter text;
CREATE INDEX sessions_by_starter ON sessions (starter) WHERE starter IS NOT NULL;

ALTER TABLE tasks
  ADD COLUMN whole boolean NOT NULL DEFAULT false,
  ADD COLUMN budget json,
  ADD COLUMN metadata jsonb,
  ADD COLUMN callback_url text,
  ADD COLUMN repairs integer;
CREATE INDEX tasks_by_metadata ON tasks USING gin (metadata jsonb_path_ops) WHERE metadata IS NOT NULL;
