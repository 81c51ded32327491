import pg from "pg";
import { expect, test } from "vitest";
import { replanAsTablesGrow } from "../../src/kernel/replan.ts";
import { startCore } from "./harness.ts";

const { app } = await startCore();

test("a statement that was planned for a small table stops reading it whole once it has grown", async () => {
  const pool = new pg.Pool({ ...app.db.pool.options, max: 1 });
  replanAsTablesGrow(pool);
  await pool.query(`
    CREATE TABLE grows (id int PRIMARY KEY) WITH (autovacuum_enabled = false);
    INSERT INTO grows VALUES (0); ANALYZE grows;
    SET plan_cache_mode = force_generic_plan;
    PREPARE find AS SELECT FROM grows WHERE id = $1`);
  const plan = async () => (await pool.query("EXPLAIN EXECUTE find(1)")).rows[0]["QUERY PLAN"];
  expect(await plan()).toContain("Seq Scan");
  await pool.query("INSERT INTO grows SELECT generate_series(1, 5000)");
  expect(await plan()).toContain("Seq Scan");
  for (let use = 0; use < 16; use++) await pool.query("SELECT");
  expect(await plan()).toContain("Index");
  await pool.end();
});
