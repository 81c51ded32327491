CREATE DOMAIN question_status AS text CHECK (VALUE IN ('pending', 'answered', 'skipped', 'expired', 'cancelled'));

CREATE TABLE questions (
  id text PRIMARY KEY,
  position bigserial NOT NULL UNIQUE,
  status question_status NOT NULL,
  agent_id text NOT NULL,
  session_key text NOT NULL,
  task_id text NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
  root_session_key text NOT NULL,
  root_task_id text NOT NULL,
  conversation_id text,
  asker text,
  questions json NOT NULL,
  answers json NOT NULL,
  answered_by text,
  answered_by_id text,
  created_at timestamptz(3) NOT NULL DEFAULT now(),
  expires_at timestamptz(3) NOT NULL,
  closed_at timestamptz(3)
);
CREATE INDEX questions_by_task ON questions (task_id);
CREATE INDEX questions_by_status ON questions (status, position);
