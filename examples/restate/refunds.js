// A Restate service whose refund waits for approval, and holds no process while it waits.
import { createServer } from "node:http2";

import * as restate from "@restatedev/restate-sdk";
import { Gatepost, StatusError } from "gatepost";

const gatepost = new Gatepost();

function payOut({ order, amount }, { idempotencyKey }) {
  console.log(`Refunding ${amount} on ${order}, with the idempotency key ${idempotencyKey}`);
  return { order, refunded: amount };
}

/** One step. Restate may repeat it after a crash, and the key makes that safe. */
async function attempt(call, args) {
  try {
    const outcome = await gatepost.tryRun(call, args, payOut);
    return outcome.pending ? { pending: true } : { answer: outcome.value };
  } catch (error) {
    if (!(error instanceof StatusError)) throw error; // Restate retries the step
    return error.status === "running" ? { pending: true } : { answer: { refused: error.message } };
  }
}

const refunds = restate.service({
  name: "Refunds",
  handlers: {
    async refund(ctx, args) {
      const { id } = ctx.request();
      const call = { tool: "refund", key: `${id}:refund`, runId: id };
      for (let seconds = 1; ; seconds = Math.min(2 * seconds, 60)) {
        const { pending, answer } = await ctx.run("gatepost", () => attempt(call, args));
        if (!pending) return answer;
        await ctx.sleep({ seconds });
      }
    },
  },
});

const endpoint = restate.createEndpointHandler({ services: [refunds] });
createServer(endpoint).listen(process.env.PORT ?? 9080, "127.0.0.1");
