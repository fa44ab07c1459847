// An OpenID Connect provider on loopback, for provider.py: one JSON request a line in, one answer
// a line out. The first line out is its URL.
const crypto = require("node:crypto");
const http = require("node:http");
const readline = require("node:readline");

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";

const keys = new Map();
const faults = new Map();
const edits = new Map();
const hits = {};
const forms = {};
let issuer, Provider, serve, lifetime;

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

/** The client "people", which has no secret unless `settings` gives it one. */
const peopleClient = ({ redirects = [], secret }) => ({
  client_id: "people",
  ...(secret && { client_secret: secret }),
  token_endpoint_auth_method: secret ? "client_secret_post" : "none",
  grant_types: ["authorization_code", "refresh_token", DEVICE_GRANT],
  redirect_uris: [`${issuer}/back`, ...redirects],
});

/** Records what was asked, and makes the changes that `edit` has set for a path's answers. */
async function observe(context, next) {
  await next();
  if (context.oidc?.body) (forms[context.path] ??= []).push(context.oidc.body);
  // Its pages would load a font from another host.
  if (typeof context.body === "string") context.body = context.body.replace(/@import .*?\);/g, "");
  else if (context.status === 200 && edits.has(context.path)) {
    const entries = Object.entries({ ...context.body, ...edits.get(context.path) });
    context.body = Object.fromEntries(entries.filter(([, value]) => value !== null));
  }
}

/**
 * The provider signs with the first key that suits a client. `settings` may have `groups` by user,
 * the ID tokens' `lifetime`, `alwaysRefreshes`, and the `redirects` and `secret` of "people".
 */
function publish(kids, settings = {}) {
  const jwks = { keys: kids.map((kid) => keys.get(kid).jwk) };
  const lifetimes = "AccessToken DeviceCode Grant Interaction RefreshToken Session".split(" ");
  const provider = new Provider(issuer, {
    jwks,
    clients: [
      client("remit", "RS256"),
      client("elliptic", "ES256"),
      client("shared", "HS256"),
      peopleClient(settings),
    ],
    enabledJWA: { idTokenSigningAlgValues: ["RS256", "ES256", "HS256"] },
    claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: false,
    cookies: { keys: ["cookie"] },
    features: { deviceFlow: { enabled: true }, revocation: { enabled: true } },
    clientBasedCORS: (_, origin, { redirectUris }) => redirectUris.includes(`${origin}/`),
    issueRefreshToken: (_, __, { scopes }) =>
      settings.alwaysRefreshes || scopes.has("offline_access"),
    pkce: { required: (_, { clientId }) => clientId === "people" },
    ttl: {
      ...Object.fromEntries(lifetimes.map((name) => [name, 3600])),
      IdToken: () => lifetime,
    },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: `${sub}@a.test`,
        email_verified: sub !== "unverified",
        groups: settings.groups?.[sub],
      }),
    }),
  });
  lifetime = settings.lifetime ?? 3600;
  provider.use(observe);
  serve = provider.callback();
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
  takeForms: (path) => forms[path]?.splice(0) ?? [],
  lifetime: (seconds) => void (lifetime = seconds),
  // A null takes a field out.
  edit: (path, changes) => void edits.set(path, changes),
  // A fault with no status never answers, and one with `times` ends after so many requests.
  fault: (path, fault) => void faults.set(path, fault),
  mend: () => [faults, edits].forEach((map) => map.clear()),
};

const server = http.createServer((request, response) => {
  hits[request.url] = (hits[request.url] ?? 0) + 1;
  const fault = faults.get(request.url);
  if (fault?.times && --fault.times === 0) faults.delete(request.url);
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
