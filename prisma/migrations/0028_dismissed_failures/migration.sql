ALTER TABLE tasks ADD COLUMN failure_dismissed_by text;
