// node with_token.mjs PORT TOKEN: a proxy that adds the token, for a client that cannot send one.
import { createServer, request } from "node:http";

const [port, token] = process.argv.slice(2);
const proxy = createServer((asked, answer) => {
  const headers = { ...asked.headers, authorization: `Bearer ${token}` };
  const onward = request({ host: "127.0.0.1", port, path: asked.url, method: asked.method, headers });
  onward.on("response", (got) => got.pipe(answer.writeHead(got.statusCode, got.headers)));
  asked.pipe(onward);
});
proxy.listen(0, "127.0.0.1", () => console.log(`port ${proxy.address().port}.`));
