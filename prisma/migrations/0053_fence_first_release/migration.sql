-- A gateway of 0.1.0 that was paused or cut off during the upgrade must not go on when it wakes, since it would run a
-- guest's work with more rights. Its pool is named "muster", and the connection of its heartbeat has no name.
CREATE FUNCTION refuse_first_release() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'A newer Muster has migrated this database. Stop this gateway, and upgrade it.';
END $$;

DO $$
DECLARE
  fenced text;
BEGIN
  -- The queue's tables are made after the first migration, so a new database has none yet, and needs no fence.
  IF to_regclass('graphile_worker._private_jobs') IS NULL THEN RETURN; END IF;
  FOREACH fenced IN ARRAY ARRAY[
    'gateways', 'sessions', 'tasks', 'api_keys', 'config_revisions', 'audit_entries', 'graphile_worker._private_jobs'
  ] LOOP
    EXECUTE format(
      'CREATE TRIGGER refuse_first_release BEFORE INSERT OR UPDATE OR DELETE ON %s FOR EACH STATEMENT
        WHEN (current_setting(''application_name'') IN (''muster'', %L)) EXECUTE FUNCTION refuse_first_release()',
      fenced, CASE fenced WHEN 'gateways' THEN '' ELSE 'muster' END);
  END LOOP;
END $$;
