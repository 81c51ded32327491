-- Each record of who did something gets that principal's id beside its name. The audit trail is too large to rewrite,
-- so the ids of its older rows are worked out as they are read.
ALTER TABLE audit_entries ADD COLUMN actor_id text, ADD COLUMN asker text;
ALTER TABLE api_keys ADD COLUMN created_by_id text;
ALTER TABLE approvals ADD COLUMN decided_by_id text;
ALTER TABLE standing_approvals ADD COLUMN created_by_id text;
ALTER TABLE config_revisions ADD COLUMN author_id text;
ALTER TABLE senders ADD COLUMN approved_by_id text;

-- Two keys can have one name, so an id comes only from the audit row of the act itself. Once that is gone, it stays null.
CREATE TEMPORARY TABLE acts ON COMMIT DROP AS
SELECT DISTINCT ON (action, target) action, target, at, actor, agent_id,
  CASE actor_kind WHEN 'system' THEN 'system' WHEN 'session' THEN 'session:' || actor ELSE 'key:' || key_id END AS actor_id
FROM audit_entries
WHERE action IN ('key.create', 'approval.decide', 'config.change', 'sender.pair') AND outcome IN ('ok', 'denied')
ORDER BY action, target, id DESC;

UPDATE api_keys k SET created_by_id = a.actor_id FROM acts a
WHERE a.action = 'key.create' AND a.target = k.id AND a.actor = k.created_by;

UPDATE approvals p SET decided_by_id = a.actor_id FROM acts a
WHERE a.action = 'approval.decide' AND a.target = p.id AND a.actor = p.decided_by;

UPDATE config_revisions r SET author_id = a.actor_id FROM acts a
WHERE a.action = 'config.change' AND a.target = 'revision ' || r.id AND a.actor = r.author;

UPDATE senders s SET approved_by_id = a.actor_id FROM acts a
WHERE a.action = 'sender.pair' AND a.target = concat_ws(':', s.channel, s.account, s.sender_id) AND a.actor = s.approved_by;

-- A standing approval was written in its decision's transaction, and so has the same time.
UPDATE standing_approvals s SET created_by_id = a.actor_id FROM (
  SELECT at, actor, agent_id, min(actor_id) AS actor_id FROM acts WHERE action = 'approval.decide'
  GROUP BY at, actor, agent_id HAVING count(DISTINCT actor_id) = 1
) a WHERE a.at = s.created_at AND a.actor = s.created_by AND a.agent_id = s.agent_id;
