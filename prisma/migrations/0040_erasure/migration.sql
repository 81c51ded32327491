CREATE TABLE erasures (
  person_id text PRIMARY KEY,
  started_at timestamptz(3) NOT NULL DEFAULT now(),
  finished_at timestamptz(3)
);

CREATE TABLE folder_removals (
  id bigserial PRIMARY KEY,
  holders text[] NOT NULL DEFAULT '{}',
  task_ids text[] NOT NULL DEFAULT '{}',
  person_id text,
  done_by text[] NOT NULL DEFAULT '{}',
  created_at timestamptz(3) NOT NULL DEFAULT now()
);
