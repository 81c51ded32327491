ALTER TABLE outbox ADD COLUMN about text, ADD COLUMN buttons json;
