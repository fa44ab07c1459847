// Signing in at an OpenID Connect provider: the authorization code flow, with PKCE.

const ATTEMPT_ITEM = "remit.attempt";
const TIMEOUT_MS = 20_000;
const REFRESH_MARGIN_MS = 60_000;

/**
 * @typedef {{issuer: string, client_id: string, scopes: string[]}} Provider
 * @typedef {{clientId: string, scope: string, tokenEndpoint: string, revocationEndpoint?: string}} Application
 * @typedef {Application & {token: string, refreshToken?: string, refreshAt: number,
 *   expiresAt: number}} Login
 */

/** The provider's own "no", as against an outage. */
export class Refusal extends Error {}

const redirectUri = () => `${location.origin}/`;

const base64url = (/** @type {Uint8Array} */ bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

const randomText = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** Unverified: the service checks the signature. @param {unknown} token */
function claimsOf(token) {
  try {
    const text = atob(String(token).split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return (
      JSON.parse(new TextDecoder().decode(Uint8Array.from(text, (c) => c.charCodeAt(0)))) ?? {}
    );
  } catch {
    return {};
  }
}

/** @param {unknown} error @param {unknown} description */
const refusal = (error, description) =>
  new Refusal(`The provider says ${[error, description].filter(Boolean).join(": ")}`);

/** @param {string} url @param {Record<string, string>} [form] */
async function ask(url, form) {
  const response = await fetch(url, {
    ...(form && { method: "POST", body: new URLSearchParams(form) }),
    credentials: "omit",
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error(`${url} cannot be reached, or does not allow ${location.origin} (CORS).`);
  });
  const body = await response.json().catch(() => null);
  if (body?.error && response.status < 500 && response.status !== 429)
    throw refusal(body.error, body.error_description);
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return body ?? {};
}

/** @param {string} issuer */
async function discover(issuer) {
  const metadata = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (metadata.issuer !== issuer) throw new Error(`${issuer} calls itself ${metadata.issuer}.`);
  if (!metadata.authorization_endpoint) throw new Error(`${issuer} does not sign people in.`);
  const { origin } = new URL(issuer);
  const page = new URL(metadata.authorization_endpoint);
  if (page.protocol !== "https:" && page.origin !== origin)
    throw new Error("The provider's sign-in page is not at an https:// address.");
  // The content security policy allows no other.
  if (new URL(metadata.token_endpoint).origin !== origin)
    throw new Error(`The provider's token endpoint is not on ${origin}.`);
  return metadata;
}

/**
 * Leaves for the provider. It asks for no offline access, which would outlast the tab.
 * @param {Provider} provider
 * @param {boolean} asksAgain even if the provider remembers the person
 */
export async function beginLogin({ issuer, client_id, scopes }, asksAgain) {
  if (!isSecureContext) throw new Error("Signing in with a provider needs https://.");
  const metadata = await discover(issuer);
  const supported = metadata.scopes_supported ?? ["email", "profile"];
  const wanted = ["email", "profile", ...scopes].filter((name) => supported.includes(name));
  const attempt = {
    issuer,
    namesIssuer: metadata.authorization_response_iss_parameter_supported === true,
    state: randomText(),
    nonce: randomText(),
    verifier: randomText(),
    page: location.hash,
    application: {
      clientId: client_id,
      scope: [...new Set(["openid", ...wanted])].join(" "),
      tokenEndpoint: metadata.token_endpoint,
      revocationEndpoint: metadata.revocation_endpoint,
    },
  };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
  const target = new URL(metadata.authorization_endpoint);
  const query = {
    response_type: "code",
    client_id,
    redirect_uri: redirectUri(),
    scope: attempt.application.scope,
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: base64url(new Uint8Array(digest)),
    code_challenge_method: "S256",
    ...(asksAgain && { prompt: "login" }),
  };
  for (const [name, value] of Object.entries(query)) target.searchParams.set(name, value);
  sessionStorage.setItem(ATTEMPT_ITEM, JSON.stringify(attempt));
  location.assign(target);
}

/**
 * Null unless it is for the application. Its life is counted from now, as this clock may be wrong.
 * @param {Application} application
 * @param {string} token
 */
function describeToken({ clientId }, token) {
  const { aud, exp, iat = Date.now() / 1000 } = claimsOf(token);
  const lifetime = (exp - iat) * 1000;
  if (![aud].flat().includes(clientId) || !(lifetime > 0)) return null;
  const expiresAt = Date.now() + lifetime;
  return { token, expiresAt, refreshAt: expiresAt - Math.min(lifetime / 2, REFRESH_MARGIN_MS) };
}

/** Null unless the provider has just sent the browser back. @returns {Promise<Login | null>} */
export async function finishLogin() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return null;
  const attempt = JSON.parse(sessionStorage.getItem(ATTEMPT_ITEM) ?? "null");
  const isOwn = attempt !== null && answer.get("state") === attempt.state;
  history.replaceState(null, "", `/${isOwn ? attempt.page : ""}`);
  if (!isOwn) throw new Error("That sign-in did not start in this tab.");
  sessionStorage.removeItem(ATTEMPT_ITEM);
  // RFC 9207: the code must not go to a provider that did not issue it.
  if (answer.has("iss") ? answer.get("iss") !== attempt.issuer : attempt.namesIssuer)
    throw new Error("The answer came from another provider.");
  if (answer.has("error")) throw refusal(answer.get("error"), answer.get("error_description"));

  const { application } = attempt;
  const tokens = await ask(application.tokenEndpoint, {
    grant_type: "authorization_code",
    code: answer.get("code") ?? "",
    code_verifier: attempt.verifier,
    client_id: application.clientId,
    redirect_uri: redirectUri(),
  });
  const { iss, nonce } = claimsOf(tokens.id_token);
  const proof = describeToken(application, tokens.id_token);
  if (!proof || iss !== attempt.issuer || nonce !== attempt.nonce)
    throw new Error("The provider's ID token is not for this sign-in.");
  return { ...application, ...proof, refreshToken: tokens.refresh_token };
}

/** @param {Login} login @returns {Promise<Partial<Login>>} what has changed */
export async function refreshLogin(login) {
  const tokens = await ask(login.tokenEndpoint, {
    grant_type: "refresh_token",
    refresh_token: login.refreshToken ?? "",
    client_id: login.clientId,
    scope: login.scope,
  });
  const proof = describeToken(login, tokens.id_token ?? tokens.access_token);
  if (!proof) throw new Refusal("The provider gave no new ID token.");
  return { ...proof, refreshToken: tokens.refresh_token ?? login.refreshToken };
}

/** @param {Login} login */
export async function revokeLogin({ revocationEndpoint, refreshToken, clientId }) {
  if (revocationEndpoint && refreshToken)
    await ask(revocationEndpoint, { token: refreshToken, client_id: clientId });
}
