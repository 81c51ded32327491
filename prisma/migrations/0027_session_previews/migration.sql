-- What a list shows of a session. Both are redacted when they are written, and null for an incognito session.
ALTER TABLE sessions ADD COLUMN title text, ADD COLUMN last_line text;

-- A task's title is the redacted start of its message. SQL cannot redact, so a last line waits for the next message.
UPDATE sessions s SET title = first.title
FROM (
  SELECT DISTINCT ON (t.session_key) t.session_key, nullif(btrim(left(split_part(t.title, E'\n', 1), 80), E' \r'), '') AS title
  FROM tasks t JOIN sessions o ON o.key = t.session_key
  WHERE t.kind <> 'tool' AND t.after_seq >= o.reset_seq AND NOT o.incognito AND t.title !~ '^/[\w@]+(\s+\S+)?$'
  ORDER BY t.session_key, t.position
) first
WHERE first.session_key = s.key;

-- What the call in flight has printed, for whoever answers it if its gateway stops.
ALTER TABLE tasks ADD COLUMN printed json;
