import { askUserTool } from "./builtin/ask-user.ts";
import { automationsTool } from "./builtin/automations.ts";
import { bashTool } from "./builtin/bash.ts";
import { browserTools } from "./builtin/browser-tools.ts";
import { canvasTools } from "./builtin/canvas-tools.ts";
import { conversationTools } from "./builtin/conversation-tools.ts";
import { deviceTools } from "./builtin/device-tools.ts";
import { gatewayTools } from "./builtin/gateway-tools.ts";
import { memoryTools } from "./builtin/memory-tools.ts";
import { messageTool } from "./builtin/message.ts";
import { processTools } from "./builtin/process-tools.ts";
import { editTool } from "./builtin/edit.ts";
import { globTool } from "./builtin/glob.ts";
import { grepTool } from "./builtin/grep.ts";
import { readTool } from "./builtin/read.ts";
import { sessionsSendTool, sessionsSpawnTool, sessionsYieldTool, subagentsTool } from "./builtin/sessions-delegate.ts";
import { sessionsTool } from "./builtin/sessions-manage.ts";
import {
  sessionsHistoryTool,
  sessionsListTool,
  sessionsSearchTool,
  sessionStatusTool,
} from "./builtin/sessions-read.ts";
import { webTools } from "./builtin/web-tools.ts";
import { writeTool } from "./builtin/write.ts";
import type { Tool } from "./tool.ts";

/** By canonical name. The order is the model's, and stays fixed so that providers' caches hit. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map(
  [
    bashTool,
    ...processTools,
    readTool,
    writeTool,
    editTool,
    globTool,
    grepTool,
    sessionsListTool,
    sessionsSearchTool,
    sessionsHistoryTool,
    sessionStatusTool,
    sessionsSendTool,
    sessionsSpawnTool,
    sessionsYieldTool,
    subagentsTool,
    sessionsTool,
    ...conversationTools,
    ...browserTools,
    ...canvasTools,
    ...deviceTools,
    ...gatewayTools,
    askUserTool,
    ...webTools,
    ...memoryTools,
    messageTool,
    automationsTool,
  ].map((tool) => [tool.name, tool as Tool]),
);
