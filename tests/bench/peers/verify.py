"""Prints the median microseconds that pymacaroons takes to parse and verify a token."""

import base64
import json
import statistics
import sys
import timeit

from pymacaroons import Macaroon, Verifier

given = json.load(sys.stdin)
key = base64.b64decode(given["key"])


def verify() -> None:
    verifier = Verifier()
    verifier.satisfy_general(lambda caveat: True)
    assert verifier.verify(Macaroon.deserialize(given["token"]), key)


times = timeit.repeat(verify, number=1, repeat=2000)
print(json.dumps({"pymacaroons": statistics.median(times) * 1e6}))
