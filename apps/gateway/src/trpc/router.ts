import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { tracked } from "@trpc/server";
import { agentRouters } from "./agent-routers.ts";
import { automationRouter } from "./automation-router.ts";
import { canvasRouter } from "./canvas-router.ts";
import { memoryRouter } from "./memory-router.ts";
import { cliRouters } from "./cli-routers.ts";
import { conversationRouters } from "./conversation-routers.ts";
import { deviceRouter } from "./device-router.ts";
import { evalRouters } from "./eval-routers.ts";
import { ledgerRouter } from "./ledger-router.ts";
import { peopleRouters } from "./people-routers.ts";
import { paced, procedure, router } from "./procedure.ts";
import { reachRouters } from "./reach-routers.ts";

const byId = procedure.input(protocol.byIdInput);
const bySession = procedure.input(protocol.sessionInput);

/** A list's filters are all optional, and so is the object that holds them. */
const listSessionsInput = protocol.listSessionsInput.prefault({});
const listTasksInput = protocol.listTasksInput.prefault({});
const listApprovalsInput = protocol.listApprovalsInput.prefault({});
const listAuditInput = protocol.listAuditInput.prefault({});

export const appRouter = router({
  system: {
    /** The version, the caller's own key and the state of the config. */
    info: procedure.query(({ ctx }) => core.getSystemInfo(ctx)),
    /**
     * Each gateway with its state and slots, and each agent with its runs. The latest 20 dead gateways follow the
     * living. It needs a key for all agents.
     */
    gateways: procedure.query(({ ctx }) => core.getFleet(ctx)),
    /** Says which lists to read again. */
    activity: procedure.subscription(({ ctx, signal }) =>
      paced(ctx, signal, (stop) => core.subscribeToActivity(ctx, stop)),
    ),
  },
  ...agentRouters,
  ...cliRouters,
  ...conversationRouters,
  ...evalRouters,
  ...peopleRouters,
  ...reachRouters,
  automations: automationRouter,
  canvas: canvasRouter,
  memory: memoryRouter,
  devices: deviceRouter,
  ledger: ledgerRouter,
  sessions: {
    /** The sessions that the caller can see: pinned first, then the most recently active. */
    list: procedure.input(listSessionsInput).query(({ ctx, input }) => core.listSessions(ctx, input)),
    /** One session. */
    get: bySession.query(({ ctx, input }) => core.getSession(ctx, input)),
    /** A session's state, model, use of its context, queue length and latest tasks. */
    status: bySession.query(({ ctx, input }) => core.getSessionStatus(ctx, input)),
    /** The runs that go on for a session in others, and the approvals that they wait for. */
    delegated: bySession.query(({ ctx, input }) => core.getDelegated(ctx, input)),
    /** The prompt, tools and messages of a session's next request, before any compaction that is due. */
    context: bySession.query(({ ctx, input }) => core.getModelView(ctx, input)),
    /** A session's messages. Pages run from the newest back, and a page's items are in the order of writing. */
    history: procedure.input(protocol.historyInput).query(({ ctx, input }) => core.getHistory(ctx, input)),
    /** The whole `details` of a tool result that is marked `detailsOmitted`. */
    output: procedure.input(protocol.outputInput).query(({ ctx, input }) => core.getOutput(ctx, input)),
    /** Finds the messages that hold every word of a query. Hits are redacted. */
    search: procedure.input(protocol.searchInput).query(({ ctx, input }) => core.searchSessions(ctx, input)),
    /** Whether one session sees another, and why. */
    explainVisibility: procedure
      .input(protocol.explainVisibilityInput)
      .query(({ ctx, input }) => core.explainVisibility(ctx, input)),
    /** Makes a session with a random name. */
    create: procedure.input(protocol.createSessionInput).mutation(({ ctx, input }) => core.createSession(ctx, input)),
    /** Sends a message, and answers once its task is committed. A new `agent:<id>:<name>` creates its session. */
    send: procedure.input(protocol.sendInput).mutation(({ ctx, input }) => core.sendMessage(ctx, input)),
    /** Copies the history up to a message into a new session, and asks that message again there. */
    fork: procedure.input(protocol.forkInput).mutation(({ ctx, input }) => core.forkSession(ctx, input)),
    /** Starts a sub-agent for a session, which gets its result. */
    spawn: procedure.input(protocol.spawnInput).mutation(({ ctx, input }) => core.spawnFor(ctx, input)),
    /** Changes a session. Null clears a field. */
    patch: procedure.input(protocol.patchSessionInput).mutation(({ ctx, input }) => core.patchSession(ctx, input)),
    /** With whom a session is shared, and what the caller may do in it. */
    sharing: bySession.query(({ ctx, input }) => core.getSharing(ctx, input)),
    /** Shares a session with a person or a team, or takes a share back. */
    share: procedure.input(protocol.shareInput).mutation(({ ctx, input }) => core.shareSession(ctx, input)),
    /** Gives the model an empty context. A busy session is reset when its run ends. */
    reset: bySession.mutation(({ ctx, input }) => core.resetSession(ctx, input)),
    /**
     * Deletes a session and those beneath it, and says how many went. It is refused while the session has open work, a
     * result on its way, a background command or an automation.
     */
    delete: bySession.mutation(({ ctx, input }) => core.deleteSession(ctx, input)),
    /**
     * Follows a session, even one that its first message has yet to create. The client's `applyLive` folds the events
     * into the text so far.
     *
     * - Stored events have a `seq` that counts 1, 2, 3… in their session. Each one after `lastEventId` comes once and
     *   in order, on any gateway of a fleet. The stream starts no earlier than the latest reset.
     * - A `live` event says that the subscriber has caught up. Another follows any gap in the deltas.
     * - Deltas that follow within 15 ms are joined. A gateway sends up to 2,000 text deltas a second, so with many runs
     *   at once each holds more text. Tool output is not held back, and its last 64,000 characters stay live.
     * - A slow reader misses deltas and catches up from the database. A socket that stays full for 30 s is dropped, and
     *   its client resumes.
     * - A viewer gets redacted stored events only, since a secret can span two deltas.
     */
    events: procedure.input(protocol.eventsInput).subscription(async function* ({ ctx, input, signal }) {
      const events = paced(ctx, signal, (stop) => core.subscribeToSession(ctx, input, stop));
      for await (const { id, event } of events) yield tracked(id, event);
    }),
  },
  tasks: {
    /** The ledger, newest first. The export and the bulk actions take the same filters. */
    list: procedure.input(listTasksInput).query(({ ctx, input }) => core.listTasks(ctx, input)),
    /** Starts a task in a session of its own, and answers once it is committed. */
    start: procedure.input(protocol.startTaskInput).mutation(({ ctx, input }) => core.startTask(ctx, input)),
    /** The secret that signs the callbacks of the caller's key. */
    callbackSecret: procedure.query(({ ctx }) => core.getCallbackSecret(ctx)),
    /** A task as it stands, with its whole result. */
    get: byId.query(({ ctx, input }) => core.getTask(ctx, input)),
    /** A task with its attempts and its children. */
    detail: byId.query(({ ctx, input }) => core.getTaskDetail(ctx, input)),
    /** The task once it and the work that it started are final, or as it stands when the time is up. */
    wait: procedure
      .input(protocol.waitForTaskInput)
      .query(({ ctx, input, signal }) => core.waitForAnswer(ctx, input, signal)),
    /** The open calls of the caller's own tools. Only the key that started the task can list or answer them. */
    calls: procedure
      .input(protocol.listCallsInput)
      .query(({ ctx, input, signal }) => core.listCalls(ctx, input, signal)),
    /** Gives such a call its result. `used` is false for a repeat, or a task that has ended. */
    answer: procedure.input(protocol.answerCallInput).mutation(({ ctx, input }) => core.answerCallerCall(ctx, input)),
    /**
     * Stops a task and all the work beneath it. A task that has ended keeps its status, and its children are still
     * stopped.
     */
    cancel: byId.mutation(({ ctx, input }) => core.cancelTask(ctx, input)),
    /**
     * Runs the input of a task that did not succeed again as a new task, within the limits of both starters. A direct
     * call, an incognito task and a task with its caller's tools cannot be retried. A second retry is a `conflict`
     * whose `taskId` names the first.
     */
    retry: byId.mutation(({ ctx, input }) => core.retryTask(ctx, input)),
    /** Runs a task again from its record, in an archived session. */
    replay: procedure.input(protocol.replayInput).mutation(({ ctx, input }) => core.replayTask(ctx, input)),
    /** What a task's model was given. */
    prompts: byId.query(({ ctx, input }) => core.getTaskPrompts(ctx, input)),
    /** Makes a `failed` or `dismissed` delivery `pending` again, without running the task. */
    redeliver: byId.mutation(({ ctx, input }) => core.redeliverTask(ctx, input)),
    /** Withdraws a `pending` or `failed` delivery, and ends any wait for it. The task goes on. */
    dismiss: byId.mutation(({ ctx, input }) => core.dismissDelivery(ctx, input)),
  },
  tools: {
    /** The tools that the caller can invoke, with their schemas. */
    list: procedure.input(protocol.toolScopeInput.prefault({})).query(({ ctx, input }) => core.listTools(ctx, input)),
    /** Whether each tool is allowed, and by which rule. */
    explain: procedure
      .input(protocol.explainToolsInput.prefault({}))
      .query(({ ctx, input }) => core.explainTools(ctx, input)),
    /** Calls a tool directly, through the same policy, approval and audit as a model's call. */
    invoke: procedure.input(protocol.invokeInput).mutation(({ ctx, input }) => core.invokeTool(ctx, input)),
    /**
     * Calls a tool, and sends its output as it comes. It needs an `idempotencyKey`, since a reconnect repeats the call.
     */
    stream: procedure
      .input(protocol.streamToolInput)
      .subscription(({ ctx, input, signal }) => paced(ctx, signal, (stop) => core.streamTool(ctx, input, stop))),
  },
  approvals: {
    /** The approvals that the caller can see. */
    list: procedure.input(listApprovalsInput).query(({ ctx, input }) => core.listApprovals(ctx, input)),
    /**
     * Allows or denies a request. The first decision wins, and a later one gets `conflict`. An approver whom the agent
     * names needs no role.
     */
    decide: procedure.input(protocol.decideApprovalInput).mutation(({ ctx, input }) => core.decideApproval(ctx, input)),
    /** What is always allowed. */
    standing: procedure
      .input(protocol.listStandingInput.prefault({}))
      .query(({ ctx, input }) => core.listStandingApprovals(ctx, input)),
    /** Always allows a prefix for an agent's owners, ahead of time. */
    allow: procedure.input(protocol.allowPrefixInput).mutation(({ ctx, input }) => core.allowPrefix(ctx, input)),
    /** Removes a standing approval. */
    forget: byId.mutation(({ ctx, input }) => core.forgetStandingApproval(ctx, input)),
  },
  questions: {
    /** The questions that agents have asked. */
    list: procedure
      .input(protocol.listQuestionsInput.prefault({}))
      .query(({ ctx, input, signal }) => core.listQuestions(ctx, input, signal)),
    /** One question. */
    get: byId.query(({ ctx, input }) => core.getQuestion(ctx, input)),
    /** Answers a question, or skips it. The first answer wins, and a later one gets `conflict`. */
    answer: procedure.input(protocol.answerQuestionInput).mutation(({ ctx, input }) => core.answerQuestion(ctx, input)),
  },
  waiting: {
    /** The approvals that the caller can allow, and the questions that are put to them. */
    list: procedure.query(({ ctx }) => core.listWaiting(ctx)),
  },
  mcp: {
    /** Each MCP server, with its status, tools and sign-in. */
    list: procedure.query(({ ctx }) => core.listMcpServers(ctx)),
    /** Gives the address at which to sign Muster in to a server. */
    beginSignIn: procedure
      .input(protocol.beginMcpSignInInput)
      .mutation(({ ctx, input }) => core.beginMcpSignIn(ctx, input)),
    /** Takes the query with which the browser came back. */
    finishSignIn: procedure
      .input(protocol.finishMcpSignInInput)
      .mutation(({ ctx, input }) => core.finishMcpSignIn(ctx, input)),
    /** Deletes a server's tokens. It does not revoke them at the provider. */
    signOut: procedure.input(protocol.mcpServerInput).mutation(({ ctx, input }) => core.signOutOfMcp(ctx, input)),
  },
  /** A person who is signed in can also call these for their own keys. */
  keys: {
    /** The keys, with their last use to the minute. */
    list: procedure.input(protocol.listKeysInput.prefault({})).query(({ ctx, input }) => core.listKeys(ctx, input)),
    /**
     * Makes a key, and shows it this once. An empty list allows nothing. A repeat gets `conflict`: rotate that key for
     * a new secret.
     */
    create: procedure.input(protocol.createKeyInput).mutation(({ ctx, input }) => core.createKey(ctx, input)),
    /** Gives a key a new secret. Its id, limits, idempotency keys and open work stay. */
    rotate: procedure.input(protocol.rotateKeyInput).mutation(({ ctx, input }) => core.rotateKey(ctx, input)),
    /** Ends a key, its open work, and the keys that it issued. */
    revoke: procedure.input(protocol.revokeKeyInput).mutation(({ ctx, input }) => core.revokeKey(ctx, input)),
  },
  audit: {
    /**
     * The audit trail, newest first. With `search` or `principal`, a call reads for about 2 s and returns what it has,
     * which may be nothing, with a `nextCursor` that goes on from there.
     */
    list: procedure.input(listAuditInput).query(({ ctx, input }) => core.listAudit(ctx, input)),
  },
});

export type AppRouter = typeof appRouter;
