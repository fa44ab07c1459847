// An OpenID Connect provider on loopback, for provider.py: one JSON request a line in, one answer
// a line out. The first line out is its URL.
const crypto = require("node:crypto");
const http = require("node:http");
const readline = require("node:readline");

const keys = new Map();
const faults = new Map();
const hits = {};
let issuer, Provider, serve;

function makeKey(kid, type, options) {
  const { privateKey } = crypto.generateKeyPairSync(type, options);
  keys.set(kid, { privateKey, jwk: { ...privateKey.export({ format: "jwk" }), kid } });
  return crypto.createPublicKey(privateKey).export({ format: "jwk" });
}

const client = (client_id, id_token_signed_response_alg) => ({
  client_id,
  client_secret: "secret",
  redirect_uris: [`${issuer}/back`],
  id_token_signed_response_alg,
});

/** The provider signs with the first key that suits a client. */
function publish(kids) {
  const jwks = { keys: kids.map((kid) => keys.get(kid).jwk) };
  const lifetimes = ["AccessToken", "Grant", "IdToken", "Interaction", "Session"];
  serve = new Provider(issuer, {
    jwks,
    clients: [client("remit", "RS256"), client("elliptic", "ES256"), client("shared", "HS256")],
    enabledJWA: { idTokenSigningAlgValues: ["RS256", "ES256", "HS256"] },
    claims: { openid: ["sub"], email: ["email", "email_verified"] },
    conformIdTokenClaims: false,
    cookies: { keys: ["cookie"] },
    pkce: { required: () => false },
    ttl: Object.fromEntries(lifetimes.map((name) => [name, 3600])),
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@a.test`, email_verified: sub !== "unverified" }),
    }),
  }).callback();
}

/** Signs what the provider would not. */
function sign(kid, input, algorithm) {
  const padding = algorithm.startsWith("PS") ? crypto.constants.RSA_PKCS1_PSS_PADDING : undefined;
  const bits = Number(algorithm.slice(2));
  const key = keys.get(kid).privateKey;
  const options = { key, padding, saltLength: bits / 8, dsaEncoding: "ieee-p1363" };
  return crypto.sign(`sha${bits}`, Buffer.from(input), options).toString("base64url");
}

const steps = {
  makeKey,
  publish,
  sign,
  hits: (path) => hits[path] ?? 0,
  // A fault with no status never answers.
  fault: (path, fault) => void faults.set(path, fault),
  mend: () => faults.clear(),
};

const server = http.createServer((request, response) => {
  hits[request.url] = (hits[request.url] ?? 0) + 1;
  const fault = faults.get(request.url);
  if (request.url.startsWith("/back?")) response.end();
  else if (!fault) serve(request, response);
  else if (fault.status) response.writeHead(fault.status, fault.headers).end(fault.body);
});

server.listen(0, "127.0.0.1", async () => {
  // Its notices would go to standard output.
  console.info = console.warn = () => {};
  Provider = (await import("oidc-provider")).default;
  issuer = `http://127.0.0.1:${server.address().port}`;
  console.log(JSON.stringify(issuer));
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [step, ...values] = JSON.parse(line);
    console.log(JSON.stringify(steps[step](...values) ?? null));
  }
  process.exit();
});
