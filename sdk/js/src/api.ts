import { randomUUID } from "node:crypto";

import { ApiError, GatepostError, messageOf } from "./errors.js";
import { isRecord, stringify } from "./json.js";
import { sleep } from "./time.js";
import { attemptMs, fitsHeader, setting, Transport, type Message } from "./transport.js";
import type { Args, Call, GateRequest, Options, Status } from "./types.js";

// Only a decision or a question ends a long poll early. The first ones are short, because that is
// when a card is posted or fails to be.
const shortestPollMs = 1_000;
const longestPollMs = 30_000;
const maxOutputBytes = 1 << 20;

/** Permits one execution of a call. */
export interface Claim {
  args: Args;
  idempotencyKey: string;
  leaseMs: number;
  /** When the lease ends unless it is renewed, by `performance.now`. */
  deadline: number;
}

interface ClaimAnswer {
  args: Args;
  idempotency_key: string;
  lease_seconds: number;
}

/** The routes of the HTTP API. */
export class Api {
  readonly #transport: Transport;
  readonly #requester: string;
  readonly #onQuestion: Options["onQuestion"];

  constructor(options: Options) {
    this.#transport = new Transport(options);
    this.#requester = setting(options.requester, "GATEPOST_REQUESTER");
    this.#onQuestion = options.onQuestion;
  }

  /** Also returns a claim, if policy allowed the call and the claimant got it. */
  async ask(call: Call, args: object, claimant?: string): Promise<{ request: GateRequest; claim?: Claim }> {
    const { tool, key = randomUUID(), reason, runId, server, schema, context, annotations, attachments, signal } = call;
    if (typeof key !== "string" || !fitsHeader(key)) {
      throw new GatepostError(
        "gatepost: a key must be a string that is not empty, with no control character and no space at either end",
      );
    }
    const requester = call.requester || this.#requester || undefined;
    const { answer, sentAt } = await this.#transport.send<GateRequest & { claim?: ClaimAnswer }>({
      method: "POST",
      path: "/v1/requests",
      key,
      body: encodeCall({
        tool,
        args,
        reason,
        requester,
        run_id: runId,
        server,
        schema,
        context,
        annotations,
        attachments,
        claimant,
      }),
      signal,
      isWhole: (answer) =>
        isRequest(answer) && (!answer.claim || (answer.status === "running" && isClaim(answer.claim))),
    });
    const { claim, ...request } = answer;
    return { request, claim: claim && claimSince(sentAt, claim) };
  }

  get(id: string, signal?: AbortSignal): Promise<GateRequest> {
    return this.#request({ method: "GET", path: pathOf(id), signal });
  }

  cancel(id: string, signal?: AbortSignal): Promise<GateRequest> {
    return this.#request({ method: "POST", path: `${pathOf(id)}/cancel`, signal });
  }

  reply(id: string, text: string, signal?: AbortSignal): Promise<GateRequest> {
    return this.#request({ method: "POST", path: `${pathOf(id)}/comments`, body: JSON.stringify({ text }), signal });
  }

  async wait(id: string, signal?: AbortSignal, seen?: (request: GateRequest) => void): Promise<GateRequest> {
    for (let poll = shortestPollMs, heard = 0; ; poll = Math.min(2 * poll, longestPollMs)) {
      const started = performance.now();
      const path = `${pathOf(id)}?wait=${poll}ms${this.#onQuestion ? "&questions=true" : ""}`;
      const request = await this.#request({ method: "GET", path, timeoutMs: poll + attemptMs, signal });
      if (request.status !== "pending") return request;
      seen?.(request);
      if (this.#onQuestion) {
        await this.#answer(request, heard, signal);
        heard = request.comments.length;
      }
      // A replica that is shutting down answers at once.
      await sleep(shortestPollMs / 2 - (performance.now() - started), signal);
    }
  }

  /** Answers the questions after the first `heard` comments. It never throws, since the call can still be approved. */
  async #answer(request: GateRequest, heard: number, signal?: AbortSignal): Promise<void> {
    try {
      const answers: (string | undefined)[] = [];
      for (const comment of request.comments.slice(heard)) {
        if (comment.question === "new" || comment.question === "read")
          answers.push(await this.#onQuestion?.(comment, request));
      }
      const text = answers.join("\n\n").trim();
      if (text) await this.reply(request.id, text, signal);
    } catch (error) {
      process.emitWarning(`A question about ${request.id} was not answered: ${messageOf(error)}`, "GatepostWarning");
    }
  }

  async *list(status?: Status, runId?: string, signal?: AbortSignal): AsyncGenerator<GateRequest> {
    const query = new URLSearchParams({ limit: "100", ...(status && { status }), ...(runId && { run_id: runId }) });
    for (;;) {
      const { answer } = await this.#transport.send<{ requests: GateRequest[]; next_cursor: string | null }>({
        method: "GET",
        path: `/v1/requests?${query.toString()}`,
        signal,
        isWhole: ({ requests }) => Array.isArray(requests) && requests.every(isRequest),
      });
      yield* answer.requests;
      if (!answer.next_cursor) return;
      query.set("cursor", answer.next_cursor);
    }
  }

  /** Takes an approved request for one execution, or renews that execution's lease. */
  async claim(id: string, claimant: string, signal?: AbortSignal, timeoutMs?: number): Promise<Claim> {
    const { answer, sentAt } = await this.#transport.send<ClaimAnswer>({
      method: "POST",
      path: `${pathOf(id)}/claim`,
      body: JSON.stringify({ claimant }),
      timeoutMs,
      signal,
      isWhole: isClaim,
    });
    return claimSince(sentAt, answer);
  }

  /** Records how an execution ended. An output that cannot be kept is replaced by a note that says why. */
  async report(id: string, claimant: string, ok: boolean, output: unknown, signal: AbortSignal): Promise<void> {
    const send = (encoded: string): Promise<GateRequest> => {
      const body = `{"claimant":${JSON.stringify(claimant)},"ok":${ok},"output":${encoded}}`;
      return this.#request({ method: "POST", path: `${pathOf(id)}/result`, body, signal });
    };
    try {
      await send(encodeOutput(output));
    } catch (error) {
      if (!(error instanceof ApiError) || ![400, 413].includes(error.httpStatus)) throw error;
      await send(omitted(error.detail));
    }
  }

  abandon(id: string, claimant: string, signal: AbortSignal): Promise<GateRequest> {
    return this.#request({ method: "POST", path: `${pathOf(id)}/abandon`, body: JSON.stringify({ claimant }), signal });
  }

  async #request(message: Omit<Message, "isWhole">): Promise<GateRequest> {
    return (await this.#transport.send<GateRequest>({ ...message, isWhole: isRequest })).answer;
  }
}

