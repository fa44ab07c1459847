"""The code of the README and of the guides, as it stands there. test_team_guide.py has team.md."""

import json
import re
import shlex
import shutil
import socket
import sys
from contextlib import contextmanager

from agent_support import Session, install_fake, make_repository, tasks
from binding_support import sanitizer_settings
from support import SOURCE
from test_agent import free_port

FENCED = re.compile(r"^ *(```+|~~~+)[^\n]*\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)
MODEL_KEY = "a key for the model"


class Page:
    """Hands out a page's code blocks, each once."""

    def __init__(self, name):
        text = (SOURCE / name).read_text()
        self.blocks = [block for _, block in FENCED.findall(text)]
        assert "\n\n    " not in FENCED.sub("block", text), "a code block has no fences"

    def take(self, words):
        found = [block for block in self.blocks if words in block]
        assert len(found) == 1, f"{len(found)} blocks have {words!r}"
        self.blocks.remove(found[0])
        return found[0]


@contextmanager
def reading(name, not_run=None):
    """Fails if a block is left over. `not_run` maps words of a block to the reason."""
    page = Page(name)
    for words in not_run or {}:
        page.take(words)
    yield page
    assert page.blocks == [], f"{name} has code that no test runs"


def start(box, block):
    """Starts a block as a script, which reports the number and status of each line that fails."""
    # The box's user may not be able to read the source tree.
    packages = box.root / "python"
    if not packages.exists():
        shutil.copytree(SOURCE / "client/python/remit", packages / "remit")
    settings = {"PYTHONPATH": packages, **sanitizer_settings(box)}
    python = shlex.join(["env", *(f"{k}={v}" for k, v in settings.items()), sys.executable, "-B"])
    report = "trap 'echo \"line $LINENO failed with $?\" >&2' ERR"
    script = box.write(
        f"block-{len(box.children)}.sh", f'python3() {{ {python} "$@"; }}; {report}; {block}exit 0'
    )
    return box.spawn("bash", script, env=box.shim, bufsize=0)


def failures(result):
    found = re.findall(r"^line (\d+) failed with (\d+)$", result.stderr, re.MULTILINE)
    return {int(line): int(status) for line, status in found}


def run(box, block, stdin=""):
    """Each line must succeed, but one that ends in "# denied" must exit with 1."""
    result = box.finish(start(box, block), stdin=stdin)
    lines = enumerate(block.splitlines(), 1)
    denied = {number: 1 for number, line in lines if line.endswith("# denied")}
    assert failures(result) == denied, block + result.stderr
    return result


class Agent(Session):
    """A session that a page's block starts."""

    def __init__(self, box, block):
        self.box, self.process = box, start(box, block)
        self.run("true")


def prepare_for_agents(box):
    """Each harness is a script that runs the lines of its standard input."""
    make_repository(box, box.app)
    for name in ("claude", "codex", "mytool"):
        install_fake(box, name, Session.LOOP)
    box.env.update(dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "MYTOOL_KEY"), MODEL_KEY))


def sources(box):
    return sorted(path.name for path in (box.app / "src").iterdir())


def test_readme(box):
    prepare_for_agents(box)
    not_run = {"harness --asks-->": "a diagram", "examples/quickstart.sh": "CI runs the set-up"}
    with reading("README.md", not_run) as page:
        said = run(box, page.take("remit agent"), stdin="touch src/new.c; cat .env; env\n").stdout
        assert "ANTHROPIC_API_KEY=" in said and MODEL_KEY not in said and "PASSWORD" not in said
        assert re.search(r"added .*src/new\.c", said) and sources(box) == ["main.c"]

        box.write("user/app/harness.py", page.take("remit.task("))
        said = run(box, "python3 harness.py\n").stdout
        assert said.startswith(f"write {box.app}/src/main.c is denied")
        assert sources(box) == ["copy.c", "main.c"]
        assert box.service.grants(task="fix-2")[0]["status"] == "revoked"

        box.write("user/app/send.py", page.take("remit.guard("))
        said = run(box, page.take("remit grants")).stdout
        assert said.startswith("sent to team@example.com\n")
        assert all(task in said for task in ("fix-1", "fix-2", "mail-1"))
        assert re.search(r"denied .*src/main\.c", said)
        again = "REMIT_TOKEN_FILE=~/task.token python3 send.py team@example.com    # denied\n"
        assert "revoked" in run(box, again).stderr


