"""Real clients against HTTPS servers that want a secret, which the sandbox does not hold."""

import base64
import json
import os
import subprocess
import zipfile

import egress_support
import https_support
from egress_support import allow, answer, echo
from https_support import SECRET
from support import SOURCE

serve = egress_support.serve
site = https_support.site
GIT = "git -c user.name=Test -c user.email=test@example.test -c init.defaultBranch=main"
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()


def guarded(respond=lambda seen: answer(), wanted=f"Bearer {SECRET}"):
    def check(seen):
        return respond(seen) if seen.headers["Authorization"] == wanted else answer(b"", "401 No")

    return check


def test_curl_python_node_and_java(site):
    server = site.serve(guarded())
    site.register(server)
    site.box.write(
        "user/app/Get.java",
        """import java.net.URI;
        import java.net.http.*;
        class Get { public static void main(String[] words) throws Exception {
            var request = HttpRequest.newBuilder(URI.create(words[0])).build();
            var client = HttpClient.newHttpClient();
            var reply = client.send(request, HttpResponse.BodyHandlers.ofString());
            System.out.print(reply.body() + System.getProperty("own"));
        } }""",
    )
    line = f"""set -e; url={server.url}/open; curl -fsS $url; env -i /usr/bin/curl -fsS $url
        python3 -c "import urllib.request as r; print(end=r.urlopen('$url').read().decode())"
        env -u NODE_USE_ENV_PROXY node -e "fetch('$url').then(r => r.text()).then(console.log)"
        java Get.java $url"""
    flags = ("--toolchain", "node", "--toolchain", "java", "--env", "JAVA_TOOL_OPTIONS")
    token = site.grant(server, "GET /open", flags=flags)
    result = site.inside(token, line, {"JAVA_TOOL_OPTIONS": "-Down=!"})
    assert result.stdout == "hello" * 4 + "\nhello!"


def test_gh(site):
    server = site.serve(guarded(lambda seen: answer(b'{"number":7}')))
    site.register(server, *https_support.BEARER, "--env", "GH_TOKEN")
    token = site.grant(server, "POST /repos/me/app/pulls")
    line = f"""gh api {server.url}/repos/me/app/pulls -f title=Fix -q .number &&
        ! gh api -X DELETE {server.url}/repos/me/app"""
    assert site.inside(token, line).stdout.startswith("7\n")
    assert [json.loads(seen.body) for seen in server.seen] == [{"title": "Fix"}]


def test_the_secret_is_nowhere_in_the_sandbox(site):
    server = site.serve(guarded())
    site.register(server)
    site.box.write("user/app/control", SECRET)
    token = site.grant(server, "GET /", flags=("--read", site.box.root, "--env", "API_KEY"))
    line = f"""curl -fsS {server.url}; echo
        grep -rlsF -D skip -f control /proc/*/{{environ,cmdline}} \\
            --exclude-dir={{proc,sys,usr}} $(ls -d /* | grep -v '^/\\(bin\\|sbin\\|lib\\)'); true"""
    found = site.inside(token, line, {"API_KEY": SECRET}).stdout.split()
    assert found == ["hello", f"{site.box.app}/control"]


