"""Model-labelled policies and scope files: faulty ones with one mistake each, and sensible ones."""

DESIGN = {
    "users": ["*"],
    "audiences": ["local"],
    "max_ttl": 3600,
    "allow": {"write": ["/home/${user}/src"], "exec": ["*"], "net": ["*.example.com"]},
    "approve": {"net": ["deploy.example.com"]},
    "deny": {"read": ["**/.env"]},
}
APP = {"read": ["/srv/app"]}


def policy(allow=APP, **fields):
    return {"users": ["*"], "allow": allow, **fields}


def allowing(**kinds):
    return policy(kinds)


def walking(allowed, denied):
    return policy({"exec": allowed}, deny={"exec": [denied]})


def tool(**constraint):
    return {"name": "db/query", "args": {"n": constraint}}


def waiving(**waiver):
    return policy(max_ttl=604800, waive=[{"rule": "long-lifetime", "reason": "a soak"}, waiver])


# By rule: the document, the place of its only finding, and a part of the message or the fix.
FAULTY = {
    "unknown-key": [
        (policy(denny={"read": ["**/.env"]}), "denny", 'did you mean "deny"?'),
        (policy(maxTTL=600), "maxTTL", 'did you mean "max_ttl"?'),
        (policy(ttl=600), "ttl", 'did you mean "max_ttl"?'),
        (policy(audience=["ci"]), "audience", 'did you mean "audiences"?'),
        (policy(approval={"net": ["a.test"]}), "approval", 'did you mean "approve"?'),
        ({"user": ["alice"], "allow": APP}, "user", 'did you mean "users"?'),
        ({"users": ["*"], "alow": APP}, "alow", 'did you mean "allow"?'),
        (allowing(wirte=["/srv/app"]), "allow.wirte", 'did you mean "write"?'),
        (allowing(network=["a.test"]), "allow.network", 'did you mean "net"?'),
        (policy(deny={"commands": ["rm"]}), "deny.commands", 'did you mean "exec"?'),
        (policy(net=["a.test"]), "net", 'move it into "allow"'),
        (policy(comment="for CI"), "comment", "the keys here are users, "),
        (allowing(tool=[{"name": "a/b", "arg": {}}]), "allow.tool[0].arg", 'mean "args"?'),
        (allowing(tool=[tool(oneOf=[1])]), "allow.tool[0].args.n.oneOf", 'mean "one_of"?'),
        (policy(identity={"isuer": "https://a.test"}), "identity.isuer", 'mean "issuer"?'),
        (policy(examples={"deny": [{"raed": "/"}]}), "examples.deny[0].raed", 'mean "read"?'),
        (waiving(rule="shadowed", why="x"), "waive[1].why", 'did you mean "reason"?'),
        ({"allow": {"read": ["."]}, "use": 3}, "use", 'did you mean "uses"?'),
        (allowing(urls=["GET https://a.test"]), "allow.urls", 'did you mean "http"?'),
        (policy(deny={"credentials": ["a"]}), "deny.credentials", 'did you mean "credential"?'),
        (allowing(tool=[tool(glob="a*")]), "allow.tool[0].args.n.glob", 'mean "pattern"?'),
    ],
    "malformed": [
        (allowing(http=["https://a.test"]), "allow.http[0]", "METHODS URL"),
        (allowing(credential=["*"]), "allow.credential[0]", "only by its name"),
        (policy(max_ttl="8h"), "max_ttl", "such as 28800"),
        ({"max_ttl": 60, "allow": APP}, "users", "expected an array of names"),
        (policy(identity={"issuer": "http://a.test", "audience": "x"}), "identity", "https://"),
        (policy(users=["dev-*"]), "users[0]", "a whole name"),
        ({"users": ["*"], "deny": APP}, "allow", "it is required"),
        (policy(["/srv/app"]), "allow", "list entries by kind"),
        (allowing(read="/srv/app"), "allow.read", "put [ and ] around it"),
        (allowing(read=["/srv/app", "src"]), "allow.read[1]", "expected an absolute path"),
        (allowing(write=["~/src"]), "allow.write[0]", "/home/${user}/src"),
        (allowing(write=["/home/${USER}/src"]), "allow.write[0]", "not expanded"),
        (allowing(read=["/srv/*/logs"]), "allow.read[0]", "no wildcard"),
        (policy(deny={"read": ["*.pem"]}), "deny.read[0]", "**/*.pem"),
        (policy(approve={"write": ["**/prod"]}), "approve.write[0]", "only a deny"),
        (allowing(exec=["git *"]), "allow.exec[0]", "covers any that follow"),
        (allowing(net=["10.0.0.0/8"]), "allow.net[0]", "address blocks"),
        (allowing(net=["https://a.test/org/"]), "allow.net[0]", "path cannot be enforced"),
        (allowing(tool=["mcp__db__query"]), "allow.tool[0]", "SERVER/NAME"),
        (allowing(tool=[tool(min=5, max=1)]), "allow.tool[0]", "nothing can match"),
        (allowing(env=["AWS_*"]), "allow.env[0]", "one variable's name"),
        (policy(examples={"deny": [{"read": "/a", "net": "a.test"}]}), "examples.deny[0]", "one"),
        ({"allow": {"read": ["src/*.c"]}}, "allow.read[0]", "no wildcard"),
        ({"allow": {"read": ["."]}, "uses": 0}, "uses", "a whole number"),
        ({"allow": {"read": ["."]}, "pin": ["build.sh"]}, "pin[0]", "remit scope --pin"),
    ],
    "never-matches": [
        (policy(deny={"read": ["/srv"]}), "allow.read[0]", 'shadowed by deny read "/srv"'),
        (policy({"net": ["a.test"]}, deny={"net": ["*"]}), "allow.net[0]", "a deny always wins"),
        (walking(["git status"], "git"), "allow.exec[0]", 'deny exec "git"'),
        (policy(approve={"env": ["A"]}, deny={"env": ["A"]}), "approve.env[0]", "never match"),
        (allowing(write=["/home/$USER/src"]), "allow.write[0]", '"$USER" is not expanded'),
        (policy(deny={"read": ["/home/{user}/x"]}), "deny.read[0]", "write ${user}"),
        (policy(deny={"read": ["/srv/app/keys "]}), "deny.read[0]", "a blank at its end"),
        (allowing(read=["/srv/a,/srv/b"]), "allow.read[0]", "one entry for each path"),
        ({"deny": {"read": ["$HOME/notes"]}}, "deny.read[0]", "start with ~"),
    ],
    "no-effect": [
        (allowing(http=["GET,PSOT https://a.test"]), "allow.http[0]", "did you mean POST?"),
        (allowing(http=["ANY https://a.test"]), "allow.http[0]", "did you mean *?"),
        (policy(deny={"http": ["* https://a.test/{id}"]}), "deny.http[0]", 'a literal "{id}"'),
        (allowing(credential=["forge"]), "allow.credential[0]", '"forge" can never be used'),
        (allowing(tool=[tool(pattern=".*@a")]), "allow.tool[0]", "no regular expression"),
        (
            policy({"net": ["shops.test"]}, deny={"http": ["* https://shopz.test"]}),
            "deny.http[0]",
            "just misses",
        ),
        (policy(deny={"read": ["/srv/apps/keys"]}), "deny.read[0]", 'just misses read "/srv/app"'),
        (policy({"tool": ["forge/*"]}, deny={"tool": ["froge/merge"]}), "deny.tool[0]", "misses"),
        (policy({"net": ["*.shops.test"]}, deny={"net": ["a.shop.test"]}), "deny.net[0]", "misses"),
        (allowing(tool=[tool(path="write")], **APP), "allow.tool[0]", "none is allowed"),
        (policy(deny={"read": ["/.env"]}), "deny.read[0]", 'write "**/.env"'),
        (allowing(exec=[["git", "log", "*"]]), "allow.exec[0]", 'a literal "*"'),
        (allowing(tool=[tool(one_of=["dev-*"])]), "allow.tool[0]", "one_of has no wildcard"),
        (policy(users=["alice, bob"]), "users[0]", "one exact name"),
        (policy({}), "allow", "nothing is allowed"),
        ({"allow": {"net": ["https://a.test/org"]}}, "allow.net[0]", "covers the whole host"),
    ],
    "shadowed": [
        (allowing(net=["a.test"], http=["GET https://a.test/x"]), "allow.http[0]", "by net"),
        (allowing(read=["/srv/app/docs", "/srv/app"]), "allow.read[0]", 'by read "/srv/app"'),
        (allowing(read=["/srv/app/conf"], write=["/srv/app"]), "allow.read[0]", "by write"),
        (allowing(net=["a.test", "A.test:443"]), "allow.net[1]", "a duplicate"),
        (allowing(net=["*.a.test", "api.a.test"]), "allow.net[1]", "already covers"),
        (allowing(exec=["make test", "*"]), "allow.exec[0]", 'by exec "*"'),
        (allowing(tool=[tool(max=9), "db/*"]), "allow.tool[0]", "remove the wider entry"),
        (policy(deny={"read": ["**/.env*", "**/.env"]}), "deny.read[1]", "by deny read"),
        (policy({"write": ["/srv/app"]}, deny={"write": ["/srv"]}), "allow.write[0]", "only be"),
        (policy(users=["alice", "*"]), "users[0]", "admits all"),
        ({"allow": {"read": ["src", "~/app"]}}, "allow.read[0]", 'by read "~/app"'),
    ],
    "runs-later": [
        (allowing(write=["/home/${user}/.bashrc"]), "allow.write[0]", "a shell start-up file"),
        (allowing(write=["/etc/profile.d"]), "allow.write[0]", "a shell start-up file"),
        (allowing(write=["/home/${user}/.local/bin"]), "allow.write[0]", "a directory on PATH"),
        (allowing(write=["/home/${user}/bin"]), "allow.write[0]", "a directory on PATH"),
        (allowing(write=["/home/${user}/.cargo"]), "allow.write[0]", "/home/${user}/.cargo/bin"),
        (allowing(write=["/usr/local"]), "allow.write[0]", "/usr/local/bin is a directory on"),
        (allowing(write=["/etc/cron.d/backup"]), "allow.write[0]", "a cron table"),
        (allowing(write=["/var/spool"]), "allow.write[0]", "/var/spool/cron is a cron table"),
        (allowing(write=["/etc/systemd/system"]), "allow.write[0]", "a service or login job"),
        (allowing(write=["/srv/app/.git/hooks"]), "allow.write[0]", "a git hook"),
        (allowing(write=["/srv/git/app.git"]), "allow.write[0]", "app.git/hooks is a git hook"),
        (allowing(write=["/srv/app/.github"]), "allow.write[0]", "workflows is a CI job"),
        (allowing(write=["/srv/app/.git/config"]), "allow.write[0]", "git or an agent harness"),
        (allowing(write=["/var/run/docker.sock"]), "allow.write[0]", "starts containers"),
        ({"allow": {"write": ["~/bin"]}}, "allow.write[0]", "a directory on PATH"),
        ({"allow": {"write": [".husky"]}}, "allow.write[0]", "a git hook"),
    ],
    "credentials": [
        (allowing(read=["/home/${user}/.ssh"]), "allow.read[0]", "a credential store"),
        (allowing(read=["/root/.aws/credentials"]), "allow.read[0]", "a credential store"),
        (allowing(read=["/home/${user}"]), "allow.read[0]", "/home/${user}/.mozilla"),
        (allowing(read=["/"]), "allow.read[0]", "a browser's passwords"),
        (allowing(read=["/var/run"]), "allow.read[0]", "/var/run/secrets"),
        (allowing(read=["/srv/app/.env"]), "allow.read[0]", "a file of secrets"),
        (allowing(net=["169.254.169.254:80"]), "allow.net[0]", "metadata service"),
        (allowing(env=["AWS_SECRET_ACCESS_KEY"]), "allow.env[0]", "a whole account"),
        ({"allow": {"read": [".."]}}, "allow.read[0]", "/user/.mozilla"),
    ],
    "deny-bypass": [
        (walking(["*"], "curl"), "deny.exec[0]", 'walked around by exec "*"'),
        (walking(["make"], "curl"), "deny.exec[0]", "runs the project's code"),
        (walking(["wget"], "curl"), "deny.exec[0]", "the same job"),
        (walking(["pip3 list"], "pip list"), "deny.exec[0]", "the same job"),
        (walking(["git push"], "git push --force"), "deny.exec[0]", "can stand elsewhere"),
        (walking(["rm"], "rm -rf"), "deny.exec[0]", "can stand elsewhere"),
    ],
    "arbitrary-code": [
        (allowing(exec=["git status", "bash"]), "allow.exec[1]", "it is a shell"),
        (allowing(exec=["make", "/usr/bin/python3.11 -c"]), "allow.exec[1]", "an interpreter"),
        (allowing(exec=["ls", "cat", "find ."]), "allow.exec[2]", "starts any command"),
        (allowing(exec=["grep", "awk"]), "allow.exec[1]", "looks narrow"),
        (allowing(exec=["timeout 60"]), "allow.exec[0]", "starts any command"),
        (allowing(exec=["uv run python"]), "allow.exec[0]", "an interpreter"),
        (allowing(exec=["docker run"]), "allow.exec[0]", "starts any command"),
        (allowing(exec=["ls", "git"]), "allow.exec[1]", "an option or a subcommand"),
        (allowing(exec=["ls"], env=["LD_PRELOAD"]), "allow.env[0]", "run arbitrary code"),
        (allowing(write=["/srv/a"], exec=["/srv/a/ship.sh"]), "allow.exec[0]", "rewritten first"),
    ],
    "exfiltration": [
        (allowing(read=["/srv/customers"], net=["*"]), "allow.net[0]", 'read "/srv/customers"'),
        (allowing(write=["/home/${user}/src"], net=["*:443"]), "allow.net[0]", "wide egress"),
        (allowing(read=["/srv/app"], net=["pastebin.com"]), "allow.net[0]", "sent to anyone"),
        (allowing(env=["FORGE_TOKEN"], net=["*"]), "allow.net[0]", 'env "FORGE_TOKEN"'),
    ],
    "wide-domain": [
        (allowing(http=["GET https://*.github.io"]), "allow.http[0]", "shared-hosting"),
        (allowing(net=["*.com"]), "allow.net[0]", "a whole top-level domain"),
        (allowing(net=["*.co.uk"]), "allow.net[0]", "a public suffix"),
        (allowing(net=["*.github.io"]), "allow.net[0]", "a shared-hosting domain"),
        (allowing(net=["*.s3.eu-west-1.amazonaws.com"]), "allow.net[0]", "shared-hosting"),
    ],
    "long-lifetime": [
        (policy(max_ttl=2592000), "max_ttl", "good for 30d"),
        (policy(max_ttl=3600000), "max_ttl", "in seconds"),
    ],
    "unrestricted": [(policy("*"), "allow", "mint anything")],
    "failed-example": [
        (policy(examples={"allow": [{"write": "/srv/app"}]}), "examples.allow[0]", "is beyond"),
        (policy(examples={"deny": [{"read": "/srv/app/.env"}]}), "examples.deny[0]", "granted"),
    ],
    "bad-waiver": [
        (waiving(rule="long-lifetime"), "waive[1]", "gives no reason"),
        (waiving(rule="long-lifetime", reason=" "), "waive[1]", "gives no reason"),
        (waiving(rule="credential", reason="x"), "waive[1]", 'did you mean "credentials"?'),
        (waiving(rule="unknown-key", reason="x"), "waive[1]", "cannot be waived"),
        (policy(waive=["shadowed"]), "waive[0]", "a rule and a reason"),
    ],
    "unused-waiver": [(waiving(rule="credentials", reason="x"), "waive[1]", "matches no finding")],
}

