-- Each enum of the Prisma schema is a domain over text, so no row changes. A domain gets its check last, and unchecked
-- for the rows that exist, since Postgres would otherwise rewrite or read the whole table.

CREATE DOMAIN key_role AS text;
ALTER TABLE api_keys DROP CONSTRAINT api_keys_role_check, ALTER COLUMN role TYPE key_role;
ALTER DOMAIN key_role ADD CHECK (VALUE IN ('admin', 'operator', 'viewer', 'invoker')) NOT VALID;

CREATE DOMAIN sign_in_kind AS text;
ALTER TABLE sign_ins DROP CONSTRAINT sign_ins_kind_check, ALTER COLUMN kind TYPE sign_in_kind;
ALTER DOMAIN sign_in_kind ADD CHECK (VALUE IN ('link', 'cookie')) NOT VALID;

CREATE DOMAIN session_kind AS text;
ALTER TABLE sessions ALTER COLUMN kind TYPE session_kind;
ALTER DOMAIN session_kind ADD CHECK (VALUE IN ('main', 'direct', 'group', 'subagent', 'automation', 'other')) NOT VALID;

CREATE DOMAIN task_kind AS text;
ALTER TABLE tasks ALTER COLUMN kind TYPE task_kind;
ALTER DOMAIN task_kind ADD CHECK (VALUE IN ('chat', 'subagent', 'automation', 'acp', 'cli', 'tool')) NOT VALID;

CREATE DOMAIN attempt_outcome AS text;
ALTER TABLE task_attempts ALTER COLUMN outcome TYPE attempt_outcome;
ALTER DOMAIN attempt_outcome ADD CHECK (VALUE IN ('succeeded', 'failed', 'timed_out', 'cancelled', 'lost', 'interrupted', 'released')) NOT VALID;

CREATE DOMAIN approval_status AS text;
ALTER TABLE approvals DROP CONSTRAINT approvals_status_check, ALTER COLUMN status TYPE approval_status;
ALTER DOMAIN approval_status ADD CHECK (VALUE IN ('pending', 'allowed', 'denied', 'expired', 'cancelled')) NOT VALID;

CREATE DOMAIN audit_outcome AS text;
ALTER TABLE audit_entries ALTER COLUMN outcome TYPE audit_outcome;
ALTER DOMAIN audit_outcome ADD CHECK (VALUE IN ('ok', 'error', 'denied', 'interrupted', 'dry_run', 'replayed')) NOT VALID;

CREATE DOMAIN firing_outcome AS text;
ALTER TABLE automation_firings DROP CONSTRAINT automation_firings_outcome_check, ALTER COLUMN outcome TYPE firing_outcome;
ALTER DOMAIN firing_outcome ADD CHECK (VALUE IN ('started', 'skipped', 'missed', 'stopped')) NOT VALID;

CREATE DOMAIN conversation_kind AS text;
ALTER TABLE conversations DROP CONSTRAINT conversations_kind_check, ALTER COLUMN kind TYPE conversation_kind;
ALTER DOMAIN conversation_kind ADD CHECK (VALUE IN ('direct', 'group')) NOT VALID;

CREATE DOMAIN outbox_status AS text;
ALTER TABLE outbox DROP CONSTRAINT outbox_status_check, ALTER COLUMN status TYPE outbox_status;
ALTER DOMAIN outbox_status ADD CHECK (VALUE IN ('pending', 'delivered', 'failed', 'dismissed')) NOT VALID;

CREATE DOMAIN connection_state AS text;
ALTER TABLE channel_states ALTER COLUMN state TYPE connection_state;
ALTER DOMAIN connection_state ADD CHECK (VALUE IN ('connecting', 'connected', 'failed')) NOT VALID;

CREATE DOMAIN process_status AS text;
ALTER TABLE processes ALTER COLUMN status TYPE process_status;
ALTER DOMAIN process_status ADD CHECK (VALUE IN ('running', 'exited', 'killed', 'timed_out', 'lost')) NOT VALID;

-- A change of type drops a column's statistics.
ANALYZE sessions (kind), tasks (kind), approvals (status), audit_entries (outcome), outbox (status);
