ALTER TABLE tasks ADD COLUMN calls_ahead json;
