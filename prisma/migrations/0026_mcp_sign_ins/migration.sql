CREATE TABLE mcp_sign_ins (
  id text PRIMARY KEY,
  credentials text,
  version integer NOT NULL DEFAULT 0,
  renewing_until timestamptz(3),
  pending text,
  wanted boolean NOT NULL DEFAULT false,
  wanted_scope text,
  metadata_url text,
  signed_in_by text,
  signed_in_at timestamptz(3)
);
