import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";

import type { Api, Claim } from "./api.js";
import { ApiError, GatepostError, isUnknownOutcome, messageOf, StatusError, UnknownOutcomeError } from "./errors.js";
import { isExact, isRecord } from "./json.js";
import { Lease } from "./lease.js";
import { within } from "./time.js";
import type { Args, Call, Execution, GateRequest } from "./types.js";

// How long these steps may outlast the caller's signal.
const withdrawMs = 3_000;
const reportMs = 60_000;

const current = new AsyncLocalStorage<Execution>();

/** Inside a gated function or tool, returns its signal and idempotency key. */
export function currentExecution(): Execution | undefined {
  return current.getStore();
}

/** One call, from its ask to its report. */
export class GatedCall {
  /** The latest that was seen. */
  request!: GateRequest;
  #claimant = randomUUID();
  #told = "";

  constructor(
    private readonly api: Api,
    private readonly call: Call,
  ) {}

  /** Asks, waits if it may, and claims. Without a claim, `request` says why not. */
  async obtain(args: object, mayWait: boolean): Promise<Claim | undefined> {
    const { request, claim } = await this.api.ask(this.call, args, this.#claimant);
    this.request = request;
    try {
      return claim ?? (await this.#pursue(mayWait));
    } catch (error) {
      // This spares people a decision that nobody could ever use. Failing that, it expires.
      if (!this.call.key)
        await within(withdrawMs, undefined, (signal) => this.api.cancel(request.id, signal)).catch(() => {});
      throw error;
    }
  }

  async #pursue(mayWait: boolean): Promise<Claim | undefined> {
    const { signal } = this.call;
    for (;;) {
      const { id, status } = this.#see(this.request);
      if (status === "pending" && mayWait) {
        this.request = await this.api.wait(id, signal, (request) => this.#see(request));
        continue;
      }
      if (status !== "approved") return undefined;
      try {
        return await this.api.claim(id, this.#claimant, signal);
      } catch (error) {
        if (!(error instanceof ApiError && error.httpStatus === 409)) throw error;
        this.#claimant = randomUUID(); // the old one may have held a lease that it never heard of
        this.request = await this.api.get(id, signal);
      }
    }
  }

  #see(request: GateRequest): GateRequest {
    const { status, revision, permalink, delivery_error, comments } = request;
    const news = JSON.stringify([status, revision, permalink, delivery_error, comments]);
    if (news !== this.#told) this.call.onChange?.({ ...request });
    this.#told = news;
    return request;
  }

  /** Calls the function under a live lease, and reports how it ended. */
  async run<R>(claim: Claim, fn: (args: Args, execution: Execution) => R): Promise<Awaited<R>> {
    const lease = new Lease(this.api, this.request.id, this.#claimant, claim, this.call.signal);
    try {
      const value = await this.#attempt(claim, lease, fn);
      await this.#report(true, value);
      return value;
    } catch (error) {
      await (isUnknownOutcome(error) ? this.#abandon() : this.#report(false, { error: messageOf(error) }));
      throw error;
    } finally {
      lease.release();
    }
  }

  async #attempt<R>(claim: Claim, lease: Lease, fn: (args: Args, execution: Execution) => R): Promise<Awaited<R>> {
    const didNotRun = `gatepost: ${this.call.tool} did not run, because`;
    this.#see(this.request);
    if (lease.lost) throw new GatepostError(`${didNotRun} the lease on the call was lost`);
    if (!isExact(claim.args))
      throw new GatepostError(`${didNotRun} JavaScript would round a number in the approved arguments`);
    lease.signal.throwIfAborted();

    const execution = { signal: lease.signal, idempotencyKey: claim.idempotencyKey };
    try {
      return await current.run(execution, fn, claim.args, execution);
    } catch (error) {
      if (!lease.lost || isUnknownOutcome(error)) throw error;
      // We interrupted it, so its error does not say that nothing happened.
      throw new UnknownOutcomeError("the lease on the call was lost", { cause: error });
    }
  }

  /** Never throws, since an error would invite a second call. */
  async #report(ok: boolean, output: unknown): Promise<void> {
    const { id } = this.request;
    try {
      await within(reportMs, undefined, (signal) => this.api.report(id, this.#claimant, ok, output, signal));
    } catch (error) {
      process.emitWarning(
        `Gatepost did not take the result of ${id}, so a person settles it: ${messageOf(error)}`,
        "GatepostWarning",
      );
      await this.#abandon();
    }
  }

  /** Has a person asked now. Failing that, one is asked when the lease ends. */
  async #abandon(): Promise<void> {
    const { id } = this.request;
    await within(withdrawMs, undefined, (signal) => this.api.abandon(id, this.#claimant, signal)).catch(() => {});
  }

  /** The output of a request that was not ours to run, or else the reason why there is none. */
  stored(): unknown {
    const { status, result } = this.request;
    const kept =
      result && !result.settled_by && isExact(result) && !(isRecord(result.output) && result.output.gatepost_omitted);
    if (status !== "succeeded" || !kept) throw new StatusError(this.request);
    return result.output;
  }
}
