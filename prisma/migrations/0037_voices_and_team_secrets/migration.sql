ALTER TABLE sessions ADD COLUMN voices json;
ALTER TABLE secrets ADD COLUMN teams text[] NOT NULL DEFAULT '{}';
