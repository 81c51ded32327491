-- The calls that a task has handed to the process of whoever started it.

CREATE TABLE caller_calls (
  task_id text COLLATE "C" NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
  number integer NOT NULL,
  seq integer NOT NULL,
  call json NOT NULL,
  answer json,
  PRIMARY KEY (task_id, number)
);
