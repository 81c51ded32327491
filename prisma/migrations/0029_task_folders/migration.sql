CREATE TABLE files (
  id text PRIMARY KEY,
  owner text,
  uploaded boolean NOT NULL,
  name text NOT NULL,
  bytes bigint,
  created_at timestamptz(3) NOT NULL DEFAULT now(),
  keep_until timestamptz(3) NOT NULL
);
CREATE INDEX files_by_owner ON files (owner, keep_until);

CREATE TABLE file_chunks (
  file_id text NOT NULL REFERENCES files ON DELETE CASCADE,
  number integer NOT NULL,
  data bytea NOT NULL,
  PRIMARY KEY (file_id, number)
);
-- Large files are mostly compressed already, and trying again would set the pace of an upload.
ALTER TABLE file_chunks ALTER data SET STORAGE EXTERNAL;

CREATE TABLE file_uses (
  task_id text NOT NULL REFERENCES tasks ON DELETE CASCADE,
  file_id text NOT NULL REFERENCES files,
  is_output boolean NOT NULL,
  PRIMARY KEY (task_id, file_id)
);
CREATE INDEX file_uses_by_file ON file_uses (file_id);

CREATE TABLE task_folders (
  id text PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
  source json NOT NULL,
  home_id text,
  stamp text,
  remade_at timestamptz(3),
  down_since timestamptz(3)
);

ALTER TABLE tasks ADD files json, ADD git json;
ALTER TABLE sessions ADD folder_id text;
CREATE INDEX sessions_by_folder ON sessions (folder_id) WHERE folder_id IS NOT NULL;