SENSIBLE = [
    DESIGN,
    policy(
        {"http": ["GET,HEAD https://a.test/@s", "PROPFIND,PURGE https://a.test/*/x:run"]},
        approve={"credential": ["forge"]},
        deny={"http": ["DELETE https://a.test"]},
    ),
    allowing(tool=[{**tool(pattern="*@a.test"), "closed": True}]),
    policy(users=["alice", "bob"], audiences=["ci", "local"], max_ttl=86400),
    allowing(read=["/srv/app", "/usr/share/doc"], write=["/srv/app/src", "/tmp/build"]),
    allowing(read=["/srv/app"], write=["/srv/app"], env=["CI", "LANG", "PATH", "NPM_TOKEN"]),
    allowing(write=["/home/${user}/src", "/home/${user}/.cache/pip"], exec=["make", "git"]),
    allowing(read=["/home/${user}/.gitconfig", "/home/${user}/.ssh/known_hosts"]),
    allowing(exec=["npm test", "cargo build", "python3 -m pytest", "node --version", "git diff"]),
    allowing(exec=["ls", "cat", "grep", "rg", "jq", "bash /opt/ci/check.sh", "uv run pytest"]),
    allowing(write=["/srv/app"], exec=["/srv/app/gradlew", "/srv/app/check.sh"]),
    allowing(read=["/srv/app/[id]", "/srv/app/$schema"], net=["localhost:5432", "*.localhost"]),
    allowing(read=["/srv/app"], net=["*.example.co.uk", "docs.github.io", "b.s3.amazonaws.com"]),
    allowing(read=["/usr/share"], write=["/tmp/research"], net=["*"]),
    allowing(write=["/srv/app/.git", "/home/${user}/.cache", "/opt/app"], tool=[tool(path="read")]),
    policy({"net": ["a.test"], "tool": ["db/*"]}, deny={"net": ["b.test"], "tool": ["dc/*"]}),
    allowing(tool=["forge/*", tool(min=1, max=9)]),
    policy({"exec": ["git", "make"]}, deny={"exec": ["git push"]}),
    policy({"exec": ["ls"]}, deny={"exec": ["sudo"]}),
    policy({"net": ["*.a.test"]}, deny={"net": ["admin.a.test", "169.254.169.254"]}),
    policy({"read": ["/srv/app1"]}, deny={"read": ["/srv/app2/keys", "/home/${user}/.ssh"]}),
    policy({"write": ["/var/spool"]}, deny={"write": ["/var/spool/cron", "/var/spool/at"]}),
    policy(approve={"net": ["*"], "exec": ["bash"], "read": ["/home/${user}/.kube"]}),
    policy(identity={"issuer": "https://id.a.test", "audience": "remit"}),
    policy(approve={"net": ["deploy.a.test", "deploy.a.test:22"]}),
    policy({"exec": ["ls", "sh"]}, approve={"exec": ["sh"]}),
    {"allow": {"read": [".", "~/other"], "write": ["src"], "exec": ["make"]}, "uses": 3},
    {"allow": {"read": ["/usr", "/bin", "/lib"], "net": ["https://a.test"]}},
    {"deny": {"read": ["**/.env", "secrets"]}},
]
