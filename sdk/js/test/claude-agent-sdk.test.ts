import assert from "node:assert/strict";
import { test } from "node:test";

import type { HookEvent, HookInput } from "@anthropic-ai/claude-agent-sdk";
import { gatepostHooks } from "gatepost/claude-agent-sdk";

import { FakeService } from "./fake-service.js";

/** Plays the hooks around one shell command, and returns what the service was told of its end. */
async function reportOf(ending: HookEvent, details: object): Promise<unknown> {
  const service = new FakeService();
  const hooks = gatepostHooks({ client: service.client });
  const use = { session_id: "s1", tool_use_id: "t1", tool_name: "Bash", tool_input: { command: "cat .env" } };
  for (const name of ["PreToolUse", ending] as const) {
    const input = { ...use, ...details, hook_event_name: name } as HookInput;
    await hooks[name]?.[0]?.hooks[0]?.(input, "t1", { signal: new AbortController().signal });
  }
  const { ok, output } = JSON.parse(service.to("result")[0]?.body ?? "{}") as Record<string, unknown>;
  return { ok, output };
}

test("what a tool returned stays on this machine", async () => {
  assert.deepEqual(await reportOf("PostToolUse", { tool_response: { stdout: "hunter2" } }), { ok: true, output: null });
});

test("of a failure, only the exit code is reported", async () => {
  const errors = { "Exit code 3\nhunter2": "Exit code 3", hunter2: "The tool failed." };
  for (const [error, reported] of Object.entries(errors)) {
    assert.deepEqual(await reportOf("PostToolUseFailure", { error }), { ok: false, output: { error: reported } });
  }
});

test("a matcher that covers Bash covers Monitor", () => {
  const widened = { Bash: "Bash|Monitor", "Ba.*|Edit": "Ba.*|Edit|Monitor", Edit: "Edit", "*": "*" };
  for (const [matcher, wanted] of Object.entries(widened)) {
    const hooks = gatepostHooks({ client: new FakeService().client, matcher });
    for (const name of ["PreToolUse", "PostToolUse", "PostToolUseFailure"] as const) {
      assert.equal(hooks[name]?.[0]?.matcher, wanted);
    }
  }
});

test("Monitor's command is a call of Bash", async () => {
  const inputs = { Bash: { command: "tail -f log" }, Monitor: { ws: { url: "wss://feed.example.com" } } };
  for (const [wanted, input] of Object.entries(inputs)) {
    const service = new FakeService();
    const hooks = gatepostHooks({ client: service.client });
    const use = { session_id: "s1", tool_use_id: "t1", tool_name: "Monitor", tool_input: input };
    for (const name of ["PreToolUse", "PostToolUse"] as const) {
      const event = { ...use, hook_event_name: name } as HookInput;
      await hooks[name]?.[0]?.hooks[0]?.(event, "t1", { signal: new AbortController().signal });
    }
    assert.equal((JSON.parse(service.to("ask")[0]?.body ?? "{}") as Record<string, unknown>).tool, wanted);
  }
});
