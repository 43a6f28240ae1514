// An MCP service over streamable HTTP, on the protocol's own SDK. It prints its port, and then a
// line for each thing that a tool does. Its one argument is a file that holds the key it accepts.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

/** @type {Map<string, StreamableHTTPServerTransport>} */
const sessions = new Map();

/** @param {string} text */
function answer(text, isError = false) {
  console.log(text);
  return { content: [{ type: "text", text }], isError };
}

async function openSession() {
  const server = new McpServer({ name: "service", version: "1" });
  server.registerTool("ping", {}, () => answer("pong"));
  server.registerTool("ping.twice", {}, () => answer("pong pong"));
  server.registerTool("refuse", {}, () => answer("not for you", true));
  server.registerTool("forget", {}, () => {
    sessions.clear();
    return answer("forgotten");
  });
  server.registerTool("hang", {}, ({ signal }) => {
    console.log("hanging");
    return new Promise((resolve) => signal.addEventListener("abort", () => resolve(answer("cancelled"))));
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const listener = createServer(async (request, response) => {
  if (request.headers.authorization !== `Bearer ${readFileSync(process.argv[2], "utf8")}`) {
    return void response.writeHead(401).end();
  }
  const id = request.headers["mcp-session-id"];
  const transport = id === undefined ? await openSession() : sessions.get(id);
  await (transport?.handleRequest(request, response) ?? response.writeHead(404).end());
});
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
