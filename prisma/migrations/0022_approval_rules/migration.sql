ALTER TABLE standing_approvals
  ADD COLUMN prefix boolean NOT NULL DEFAULT false,
  ADD COLUMN expires_at timestamptz(3);

CREATE DOMAIN approval_refusal AS text CHECK (VALUE IN ('denied', 'expired'));
ALTER TABLE tasks ADD COLUMN unapproved approval_refusal;

-- A task takes the mark of the work beneath it, and an expiry outranks a denial.
UPDATE tasks SET unapproved = refused.status
FROM (
  SELECT marked.id, max(a.status::text) AS status
  FROM approvals a
  JOIN tasks t ON t.id = a.task_id, LATERAL (VALUES (t.id), (t.root_task_id)) AS marked (id)
  WHERE a.status IN ('denied', 'expired')
  GROUP BY marked.id
) refused
WHERE tasks.id = refused.id;

CREATE INDEX tasks_unapproved ON tasks (position) WHERE unapproved IS NOT NULL;
