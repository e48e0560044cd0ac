/** Settings of a client. One that is missing or empty is read from the environment. */
export interface Options {
  /** The service's address: by default `GATEPOST_URL`, or else `http://127.0.0.1:8080`. */
  url?: string;
  /** The agent's secret: by default `GATEPOST_API_KEY`. */
  apiKey?: string;
  /** Stands in for a call's `requester`: by default `GATEPOST_REQUESTER`. */
  requester?: string;
  /** Replaces the global `fetch`. It must honour `signal` and `redirect`. */
  fetch?: typeof fetch;
  /**
   * Hears each question that an approver asks under a card while this client waits. Text that it
   * returns is posted there as the answer. Without it, the approver is told to expect none.
   */
  onQuestion?: (question: Comment, request: GateRequest) => string | undefined | Promise<string | undefined>;
}

/** A tool's arguments: JSON, with a BigInt for each integer beyond 2^53. */
export type Args = Record<string, unknown>;

/** Describes a tool call to the policy and to its approvers. */
export interface Call {
  /** The name that rules match. */
  tool: string;
  /**
   * Identifies the call across retries and restarts: the same key finds the same request, so it is
   * approved once and runs once. Without a key, each call is a new request.
   */
  key?: string;
  /** Tells the approvers why the agent wants this. */
  reason?: string;
  /** The Slack user id or email of the person for whom the agent acts. */
  requester?: string;
  /** Groups the requests of one run of the agent. */
  runId?: string;
  /** The server that the tool belongs to, for rules to match. */
  server?: string;
  /** The arguments' JSON Schema. It types the Edit form and checks edits. */
  schema?: object;
  /** Any JSON, for rules to read. */
  context?: unknown;
  /** The tool's MCP annotations, for rules to read. */
  annotations?: object;
  /** Evidence for the approvers, such as a plan or a diff: 1 MiB in all. */
  attachments?: Attachment[];
  /** Ends the wait. A request with a key stays open for a later call, and one without is withdrawn. */
  signal?: AbortSignal;
  /**
   * Hears of the request as first seen, and whenever its status, revision, permalink, delivery error
   * or comments differ: at once for a decision or a question, and otherwise within about 30 seconds.
   */
  onChange?: (request: GateRequest) => void;
}

/** Evidence that the card shows as the caller's word. The tool does not receive it. */
export interface Attachment {
  name: string;
  text: string;
}

/** What a gated function is given beside its arguments. */
export interface Execution {
  /** Aborts with the caller's signal, or when the lease on the call is lost. */
  signal: AbortSignal;
  /** The same in every execution of the request. Pass it to any API that takes one. */
  idempotencyKey: string;
}

/** The answer of a call that does not wait for people. */
export type Attempt<R> = { pending: true; request: GateRequest } | { pending: false; value: R };

/** Where a request stands. */
export type Status =
  | "pending"
  | "approved"
  | "running"
  | "released"
  | "unknown"
  | "succeeded"
  | "failed"
  | "rejected"
  | "responded"
  | "expired"
  | "lapsed"
  | "cancelled";

/** A call on its way through the gate, as the HTTP API gives it. */
export interface GateRequest {
  id: string;
  status: Status;
  tool: string;
  /** What the agent proposed. An edit is in `decision.args`. */
  args: Args;
  run_id: string | null;
  context: unknown;
  /** The rule of the policy that the call met. */
  rule: string;
  /** Starts at 1 and rises with each edit. */
  revision: number;
  decision: Decision | null;
  result: Result | null;
  /** What approvers and the agent wrote under the card, oldest first. */
  comments: Comment[];
  /** Why Gatepost itself cancelled the request or marked it unknown. */
  note: string | null;
  /** The person for whom the agent acts. */
  requester: string | null;
  /** The requester came from Slack, a personal key or an OIDC token, and is not just the agent's word. */
  requester_verified: boolean;
  /** Why Slack will not take the card. Gatepost keeps trying. */
  delivery_error: string | null;
  /** The card's address, once it is posted. */
  permalink: string | null;
  created_at: string;
  expires_at: string | null;
}

/** How a request stopped being pending. */
export interface Decision {
  type: "approve" | "edit" | "reject" | "respond" | "expire" | "cancel" | "settle";
  /** Slack user ids, or `policy`. It is empty if the clock or the agent decided. */
  by: string[];
  at: string;
  /** The reason, or the response. */
  message?: string;
  /** The edited arguments. */
  args?: Args;
}

/** Something written under a request's card. It decides nothing. */
export interface Comment {
  /** A Slack user id, or `agent:NAME`. */
  by: string;
  at: string;
  text: string;
  /** Present if a person wrote this to the agent. */
  question?: "new" | "read" | "answered";
}

/** How a call ended. */
export interface Result {
  ok: boolean;
  output: unknown;
  at: string;
  /** The Slack user who said so, when the execution could not. */
  settled_by?: string;
}
