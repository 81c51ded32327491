-- Every sender who is already paired becomes a guest, and every standing approval serves owners only.
ALTER TABLE senders ADD COLUMN owner boolean NOT NULL DEFAULT false;
ALTER TABLE standing_approvals ADD COLUMN asker text, ADD COLUMN asker_name text;

ALTER TABLE sessions ADD COLUMN guest boolean NOT NULL DEFAULT false;
UPDATE sessions s SET guest = true FROM sessions root
WHERE root.key = coalesce(s.ancestors[1], s.key) AND root.kind IN ('direct', 'group');

-- `may_name` is for rights that are one key's alone. In those of several, one key's tools would lift another's limit.
CREATE FUNCTION pg_temp.key_rights(rights jsonb, may_name boolean) RETURNS json LANGUAGE sql AS $$
  SELECT (rights || jsonb_build_object(
    'asker', 'key:' || (rights ->> 'keyId'),
    'trust', CASE
      WHEN rights -> 'sessions' <> 'null'
        OR rights @? '$.narrowing[*] ? (@.layer == "key" && !exists(@.patterns[*] ? (@ == "*")))' THEN 'limited'
      ELSE 'owner' END,
    'conversations', jsonb_build_object('ids', NULL, 'ofSessions', CASE
      WHEN may_name AND rights @? '$.narrowing[*].patterns[*] ? (@ like_regex "^conversations" flag "i")' THEN NULL
      ELSE rights -> 'sessions' END)))::json
$$;

UPDATE automations SET rights = pg_temp.key_rights(rights::jsonb, true);

-- The work that chat messages started, with the session and the conversation that each came by.
CREATE TEMPORARY TABLE chat_work ON COMMIT DROP AS
SELECT t.id, coalesce(root.session_key, s.ancestors[1], s.key) AS home, root.conversation_id,
  coalesce(root.session_key <> ALL(s.ancestors || s.key), false) AS strayed
FROM tasks t JOIN sessions s ON s.key = t.session_key LEFT JOIN tasks root ON root.id = coalesce(t.root_task_id, t.id)
WHERE t.key_id IS NULL OR (root.conversation_id IS NOT NULL AND root.kind <> 'automation');

UPDATE tasks t SET rights = pg_temp.key_rights(rights::jsonb, false)
WHERE NOT EXISTS (SELECT FROM chat_work w WHERE w.id = t.id);

-- It becomes a guest's. What it had sent into another's session keeps no tool, and its result goes nowhere.
UPDATE tasks t SET
  rights = (t.rights::jsonb || jsonb_build_object(
    'asker', NULL,
    'trust', 'guest',
    'sessions', CASE WHEN t.rights::jsonb -> 'sessions' = 'null' THEN ARRAY[w.home] ELSE ARRAY[t.session_key] END,
    'conversations', jsonb_build_object('ids', array_remove(ARRAY[w.conversation_id], NULL), 'ofSessions', NULL),
    'narrowing', CASE WHEN w.strayed THEN '[{"layer": "inherited", "path": "the tools of a guest outside their session", "patterns": []}]'
      ELSE t.rights::jsonb -> 'narrowing' END))::json,
  delivery_status = CASE WHEN w.strayed AND t.delivery_status = 'pending' THEN 'dismissed' ELSE t.delivery_status END
FROM chat_work w WHERE w.id = t.id;

-- Its wait for the next message of another conversation now runs out unanswered.
DELETE FROM reply_waits r USING chat_work w WHERE w.id = r.task_id AND r.conversation_id IS DISTINCT FROM w.conversation_id;

ALTER TABLE approvals ADD COLUMN asker text, ADD COLUMN by_owner boolean NOT NULL DEFAULT false;
UPDATE approvals a SET asker = t.rights ->> 'asker', by_owner = t.rights ->> 'trust' = 'owner' AND NOT s.guest,
  can_always_allow = a.can_always_allow AND t.rights ->> 'asker' IS NOT NULL
FROM tasks t JOIN sessions s ON s.key = t.session_key WHERE t.id = a.task_id;
ALTER TABLE approvals ALTER COLUMN by_owner DROP DEFAULT;

DROP FUNCTION pg_temp.key_rights;