def test_running_an_agent(box):
    prepare_for_agents(box)
    box.write("user/lib/notes", "of the library\n")
    with reading("docs/agent.md") as page:
        work = "echo fixed >>README; cat ../lib/notes\n"
        assert "of the library" not in run(box, page.take("fix-1 claude"), stdin=work).stdout
        assert (box.app / "README").read_text() == "an app\nfixed\n"
        assert "\n+fixed\n" in run(box, page.take("remit undo")).stdout
        assert (box.app / "README").read_text() == "an app\n"

        # The page's port may be in use on this host.
        port = free_port()
        agent = Agent(box, page.take("codex exec").replace("--publish 3000", f"--publish {port}"))
        agent.run("remit check net registry.example.com")
        socket.create_connection(("127.0.0.1", port)).close()
        (task,) = tasks(box)
        *allow, stop = page.take("remit task allow").splitlines(keepends=True)
        assert task["task"] in run(box, "".join(allow)).stdout
        assert agent.run("cat ../lib/notes") == "of the library\n"
        run(box, stop)
        assert failures(box.finish(agent.process)) == {1: 126}
        assert f"{box.user_home}/lib" in box.remit("task", "saved").stdout

        box.write("state/harnesses/mytool.json", page.take('"models"'))
        box.write("user/.mytool/config.toml", '[model]\nurl = "https://model.example.com/v2"\n')
        agent = Agent(box, "remit agent mytool\n")
        agent.run("remit check http POST https://model.example.com/v2/chat/completions")
        assert MODEL_KEY not in agent.run("printenv MYTOOL_KEY && cat ~/.mytool/config.toml")
        assert failures(box.finish(agent.process)) == {}


def test_writing_a_harness(box):
    def assert_the_harness_ran(said):
        wrote, denied, read, denied_again = said.splitlines()[:4]
        assert (wrote, read) == ("wrote src/notes.txt", "fixed")
        assert denied.startswith(f"write {box.app}/README is denied")
        assert f"write {box.app}/src/notes.txt is denied" in denied_again

    with reading("docs/writing-a-harness.md") as page:
        box.write("user/app/harness.py", page.take("import remit"))
        said = run(box, page.take("remit suggest")).stdout
        assert_the_harness_ran(said)
        assert "reviewer" in said and sources(box) == ["main.c"]
        suggested, _ = json.JSONDecoder().raw_decode(said, said.index("\n{") + 1)
        assert suggested["allow"].keys() >= {"write", "exec"}

        result = run(box, page.take("remit client add"))
        assert_the_harness_ran(result.stdout)
        assert "policy" in result.stderr

        assert "revoked" in run(box, page.take("remit attenuate")).stderr
        assert sources(box) == ["copy.c", "main.c", "notes.txt"]


def test_writing_a_tool(box):
    with reading("docs/writing-a-tool.md") as page:
        box.write("user/app/send.py", page.take("import remit"))
        result = run(box, page.take("remit mint"))
        size = (box.app / "src/main.c").stat().st_size
        assert re.findall("sent .*", result.stdout) == [f"sent {size} bytes to team@example.com"]
        assert re.search(r"^tool mail/send .*is denied", result.stderr, re.MULTILINE)
        assert f"read {box.app}/.env is denied" in result.stderr
        assert len(re.findall(r"\bdenied +(?:tool|read) ", result.stdout)) == 2
