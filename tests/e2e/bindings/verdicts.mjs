// Prints the verdict on each row of test_binding_verdicts.py.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import remit from "../../../client/node/lib/index.js";

const CLASSES = {
  denied: remit.Denied,
  used_up: remit.Denied,
  expired: remit.Expired,
  revoked: remit.Revoked,
  not_found: remit.NotFound,
  invalid_token: remit.Invalid,
  invalid_input: remit.Invalid,
};

for (const [text, kind, ...words] of await json(process.stdin)) {
  if (kind === "net" || kind === "tool") words[1] = JSON.parse(words[1]);
  const method = `check${kind[0].toUpperCase()}${kind.slice(1)}`;
  try {
    remit.verify(text)[method](...(kind === "exec" ? [words] : words));
    console.log("ok");
  } catch (error) {
    assert.equal(error.constructor, CLASSES[error.cause]);
    console.log(error.cause);
  }
}
