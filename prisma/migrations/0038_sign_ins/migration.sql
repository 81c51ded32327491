ALTER TYPE sign_in_kind ADD VALUE 'invitation';
ALTER TYPE sign_in_kind ADD VALUE 'cli';
CREATE TYPE sign_in_method AS ENUM ('key', 'link', 'invitation', 'provider');

ALTER TABLE sign_ins
  ADD COLUMN method sign_in_method,
  ADD COLUMN address text,
  ADD COLUMN user_agent text,
  ADD COLUMN created_at timestamptz(3) NOT NULL DEFAULT now();
CREATE INDEX sign_ins_by_key ON sign_ins (key_hash);

ALTER TABLE people ADD COLUMN admin_from_provider boolean NOT NULL DEFAULT false;
