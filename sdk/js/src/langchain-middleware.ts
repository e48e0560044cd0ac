import { ToolMessage, type ToolCall } from "@langchain/core/messages";
import { createMiddleware, type AgentMiddleware } from "langchain";

import { gateGraphCall, type GraphOptions } from "./langchain-call.js";

/** The options of the middleware. */
export interface MiddlewareOptions extends GraphOptions {
  /** Tools that bypass Gatepost, its policy and its record. */
  except?: string[];
}

/** Gates every call but those of `options.except` and those that `passes` picks. */
export function gatingMiddleware(options: MiddlewareOptions, passes?: (call: ToolCall) => boolean): AgentMiddleware {
  return createMiddleware({
    name: "GatepostMiddleware",
    wrapToolCall: (request, handler) => {
      const { toolCall, tool, state, runtime } = request;
      if (options.except?.includes(toolCall.name) || passes?.(toolCall)) return handler(request);
      // Nobody should be asked about a call that cannot run.
      if (!tool) {
        const { name, id = "" } = toolCall;
        return new ToolMessage({ content: `There is no tool named ${name}.`, status: "error", name, tool_call_id: id });
      }
      return gateGraphCall(options, { toolCall, tool, state, config: runtime }, async (args) =>
        handler({ ...request, toolCall: { ...toolCall, args } }),
      );
    },
  });
}
