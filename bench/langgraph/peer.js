// The benchmark's LangGraph peer. It takes an order on each line of its input
// and answers with an outcome, as ../internal/load describes them.
//
//   node peer.js DATABASE SYNCHRONOUS REFUND
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setImmediate, setTimeout } from "node:timers/promises";

import { Annotation, Command, START, StateGraph, interrupt } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

const [database, synchronous, refundJSON] = process.argv.slice(2);
const sample = JSON.parse(refundJSON);

const checkpointer = SqliteSaver.fromConnString(database);
checkpointer.db.pragma("journal_mode = WAL");
checkpointer.db.pragma(`synchronous = ${synchronous}`);
checkpointer.db.pragma("wal_autocheckpoint = 4096"); // as Gatepost's, since a checkpoint is when the log is synced

// One node both asks and pays, and the interrupt names the order without
// repeating the arguments: the least that LangGraph can do and store for an approval.
const graph = new StateGraph(Annotation.Root({ refund: Annotation(), receipt: Annotation() }))
  .addNode("pay", ({ refund }, { configurable }) => {
    assert.equal(interrupt(refund.order), "approve");
    configurable.onResume();
    return { receipt: { paid: refund.note === sample.note ? refund.order : "" } };
  })
  .addEdge(START, "pay")
  .compile({ checkpointer });

const nanoseconds = () => Math.round(performance.now() * 1e6);
let serial = 0;

async function ask() {
  const order = `A-${String(++serial).padStart(9, "0")}`;
  const paused = await graph.invoke({ refund: { ...sample, order } }, { configurable: { thread_id: order } });
  assert.equal(paused.__interrupt__[0].value, order);
  return order;
}

/** Returns the nanoseconds from the decision to the tool's start. */
async function cycle(think) {
  const order = await ask();
  await (think > 0 ? setTimeout(think / 1e6) : setImmediate());
  let resumed;
  const decided = nanoseconds();
  const { receipt } = await graph.invoke(new Command({ resume: "approve" }), {
    configurable: { thread_id: order, onResume: () => (resumed = nanoseconds()) },
  });
  assert.equal(receipt.paid, order);
  return resumed - decided;
}

async function obey({ workers, for: length, think, pend }) {
  const start = nanoseconds();
  const latencies = [];
  let left = pend;
  const leaveWaiting = async () => {
    while (left-- > 0) await ask();
  };
  const repeat = async () => {
    do latencies.push(await cycle(think));
    while (nanoseconds() - start < length);
  };
  await Promise.all(Array.from({ length: workers }, pend > 0 ? leaveWaiting : repeat));
  return { elapsed: nanoseconds() - start, latencies };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await obey(JSON.parse(line))));
}
