CREATE TABLE import_marks (
  id text COLLATE "C" PRIMARY KEY
);

CREATE TABLE imported_turns (
  session_key text COLLATE "C" NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
  principal text COLLATE "C" NOT NULL,
  seqs integer[] NOT NULL,
  PRIMARY KEY (session_key, principal)
);
