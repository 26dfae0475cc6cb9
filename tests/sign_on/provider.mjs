// A real OpenID provider on loopback. The test changes world.json, which is read at each request.
import { generateKeyPairSync, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const world = () => JSON.parse(readFileSync("world.json"));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const now = Date.now;
let secondsBehind = 0;
Date.now = () => now() - secondsBehind * 1000;

const configuration = {
  clients: [world().client],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["a key for the provider's cookies"] },
  pkce: { required: () => true },
  ttl: { IdToken: 60 },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups", "realm"] },
  features: { devInteractions: { enabled: false } }, // Its pages load fonts from the internet.
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...world().people[sub] }) }),
};

async function interact(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, provider.issuer).searchParams.get("who");
  if (accountId === null) {
    response.setHeader("Content-Type", "text/html");
    return response.end("<form><label>Who <input name=who></label><button>Go</button></form>");
  }
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

// Signs each ID token again, with the world's `audience` if it has one.
async function readdress(ctx, next) {
  await next();
  if (!ctx.body?.id_token) return;
  const [header, payload] = ctx.body.id_token.split(".");
  const claims = JSON.parse(Buffer.from(payload, "base64url"));
  claims.aud = world().audience ?? claims.aud;
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  ctx.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://localhost:${server.address().port}`;
  const provider = new Provider(issuer, configuration);
  provider.use(readdress);
  server.on("request", (request, response) => {
    const { otherIssuerAt, behind = 0 } = world();
    secondsBehind = behind;
    provider.issuer = request.url === otherIssuerAt ? `${issuer}/other` : issuer;
    if (request.url.startsWith("/interaction/")) return interact(provider, request, response);
    return provider.callback()(request, response);
  });
  console.log(`Issuer ${issuer}`);
});
