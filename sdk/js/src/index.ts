export { Gatepost } from "./client.js";
export { ApiError, GatepostError, StatusError, UnknownOutcomeError, UnreachableError } from "./errors.js";
export { currentExecution } from "./execution.js";
export type { GateOptions } from "./tool-call.js";
export type {
  Args,
  Attachment,
  Attempt,
  Call,
  Comment,
  Decision,
  Execution,
  GateRequest,
  Options,
  Result,
  Status,
} from "./types.js";
