// Prints the median microseconds to verify a Biscuit and a JWT that carry a like grant.

async function median(call) {
  const times = [];
  for (let i = 0; i < 2000; i++) {
    const start = process.hrtime.bigint();
    await call();
    times.push(Number(process.hrtime.bigint() - start) / 1e3);
  }
  return times.sort((a, b) => a - b)[times.length / 2];
}

async function biscuit() {
  const library = await import("@biscuit-auth/biscuit-wasm");
  const { Biscuit, KeyPair, SignatureAlgorithm } = library;
  const keys = new KeyPair(SignatureAlgorithm.Ed25519);
  const publicKey = keys.getPublicKey();
  const text = library.biscuit`
      user("alice"); task("fix-1234"); right("write", "/srv/app"); right("exec", "true");
      check if audience("local");`
    .build(keys.getPrivateKey())
    .appendBlock(library.block`agent("coder"); check if action("exec", $command);`)
    .appendBlock(library.block`check if time($now), $now < 2100-01-01T00:00:00Z;`)
    .toBase64();
  return median(() => {
    const token = Biscuit.fromBase64(text, publicKey);
    const authorizer = library.authorizer`
        audience("local"); time(2026-01-01T00:00:00Z); action("exec", "true");
        allow if action($kind, $target), right($kind, $target);`.buildAuthenticated(token);
    authorizer.authorizeWithLimits({ max_facts: 1000, max_iterations: 100, max_time_micro: 1e6 });
    authorizer.free();
    token.free();
  });
}

async function jwt() {
  const jose = await import("jose");
  const { privateKey, publicKey } = await jose.generateKeyPair("EdDSA");
  const claims = { task: "fix-1234", allow: { write: ["/srv/app"], exec: ["true"] } };
  const text = await new jose.SignJWT(claims)
    .setProtectedHeader({ alg: "EdDSA" })
    .setSubject("alice")
    .setAudience("local")
    .setExpirationTime("1h")
    .sign(privateKey);
  return median(() => jose.jwtVerify(text, publicKey, { audience: "local" }));
}

async function main() {
  console.log(JSON.stringify({ "biscuit-wasm": await biscuit(), "jose, an EdDSA JWT": await jwt() }));
}

main();
