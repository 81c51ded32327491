CREATE TABLE moved_groups (
  channel text NOT NULL,
  account text NOT NULL,
  new_id text NOT NULL,
  old_id text NOT NULL,
  PRIMARY KEY (channel, account, new_id)
);
