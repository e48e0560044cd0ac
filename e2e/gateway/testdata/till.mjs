// A server and a client on version 2 of the official TypeScript SDK.
//
// Usage: node till.mjs PACKAGE_JSON server FOLDER
//        node till.mjs PACKAGE_JSON (modern | older) (URL | COMMAND...)
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";

const [packages, role, target, ...args] = process.argv.slice(2);
const require = createRequire(packages);

// serve speaks only the modern revision. Its refund asks before it writes in FOLDER/ledger.
function serve() {
  const { McpServer, fromJsonSchema, inputRequired } = require("@modelcontextprotocol/server");
  const inputSchema = fromJsonSchema({ type: "object", properties: { order: { type: "string" } } });
  const refund = ({ order }, context) => {
    if (context.mcpReq.inputResponses?.sure?.action !== "accept") {
      const sure = inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
      return inputRequired({ inputRequests: { sure } });
    }
    appendFileSync(`${target}/ledger`, `${order}\n`);
    return { content: [{ type: "text", text: "Refunded." }] };
  };
  const start = () => {
    const server = new McpServer({ name: "shop", version: "1" });
    server.registerTool("refund", { inputSchema }, refund);
    return server;
  };
  require("@modelcontextprotocol/server/stdio").serveStdio(start, { legacy: "reject" });
}

async function call() {
  const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  const mode = role === "modern" ? { pin: "2026-07-28" } : "legacy";
  const client = new Client({ name: "agent", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  await client.connect(
    target.startsWith("http://")
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${process.env.GATEPOST_API_KEY}` } } })
      : new StdioClientTransport({ command: target, args, env: process.env }),
  );
  try {
    await client.listTools();
    process.stdout.write(JSON.stringify(await client.callTool({ name: "refund", arguments: { order: "A-1" } })));
  } finally {
    await client.close();
  }
}

await (role === "server" ? serve() : call());
