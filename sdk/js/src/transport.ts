import { ApiError, GatepostError, UnreachableError } from "./errors.js";
import { isRecord, parse } from "./json.js";
import { sleep, within } from "./time.js";
import type { Options, Status } from "./types.js";

/** When a connection counts as dead, and the message goes again. */
export const attemptMs = 15_000;
/** How long a failure is retried that waiting may never cure. */
const doubtfulMs = 2_000;
const firstBackoffMs = 100;
const maxBackoffMs = 3_000;
const maxRetryAfterMs = 60_000;

/** An HTTP request that is safe to repeat. */
export interface Message {
  method: "GET" | "POST";
  path: string;
  key?: string;
  body?: string;
  /** Bounds one attempt. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Any server can say 200, so an answer must pass this as well. */
  isWhole: (answer: Record<string, unknown>) => boolean;
}

/** An attempt that failed, and whether the failure will go away. */
interface Failure {
  error: unknown;
  outlook: "final" | "doubtful" | "passing";
  retryAfterMs?: number;
}

/** Carries messages to one service, and repeats them through its outages. */
export class Transport {
  readonly #url: string;
  readonly #apiKey: string;
  readonly #fetch: typeof fetch | undefined;
  /** Tells an outage, which is waited out, from a wrong address. */
  #reached = false;

  constructor(options: Options) {
    this.#url = (setting(options.url, "GATEPOST_URL") || "http://127.0.0.1:8080").replace(/\/+$/, "");
    this.#apiKey = setting(options.apiKey, "GATEPOST_API_KEY");
    this.#fetch = options.fetch;
    if (!/^https?:\/\/[^?#@]+$/i.test(this.#url) || !URL.canParse(this.#url)) {
      throw new GatepostError(
        "gatepost: set GATEPOST_URL or the url option to an address like https://gatepost.example.com, with no password or query",
      );
    }
    if (!fitsHeader(this.#apiKey)) {
      throw new GatepostError("gatepost: set GATEPOST_API_KEY or the apiKey option to the agent's secret, on one line");
    }
  }

  /** Repeats a message until it has an answer, and says when the last attempt began. */
  async send<T>(message: Message): Promise<{ answer: T; sentAt: number }> {
    let doubtfulSince: number | undefined;
    for (let backoff = firstBackoffMs; ; backoff = Math.min(2 * backoff, maxBackoffMs)) {
      const sentAt = performance.now();
      const attempt = await this.#attempt(message);
      if ("answer" in attempt) return { answer: attempt.answer as T, sentAt };
      message.signal?.throwIfAborted();
      if (attempt.outlook === "final") throw attempt.error;

      doubtfulSince = attempt.outlook === "passing" && this.#reached ? undefined : (doubtfulSince ?? sentAt);
      if (doubtfulSince !== undefined && performance.now() - doubtfulSince > doubtfulMs) {
        if (this.#reached) throw attempt.error;
        throw new UnreachableError(`gatepost: cannot reach ${this.#url}; start the service, or correct GATEPOST_URL`, {
          cause: attempt.error,
        });
      }
      await sleep(Math.max(attempt.retryAfterMs ?? 0, backoff / 2) + (Math.random() * backoff) / 2, message.signal);
    }
  }

  async #attempt(message: Message): Promise<{ answer: unknown } | Failure> {
    const { method, path, key, body } = message;
    const headers = {
      Authorization: asBytes(`Bearer ${this.#apiKey}`),
      "User-Agent": "gatepost-js",
      ...(body && { "Content-Type": "application/json" }),
      ...(key && { "Idempotency-Key": asBytes(key) }),
    };
    let response: Response, text: string;
    try {
      [response, text] = await within(message.timeoutMs ?? attemptMs, message.signal, async (signal) => {
        // A redirect could carry the key and the arguments to another host.
        const head = await (this.#fetch ?? fetch)(this.#url + path, {
          method,
          headers,
          body,
          signal,
          redirect: "manual",
        });
        return [head, await head.text()] as const;
      });
    } catch (error) {
      return { error, outlook: "passing" };
    }
    const answer = readObject(text);
    if ((response.status !== 200 && response.status !== 201) || !message.isWhole(answer)) {
      return this.#refusal(response, answer);
    }
    this.#reached = true;
    return { answer };
  }

  #refusal({ status, headers }: Response, { code, detail, request_status }: Record<string, unknown>): Failure {
    let error = new ApiError(
      status,
      "",
      `The answer from ${this.#url} is not Gatepost's. Check GATEPOST_URL and any proxy.`,
    );
    if (status >= 300 && status < 400) {
      error = new ApiError(
        status,
        "",
        `${this.#url} redirects, which this client never follows. Set GATEPOST_URL to the final address.`,
      );
    } else if (typeof code === "string" && typeof detail === "string") {
      error = new ApiError(status, code, detail, request_status as Status | undefined);
    }
    const retryAfterMs = Math.min(Number(headers.get("Retry-After")) * 1000 || 0, maxRetryAfterMs);
    this.#reached ||= error.code !== "" || retryAfterMs > 0;

    const passing = status > 501 || status === 429 || status === 408 || error.code === "frozen";
    return { error, retryAfterMs, outlook: passing ? "passing" : status === 500 ? "doubtful" : "final" };
  }
}

/** An option, or else the environment's value. */
export function setting(option: string | undefined, variable: string): string {
  return (option || process.env[variable] || "").trim();
}

/** Reports whether HTTP would carry a value unchanged. */
export function fitsHeader(value: string): boolean {
  return value !== "" && value === value.trim() && !/[\p{Cc}\p{Cs}]/u.test(value);
}

/** fetch sends each character of a header as one byte, and the service reads UTF-8. */
function asBytes(value: string): string {
  return Buffer.from(value).toString("latin1");
}

function readObject(text: string): Record<string, unknown> {
  try {
    const value = parse(text);
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}
