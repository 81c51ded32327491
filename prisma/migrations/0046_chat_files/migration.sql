ALTER TABLE outbox ADD COLUMN file json;
