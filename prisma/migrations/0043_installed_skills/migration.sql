CREATE TABLE installed_skills (
  name text COLLATE "C" PRIMARY KEY,
  description text NOT NULL,
  digest text NOT NULL,
  origin json NOT NULL,
  agents json NOT NULL,
  installed_at timestamptz(3) NOT NULL,
  installed_by text NOT NULL
);

CREATE TABLE skill_files (
  skill text COLLATE "C" NOT NULL REFERENCES installed_skills (name) ON DELETE CASCADE,
  path text COLLATE "C" NOT NULL,
  executable boolean NOT NULL,
  data bytea NOT NULL,
  PRIMARY KEY (skill, path)
);
