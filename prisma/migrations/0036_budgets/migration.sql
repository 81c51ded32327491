CREATE TABLE budgets (
  subject text PRIMARY KEY,
  limits json NOT NULL
);

-- What was spent before there were people and teams belongs to none, and stays with its agent and key.
ALTER TABLE usage_hours
  ADD person_id text NOT NULL DEFAULT '',
  ADD team_ids text NOT NULL DEFAULT '',
  DROP CONSTRAINT usage_hours_pkey,
  ADD PRIMARY KEY (hour, agent_id, model, key_id, person_id, team_ids, slot);
