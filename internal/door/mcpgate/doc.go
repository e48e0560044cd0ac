// Package mcpgate stands between an MCP client and its servers, and lets a
// tools/call through only once it is approved. [Stdio] wraps one server for a
// client that starts it; [Endpoint] serves an agent's configured servers over HTTP.
//
// Messages are relayed with their contents as raw JSON, so whatever the two
// sides know and the gateway does not still gets through. Only their ids change.
// A tools/call is never relayed: it is written afresh from what was approved, so
// that a server cannot read in it anything that the approvers did not.
//
// The gateway speaks the revisions of MCP that open with initialize. Newer
// clients probe with server/discover, are refused, and fall back.
package mcpgate
