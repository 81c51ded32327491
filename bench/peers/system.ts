import assert from "node:assert/strict";
import type { InvokeOutput } from "@muster/protocol";
import { post, type Server, stream } from "../calls.ts";

/** One of the systems compared, running. */
export interface System extends AsyncDisposable {
  /** It has the tools and files of `real-runs.ts`. */
  doesRealRuns?: true;
  /** A streamed turn, in a new session unless it is for the agent's main one. */
  chat(message: string, session?: "main"): Promise<string>;
  /** Throws unless the list holds just the main session. */
  listSessions(limit: number): Promise<void>;
  /** Keeps its state. */
  stop(): Promise<void>;
  /** Resolves when it is ready. */
  start(): Promise<void>;
  /** Its processes are these and their descendants. */
  pids(): number[];
}

interface Chunk {
  choices: { delta: { content?: string } }[];
}

/** Muster and OpenClaw answer the very same requests. */
export function openClawApi(server: Server): Pick<System, "chat" | "listSessions"> {
  return {
    async chat(content, session): Promise<string> {
      let reply = "";
      await stream<Chunk>(
        server,
        "/v1/chat/completions",
        { model: "openclaw", stream: true, messages: [{ role: "user", content }] },
        (chunk) => (reply += (chunk.choices ?? assert.fail(JSON.stringify(chunk)))[0]?.delta.content ?? ""),
        session && { "x-openclaw-session-key": "agent:main:main" },
      );
      return reply;
    },
    async listSessions(limit): Promise<void> {
      const { result } = await post<InvokeOutput>(server, "/tools/invoke", { tool: "sessions_list", args: { limit } });
      const keys = (result.details as { sessions: { key: string }[] }).sessions.map(({ key }) => key);
      assert.deepEqual(keys, ["agent:main:main"]);
    },
  };
}
