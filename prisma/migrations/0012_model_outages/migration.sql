ALTER TABLE tasks
  ADD COLUMN model_wait json,
  ADD COLUMN notices json,
  ADD COLUMN usage_estimated boolean NOT NULL DEFAULT false;
CREATE INDEX tasks_awaiting_model ON tasks (position) WHERE model_wait IS NOT NULL;

ALTER TABLE sessions ADD COLUMN usage_estimated boolean NOT NULL DEFAULT false;
ALTER TABLE usage_hours ADD COLUMN usage_estimated boolean NOT NULL DEFAULT false;
