CREATE TABLE notifications (
  id text PRIMARY KEY,
  position bigserial NOT NULL UNIQUE,
  rule_id text NOT NULL,
  type text NOT NULL,
  agent_id text,
  task_id text REFERENCES tasks (id) ON DELETE CASCADE,
  once text,
  body json NOT NULL,
  count integer NOT NULL DEFAULT 1,
  created_at timestamptz(3) NOT NULL DEFAULT now(),
  sent_at timestamptz(3)
);
CREATE UNIQUE INDEX notifications_once ON notifications (once, rule_id) WHERE once IS NOT NULL;
CREATE INDEX notifications_by_task ON notifications (task_id);
CREATE INDEX notifications_waiting ON notifications (rule_id, type, position) WHERE sent_at IS NULL;
CREATE INDEX notifications_sent ON notifications (rule_id, type, sent_at) WHERE count > 0;

ALTER TABLE webhooks
  ALTER url DROP NOT NULL,
  ALTER signer DROP NOT NULL,
  ADD notification_id text REFERENCES notifications (id) ON DELETE CASCADE,
  ADD error text;
CREATE INDEX webhooks_by_notification ON webhooks (notification_id) WHERE notification_id IS NOT NULL;

ALTER TABLE outbox
  ALTER task_id DROP NOT NULL,
  ADD notification_id text REFERENCES notifications (id) ON DELETE CASCADE;
CREATE INDEX outbox_by_notification ON outbox (notification_id) WHERE notification_id IS NOT NULL;
