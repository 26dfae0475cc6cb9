// till.py, on the TypeScript SDK.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const script = () => JSON.parse(readFileSync("script.json", "utf8"));
const log = (name, value) => appendFileSync(`${name}.log`, `${JSON.stringify(value)}\n`);

function till() {
  const server = new McpServer({ name: "till", version: "1" });
  for (const { name } of script().tools) {
    server.registerTool(name, { inputSchema: z.looseObject({}) }, async (given) => {
      log(name, given);
      while (given.then === "wait" && !existsSync("go")) await setTimeout(20);
      if (given.then === "throw") throw new Error("The receipt printer is jammed.");
      return script().answers[name];
    });
  }
  server.server.setRequestHandler(ListToolsRequestSchema, () => {
    log("list", {});
    return { tools: script().tools, nextCursor: script().cursor ?? undefined };
  });
  return server;
}

if (process.argv[2] === "http") {
  const listener = createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await till().connect(transport);
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1", () => console.log(`port ${listener.address().port}.`));
} else {
  await till().connect(new StdioServerTransport());
}
