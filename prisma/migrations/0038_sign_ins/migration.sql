ALTER DOMAIN sign_in_kind DROP CONSTRAINT sign_in_kind_check;
ALTER DOMAIN sign_in_kind ADD CHECK (VALUE IN ('link', 'cookie', 'invitation', 'cli')) NOT VALID;
CREATE DOMAIN sign_in_method AS text CHECK (VALUE IN ('key', 'link', 'invitation', 'provider'));

ALTER TABLE sign_ins
  ADD COLUMN method sign_in_method,
  ADD COLUMN address text,
  ADD COLUMN user_agent text,
  ADD COLUMN created_at timestamptz(3) NOT NULL DEFAULT now();
CREATE INDEX sign_ins_by_key ON sign_ins (key_hash);

ALTER TABLE people ADD COLUMN admin_from_provider boolean NOT NULL DEFAULT false;
