CREATE TABLE webhooks (
  id text PRIMARY KEY,
  url text NOT NULL,
  signer text NOT NULL,
  task_id text REFERENCES tasks (id) ON DELETE CASCADE,
  event json NOT NULL,
  status outbox_status NOT NULL,
  attempts integer NOT NULL DEFAULT 0,
  pending_since timestamptz(3) NOT NULL DEFAULT now()
);
CREATE INDEX webhooks_by_task ON webhooks (task_id);
