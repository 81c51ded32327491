// Generated from the tools' own schemas and code by `npm run generate -w packages/client`. Do not edit.

export interface BuiltinTools {
  ask_user: {
    parameters: {
      questions: {
        id: string;
        header: string;
        question: string;
        options: { label: string; description?: string | undefined }[];
        multiSelect?: boolean | undefined;
      }[];
      timeoutSeconds?: number | undefined;
    };
    details: never;
  };
  automations: {
    parameters: {
      action: "add" | "get" | "list" | "remove" | "run" | "runs" | "status" | "update";
      jobId?: string | undefined;
      id?: string | undefined;
      job?:
        | undefined
        | {
            name?: string | undefined;
            schedule?:
              | undefined
              | {
                  kind?: "at" | "cron" | "every" | undefined;
                  at?: string | undefined;
                  everyMs?: number | undefined;
                  expr?: string | undefined;
                  tz?: string | undefined;
                };
            payload?:
              | undefined
              | {
                  kind?: "agentTurn" | "systemEvent" | undefined;
                  message?: string | undefined;
                  text?: string | undefined;
                  timeoutSeconds?: number | undefined;
                };
            sessionTarget?: string | undefined;
            delivery?: undefined | { mode?: "announce" | "none" | undefined; to?: string | undefined };
            enabled?: boolean | undefined;
            trigger?: undefined;
          };
      patch?:
        | undefined
        | {
            name?: string | undefined;
            schedule?:
              | undefined
              | {
                  kind?: "at" | "cron" | "every" | undefined;
                  at?: string | undefined;
                  everyMs?: number | undefined;
                  expr?: string | undefined;
                  tz?: string | undefined;
                };
            payload?:
              | undefined
              | {
                  kind?: "agentTurn" | "systemEvent" | undefined;
                  message?: string | undefined;
                  text?: string | undefined;
                  timeoutSeconds?: number | undefined;
                };
            sessionTarget?: string | undefined;
            delivery?: undefined | { mode?: "announce" | "none" | undefined; to?: string | undefined };
            enabled?: boolean | undefined;
            trigger?: undefined;
          };
    };
    details: object;
  };
  bash: {
    parameters: {
      command: string;
      workdir?: string | undefined;
      env?: undefined | { [key: string]: string };
      timeoutSeconds?: number | undefined;
      background?: boolean | undefined;
      elevated?: boolean | undefined;
      hosts?: string[] | undefined;
    };
    details:
      | {
          sessionId: string;
          status: string;
          stdout?: undefined;
          stderr?: undefined;
          exitCode?: undefined;
          durationMs?: undefined;
          truncated?: undefined;
          timedOut?: undefined;
        }
      | {
          sessionId?: undefined;
          status?: undefined;
          stdout: string;
          stderr: string;
          exitCode: null | number;
          durationMs: number;
          truncated: boolean;
          timedOut: boolean;
        };
  };
  browser: {
    parameters: {
      action: "click" | "close" | "navigate" | "screenshot" | "snapshot" | "text" | "type";
      url?: string | undefined;
      ref?: string | undefined;
      text?: string | undefined;
      submit?: boolean | undefined;
    };
    details:
      | { closed: boolean }
      | {
          url: string;
          title: string;
          snapshot?: string | undefined;
          text?: string | undefined;
          refused: string[];
          artifacts?: { id: string; mimeType: string; bytes: number }[] | undefined;
          closed?: undefined;
          untrusted: boolean;
        };
  };
  "canvas.eval": {
    parameters: { script: string };
    details: { result: unknown; truncated: boolean; revision: number };
  };
  "canvas.push": {
    parameters: { html: string };
    details: { revision: number };
  };
  "canvas.reset": {
    parameters: { [key: string]: never };
    details: { revision: number };
  };
  "canvas.snapshot": {
    parameters: { [key: string]: never };
    details: { snapshot: string; revision: number; artifacts: { id: string; mimeType: string; bytes: number }[] };
  };
  conversations_list: {
    parameters: { query?: string | undefined; channel?: string | undefined };
    details: {
      conversations: {
        conversationRef: string;
        channel: string;
        account: string;
        kind: "direct" | "group";
        label: string;
        peerId: string;
        lastActive: string;
      }[];
      hasMore: boolean;
    };
  };
  conversations_send: {
    parameters: { conversationRef: string; message: string };
    details: { status: string; conversationRef: string; messageIds: string[] };
  };
  conversations_turn: {
    parameters: { conversationRef: string; message: string; timeoutSeconds?: number | undefined };
    details: object;
  };
  edit: {
    parameters: {
      path: string;
      edits: { oldText: string; newText: string; replaceAll?: boolean | undefined }[];
      encoding?: string | undefined;
    };
    details: { path: string; diff: null | string };
  };
  "gateway.config": {
    parameters: { action: "get" | "patch"; patch?: undefined | { [key: string]: unknown } };
    details: {
      source: "database" | "file";
      revision: string;
      document: { [key: string]: unknown };
      warnings: string[];
      diff?: string | undefined;
    };
  };
  "gateway.restart": {
    parameters: { [key: string]: never };
    details: { restarting: boolean; gatewayId: string };
  };
  glob: {
    parameters: { pattern: string; path?: string | undefined; limit?: number | undefined };
    details: { files: string[]; truncated: boolean };
  };
  grep: {
    parameters: {
      pattern: string;
      path?: string | undefined;
      limit?: number | undefined;
      glob?: string | undefined;
      context?: number | undefined;
    };
    details: {
      matches: { path: string; line: number; text: string; context?: true | undefined }[];
      truncated: boolean;
    };
  };
  memory_forget: {
    parameters: { text: string };
    details: { paths: string[] };
  };
  memory_get: {
    parameters: { path: string; from?: number | undefined; lines?: number | undefined };
    details:
      | { nextFrom?: number | undefined; cut?: boolean | undefined; path: string; text: string }
      | { path: string; text: string; missing: boolean };
  };
  memory_save: {
    parameters: { text: string; daily?: boolean | undefined };
    details: { path: string };
  };
  memory_search: {
    parameters: { query: string; maxResults?: number | undefined; minScore?: number | undefined };
    details: {
      results: { path: string; startLine: number; endLine: number; score: number; snippet: string }[];
      problems?: string[] | undefined;
    };
  };
  message: {
    parameters: {
      action?: "send" | undefined;
      message?: string | undefined;
      media?: string | undefined;
      attachments?: { media: string }[] | undefined;
    };
    details: { status: string; files: { name: string; fileId: string; bytes: number }[] };
  };
  "node.invoke": {
    parameters: {
      node: string;
      command: "camera.clip" | "camera.snap" | "location.get" | "screen.record" | "system.notify";
      params?: undefined | { [key: string]: unknown };
    };
    details: {
      node: string;
      command: string;
      artifacts?: { id: string; mimeType: string; bytes: number }[] | undefined;
      [key: string]: unknown;
    };
  };
  process: {
    parameters: {
      action: "kill" | "list" | "log" | "poll" | "write";
      sessionId?: string | undefined;
      data?: string | undefined;
      eof?: boolean | undefined;
      offset?: number | undefined;
    };
    details:
      | {
          processes: {
            sessionId: string;
            command: string;
            endedAt: null | string;
            exitCode: null | number;
            startedAt: string;
            status: "exited" | "killed" | "lost" | "running" | "timed_out";
          }[];
        }
      | {
          sessionId: string;
          command: string;
          endedAt: null | string;
          exitCode: null | number;
          startedAt: string;
          status: "exited" | "killed" | "lost" | "running" | "timed_out";
          output: string;
          offset: number;
          nextOffset: number;
          truncated: boolean;
        }
      | {
          sessionId: string;
          command: string;
          endedAt: null | string;
          exitCode: null | number;
          startedAt: string;
          status: "exited" | "killed" | "lost" | "running" | "timed_out";
        };
  };
  read: {
    parameters: {
      path: string;
      offset?: number | undefined;
      limit?: number | undefined;
      encoding?: string | undefined;
    };
    details:
      | { path: string; mimeType: string; bytes: number }
      | {
          path: string;
          offset: number;
          lines: number;
          nextOffset: null | number;
          truncated: boolean;
          notUtf8?: true | undefined;
        };
  };
  session_status: {
    parameters: { sessionKey?: string | undefined; model?: string | undefined };
    details: {
      sessionKey: string;
      agentId: string;
      kind: "automation" | "direct" | "group" | "main" | "other" | "replay" | "subagent";
      label: null | string;
      title: string;
      resetPending: boolean;
      parentSessionKey: null | string;
      depth: number;
      hasChildren: boolean;
      incognito: boolean;
      pinned: boolean;
      archived: boolean;
      ownerId: null | string;
      personName: null | string;
      thinking: "high" | "low" | "medium" | "minimal" | "off" | "xhigh" | null;
      usage: {
        inputTokens: number;
        outputTokens: number;
        cacheReadTokens: number;
        cacheWriteTokens: number;
        estimated?: true | undefined;
      };
      cost: number;
      createdAt: string;
      lastActive: string;
      state: "idle" | "running" | "stalled" | "waiting";
      model: null | string;
      runningModel: null | string;
      context: { usedTokens: number; windowTokens: null | number };
      queued: number;
      tasks: {
        kind: "acp" | "api" | "automation" | "chat" | "cli" | "replay" | "subagent" | "tool";
        status: "cancelled" | "failed" | "lost" | "queued" | "running" | "succeeded" | "timed_out";
        waitingOn: "approval" | "caller" | "git" | "model" | "question" | "reply" | "task" | null;
        deliveryStatus: "delivered" | "dismissed" | "failed" | "not_applicable" | "pending";
        sessionKey: string;
        title: string;
        cost: number;
        error: null | string;
        lastProgressAt: null | string;
        taskId: string;
      }[];
      visibility: "agent" | "all" | "self" | "tree";
    };
  };
  sessions: {
    parameters: {
      action: "assign_owner" | "patch" | "reset";
      sessionKey?: string | undefined;
      label?: null | string | undefined;
      pinned?: boolean | undefined;
      archived?: boolean | undefined;
      ownerId?: null | string | undefined;
    };
    details: {
      sessionKey: string;
      agentId: string;
      kind: "automation" | "direct" | "group" | "main" | "other" | "replay" | "subagent";
      label: null | string;
      title: string;
      lastLine: null | string;
      resetPending: boolean;
      parentSessionKey: null | string;
      depth: number;
      hasChildren: boolean;
      incognito: boolean;
      pinned: boolean;
      archived: boolean;
      ownerId: null | string;
      personName: null | string;
      model: null | string;
      thinking: "high" | "low" | "medium" | "minimal" | "off" | "xhigh" | null;
      state: "idle" | "running" | "waiting";
      usage: {
        inputTokens: number;
        outputTokens: number;
        cacheReadTokens: number;
        cacheWriteTokens: number;
        estimated?: true | undefined;
      };
      cost: number;
      createdAt: string;
      lastActive: string;
      visibility: "agent" | "all" | "self" | "tree";
    };
  };
  sessions_history: {
    parameters: {
      sessionKey: string;
      limit?: number | undefined;
      offset?: number | undefined;
      includeTools?: boolean | undefined;
    };
    details: {
      messages: {
        messageId: string;
        role: "assistant" | "toolResult" | "user";
        text: string;
        at: string;
        toolName?: string | undefined;
        fromSessionKey?: string | undefined;
        author?: string | undefined;
        truncated?: true | undefined;
      }[];
      truncated: boolean;
      contentRedacted: boolean;
      hasMore: boolean;
      nextOffset: null | number;
      sessionKey: string;
      visibility: "agent" | "all" | "self" | "tree";
    };
  };
  sessions_list: {
    parameters: {
      kinds?: ("automation" | "direct" | "group" | "main" | "other" | "replay" | "subagent")[] | undefined;
      activeMinutes?: number | undefined;
      label?: string | undefined;
      agentId?: string | undefined;
      search?: string | undefined;
      archived?: boolean | undefined;
      limit?: number | undefined;
      offset?: number | undefined;
    };
    details: {
      count: number;
      sessions: {
        sessionKey: string;
        key: string;
        agentId: string;
        kind: "automation" | "direct" | "group" | "main" | "other" | "replay" | "subagent";
        state: "idle" | "running" | "waiting";
        lastActive: string;
        label?: string | undefined;
        parentSessionKey?: string | undefined;
        pinned?: true | undefined;
        ownerId?: string | undefined;
      }[];
      hasMore: boolean;
      visibility: "agent" | "all" | "self" | "tree";
    };
  };
  sessions_search: {
    parameters: {
      query: string;
      sessionKey?: string | undefined;
      limit?: number | undefined;
      cursor?: string | undefined;
    };
    details: {
      results: {
        sessionKey: string;
        title: string;
        messageId: string;
        role: "assistant" | "toolResult" | "user";
        snippet: string;
        highlights: [number, number][];
        at: string;
      }[];
      nextCursor: null | string;
      visibility: "agent" | "all" | "self" | "tree";
    };
  };
  sessions_send: {
    parameters: { sessionKey: string; message: string; timeoutSeconds?: number | undefined };
    details:
      | {
          taskId: string;
          reply: null | string;
          partial?: true | undefined;
          truncated?: true | undefined;
          error?: string | undefined;
          note?: string | undefined;
          status: "cancelled" | "failed" | "lost" | "queued" | "running" | "succeeded" | "timed_out";
          sessionKey: string;
          visibility: "agent" | "all" | "self" | "tree";
        }
      | {
          taskId: string;
          status: string;
          sessionKey: string;
          reply: null;
          visibility: "agent" | "all" | "self" | "tree";
        };
  };
  sessions_spawn: {
    parameters: {
      agentId?: string | undefined;
      label?: string | undefined;
      model?: string | undefined;
      runTimeoutSeconds?: number | undefined;
      message?: string | undefined;
      task?: string | undefined;
    };
    details: { taskId: string; childSessionKey: string; status: string };
  };
  sessions_yield: {
    parameters: { message?: string | undefined };
    details: { status: string };
  };
  subagents: {
    parameters: {
      action?: "cancel" | "list" | "read" | "wait" | undefined;
      taskId?: string | undefined;
      timeoutSeconds?: number | undefined;
      offset?: number | undefined;
    };
    details:
      | {
          kind: "acp" | "api" | "automation" | "chat" | "cli" | "replay" | "subagent" | "tool";
          status: "cancelled" | "failed" | "lost" | "queued" | "running" | "succeeded" | "timed_out";
          waitingOn: "approval" | "caller" | "git" | "model" | "question" | "reply" | "task" | null;
          deliveryStatus: "delivered" | "dismissed" | "failed" | "not_applicable" | "pending";
          sessionKey: string;
          title: string;
          cost: number;
          error: null | string;
          lastProgressAt: null | string;
          taskId: string;
          visibility: "agent" | "all" | "self" | "tree";
        }
      | {
          taskId: string;
          reply: null | string;
          partial?: true | undefined;
          truncated?: true | undefined;
          error?: string | undefined;
          note?: string | undefined;
          status: "cancelled" | "failed" | "lost" | "queued" | "running" | "succeeded" | "timed_out";
          sessionKey: string;
          visibility: "agent" | "all" | "self" | "tree";
        }
      | { taskId: string; text: string; nextOffset: null | number }
      | { taskId?: string | undefined; status: string; note: string }
      | {
          tasks: {
            kind: "acp" | "api" | "automation" | "chat" | "cli" | "replay" | "subagent" | "tool";
            status: "cancelled" | "failed" | "lost" | "queued" | "running" | "succeeded" | "timed_out";
            waitingOn: "approval" | "caller" | "git" | "model" | "question" | "reply" | "task" | null;
            deliveryStatus: "delivered" | "dismissed" | "failed" | "not_applicable" | "pending";
            sessionKey: string;
            title: string;
            cost: number;
            error: null | string;
            lastProgressAt: null | string;
            taskId: string;
          }[];
          hasMore: boolean;
          visibility: "agent" | "all" | "self" | "tree";
        };
  };
  web_fetch: {
    parameters: {
      url: string;
      extractMode?: "markdown" | "text" | undefined;
      maxChars?: number | undefined;
      offset?: number | undefined;
    };
    details: { url: string; title: string; text: string; truncated: boolean };
  };
  web_search: {
    parameters: {
      query: string;
      count?: number | undefined;
      country?: string | undefined;
      language?: string | undefined;
      freshness?: "day" | "month" | "week" | "year" | undefined;
      date_after?: string | undefined;
      date_before?: string | undefined;
      search_lang?: string | undefined;
      ui_lang?: string | undefined;
      categories?: string | undefined;
    };
    details: {
      provider: string;
      results: { title: string; url: string; description: string; published?: string | undefined }[];
      ignored: string[];
      query: string;
    };
  };
  write: {
    parameters: { path: string; content: string; encoding?: string | undefined };
    details: { path: string; bytes: number };
  };
}
