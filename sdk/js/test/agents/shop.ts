// What every agent of the refund scenario shares. internal/testkit/doortest describes its variables.
import { appendFileSync } from "node:fs";

import { z } from "zod";

export const runId = "run-1";
export const callId = process.env.CALL_ID ?? "";
export const proposed = { order: "A-1042", amount: 80 };
export const description = "Refunds an order.";
export const schema = z.object({ order: z.string(), amount: z.number() });

/** Its answer leaves out the amount, so that only Gatepost can tell the model of an edit. */
export function refund({ order, amount }: { order: string; amount: number | bigint }): string {
  appendFileSync(process.env.LEDGER ?? "", `${order} ${amount}\n`);
  return "Refunded.";
}
