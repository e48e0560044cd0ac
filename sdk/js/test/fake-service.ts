import { EventEmitter, once } from "node:events";

import { Gatepost, type GateRequest, type Status } from "gatepost";

/** A message that the service received. */
export interface Heard {
  route: string;
  key: string | null;
  body: string;
  claimant?: string;
}

interface Stored {
  request: GateRequest;
  /** The arguments to run and the output stay text, so that numbers keep their digits. */
  approved: string;
  output?: string;
  claimant?: string;
}

/**
 * A service in memory, for the faults and timings that are hard to get from the real one.
 * e2e/js holds the SDK to the real one.
 */
export class FakeService extends EventEmitter {
  readonly heard: Heard[] = [];
  readonly client = new Gatepost({
    url: "http://127.0.0.1:1",
    apiKey: "secret",
    fetch: (url, init) => this.#serve(new URL(url), init),
  });
  leaseSeconds = 30;
  /** Decides each new request. By default the policy allows it. */
  onAsk = (id: string): void => this.decide(id, "approved", { by: ["policy"] });
  /** May answer in the service's place. `proceed` lets the service act first. */
  intercept?: (heard: Heard, proceed: () => Response) => Response | undefined;
  readonly #byKey = new Map<string | null, Stored>();

  get requests(): GateRequest[] {
    return [...this.#byKey.values()].map(({ request }) => request);
  }

  /** The messages to one route, such as "claim". */
  to(route: string): Heard[] {
    return this.heard.filter((heard) => heard.route === route);
  }

  async until(done: () => boolean): Promise<void> {
    while (!done()) await once(this, "heard");
  }

  decide(id: string, status: Status, decision: Partial<GateRequest["decision"]> = {}): void {
    const at = new Date().toISOString();
    Object.assign(this.#find(id).request, { status, decision: { type: "approve", by: ["U0ANA"], at, ...decision } });
  }

  edit(id: string, args: string): void {
    this.#find(id).approved = args;
    this.decide(id, "approved", { type: "edit" });
  }

  #find(id: string | undefined): Stored {
    const stored = [...this.#byKey.values()].find(({ request }) => request.id === id);
    if (!stored) throw new Error(`no request ${id}`);
    return stored;
  }

  async #serve(url: URL, init: RequestInit = {}): Promise<Response> {
    await new Promise(setImmediate);
    init.signal?.throwIfAborted();
    const [id, action] = url.pathname.split("/").slice(3);
    const body = (init.body as string | undefined) ?? "{}";
    const heard: Heard = {
      route: action ?? (id ? "get" : init.method === "POST" ? "ask" : "list"),
      key: new Headers(init.headers).get("Idempotency-Key"),
      body,
      claimant: (JSON.parse(body) as Heard).claimant,
    };
    this.heard.push(heard);
    const proceed = (): Response => this.#answer(heard, id, url.searchParams.get("status"));
    try {
      return this.intercept?.(heard, proceed) ?? proceed();
    } finally {
      this.emit("heard");
    }
  }

  #answer({ route, key, body, claimant }: Heard, id: string | undefined, status: string | null): Response {
    if (route === "list") {
      return Response.json({ requests: this.requests.filter((r) => !status || r.status === status).reverse() });
    }
    const stored = route === "ask" ? (this.#byKey.get(key) ?? this.#create(key, body)) : this.#find(id);
    const { request } = stored;
    const mayClaim = route === "claim" || (route === "ask" && request.decision?.by[0] === "policy");
    if (mayClaim && claimant && request.status === "approved")
      [request.status, stored.claimant] = ["running", claimant];
    const holds = request.status === "running" && claimant === stored.claimant;
    const claim = `{"args":${stored.approved},"idempotency_key":"${request.id}","lease_seconds":${this.leaseSeconds}}`;

    if (route === "claim") return holds ? new Response(claim) : problem(409, "wrong_status", request.status);
    if (route === "abandon" && holds) request.status = "unknown";
    if (route === "cancel") request.status = "cancelled";
    if (route === "result") {
      request.status = (JSON.parse(body) as { ok: boolean }).ok ? "succeeded" : "failed";
      stored.output = body.slice(body.indexOf('"output":') + '"output":'.length, -1);
    }
    const decision = request.decision?.type === "edit" ? { ...request.decision, args: "@args" } : request.decision;
    const result = stored.output ? { ok: request.status === "succeeded", output: "@output" } : null;
    const view = JSON.stringify({
      ...request,
      decision,
      result,
      claim: route === "ask" && holds ? "@claim" : undefined,
    });
    const parts: Record<string, string | undefined> = { args: stored.approved, output: stored.output, claim };
    return new Response(view.replace(/"@(\w+)"/g, (_match, name: string) => parts[name] ?? ""));
  }

  #create(key: string | null, body: string): Stored {
    const { tool, args, run_id } = JSON.parse(body) as GateRequest;
    const id = `req_${this.#byKey.size + 1}`;
    const request = { id, status: "pending", tool, args, run_id, decision: null, created_at: new Date().toISOString() };
    const stored = { request: request as GateRequest, approved: JSON.stringify(args) };
    this.#byKey.set(key, stored);
    this.onAsk(id);
    return stored;
  }
}

/** An error as Gatepost writes it. */
export function problem(status: number, code: string, requestStatus?: Status): Response {
  return Response.json({ code, detail: "Refused.", request_status: requestStatus }, { status });
}

/** The function of a call that must be stopped. */
export function mustNotRun(): never {
  throw new Error("the function ran");
}
