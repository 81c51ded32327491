ALTER TABLE tasks
  ADD COLUMN strikes integer NOT NULL DEFAULT 0,
  ADD COLUMN trial_until timestamptz(3),
  ADD COLUMN scratch text;
-- These are suspects now, which wait for a trial and not for a slot.
UPDATE tasks SET awaits_slot = false WHERE awaits_slot AND deaths >= 2;
CREATE INDEX tasks_suspects ON tasks (position) WHERE deaths >= 2 AND head;

CREATE TABLE commit_marks (
  writer text NOT NULL,
  number bigint NOT NULL,
  at timestamptz(3) NOT NULL DEFAULT now(),
  PRIMARY KEY (writer, number)
);
