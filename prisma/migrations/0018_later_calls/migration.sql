-- The calls of a reply that wait behind the one in `tasks.open_calls`. `number` is what `tasks.answered_calls` will be
-- when a call's turn comes.
CREATE TABLE later_calls (
  task_id text COLLATE "C" NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
  number integer NOT NULL,
  call json NOT NULL,
  PRIMARY KEY (task_id, number)
);
