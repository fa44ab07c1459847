#!/usr/bin/python3
"""Narrows a token to reading one directory, with pymacaroons and no code of Remit's.

    narrow.py DIRECTORY <task.token >reviewer.token
"""

import json
import secrets
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pymacaroons import Macaroon

if len(sys.argv) != 2:
    sys.exit(__doc__)
expiry = datetime.now(timezone.utc) + timedelta(minutes=5)
macaroon = Macaroon.deserialize(sys.stdin.read().strip())
for caveat in (
    f"hop {secrets.token_hex(16)}",
    "agent reviewer",
    f"time-before {expiry.isoformat(timespec='seconds')}",
    # An allow is the complete list of what remains. Its paths are real and absolute.
    "allow " + json.dumps({"read": [str(Path(sys.argv[1]).resolve())]}),
):
    macaroon.add_first_party_caveat(caveat)
print(macaroon.serialize())
