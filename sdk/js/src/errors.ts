import { isRecord } from "./json.js";
import type { GateRequest, Status } from "./types.js";

/** The base of every error of this package. Their messages are fit to hand to a model. */
export class GatepostError extends Error {
  override name = "GatepostError";
}

const claimed = "another execution has the call, so do not repeat it";
const outcomes: Partial<Record<Status, string>> = {
  rejected: "the call was rejected and did not run",
  responded: "the call did not run, and a person responded instead",
  expired: "the request expired, so the call never ran; nobody answered in time, and nobody refused it",
  lapsed: "the call did not run, because its approval was not used in time",
  cancelled: "the call was cancelled and did not run",
  running: claimed,
  released: claimed,
  failed: "the call was already tried, and failed",
  succeeded: "the call already succeeded, but its output is not available",
  unknown: "nobody knows whether the call ran, so do not repeat it; a person will settle it",
};

/** The request's status kept the function from running here. */
export class StatusError extends GatepostError {
  override name = "StatusError";
  readonly status: Status;
  /** The reason for a rejection, a person's response, an earlier error or Gatepost's note. It may be empty. */
  readonly detail: string;
  readonly #request: GateRequest;

  constructor(request: GateRequest) {
    const detail = detailOf(request);
    const outcome = outcomes[request.status] ?? `the call is ${request.status}, so it did not run here`;
    super(`gatepost: ${request.tool}: ${outcome}${detail && `: ${detail}`}`);
    this.status = request.status;
    this.detail = detail;
    this.#request = request;
  }

  /** The request. Logging the error does not print it, because it holds the arguments. */
  get request(): GateRequest {
    return this.#request;
  }
}

function detailOf({ status, result, decision, note }: GateRequest): string {
  if (result && isRecord(result.output)) {
    const text = (result.ok ? undefined : result.output.error) ?? result.output.gatepost_omitted;
    if (typeof text === "string") return text;
  }
  return (status === "rejected" || status === "responded" ? decision?.message : note) ?? "";
}

/** The API refused a message. */
export class ApiError extends GatepostError {
  override name = "ApiError";

  constructor(
    readonly httpStatus: number,
    /** Stable, such as `unauthorized` or `key_reused`. It is empty if something other than Gatepost answered. */
    readonly code: string,
    /** The cause and the fix. */
    readonly detail: string,
    /** The request's status, on a 409. */
    readonly requestStatus?: Status,
  ) {
    super(`gatepost: ${detail} (HTTP ${httpStatus}${code && ` ${code}`})`);
  }
}

/** The service has never answered this client. An outage after that is waited out instead. */
export class UnreachableError extends GatepostError {
  override name = "UnreachableError";
}

/**
 * Nobody knows whether the call took effect. A gated function throws it to say so, as after a
 * timeout: then the request becomes unknown, and a person is asked.
 */
export class UnknownOutcomeError extends GatepostError {
  override name = "UnknownOutcomeError";

  constructor(why?: string, options?: ErrorOptions) {
    super(`gatepost: ${outcomes.unknown}${why ? `: ${why}` : ""}`, options);
  }
}

/** Looks among an error's causes too, since frameworks wrap what a tool throws. */
export function isUnknownOutcome(error: unknown): boolean {
  for (const seen = new Set<Error>(); error instanceof Error && !seen.has(error); error = error.cause) {
    if (error instanceof UnknownOutcomeError) return true;
    seen.add(error);
  }
  return false;
}

/** The text of anything that was thrown. */
export function messageOf(error: unknown): string {
  if (typeof error === "string") return error;
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === "string" ? message : "Something other than an Error was thrown.";
}