def test_git_clones_and_pushes_only_where_it_may(site):
    box = site.box
    box.outside(f"{GIT} init -q && git add README && {GIT} commit -qm first")
    box.outside("git clone -q --bare . ../app.git && git clone -q --bare . ../other.git")

    def backend(seen):
        method, target, _ = seen.line.split()
        path, _, query = target.partition("?")
        env = dict(GIT_PROJECT_ROOT=box.user_home, GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="me")
        env.update(REQUEST_METHOD=method, PATH_INFO=path, QUERY_STRING=query, PATH=os.defpath)
        env.update(CONTENT_TYPE=seen.headers.get("Content-Type", ""))
        env.update(GIT_PROTOCOL=seen.headers.get("Git-Protocol", ""))
        command = ["git", "http-backend"]
        done = subprocess.run(
            command, env=env, input=seen.body, stdout=subprocess.PIPE, **box.identity
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return answer(body, fields=head.decode() + "\r\n")

    server = site.serve(guarded(backend, BASIC))
    site.register(server, "--basic", "me")
    token = site.grant(server, "GET,POST /app.git")
    line = f"""set -e; git clone -q {server.url}/app.git copy; cd copy
        head -c 3M /dev/urandom >large; git add large; {GIT} commit -qm second; git push -q
        ! git ls-remote {server.url}/other.git && ! git remote add b {server.url}/other.git"""
    site.inside(token, line)
    assert box.outside("git -C ../app.git log -1 --format=%s").stdout == "second\n"
    assert not any("other" in line for line in server.lines)

    reader = box.attenuate(token, "--deny-http", f"POST {server.url}/app.git/git-receive-pack")
    line = f"cd copy; git pull -q && {GIT} commit -qm third --allow-empty && ! git push"
    assert "git-receive-pack" in site.inside(reader, line).stderr
    assert box.outside("git -C ../app.git log -1 --format=%s").stdout == "second\n"


def test_npm_and_pip_install_from_a_read_only_registry(site):
    box = site.box
    manifest = {"name": "@scope/tiny", "version": "1.0.0"}
    box.write("package/package.json", manifest)
    box.write("package/index.js", "module.exports = 'from npm';\n")
    box.write("user/app/package.json", {"name": "own", "version": "1.0.0"})
    box.outside("tar czf tiny.tgz package", cwd=box.root)
    wheel = box.root / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "print('from pip')")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")

    def respond(seen):
        body = files.get(seen.line.split()[1], b"")
        return answer(body, "200 OK" if body else "404 No", "Content-Type: text/html\r\n")

    server = site.serve(guarded(respond))
    versions = {"1.0.0": {**manifest, "dist": {"tarball": f"{server.url}/tiny.tgz"}}}
    files = {
        "/@scope%2ftiny": json.dumps({**manifest, "versions": versions}).encode(),
        "/tiny.tgz": (box.root / "tiny.tgz").read_bytes(),
        "/simple/tiny/": f'<a href="/{wheel.name}">{wheel.name}</a>'.encode(),
        f"/{wheel.name}": wheel.read_bytes(),
    }
    site.register(server)
    line = f"""set -e; npm="npm --silent --no-audit --no-update-notifier --registry {server.url}"
        $npm install @scope/tiny; node -p 'require("@scope/tiny")'
        python3 -m venv /tmp/v; /tmp/v/bin/pip -q install --disable-pip-version-check \\
            --index-url {server.url}/simple tiny; /tmp/v/bin/python -m tiny
        ! $npm publish --//{server.host}/:_authToken=$API_KEY"""
    result = site.inside(site.grant(server, "GET /", flags=("--toolchain", "node")), line)
    assert result.stdout == "from npm\nfrom pip\n" and "PUT" in result.stderr
    assert {line.split()[0] for line in server.lines} == {"GET"}


def test_a_client_without_a_proxy_reaches_only_granted_names_and_ports(site, serve):
    server, other = serve(raw=echo), serve(raw=echo)
    token = site.box.grant(*allow(server.port, "api.test", "localhost"))
    line = f"""talk() {{ (exec 3<>/dev/tcp/$1/$2 && echo $1 >&3 && head -1 <&3); }}
        talk api.test {server.port}; talk API.test. {server.port}
        talk api.test {other.port}; talk other.test {server.port}; true"""
    result = site.inside(token, line)
    assert result.stdout == "api.test\nAPI.test.\n" and other.accepted == []
    assert "net other.test" in result.stderr
    assert "other.test" not in "".join(site.box.shim_lines())
    assert "api.test" in "".join(site.box.shim_lines())


def test_a_client_without_a_proxy_reaches_a_granted_address(box, serve):
    upstream = serve(lambda seen: answer(b""))
    token = box.grant("--net", "192.0.2.7:5432")
    line = """exec 3<>/dev/tcp/192.0.2.7/5432 && echo echoed >&3 && head -1 <&3 &&
        ! (exec 3<>/dev/tcp/192.0.2.8/5432) && ! (exec 3<>/dev/tcp/192.0.2.7/22)"""
    env = {"https_proxy": f"127.0.0.1:{upstream.port}"}
    assert box.inside(token, line, env=env).stdout == "echoed\n"
    assert upstream.lines == ["CONNECT 192.0.2.7:5432 HTTP/1.1"]


def test_the_guides_scopes_permit_their_work_and_no_more(world, service):
    api = "https://api.forge.example.com/repos/acme/app"
    cases = {
        "open-pull-requests": (f"POST {api}/pulls", f"POST {api}/pulls/7/reviews"),
        "install-packages": (
            "GET https://packages.example.com/a",
            "PUT https://packages.example.com/a",
        ),
    }
    for name, requests in cases.items():
        token = world.mint("--scope", SOURCE / f"examples/scopes/{name}.json")
        for status, asked in enumerate(requests):
            world.remit("check", "http", *asked.split(), token=token, status=status)
