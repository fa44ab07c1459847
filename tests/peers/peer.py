"""pymacaroons as a peer; README.md gives the interface."""

import json
import sys

from pymacaroons import MACAROON_V2, Macaroon, Verifier
from pymacaroons.serializers import JsonSerializer


def verify(token, discharges, root_key):
    seen = []
    verifier = Verifier()
    verifier.satisfy_general(lambda caveat: seen.append(caveat) or True)
    verifier.verify(token, bytes.fromhex(root_key), discharges)
    return seen


def narrow(token, request):
    macaroons = [token]
    for caveat in request["caveats"]:
        token.add_first_party_caveat(caveat)
    if party := request.get("party"):
        if party["add"]:
            token.add_third_party_caveat("party.test", party["key"], party["id"])
        discharge = Macaroon(identifier=party["id"], key=party["key"], version=MACAROON_V2)
        for caveat in party["caveats"]:
            discharge.add_first_party_caveat(caveat)
        macaroons.append(token.prepare_for_request(discharge))
    if request["form"] == "json":
        return [json.loads(macaroon.serialize(JsonSerializer())) for macaroon in macaroons]
    return [macaroon.serialize() for macaroon in macaroons]


def main():
    request = json.load(sys.stdin)
    token, *discharges = map(Macaroon.deserialize, request["macaroons"])
    if "root_key" in request:
        print(json.dumps(verify(token, discharges, request["root_key"])))
    else:
        print(json.dumps(narrow(token, request)))


if __name__ == "__main__":
    main()
