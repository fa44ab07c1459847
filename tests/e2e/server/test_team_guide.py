"""The commands of docs/team.md, as they stand there but for the addresses."""

import json
import re
import shlex

from login_support import Laptop, provider, publish, running
from serving_support import Authority, Server
from support import PATIENCE, SOURCE, json_lines
from test_team import bare, receiver

__all__ = ["bare", "provider", "receiver", "running"]


def test_the_guide_leads_from_no_service_to_a_frozen_agent(bare, provider, receiver):
    guide = (SOURCE / "docs/team.md").read_text()
    for old, new in {
        "https://login.example.com": provider.url,
        "https://ci.example.com": provider.url,
        "https://hooks.example.com/remit": receiver.url,
        "remit --user-claim": "people --user-claim",
        "alice@example.com": "alice@a.test",
        "\\\n": "",
    }.items():
        guide = guide.replace(old, new)
    serve, groups, laptop, job, ship, stop = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    bare.write("user/app/developers.json", re.findall(r"```json\n(.*?)```", guide, re.DOTALL)[0])
    publish(provider)

    authority = Authority(bare)
    flags = shlex.split(serve[serve.index("--stale-after") :])
    service = Server(
        bare, *flags, "--db", bare.database, pair=authority.issue(), context=authority.context()
    )
    for block in groups, job:
        bare.run("bash", "-ec", block)

    alice, bob = (
        Laptop(bare, name, REMIT_URL=None, REMIT_CA_FILE=authority.file)
        for name in ("alice", "bob")
    )
    login, enroll, sync = laptop.replace("https://remit.example.com", service.url).splitlines()
    for person in alice, bob:
        person.log_in(*login.split()[2:])
    alice.remit(*enroll.split()[1:])
    command = ("remit", "agent", "--net", "db.prod.example.com", "sh", "-c", "echo in; sleep 999")
    with (
        bare.background(*sync.split("&")[0].split(), env=alice.env),
        bare.background(*command, env=alice.env) as agent,
    ):
        request = receiver.expect("approval.requested", user="alice@a.test").data["id"]
        bob.remit("approvals", "approve", request)
        assert agent.stdout.readline() == "in\n", agent.stderr.read()
        bare.run("bash", "-ec", stop)
        assert agent.wait(PATIENCE) == 126
    bare.run("remitdb", "retire", "--db", bare.database, "alice@a.test via laptops")

    token = bare.write("job.jwt", provider.craft(repository="acme/app", ref="refs/heads/main"))
    env = {
        **bob.login_env,
        "REMIT_URL": service.url,
        "REMIT_KEY_FILE": token,
        "REMIT_HOME": bare.root / "job",
    }
    mint = ("mint", "--json", "--task", "t", "--audience", "laptops", "--read", ".")
    grant = json.loads(bare.remit(*mint, env=env).stdout)["id"]
    assert json_lines(bare.run("bash", "-ec", ship).stdout)[-1]["grant"] == grant
