CREATE DOMAIN trial_outcome AS text CHECK (VALUE IN ('passed', 'failed', 'diverged', 'unscored'));

CREATE TABLE eval_runs (
  id text PRIMARY KEY,
  agent_id text NOT NULL,
  set_name text NOT NULL,
  key_id text NOT NULL,
  starter text NOT NULL,
  request_hash text NOT NULL,
  candidate text NOT NULL,
  baseline text,
  repeats integer NOT NULL,
  live_tools boolean NOT NULL,
  judge text,
  error text,
  created_at timestamptz(3) NOT NULL DEFAULT now(),
  finished_at timestamptz(3)
);
CREATE INDEX eval_runs_by_time ON eval_runs (created_at);

CREATE TABLE eval_cases (
  id text PRIMARY KEY,
  position bigserial NOT NULL,
  agent_id text NOT NULL,
  set_name text,
  run_id text REFERENCES eval_runs (id) ON DELETE CASCADE,
  task_id text REFERENCES tasks (id) ON DELETE CASCADE,
  written json,
  name text,
  expect json NOT NULL
);
CREATE INDEX eval_cases_by_set ON eval_cases (agent_id, set_name) WHERE set_name IS NOT NULL;
CREATE INDEX eval_cases_by_run ON eval_cases (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX eval_cases_by_task ON eval_cases (task_id) WHERE task_id IS NOT NULL;

CREATE TABLE eval_trials (
  run_id text NOT NULL REFERENCES eval_runs (id) ON DELETE CASCADE,
  number integer NOT NULL,
  case_id text NOT NULL REFERENCES eval_cases (id) ON DELETE CASCADE,
  is_baseline boolean NOT NULL,
  task_id text REFERENCES tasks (id) ON DELETE CASCADE,
  judge_id text,
  outcome trial_outcome,
  reason text,
  PRIMARY KEY (run_id, number)
);
CREATE INDEX eval_trials_by_case ON eval_trials (case_id);
CREATE INDEX eval_trials_by_task ON eval_trials (task_id) WHERE task_id IS NOT NULL;
