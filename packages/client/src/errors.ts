import type { ErrorBody, ErrorType, FinalStatus, Task } from "@muster/protocol";

/** The gateway's own account of a failed call. A call that never got one reads as `unavailable`. */
export function errorOf(error: unknown): ErrorBody {
  const data = (error as { data?: Partial<ErrorBody> } | null)?.data;
  if (typeof data?.type === "string" && typeof data.message === "string") {
    const { type, message, rule, retryAfterSeconds, taskId } = data;
    return {
      type,
      message,
      ...(rule !== undefined && { rule }),
      ...(retryAfterSeconds !== undefined && { retryAfterSeconds }),
      ...(taskId !== undefined && { taskId }),
    };
  }
  return {
    type: "unavailable",
    message: `The gateway did not answer (${error instanceof Error ? error.message : String(error)}).`,
  };
}

/** What `run` throws for a task that ended without a usable result. */
export class TaskError extends Error {
  override readonly name = "TaskError";
  /** `invalid_output`: the task succeeded, and the caller's `output` schema refused what its JSON Schema allowed. */
  readonly reason: Exclude<FinalStatus, "succeeded"> | "invalid_output";
  readonly task: Task;

  constructor(task: Task, outputFault?: string) {
    const { id, status, error } = task;
    super(
      outputFault
        ? `The output of task ${id} is not valid: ${outputFault}`
        : `Task ${id} ended as ${status}. ${error ?? ""}`.trim(),
    );
    this.reason = status === "succeeded" ? "invalid_output" : (status as TaskError["reason"]);
    this.task = task;
  }
}

/** What `run`, `send`, `invoke` and `waitForTask` throw if the gateway refuses or stays away. */
export class GatewayError extends Error {
  override readonly name = "GatewayError";
  readonly type: ErrorType;
  readonly data: ErrorBody;

  constructor(data: ErrorBody, options?: ErrorOptions) {
    super(data.message, options);
    this.type = data.type;
    this.data = data;
  }
}
