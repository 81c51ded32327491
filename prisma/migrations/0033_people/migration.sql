ALTER DOMAIN key_role DROP CONSTRAINT key_role_check;
ALTER DOMAIN key_role ADD CHECK (VALUE IN ('admin', 'operator', 'viewer', 'invoker', 'runner', 'member')) NOT VALID;
CREATE DOMAIN team_role AS text CHECK (VALUE IN ('operator', 'member', 'viewer'));

CREATE TABLE people (
  id text PRIMARY KEY,
  name text NOT NULL,
  email text UNIQUE,
  issuer text,
  subject text,
  admin boolean NOT NULL DEFAULT false,
  created_at timestamptz(3) NOT NULL DEFAULT now(),
  left_at timestamptz(3),
  UNIQUE (issuer, subject)
);

CREATE TABLE teams (
  id text PRIMARY KEY,
  name text NOT NULL UNIQUE,
  agents text[] NOT NULL DEFAULT '{}',
  created_at timestamptz(3) NOT NULL DEFAULT now()
);

CREATE TABLE team_members (
  team_id text NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
  person_id text NOT NULL REFERENCES people (id) ON DELETE CASCADE,
  role team_role NOT NULL,
  from_provider boolean NOT NULL DEFAULT false,
  PRIMARY KEY (team_id, person_id)
);
CREATE INDEX team_members_by_person ON team_members (person_id);

CREATE TABLE session_shares (
  session_key text NOT NULL REFERENCES sessions (key) ON DELETE CASCADE,
  grantee text NOT NULL,
  may_write boolean NOT NULL,
  PRIMARY KEY (session_key, grantee)
);
CREATE INDEX session_shares_by_grantee ON session_shares (grantee);

CREATE TABLE sender_links (
  sender text PRIMARY KEY,
  person_id text NOT NULL REFERENCES people (id) ON DELETE CASCADE
);

ALTER TABLE api_keys ADD COLUMN person_id text REFERENCES people (id) ON DELETE CASCADE;
