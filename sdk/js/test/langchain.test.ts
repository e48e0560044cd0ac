import assert from "node:assert/strict";
import { test } from "node:test";

import { AIMessage, ToolMessage, type BaseMessage, type ToolCall } from "@langchain/core/messages";
import { Command, isInterrupted, MemorySaver } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createDeepAgent } from "deepagents";
import { withGatepost } from "gatepost/deepagents";
import { gatepostMiddleware, type MiddlewareOptions } from "gatepost/langchain";
import { gateTools, resumeWhenDecided } from "gatepost/langgraph";
import { createAgent, tool } from "langchain";
import { z } from "zod";

import { ScriptedChat } from "./agents/scripted-chat.js";
import { FakeService } from "./fake-service.js";

const prompt = { messages: "Refund it." };
const thread = (id: string) => ({ configurable: { thread_id: id } });
const refundOf = (amount: number, id = "call-0"): ToolCall => ({ name: "refund", args: { amount }, id });

function shop(turns: ToolCall[][], options: MiddlewareOptions = {}) {
  const service = new FakeService();
  const ledger: unknown[] = [];
  const run = ({ amount }: { amount: number }): string => {
    if (amount < 0) throw new Error("The bank said no.");
    ledger.push(amount);
    return "Refunded.";
  };
  const refund = tool(run, { name: "refund", schema: z.object({ amount: z.number() }) });
  const agent = createAgent({
    model: ScriptedChat.calling(...turns),
    tools: [refund],
    middleware: [gatepostMiddleware({ client: service.client, ...options })],
    checkpointer: new MemorySaver(),
  });
  if (options.pause) service.onAsk = () => {};
  return { service, ledger, refund, agent };
}

test("a call id that repeats in another turn or thread is another call", async () => {
  const { agent, ledger } = shop([[refundOf(80)], [refundOf(80)]]);
  await agent.invoke(prompt, thread("a"));
  await agent.invoke(prompt, thread("é".repeat(100)));
  assert.deepEqual(ledger, [80, 80, 80, 80]);
});

test("a tool's error is reported, and the model hears it with the edit", async () => {
  const { agent, service } = shop([[refundOf(80)]]);
  service.onAsk = (id) => service.edit(id, '{"amount":-1}');
  const { messages } = await agent.invoke(prompt, thread("a"));
  assert.match(messages.at(-1)?.text ?? "", /edited.*-1.*The bank said no/s);
  assert.equal(service.requests[0]?.status, "failed");
});

test("an edit that the framework would round does not run", async () => {
  const { agent, service, ledger } = shop([[refundOf(80)]]);
  service.onAsk = (id) => service.edit(id, '{"amount":9007199254740993}');
  const { messages } = await agent.invoke(prompt, thread("a"));
  assert.match(messages.at(-1)?.text ?? "", /would round/);
  assert.deepEqual([ledger, service.requests[0]?.status], [[], "failed"]);
});

test("an excepted tool bypasses the service", async () => {
  const { agent, service, ledger } = shop([[refundOf(80)]], { except: ["refund"] });
  await agent.invoke(prompt, thread("a"));
  assert.deepEqual([ledger, service.heard], [[80], []]);
});

test("nobody is asked about a tool that does not exist", async () => {
  const { agent, service } = shop([[{ name: "credit", args: {}, id: "call-0" }]]);
  const { messages } = await agent.invoke(prompt, thread("a"));
  assert.match(messages.at(-1)?.text ?? "", /no tool named credit/);
  assert.deepEqual(service.heard, []);
});

test("resuming a thread approves nothing", async () => {
  const { agent, service, ledger } = shop([[refundOf(80)]], { pause: true });
  await agent.invoke(prompt, thread("a"));
  const result = await agent.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), thread("a"));
  assert.deepEqual([isInterrupted(result), ledger, service.requests.length], [true, [], 1]);
});

test("two resumptions at once run once, and both models hear the result", async () => {
  const { agent, service, ledger } = shop([[refundOf(80)]], { pause: true });
  await agent.invoke(prompt, thread("a"));
  service.edit("req_1", '{"amount":45}');
  const results = await Promise.all([1, 2].map(() => agent.invoke(new Command({ resume: true }), thread("a"))));
  for (const { messages } of results) assert.match(messages.at(-1)?.text ?? "", /45.*Refunded/s);
  assert.deepEqual(ledger, [45]);
  const saved = await agent.graph.getState(thread("a"));
  assert.match((saved.values as { messages: BaseMessage[] }).messages.at(-2)?.text ?? "", /45.*Refunded/s);
});

