"""Prints the verdict on each row of test_binding_verdicts.py."""

import json
import sys

import remit

CLASSES = {"expired": remit.Expired, "revoked": remit.Revoked, "not_found": remit.NotFound}
CLASSES |= dict.fromkeys(("denied", "used_up"), remit.Denied)
CLASSES |= dict.fromkeys(("invalid_token", "invalid_input"), remit.Invalid)

for text, kind, *words in json.load(sys.stdin):
    if kind in ("net", "tool"):
        words[1] = json.loads(words[1])
    try:
        getattr(remit.verify(text), f"check_{kind}")(*([words] if kind == "exec" else words))
        print("ok")
    except remit.Error as error:
        assert type(error) is CLASSES[error.cause] and str(error)
        print(error.cause)
