import type {
  HookCallback,
  HookCallbackMatcher,
  HookEvent,
  HookInput,
  PreToolUseHookInput,
  PreToolUseHookSpecificOutput,
} from "@anthropic-ai/claude-agent-sdk";

import { messageOf, UnknownOutcomeError } from "../errors.js";
import { gateCall, withNote, type GateOptions, type Outcome } from "../tool-call.js";
import type { Args } from "../types.js";

/** About the longest that a timer can run. The rule's own timeout ends the wait. */
const hookTimeoutSeconds = 24 * 24 * 3600;
/** Ends the lease of a call whose process died without a word. */
const longestCallMs = 3_600_000;

type Verdict = Omit<PreToolUseHookSpecificOutput, "hookEventName">;

/** The options of {@link gatepostHooks}. */
export interface HookOptions extends GateOptions {
  /** Which tools are gated, as in any hook, such as `"Bash|Write|Edit"`. By default, all. */
  matcher?: string;
}

/** Returns the `hooks` option of `query`. Hooks also see the tools that are allowed beforehand, which `canUseTool` does not. */
export function gatepostHooks(options: HookOptions = {}): Partial<Record<HookEvent, HookCallbackMatcher[]>> {
  const calls = new Calls(options);
  const matcher = withMonitor(options.matcher);
  const before: HookCallback = async (input, _id, { signal }) => ({
    hookSpecificOutput: { hookEventName: "PreToolUse", ...(await calls.start(input as PreToolUseHookInput, signal)) },
  });
  const after: HookCallback = (input) => calls.hear(input);
  return {
    // Without onFailure, a hook that throws or times out lets the tool run.
    PreToolUse: [{ matcher, hooks: [before], timeout: hookTimeoutSeconds, onFailure: "block" }],
    PostToolUse: [{ matcher, hooks: [after] }],
    PostToolUseFailure: [{ matcher, hooks: [after] }],
    PostToolBatch: [{ hooks: [after] }],
    SessionEnd: [{ hooks: [after] }],
  };
}

/** Under a matcher for `Bash` alone, Claude Code presents `Monitor` as `Bash`, and then ignores an edit. */
function withMonitor(matcher: string | undefined): string | undefined {
  if (!matcher || matcher === "*") return matcher;
  return matcher.includes("Bash") || new RegExp(matcher).test("Bash") ? `${matcher}|Monitor` : matcher;
}

interface Running {
  session: string;
  id: string;
  resolve: () => void;
  reject: (error: Error) => void;
  /** Settles once the result is reported. */
  reported: Promise<Outcome<unknown>>;
}

/** Claude Code runs the tool between two hooks, so each claim is held from one to the other. */
class Calls {
  readonly #running = new Set<Running>();

  constructor(private readonly options: HookOptions) {}

  /** Resolves when the call is claimed or refused. */
  start(input: PreToolUseHookInput, hookSignal: AbortSignal): Promise<Verdict> {
    const { session_id: session, tool_use_id: id } = input;
    // Monitor can run a shell command, which must meet the rules on Bash.
    const tool = input.tool_name === "Monitor" && "command" in (input.tool_input as Args) ? "Bash" : input.tool_name;
    let byPolicy = false;
    const onChange: GateOptions["onChange"] = (request) => {
      byPolicy = request.decision?.by[0] === "policy";
      this.options.onChange?.(request);
    };
    return new Promise((answer) => {
      const deny = (reason: string): void => answer({ permissionDecision: "deny", permissionDecisionReason: reason });
      // The hook's signal says nothing about the tool once the hook has answered.
      const waiting = new AbortController();
      const giveUp = (): void => waiting.abort(hookSignal.reason);
      hookSignal.addEventListener("abort", giveUp);
      if (hookSignal.aborted) giveUp();

      const reported: Promise<Outcome<unknown>> = gateCall(
        { ...this.options, onChange },
        {
          tool,
          args: input.tool_input as Args,
          runId: session,
          ids: [id],
          signal: waiting.signal,
          invoke: (args, { edited }) => {
            hookSignal.removeEventListener("abort", giveUp);
            // Only a person's approval takes the place of Claude Code's own permission check.
            answer(byPolicy ? {} : { permissionDecision: "allow", updatedInput: edited ? args : undefined });
            return this.#hold({ session, id, reported });
          },
        },
      );
      reported.then(
        ({ kind, note }) =>
          deny(kind === "stopped" ? note : withNote(note, "gatepost: this call has already run, so do not repeat it.")),
        (error: unknown) => deny(`${input.tool_name} did not run here. ${messageOf(error)}`),
      );
    });
  }

  /** Settles as the tool did. */
  async #hold(call: Omit<Running, "resolve" | "reject">): Promise<void> {
    let running!: Running;
    const ended = new Promise<void>((resolve, reject) => this.#running.add((running = { ...call, resolve, reject })));
    const timer = setTimeout(
      () => running.reject(new UnknownOutcomeError("Claude Code never said how it ended")),
      longestCallMs,
    );
    timer.unref();
    try {
      await ended;
    } finally {
      clearTimeout(timer);
      this.#running.delete(running);
    }
  }

  /** Reports the calls that an event ends, and tells the model of any edit. */
  async hear(input: HookInput): ReturnType<HookCallback> {
    const ended = [...this.#running].filter((call) => call.session === input.session_id && settle(call, input));
    const outcomes = await Promise.all(ended.map((call) => call.reported));
    const hookEventName = input.hook_event_name;
    const additionalContext = outcomes[0]?.note;
    if (!additionalContext || (hookEventName !== "PostToolUse" && hookEventName !== "PostToolUseFailure")) return {};
    return { hookSpecificOutput: { hookEventName, additionalContext } };
  }
}

/**
 * Ends a call if the event is about it, and reports whether it was. What the tool returned stays on
 * this machine, since it would show on the card and may be any file's content.
 */
function settle(call: Running, event: HookInput): boolean {
  if (event.hook_event_name === "PostToolUse" && event.tool_use_id === call.id) {
    call.resolve();
  } else if (event.hook_event_name === "PostToolUseFailure" && event.tool_use_id === call.id) {
    const failure = /^Exit code \d+/.exec(event.error)?.[0] ?? "The tool failed.";
    call.reject(event.is_interrupt ? new UnknownOutcomeError("the tool was interrupted") : new Error(failure));
  } else if (
    event.hook_event_name === "PostToolBatch" &&
    event.tool_calls.some((other) => other.tool_use_id === call.id)
  ) {
    call.reject(new Error("Claude Code did not run the call: its own permissions or another hook refused it."));
  } else if (event.hook_event_name === "SessionEnd") {
    call.reject(new UnknownOutcomeError("the session ended during the call"));
  } else {
    return false;
  }
  return true;
}