function pathOf(id: string): string {
  return `/v1/requests/${encodeURIComponent(id)}`;
}

function isRequest(answer: unknown): boolean {
  return isRecord(answer) && typeof answer.id === "string" && typeof answer.status === "string";
}

function isClaim(answer: unknown): boolean {
  return (
    isRecord(answer) && isRecord(answer.args) && Boolean(answer.idempotency_key) && Number(answer.lease_seconds) > 0
  );
}

/** Counts the lease from when it was asked for, less a hundredth for drift, so that it ends here first. */
function claimSince(sentAt: number, answer: ClaimAnswer): Claim {
  const leaseMs = answer.lease_seconds * 1000;
  return { args: answer.args, idempotencyKey: answer.idempotency_key, leaseMs, deadline: sentAt + 0.99 * leaseMs };
}

function encodeCall(call: Record<string, unknown>): string {
  if (!isRecord(call.args)) throw new GatepostError("gatepost: the arguments must be a plain object");
  try {
    // Nobody should be asked to approve what would not reach the function as it is.
    stringify(call.args, "args", true);
    return stringify(call, "call");
  } catch (error) {
    throw new GatepostError(`gatepost: ${messageOf(error)}`);
  }
}

function encodeOutput(output: unknown): string {
  try {
    const encoded = stringify(output, "output");
    return Buffer.byteLength(encoded) > maxOutputBytes ? omitted("The output is larger than 1 MiB.") : encoded;
  } catch {
    return omitted("The output does not encode as JSON.");
  }
}

function omitted(why: string): string {
  return JSON.stringify({ gatepost_omitted: why });
}
