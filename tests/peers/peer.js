// npm's macaroon as a peer; README.md gives the interface.
const { readFileSync } = require("node:fs");
const { importMacaroon, newMacaroon } = require("macaroon");

function verify(token, discharges, rootKey) {
  const seen = [];
  token.verify(Buffer.from(rootKey, "hex"), (caveat) => void seen.push(caveat), discharges);
  return seen;
}

function narrow(token, { caveats, party, form }) {
  // Version 3.0.4 doubles its buffer at each field, so it cannot write a real token in binary.
  if (form !== "json") throw new Error("only the JSON form is written");
  const macaroons = [token];
  caveats.forEach((caveat) => token.addFirstPartyCaveat(caveat));
  if (party) {
    if (party.add) token.addThirdPartyCaveat(party.key, party.id, "party.test");
    const discharge = newMacaroon({ identifier: party.id, rootKey: party.key, version: 2 });
    party.caveats.forEach((caveat) => discharge.addFirstPartyCaveat(caveat));
    discharge.bindToRoot(token.signature);
    macaroons.push(discharge);
  }
  return macaroons.map((macaroon) => macaroon.exportJSON());
}

const request = JSON.parse(readFileSync(0, "utf8"));
const [token, ...discharges] = request.macaroons.map((text) => importMacaroon(text));
const answer = request.root_key
  ? verify(token, discharges, request.root_key)
  : narrow(token, request);
console.log(JSON.stringify(answer));
