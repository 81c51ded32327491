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
    info: procedure.query(({ ctx }) => core.getSystemInfo(ctx)),
    gateways: procedure.query(({ ctx }) => core.getFleet(ctx)),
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
    list: procedure.input(listSessionsInput).query(({ ctx, input }) => core.listSessions(ctx, input)),
    get: bySession.query(({ ctx, input }) => core.getSession(ctx, input)),
    status: bySession.query(({ ctx, input }) => core.getSessionStatus(ctx, input)),
    delegated: bySession.query(({ ctx, input }) => core.getDelegated(ctx, input)),
    context: bySession.query(({ ctx, input }) => core.getModelView(ctx, input)),
    history: procedure.input(protocol.historyInput).query(({ ctx, input }) => core.getHistory(ctx, input)),
    output: procedure.input(protocol.outputInput).query(({ ctx, input }) => core.getOutput(ctx, input)),
    search: procedure.input(protocol.searchInput).query(({ ctx, input }) => core.searchSessions(ctx, input)),
    explainVisibility: procedure
      .input(protocol.explainVisibilityInput)
      .query(({ ctx, input }) => core.explainVisibility(ctx, input)),
    create: procedure.input(protocol.createSessionInput).mutation(({ ctx, input }) => core.createSession(ctx, input)),
    send: procedure.input(protocol.sendInput).mutation(({ ctx, input }) => core.sendMessage(ctx, input)),
    fork: procedure.input(protocol.forkInput).mutation(({ ctx, input }) => core.forkSession(ctx, input)),
    spawn: procedure.input(protocol.spawnInput).mutation(({ ctx, input }) => core.spawnFor(ctx, input)),
    patch: procedure.input(protocol.patchSessionInput).mutation(({ ctx, input }) => core.patchSession(ctx, input)),
    sharing: bySession.query(({ ctx, input }) => core.getSharing(ctx, input)),
    share: procedure.input(protocol.shareInput).mutation(({ ctx, input }) => core.shareSession(ctx, input)),
    reset: bySession.mutation(({ ctx, input }) => core.resetSession(ctx, input)),
    delete: bySession.mutation(({ ctx, input }) => core.deleteSession(ctx, input)),
    events: procedure.input(protocol.eventsInput).subscription(async function* ({ ctx, input, signal }) {
      const events = paced(ctx, signal, (stop) => core.subscribeToSession(ctx, input, stop));
      for await (const { id, event } of events) yield tracked(id, event);
    }),
  },
  tasks: {
    list: procedure.input(listTasksInput).query(({ ctx, input }) => core.listTasks(ctx, input)),
    start: procedure.input(protocol.startTaskInput).mutation(({ ctx, input }) => core.startTask(ctx, input)),
    callbackSecret: procedure.query(({ ctx }) => core.getCallbackSecret(ctx)),
    get: byId.query(({ ctx, input }) => core.getTask(ctx, input)),
    detail: byId.query(({ ctx, input }) => core.getTaskDetail(ctx, input)),
    wait: procedure
      .input(protocol.waitForTaskInput)
      .query(({ ctx, input, signal }) => core.waitForAnswer(ctx, input, signal)),
    calls: procedure
      .input(protocol.listCallsInput)
      .query(({ ctx, input, signal }) => core.listCalls(ctx, input, signal)),
    answer: procedure.input(protocol.answerCallInput).mutation(({ ctx, input }) => core.answerCallerCall(ctx, input)),
    cancel: byId.mutation(({ ctx, input }) => core.cancelTask(ctx, input)),
    retry: byId.mutation(({ ctx, input }) => core.retryTask(ctx, input)),
    replay: procedure.input(protocol.replayInput).mutation(({ ctx, input }) => core.replayTask(ctx, input)),
    prompts: byId.query(({ ctx, input }) => core.getTaskPrompts(ctx, input)),
    redeliver: byId.mutation(({ ctx, input }) => core.redeliverTask(ctx, input)),
    dismiss: byId.mutation(({ ctx, input }) => core.dismissDelivery(ctx, input)),
  },
  tools: {
    list: procedure.input(protocol.toolScopeInput.prefault({})).query(({ ctx, input }) => core.listTools(ctx, input)),
    explain: procedure
      .input(protocol.explainToolsInput.prefault({}))
      .query(({ ctx, input }) => core.explainTools(ctx, input)),
    invoke: procedure.input(protocol.invokeInput).mutation(({ ctx, input }) => core.invokeTool(ctx, input)),
    stream: procedure
      .input(protocol.streamToolInput)
      .subscription(({ ctx, input, signal }) => paced(ctx, signal, (stop) => core.streamTool(ctx, input, stop))),
  },
  approvals: {
    list: procedure.input(listApprovalsInput).query(({ ctx, input }) => core.listApprovals(ctx, input)),
    decide: procedure.input(protocol.decideApprovalInput).mutation(({ ctx, input }) => core.decideApproval(ctx, input)),
    standing: procedure
      .input(protocol.listStandingInput.prefault({}))
      .query(({ ctx, input }) => core.listStandingApprovals(ctx, input)),
    allow: procedure.input(protocol.allowPrefixInput).mutation(({ ctx, input }) => core.allowPrefix(ctx, input)),
    forget: byId.mutation(({ ctx, input }) => core.forgetStandingApproval(ctx, input)),
  },
  questions: {
    list: procedure
      .input(protocol.listQuestionsInput.prefault({}))
      .query(({ ctx, input, signal }) => core.listQuestions(ctx, input, signal)),
    get: byId.query(({ ctx, input }) => core.getQuestion(ctx, input)),
    answer: procedure.input(protocol.answerQuestionInput).mutation(({ ctx, input }) => core.answerQuestion(ctx, input)),
  },
  waiting: { list: procedure.query(({ ctx }) => core.listWaiting(ctx)) },
  mcp: {
    list: procedure.query(({ ctx }) => core.listMcpServers(ctx)),
    beginSignIn: procedure
      .input(protocol.beginMcpSignInInput)
      .mutation(({ ctx, input }) => core.beginMcpSignIn(ctx, input)),
    finishSignIn: procedure
      .input(protocol.finishMcpSignInInput)
      .mutation(({ ctx, input }) => core.finishMcpSignIn(ctx, input)),
    signOut: procedure.input(protocol.mcpServerInput).mutation(({ ctx, input }) => core.signOutOfMcp(ctx, input)),
  },
  keys: {
    list: procedure.input(protocol.listKeysInput.prefault({})).query(({ ctx, input }) => core.listKeys(ctx, input)),
    create: procedure.input(protocol.createKeyInput).mutation(({ ctx, input }) => core.createKey(ctx, input)),
    rotate: procedure.input(protocol.rotateKeyInput).mutation(({ ctx, input }) => core.rotateKey(ctx, input)),
    revoke: procedure.input(protocol.revokeKeyInput).mutation(({ ctx, input }) => core.revokeKey(ctx, input)),
  },
  audit: {
    list: procedure.input(listAuditInput).query(({ ctx, input }) => core.listAudit(ctx, input)),
  },
});

export type AppRouter = typeof appRouter;
