import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { inspect } from "node:util";

import { currentExecution, StatusError, UnknownOutcomeError } from "gatepost";

import { FakeService, mustNotRun, problem } from "./fake-service.js";

const call = { tool: "refund", key: "k" };

test("an allowed call takes two round trips, and its key then gives the stored result", async () => {
  const service = new FakeService();
  const refund = service.client.wrap("refund", () => ({ key: currentExecution()?.idempotencyKey }));
  assert.deepEqual(await refund({}, { key: "k" }), { key: "req_1" });
  assert.deepEqual(
    service.heard.map(({ route }) => route),
    ["ask", "result"],
  );
  assert.deepEqual(await service.client.run(call, {}, mustNotRun), { key: "req_1" });
});

test("attachments go with the ask", async () => {
  const service = new FakeService();
  await service.client.ask({ ...call, attachments: [{ name: "plan", text: "1 to add" }] }, {});
  assert.match(service.to("ask")[0]?.body ?? "", /"attachments":\[\{"name":"plan","text":"1 to add"\}\]/);
});

test("each status that stops a call is a StatusError that prints no argument", async () => {
  for (const status of [
    "rejected",
    "responded",
    "expired",
    "lapsed",
    "cancelled",
    "running",
    "released",
    "unknown",
  ] as const) {
    const service = new FakeService();
    service.onAsk = (id) => service.decide(id, status);
    await assert.rejects(service.client.run(call, { card: "hunter2" }, mustNotRun), (error) => {
      assert.doesNotMatch(inspect(error), /hunter2/);
      return error instanceof StatusError && error.status === status && error.request.id === "req_1";
    });
  }
});

test("an error is reported and thrown, and the key does not run again", async () => {
  const { client } = new FakeService();
  const failure = new Error("The bank said no.");
  await assert.rejects(
    client.run(call, {}, () => Promise.reject(failure)),
    (error) => error === failure,
  );
  await assert.rejects(client.run(call, {}, mustNotRun), { status: "failed", detail: failure.message });
});

test("a function that cannot tell abandons its request", async () => {
  const service = new FakeService();
  const wrapped = new Error("The tool failed.", { cause: new UnknownOutcomeError("the bank timed out") });
  await assert.rejects(
    service.client.run(call, {}, () => Promise.reject(wrapped)),
    wrapped,
  );
  assert.equal(service.requests[0]?.status, "unknown");
  assert.deepEqual(service.to("result"), []);
});

test("giving up withdraws a request, unless it has a key", async () => {
  for (const [key, status] of [
    [undefined, "cancelled"],
    ["k", "pending"],
  ]) {
    const service = new FakeService();
    service.onAsk = () => {};
    const caller = new AbortController();
    const waiting = service.client.run(
      { tool: "refund", key, signal: caller.signal, onChange: () => caller.abort() },
      {},
      mustNotRun,
    );
    await assert.rejects(waiting, { name: "AbortError" });
    assert.equal(service.requests[0]?.status, status);
  }
});

test("a result is reported after the caller has given up", async () => {
  const service = new FakeService();
  const caller = new AbortController();
  const aborted = await service.client.run({ ...call, signal: caller.signal }, {}, (_args, { signal }) => {
    caller.abort();
    return signal.aborted;
  });
  assert.deepEqual([aborted, service.requests[0]?.status], [true, "succeeded"]);
});

test("a report that fails is a warning, and the result is still returned", async () => {
  const service = new FakeService();
  service.intercept = ({ route }) => (route === "result" ? problem(404, "not_found") : undefined);
  const warned = once(process, "warning");
  assert.equal(await service.client.run(call, {}, () => "done"), "done");
  assert.match(String(await warned), /a person settles it/);
});

test("an output that cannot be kept is returned, and stored as a note", async () => {
  const circular: Record<string, unknown> = {};
  circular.self = circular;
  for (const output of [circular, new Map([[1, 2]]), NaN, "x".repeat(1 << 20)]) {
    const { client } = new FakeService();
    assert.equal(await client.run(call, {}, () => output), output);
    await assert.rejects(client.run(call, {}, mustNotRun), { status: "succeeded", detail: /^The output/ });
  }
});

test("heartbeats go on through a proxy's errors, and stop with the function", async () => {
  const service = new FakeService();
  service.leaseSeconds = 3;
  service.intercept = ({ route }) =>
    route === "claim" && service.to("claim").length === 1 ? new Response("", { status: 404 }) : undefined;
  const alive = setInterval(() => {}, 1000); // heartbeats do not keep a process alive
  const lost = await service.client.run(call, {}, async (_args, { signal }) => {
    await service.until(() => signal.aborted || service.to("claim").length === 3);
    return signal.aborted;
  });
  clearInterval(alive);
  assert.equal(lost, false);
  assert.equal(new Set(service.heard.map(({ claimant }) => claimant)).size, 1);
  assert.equal(service.heard.at(-1)?.route, "result");
});

test("a lost lease aborts the signal, and the function's error becomes unknown", async (t) => {
  const alive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(alive));
  for (const fault of [() => problem(409, "wrong_status", "unknown"), () => problem(503, "unavailable")]) {
    const service = new FakeService();
    service.leaseSeconds = 2;
    service.intercept = ({ route }) => (route === "claim" ? fault() : undefined);
    const running = service.client.run(call, {}, async (_args, { signal }) => {
      await once(signal, "abort");
      signal.throwIfAborted();
    });
    await assert.rejects(running, UnknownOutcomeError);
    assert.deepEqual(service.to("result"), []);
  }
});

test("a claim that arrives after its lease has ended runs nothing", async () => {
  const service = new FakeService();
  service.leaseSeconds = 1e-9;
  await assert.rejects(service.client.run(call, {}, mustNotRun), /did not run, because the lease/);
});

test("a spent claimant is replaced", async () => {
  const service = new FakeService();
  service.onAsk = (id) => service.decide(id, "approved");
  service.intercept = () => (service.heard.length === 2 ? problem(409, "lease_lost", "approved") : undefined);
  assert.equal(await service.client.run(call, {}, () => "done"), "done");
  assert.equal(new Set(service.to("claim").map(({ claimant }) => claimant)).size, 2);
});
