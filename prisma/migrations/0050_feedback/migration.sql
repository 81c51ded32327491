CREATE DOMAIN rating AS text CHECK (VALUE IN ('good', 'bad'));

CREATE TABLE feedback (
  task_id text NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
  giver text NOT NULL,
  rating rating NOT NULL,
  note json,
  at timestamptz(3) NOT NULL DEFAULT now(),
  PRIMARY KEY (task_id, giver)
);
CREATE INDEX feedback_by_rating ON feedback (rating, at);
