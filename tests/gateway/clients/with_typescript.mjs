// node with_typescript.mjs VERSION URL TOKEN FILE: writes a file, reads it, and prints what it saw.
const [version, url, token, path] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  version === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
const call = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text;

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const held = await call("write_file", { path, content: "Hello" });
const request_id = held.match(/"request_id": "(.+?)"/)[1];
let wrote;
do wrote = await call("check_request", { request_id });
while (wrote.includes("check_request"));
console.log(JSON.stringify({ tools, wrote, read: await call("read_text_file", { path }) }));
await client.close();
