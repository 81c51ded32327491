// Runs from the folder that Mastra is installed in: one agent, with memory on Postgres and three tools.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { serve } from "@hono/node-server";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { MastraServer } from "@mastra/hono";
import { Memory } from "@mastra/memory";
import { PostgresStore } from "@mastra/pg";
import { Hono } from "hono";
import { z } from "zod";

const { DATABASE_URL, LOOKUP, MODEL_URL, PORT } = process.env;

const bash = createTool({
  id: "bash",
  description: "Run a shell command.",
  inputSchema: z.object({ command: z.string() }),
  // Without --norc, bash reads .bashrc when its input is a socket.
  execute: async ({ command }) => (await promisify(execFile)("bash", ["--norc", "-c", command])).stdout,
});

const read = createTool({
  id: "read",
  description: "Read a file.",
  inputSchema: z.object({ path: z.string() }),
  execute: ({ path }) => readFile(path, "utf8"),
});

const lookup = createTool({
  id: "lookup",
  description: "Look something up.",
  inputSchema: z.object({ key: z.string() }),
  async execute({ key }) {
    const [program, ...args] = JSON.parse(LOOKUP).map((part) => part.replace("{key}", key));
    return (await promisify(execFile)(program, args)).stdout;
  },
});

const main = new Agent({
  id: "main",
  name: "main",
  instructions: "You are a helpful assistant.",
  model: { id: "local/small", url: MODEL_URL, apiKey: "none" },
  memory: new Memory(),
  tools: { bash, read, lookup },
});

const storage = new PostgresStore({ id: "store", connectionString: DATABASE_URL });
const app = new Hono();
await new MastraServer({ app, mastra: new Mastra({ agents: { main }, storage }) }).init();
// Mastra would otherwise open its store at the first request, after it had been called ready.
await storage.init();
app.get("/ready", (context) => context.text("ready"));
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) });
