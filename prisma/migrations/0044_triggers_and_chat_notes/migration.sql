ALTER TABLE automations
  ADD COLUMN origin text NOT NULL DEFAULT 'key',
  ADD COLUMN isolated boolean NOT NULL DEFAULT false,
  ADD COLUMN secret text,
  ADD COLUMN task json,
  ALTER COLUMN key_id DROP NOT NULL;

ALTER TABLE automation_firings ADD COLUMN delivery_id text;
CREATE UNIQUE INDEX automation_firings_by_delivery ON automation_firings (automation_id, delivery_id)
  WHERE delivery_id IS NOT NULL;

CREATE TABLE chat_notes (
  id bigserial PRIMARY KEY,
  conversation_id text NOT NULL,
  task_id text NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
  message json,
  session_key text,
  seq integer
);
CREATE INDEX chat_notes_by_task ON chat_notes (task_id);
CREATE INDEX chat_notes_waiting ON chat_notes (conversation_id) WHERE seq IS NULL;
