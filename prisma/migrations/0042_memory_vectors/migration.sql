CREATE TABLE memory_vectors (
  holder text NOT NULL,
  agent_id text NOT NULL,
  digest text NOT NULL,
  vector bytea NOT NULL,
  PRIMARY KEY (holder, agent_id, digest)
);
