export { authenticate, type Credential, watchCredential } from "./access/credentials.ts";
export { createKey, listKeys, revokeKey, rotateKey } from "./access/keys.ts";
export { recordIfRefused, recordIfTurnedAway } from "./access/refusals.ts";
export {
  type BrowserCookie,
  createSignInLink,
  issueLinkToken,
  signInWithKey,
  signInWithLink,
  signOut,
} from "./access/sign-in.ts";
export { countCall } from "./access/throttle.ts";
export { getSystemInfo, listAgents, listModels, requireAgent, usableAgents } from "./agents/find.ts";
export { exportAudit, listAudit } from "./audit/list.ts";
export type { App, Ctx, KeyActor } from "./kernel/context.ts";
export { fingerprint, sha256 } from "./kernel/digest.ts";
export { isDatabaseAway, logFailure, toPublicError } from "./kernel/failures.ts";
export { cancelTask } from "./runs/cancel.ts";
export { followReply, type ReplyEvent } from "./runs/follow.ts";
export { dismissDelivery, redeliverTask, retryTask } from "./runs/review.ts";
export { sendMessage, type Submission, submitMessage } from "./runs/send.ts";
export { subscribeToActivity } from "./sessions/activity.ts";
export { createSession } from "./sessions/create.ts";
export { explainVisibility } from "./sessions/explain-visibility.ts";
export { getSession } from "./sessions/find.ts";
export { exportSession, getHistory, getOutput } from "./sessions/history.ts";
export { listSessions } from "./sessions/list.ts";
export { patchSession } from "./sessions/patch.ts";
export { resetSession } from "./sessions/reset.ts";
export { searchSessions } from "./sessions/search/search.ts";
export { qualifySessionKey } from "./sessions/session-keys.ts";
export { subscribeToSession } from "./sessions/subscribe.ts";
export { type Core, openCore } from "./start.ts";
export { getTask, getTaskDetail, listTasks, waitForTask } from "./tasks/read.ts";
export { cancelTasks, retryTasks } from "./runs/bulk.ts";
export { exportTasks } from "./tasks/export.ts";
export { countLedger, getSeries } from "./tasks/summary.ts";
export { getWaterfall } from "./tasks/waterfall.ts";
export { getSessionStatus } from "./tasks/session-status.ts";
export { decideApproval } from "./tools/approvals/decide.ts";
export { listApprovals } from "./tools/approvals/list.ts";
export { forgetStandingApproval, listStandingApprovals } from "./tools/approvals/standing.ts";
export { explainTools, listTools } from "./tools/discover.ts";
export { invokeTool, spawnFor, streamTool } from "./tools/invoke.ts";
export type { Worker } from "./worker/worker.ts";
export { configJsonSchema } from "./config/config-schema.ts";
export { createAgent, getAgentSettings, removeAgent, updateAgent } from "./config/managed/edit-agents.ts";
export { removeProvider, saveProvider, testProvider } from "./config/managed/edit-providers.ts";
export { importConfig } from "./config/managed/import.ts";
export { diffRevision, listRevisions, rollBackConfig } from "./config/managed/revisions.ts";
export { getConfig, patchConfig, setConfig } from "./config/managed/save.ts";
export { listProviders } from "./agents/model-health.ts";
export { listSkills, listWorkspaceFiles, saveWorkspaceFile } from "./skills/workspace.ts";
export { getUsage, listBudgets, listTaskTrees } from "./tasks/usage.ts";
export { getModelView } from "./worker/model-view.ts";
export { CANVAS_HEADERS, canvasDocument, framedDocument } from "./canvas/document.ts";
export { getCanvas, subscribeToCanvas } from "./canvas/store.ts";
export { acceptCall, answerCall } from "./devices/invoke.ts";
export { followDevice } from "./devices/links.ts";
export {
  approveDevice,
  authenticateDevice,
  grantDevice,
  inviteDevice,
  listDevices,
  pairDevice,
  revokeDevice,
} from "./devices/manage.ts";
export type { DeviceRow } from "./devices/records.ts";
export { getArtifact } from "./sessions/artifacts.ts";
export { runAutomation } from "./automations/fire.ts";
export { getAutomation, listAutomations, listFirings, previewSchedule } from "./automations/read.ts";
export {
  createAutomation,
  pauseAutomation,
  removeAutomation,
  resumeAutomation,
  updateAutomation,
} from "./automations/save.ts";
export {
  listConversations,
  listConversationsInput,
  openConversation,
  openConversationInput,
} from "./conversations/list.ts";
export { listChannels } from "./conversations/listen.ts";
export { approveSender, listSenders, revokeSender } from "./conversations/pairing.ts";
export { receiveMessage } from "./conversations/receive.ts";
export { dismissMessage, listOutbox, redeliverMessage } from "./conversations/review-outbox.ts";
export { CHANNEL_NAMES, findAccount } from "./channels/registry.ts";
export { isSignedHook } from "./channels/webhook/channel.ts";
export { getFleet } from "./worker/fleet.ts";
export { readMetrics } from "./worker/metrics.ts";
export { checkHost } from "./tools/check-host.ts";
export { secretFingerprint } from "./kernel/migrate.ts";
