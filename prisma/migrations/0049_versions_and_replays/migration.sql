CREATE TABLE agent_versions (
  id text PRIMARY KEY,
  agent_id text NOT NULL,
  sealed text NOT NULL,
  draft boolean NOT NULL DEFAULT false,
  created_at timestamptz(3) NOT NULL DEFAULT now()
);
CREATE INDEX agent_versions_by_agent ON agent_versions (agent_id, created_at);

CREATE TABLE prompt_parts (
  id text PRIMARY KEY,
  agent_id text NOT NULL,
  holder text,
  body json NOT NULL,
  stored_at timestamptz(3) NOT NULL DEFAULT now()
);
CREATE INDEX prompt_parts_by_holder ON prompt_parts (holder) WHERE holder IS NOT NULL;

ALTER DOMAIN task_kind DROP CONSTRAINT task_kind_check;
ALTER DOMAIN task_kind ADD CHECK (VALUE IN ('chat', 'subagent', 'automation', 'acp', 'cli', 'api', 'tool', 'replay')) NOT VALID;
ALTER DOMAIN session_kind DROP CONSTRAINT session_kind_check;
ALTER DOMAIN session_kind ADD CHECK (VALUE IN ('main', 'direct', 'group', 'subagent', 'automation', 'other', 'replay')) NOT VALID;

ALTER TABLE sessions ADD COLUMN copy_of text;
CREATE INDEX sessions_by_original ON sessions (copy_of) WHERE copy_of IS NOT NULL;

ALTER TABLE tasks
  ADD COLUMN version text,
  ADD COLUMN prompts text,
  ADD COLUMN replay_of text,
  ADD COLUMN in_replay boolean NOT NULL DEFAULT false;
CREATE INDEX tasks_by_version ON tasks (version, position) WHERE version IS NOT NULL AND status NOT IN ('queued', 'running');

ALTER TABLE usage_hours
  ADD COLUMN in_replay boolean NOT NULL DEFAULT false,
  DROP CONSTRAINT usage_hours_pkey,
  ADD PRIMARY KEY (hour, agent_id, model, key_id, person_id, team_ids, in_replay, slot);
