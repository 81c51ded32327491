CREATE TABLE task_hours (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  hour timestamptz(3) NOT NULL,
  agent_id text COLLATE "C" NOT NULL,
  starter text COLLATE "C",
  created_by text COLLATE "C",
  incognito boolean NOT NULL,
  copy_of text COLLATE "C",
  tasks integer NOT NULL,
  failures integer NOT NULL,
  cost double precision NOT NULL,
  dearest double precision NOT NULL,
  trees text[] COLLATE "C" NOT NULL,
  tree_costs double precision[] NOT NULL,
  dearest_share double precision NOT NULL,
  shares text[] COLLATE "C" NOT NULL,
  share_costs double precision[] NOT NULL,
  durations bytea NOT NULL
);
CREATE INDEX task_hours_by_hour ON task_hours (hour);

CREATE TABLE changed_hours (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  hour timestamptz(3) NOT NULL
);

CREATE FUNCTION hour_of(timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
  RETURN date_bin('1 hour', $1, timestamptz 'epoch');

CREATE FUNCTION note_changed_task() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO changed_hours (hour)
    SELECT DISTINCT hour_of(at) FROM unnest(ARRAY[OLD.created_at, NEW.created_at]) at WHERE at IS NOT NULL;
  RETURN NULL;
END $$;

CREATE FUNCTION note_changed_session() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO changed_hours (hour) SELECT DISTINCT hour_of(created_at) FROM tasks WHERE session_key = NEW.key;
  RETURN NULL;
END $$;

-- No total holds a task that is this young, so an ordinary turn calls no function and writes no row.
CREATE TRIGGER tasks_added AFTER INSERT ON tasks FOR EACH ROW
  WHEN (NEW.created_at < clock_timestamp() - interval '4 minutes') EXECUTE FUNCTION note_changed_task();
CREATE TRIGGER tasks_changed AFTER UPDATE OF status, cost, finished_at ON tasks FOR EACH ROW
  WHEN (OLD.created_at < clock_timestamp() - interval '4 minutes') EXECUTE FUNCTION note_changed_task();
CREATE TRIGGER tasks_moved AFTER DELETE OR UPDATE OF created_at, kind, session_key, root_task_id, in_replay ON tasks
  FOR EACH ROW EXECUTE FUNCTION note_changed_task();
CREATE TRIGGER sessions_changed_hands AFTER UPDATE OF agent_id, starter, created_by, incognito, copy_of ON sessions
  FOR EACH ROW WHEN (
    (OLD.agent_id, OLD.starter, OLD.created_by, OLD.incognito, OLD.copy_of)
    IS DISTINCT FROM (NEW.agent_id, NEW.starter, NEW.created_by, NEW.incognito, NEW.copy_of)
  ) EXECUTE FUNCTION note_changed_session();
