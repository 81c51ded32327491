-- Tasks below this position ended before their results were made searchable. A gateway adds them in the background.
INSERT INTO settings SELECT 'outcomes_unindexed_below', (max(position) + 1)::text FROM tasks HAVING count(*) > 0;

CREATE TABLE dead_gateways (
  id text COLLATE "C" PRIMARY KEY,
  host text NOT NULL,
  version text NOT NULL,
  slots integer NOT NULL,
  started_at timestamptz(3) NOT NULL,
  heartbeat_at timestamptz(3) NOT NULL,
  found_at timestamptz(3) NOT NULL DEFAULT now(),
  run_ids text[] NOT NULL,
  direct_call_ids text[] NOT NULL
);

CREATE INDEX conversations_by_sender ON conversations (sender_id) WHERE kind = 'direct';