test("the worker resumes parallel calls one by one, once each", async () => {
  const { agent, service, ledger } = shop([[refundOf(1, "a"), refundOf(2, "b")]], { pause: true });
  await agent.invoke(prompt, thread("a"));
  const stop = new AbortController();
  const told: unknown[] = [];
  const working = resumeWhenDecided(agent, {
    client: service.client,
    signal: stop.signal,
    intervalMs: 1,
    onResumed: (_thread, result) => told.push(isInterrupted(result) ? "paused" : result.messages.at(-1)?.text),
  });
  const settled = async (resumptions: number): Promise<void> => {
    await service.until(() => told.length >= resumptions);
    const lists = service.to("list").length;
    await service.until(() => service.to("list").length > lists + 6);
  };
  service.decide("req_2", "approved");
  await settled(1);
  service.decide("req_1", "rejected", { type: "reject", message: "Too late." });
  await settled(2);
  stop.abort();
  await working;
  assert.deepEqual([ledger.length, told.length, told[0]], [1, 2, "paused"]);
  assert.match(String(told[1]), /Too late/);
});

test("a ToolNode transforms an edit once, and replays a Command's update", async () => {
  const service = new FakeService();
  service.onAsk = (id) => service.edit(id, '{"amount":45}');
  const save = tool(
    ({ amount }) =>
      new Command({
        update: { cents: amount, messages: [new ToolMessage({ content: "Saved.", tool_call_id: "call-0" })] },
      }),
    { name: "refund", schema: z.object({ amount: z.number().transform((amount) => amount * 100) }) },
  );
  const node = new ToolNode(gateTools([save], { client: service.client }));
  const state = { messages: [new AIMessage({ id: "turn-1", content: "", tool_calls: [refundOf(80)] })] };
  for (const attempt of ["first", "replayed"]) {
    const [{ update }] = (await node.invoke(state, thread("a"))) as [
      { update: { cents: number; messages: BaseMessage[] } },
    ];
    assert.equal(update.cents, 4500, attempt);
    assert.match(update.messages[0]?.text ?? "", /45.*Saved/s);
  }
  assert.deepEqual(
    service.to("ask").map(({ key }) => key),
    ["a:turn-1:call-0", "a:turn-1:call-0"],
  );
});

test("a gated tool can be called with bare arguments", async () => {
  const { refund, service } = shop([]);
  const [gated] = gateTools([refund], { client: service.client });
  assert.equal(await gated?.invoke({ amount: 80 }), "Refunded.");
  assert.equal(service.requests[0]?.status, "succeeded");
});

test("a deep agent's subagent pauses on a built-in tool, and the worker resumes it", async () => {
  const { service } = shop([], { pause: true });
  const write = { name: "write_file", args: { file_path: "/note.txt", content: "Hello" }, id: "call-0" };
  const delegate = { name: "task", args: { subagent_type: "scribe", description: "Write it." }, id: "call-0" };
  const model = new ScriptedChat((text, turn) => (turn > 0 ? undefined : [text === "Write it." ? write : delegate]));
  const subagents = [{ name: "scribe", description: "Writes.", systemPrompt: "Write." }];
  const params = { model, subagents, checkpointer: new MemorySaver() };
  const agent = createDeepAgent(withGatepost(params, { client: service.client, pause: true }));
  await agent.invoke(prompt, thread("a"));
  assert.deepEqual(
    service.requests.map((request) => request.tool),
    ["write_file"],
  );

  service.decide("req_1", "approved");
  const stop = new AbortController();
  let files = {};
  const onResumed = (_thread: string, result: unknown): void => {
    ({ files } = result as { files: object });
    stop.abort();
  };
  await resumeWhenDecided(agent, { client: service.client, signal: stop.signal, onResumed });
  assert.deepEqual(Object.keys(files), ["/note.txt"]);
});

test("starting a compiled subagent is gated", async () => {
  const { service, agent: runnable, ledger } = shop([[refundOf(80)]], { except: ["refund"] });
  service.onAsk = (id) => service.decide(id, "rejected");
  const model = ScriptedChat.calling([
    { name: "task", args: { subagent_type: "clerk", description: "Refund it." }, id: "call-0" },
  ]);
  const subagents = [{ name: "clerk", description: "Refunds.", runnable }];
  await createDeepAgent(withGatepost({ model, subagents }, { client: service.client })).invoke(prompt);
  assert.deepEqual([service.requests[0]?.tool, ledger], ["task", []]);
});

test("a gated tool that another tool invokes gets its own arguments, not the outer call's", async () => {
  const { service, ledger, refund } = shop([]);
  const [gated] = gateTools([refund], { client: service.client });
  const refundHalf = tool(
    async ({ amount }, config) => {
      await gated?.invoke({ amount: amount / 2 }, config);
      await gated?.invoke({ amount: amount / 4 });
    },
    { name: "refund", schema: z.object({ amount: z.number() }) },
  );
  await refundHalf.invoke({ type: "tool_call", name: "refund", args: { amount: 80 }, id: "call-0" }, thread("a"));
  assert.deepEqual([ledger, service.requests[0]?.args], [[40, 20], { amount: 40 }]);
});
