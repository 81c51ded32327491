-- A message that was too large for its model. People still read it; no run does.
ALTER TABLE session_events ADD COLUMN left_out boolean NOT NULL DEFAULT false;

-- Its gateway died during a model call, which the next attempt counts.
ALTER TABLE tasks ADD COLUMN call_uncounted boolean NOT NULL DEFAULT false;
