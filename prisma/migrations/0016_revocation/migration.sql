CREATE TABLE agent_records (
  id text PRIMARY KEY,
  workspace text NOT NULL,
  file_digest text,
  removed_at timestamptz(3)
);

-- The audit trail says who was last shown each key, as far as it has been kept.
ALTER TABLE api_keys ADD COLUMN issuer_id text;
UPDATE api_keys k SET issuer_id = shown.key_id
FROM (
  SELECT DISTINCT ON (target) target, key_id FROM audit_entries
  WHERE action IN ('key.create', 'key.rotate') AND outcome = 'ok' AND key_id <> target ORDER BY target, id DESC
) shown WHERE shown.target = k.id;

-- A direct chat's sender is the URL-encoded end of its session's key. On Telegram it is also the chat's id.
ALTER TABLE conversations ADD COLUMN sender_id text, ADD COLUMN group_keys json;
UPDATE conversations c SET sender_id = CASE
  WHEN session_key ~ '^agent(:[^:]+){3}:[^:#]+$' THEN (
    SELECT convert_from(string_agg(
      CASE WHEN part[1] LIKE '\%__' THEN decode(substr(part[1], 2), 'hex') ELSE convert_to(part[1], 'UTF8') END,
      '' ORDER BY n), 'UTF8')
    FROM regexp_matches(split_part(c.session_key, ':', 5), '%[0-9A-F]{2}|.', 'g') WITH ORDINALITY AS parts (part, n))
  WHEN channel = 'telegram' THEN peer_id END
WHERE kind = 'direct' AND session_key IS NOT NULL;

ALTER TABLE processes ADD COLUMN task_id text COLLATE "C";
