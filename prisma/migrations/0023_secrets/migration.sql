CREATE TABLE secrets (
  name text COLLATE "C" PRIMARY KEY,
  sealed text NOT NULL,
  hosts json NOT NULL,
  agents json NOT NULL,
  usable_by text NOT NULL,
  last_use json,
  updated_at timestamptz(3) NOT NULL,
  updated_by text NOT NULL
);
