import { Api } from "./api.js";
import { GatepostError } from "./errors.js";
import { GatedCall } from "./execution.js";
import type { Attempt, Call, Execution, GateRequest, Options, Status } from "./types.js";

type Gated<A, R> = (args: A, execution: Execution) => R;

/** Talks to one Gatepost service as one agent. */
export class Gatepost {
  readonly #api: Api;

  /** Checks the options. It does not contact the service. */
  constructor(options: Options = {}) {
    this.#api = new Api(options);
  }

  /**
   * Asks whether a call may run, waits for the decision, runs `fn` at most once and reports how it
   * ended. `fn` receives the approved arguments, which a person may have edited.
   *
   * If `call.key` has already succeeded, the stored result is returned, as JSON, and `fn` does not
   * run. Any other status that keeps `fn` from running is thrown as a `StatusError`.
   */
  async run<A extends object, R>(call: Call, args: A, fn: Gated<A, R>): Promise<Awaited<R>> {
    const gated = new GatedCall(this.#api, call);
    const claim = await gated.obtain(args, true);
    return claim ? await gated.run(claim, fn as Gated<object, R>) : (gated.stored() as Awaited<R>);
  }

  /**
   * Is {@link run} for a caller that suspends: while people decide, it returns the pending request.
   * Call it again later, from any process, with the same key and arguments.
   */
  async tryRun<A extends object, R>(
    call: Call & { key: string },
    args: A,
    fn: Gated<A, R>,
  ): Promise<Attempt<Awaited<R>>> {
    if (!call.key) throw new GatepostError("gatepost: tryRun needs a key, by which a later call finds the request");
    const gated = new GatedCall(this.#api, call);
    const claim = await gated.obtain(args, false);
    if (claim) return { pending: false, value: await gated.run(claim, fn as Gated<object, R>) };
    if (gated.request.status === "pending") return { pending: true, request: gated.request };
    return { pending: false, value: gated.stored() as Awaited<R> };
  }

  /** Returns `fn` behind the gate. Its second parameter adds to the call, as with `{ key, reason }`. */
  wrap<A extends object, R>(
    tool: string | Omit<Call, "key">,
    fn: Gated<A, R>,
  ): (args: A, call?: Omit<Call, "tool">) => Promise<Awaited<R>> {
    const defaults = typeof tool === "string" ? { tool } : tool;
    return (args, call) => this.run({ ...defaults, ...call, tool: defaults.tool }, args, fn);
  }

  /** Makes a request, or finds the one that `call.key` made before. It neither waits nor claims. */
  async ask(call: Call, args: object): Promise<GateRequest> {
    return (await this.#api.ask(call, args)).request;
  }

  /** Returns a request as it stands. */
  get(id: string, options: { signal?: AbortSignal } = {}): Promise<GateRequest> {
    return this.#api.get(id, options.signal);
  }

  /** Returns a request once it is no longer pending. */
  wait(id: string, options: { signal?: AbortSignal } = {}): Promise<GateRequest> {
    return this.#api.wait(id, options.signal);
  }

  /** Writes under a request's card, and so answers its questions. The text is shown literally. */
  reply(id: string, text: string, options: { signal?: AbortSignal } = {}): Promise<GateRequest> {
    return this.#api.reply(id, text, options.signal);
  }

  /** Withdraws a request that has not started to run. */
  cancel(id: string, options: { signal?: AbortSignal } = {}): Promise<GateRequest> {
    return this.#api.cancel(id, options.signal);
  }

  /** Yields this agent's requests, newest first, and fetches pages as it goes. */
  list(options: { status?: Status; runId?: string; signal?: AbortSignal } = {}): AsyncIterable<GateRequest> {
    return this.#api.list(options.status, options.runId, options.signal);
  }
}
