"""The sandbox's /etc and its users. Most tests give remit another /etc, in a mount namespace."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sandbox_support import append, make_scratch, only_root, remove_scratch

SECRET = "hunter2"
URL = f"https://me:{SECRET}@proxy.test/"
READ_ALL = "grep -Rs '' /etc --exclude-dir=alternatives --exclude=ld.so.cache; true"
MAVEN = f"""<settings><!-- <password>{SECRET}</password> -->
<mirrors><mirror><id>kept</id></mirror></mirrors>
<servers><server><id>a</id><password>{SECRET}</password></server></servers></settings>
"""
PUBLIC_PASSWORDS = {
    "environment": f"A={SECRET}",
    "environment.bak": f"A={SECRET}",
    "environment.d/a.conf": f"A={SECRET}",
    "pip.conf": SECRET,
    "npmrc": SECRET,
    "shadow-": SECRET,
    ".netrc": SECRET,
    "skel/.aws/credentials": SECRET,
    "remit/policy.json": SECRET,
    "apt/auth.conf": SECRET,
    "apt/auth.conf.d/a.conf": SECRET,
    "apt/apt.conf.d/proxy": f'Acquire::http::Proxy "{URL}";',
    "apt/sources.list": f"deb {URL} stable main",
    "yum.repos.d/a.repo": f"password={SECRET}",
    "profile.d/keys.sh": f"export NPM_TOKEN={SECRET}",
    "gitconfig": f"[http]\nextraHeader = X: {SECRET}",
    "maven/settings.xml": MAVEN,
}


class Etc:
    """A small /etc that belongs to root, and a way to run remit under it as the box's user."""

    def __init__(self, box, has_mounts):
        self.box, self.has_mounts, self.limits = box, has_mounts, ""
        self.top = make_scratch()
        self.path = self.top / "etc"
        self.write("hosts", "under the mount\n" if has_mounts else "127.0.0.1 localhost\n")
        (self.top / "hosts").write_text("127.0.0.1 localhost\n")
        for name in ("passwd", "group", "ld.so.cache"):
            shutil.copy(Path("/etc", name), self.path)

    def write(self, name, text, mode=0o644):
        """As editors do, by a rename."""
        path, new = self.path / name, self.top / "new"
        path.parent.mkdir(parents=True, exist_ok=True)
        new.write_text(text)
        new.chmod(mode)
        return new.rename(path)

    def spawn(self, *arguments, token=None):
        mounts = f"mount --bind {self.path} /etc"
        if self.has_mounts:
            mounts += f" && mount --bind {self.top}/hosts /etc/hosts"
        account = self.box.account
        become = f"setpriv --reuid {account.pw_uid} --regid {account.pw_gid} --clear-groups"
        script = f'{mounts} && exec {become} {self.limits} remit "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "-", *arguments]
        root = dict(user=0, group=0, extra_groups=[])
        return self.box.spawn(*command, token=token, bufsize=0, **root)

    def grant(self, *flags):
        mint = self.spawn("mint", "--task", "t", "--exec", "*", *flags)
        return self.box.finish(mint).stdout.strip()

    def inside(self, token, line, **options):
        child = self.spawn("run", "--", "bash", "--norc", "-c", line, token=token, **options)
        return self.box.finish(child).stdout


@pytest.fixture(params=["overlay", "copy"])
def etc(request, box):
    if os.geteuid() != 0:
        pytest.skip("only root can make files that belong to another user")
    made = Etc(box, request.param == "copy")
    yield made
    remove_scratch(made.top)


def test_what_is_public_is_there_and_no_secret_is(etc):
    for name, text in PUBLIC_PASSWORDS.items():
        etc.write(name, text)
    etc.write("app/deep/key", SECRET, 0o600)
    etc.write("app/of-group", SECRET, 0o640)
    etc.write("closed/public", SECRET).parent.chmod(0o750)
    etc.write("app/deep/settings", "deep\n")
    etc.write("profile.d/plain", "plain\n")
    etc.write("elsewhere/rc", SECRET)
    (etc.path / "yarnrc").symlink_to("elsewhere/rc")
    token = etc.grant()
    seen = etc.inside(token, READ_ALL)
    assert SECRET not in seen and "<id>kept</id>" in seen
    shown = etc.inside(token, "cat /etc/{app/deep/settings,profile.d/plain,hosts}")
    assert shown == "deep\nplain\n127.0.0.1 localhost\n"
    kind = etc.inside(token, "! touch /etc/new && test ! -e /etc/dnf && stat -f -c %T /etc")
    assert kind == ("tmpfs\n" if etc.has_mounts else "overlayfs\n")


def test_what_the_host_writes_during_a_run_stays_closed(etc):
    for name in ("shadow", "app/key", "environment", "gitconfig", "profile.d/plain"):
        etc.write(name, "# nothing yet\n")
    line = f"echo ready; read; {READ_ALL}"
    child = etc.spawn("run", "--", "bash", "--norc", "-c", line, token=etc.grant())
    assert child.stdout.readline() == b"ready\n", child.stderr.read()
    for name, text in PUBLIC_PASSWORDS.items():
        if name not in ("environment.bak", ".netrc"):
            etc.write(name, text)
    for name in ("shadow", "app/key", "app/new", "new"):
        etc.write(name, SECRET, 0o600)
    seen = etc.box.finish(child, stdin="\n").stdout
    assert "localhost" in seen and SECRET not in seen


def test_a_grant_by_name_shows_a_file_and_nothing_beside_it(etc):
    for name in ("pip.conf", "apt/auth.conf.d/a.conf", "environment.d/a.conf"):
        etc.write(name, "granted\n")
    for name in ("npmrc", "apt/auth.conf.d/b.conf", "environment.d/b.conf"):
        etc.write(name, SECRET)
    paths = ["/etc/pip.conf", "/etc/apt/auth.conf.d/a.conf", "/etc/environment.d/a.conf"]
    if not etc.box.identity:
        etc.write("closed/b", SECRET)
        etc.write("closed/a", "granted\n", 0o600).parent.chmod(0o700)
        paths.append("/etc/closed/a")
    token = etc.grant(*(word for path in paths for word in ("--read", path)))
    assert etc.inside(token, "cat " + " ".join(paths)) == "granted\n" * len(paths)
    assert SECRET not in etc.inside(token, READ_ALL)


def test_a_caveat_opens_nothing_and_a_deny_still_holds(etc):
    etc.write("environment", SECRET)
    etc.write("app/key", SECRET, 0o600)
    etc.write("closed/key", SECRET).parent.chmod(0o700)
    etc.write("app/denied", "denied\n")
    denies = ["/etc/app/denied", "/etc/environment", "/etc/closed/key", "/etc/absent"]
    token = etc.grant(*(word for path in denies for word in ("--deny-read", path)))
    seen = etc.inside(token, READ_ALL)
    assert "localhost" in seen and "denied" not in seen
    for path in ("/", "/etc", "/etc/app", "/etc/app/key", "/etc/environment"):
        wider = append(etc.grant(), 'allow {"exec":["*"],"read":["%s"]}' % path)
        assert SECRET not in etc.inside(wider, READ_ALL), path


def test_links_out_of_etc_and_programs_in_it_work(etc):
    (etc.top / "run").mkdir()
    (etc.top / "run/stub").write_text("nameserver 127.0.0.53\n")
    (etc.top / "run/beside").write_text(SECRET)
    (etc.path / "resolv.conf").symlink_to(etc.top / "run/stub")
    (etc.path / "other").symlink_to(etc.top / "run/beside")
    etc.write("init.d/app", "#!/bin/sh\necho started\n", 0o755)
    token = etc.grant()
    assert "127.0.0.53" in etc.inside(token, "cat /etc/resolv.conf && ! cat /etc/other")
    run = etc.spawn("run", "--", "/etc/init.d/app", token=token)
    assert etc.box.finish(run).stdout == "started\n"


def test_a_user_whom_only_a_directory_service_knows(etc):
    source = etc.top / "nss.c"
    source.write_text(
        """#include <grp.h>
        #include <nss.h>
        #include <pwd.h>
        #include <unistd.h>
        #define REACHED (access(SERVICE, F_OK) == 0 ? NSS_STATUS_SUCCESS : NSS_STATUS_UNAVAIL)
        int _nss_far_getpwuid_r(uid_t id, struct passwd *out) {
            *out = (struct passwd){"dora", "hash", id, getegid(), "Dora", "/far", "/bin/sh"};
            return REACHED;
        }
        int _nss_far_getgrgid_r(gid_t id, struct group *out) {
            static char *nobody[1];
            *out = (struct group){"explorers", "hash", id, nobody};
            return REACHED;
        }"""
    )
    library = ["-shared", "-fPIC", "-Wl,-soname,libnss_far.so.2", "-o", etc.top / "libnss_far.so.2"]
    subprocess.run(["cc", f'-DSERVICE="{source}"', *library, source], check=True)
    cache = ["-X", "-i", "-C", etc.path / "ld.so.cache", etc.top]
    subprocess.run(["/sbin/ldconfig", *cache], check=True)
    etc.write("nsswitch.conf", "passwd: files far\ngroup: files far\n")
    etc.write("passwd", "daemon:x:1:1::/:/bin/false")
    etc.write("group", "daemon:x:1:")
    seen = etc.inside(etc.grant(), "id -un; id -gn; echo ~dora; id -un 1; ! grep hash /etc/passwd")
    assert seen.split() == ["dora", "explorers", "/remit-home", "daemon"]


@pytest.mark.parametrize("flags", [[], ["--read", "/"], ["--write", "~"]])
def test_the_users_home_in_passwd_is_the_sandboxs(box, flags):
    line = 'test "$(getent passwd $(id -u) | cut -d: -f6)" = "$HOME" && touch ~/new'
    box.inside(box.grant(*flags), line)


def test_java_maven_and_chromium_start(box):
    main = "class A { public static void main(String[] a) { System.out.print(%s); } }"
    box.write("user/app/A.java", main % 'System.getProperty("user.home")')
    token = box.grant("--read", ".")
    assert box.inside(token, "java A.java").stdout == "/remit-home"
    assert "Apache Maven" in box.inside(token, "mvn -B --version").stdout
    assert "Chromium" in box.inside(token, "chromium --version").stdout


def test_a_file_in_etc_that_is_granted_for_writing(etc):
    for name in ("app/old", "app/gone"):
        os.chown(etc.write(name, "old\n"), etc.box.account.pw_uid, etc.box.account.pw_gid)
    os.chown(etc.path / "app", etc.box.account.pw_uid, etc.box.account.pw_gid)
    token = etc.grant(*(f"--write=/etc/app/{name}" for name in ("old", "new", "gone")))
    line = "cd /etc/app; ls; echo a >>old; echo b >new; rm gone; touch other; cat *"
    assert etc.inside(token, line).split() == ["gone", "old", "b", "old", "a"]
    assert sorted(os.listdir(etc.path / "app")) == ["new", "old"]


def test_a_pattern_hides_a_file_in_a_granted_part_of_etc(etc):
    etc.write("app/.env", SECRET)
    etc.write("app/settings", "shown\n")
    seen = etc.inside(etc.grant("--read", "/etc/app", "--deny-read", "**/.env"), READ_ALL)
    assert "shown" in seen and SECRET not in seen


@only_root
@pytest.mark.parametrize("etc", ["overlay"], indirect=True)
def test_root_that_may_not_mount_gets_a_copy(etc):
    etc.write("app/key", SECRET, 0o600)
    etc.limits = "--bounding-set -sys_admin"
    seen = etc.inside(etc.grant(), f"stat -f -c %T /etc; {READ_ALL}")
    assert seen.startswith("tmpfs") and SECRET not in seen


def test_a_granted_name_leads_to_the_sandboxs_own_address(etc):
    table = "127.0.0.1 localhost\r\n10.1.2.3\tDB.test other.test # db.test\n10.1.2.4 db.test"
    (etc.top / "hosts").write_text(table)
    etc.write("hosts", table)
    # As with systemd-resolved, it is a link to a file that is not otherwise in view.
    (etc.top / "resolv.conf").write_text("nameserver 127.0.0.53\nsearch corp.test\n")
    etc.top.chmod(0o755)
    (etc.path / "resolv.conf").symlink_to(etc.top / "resolv.conf")
    line = "for name in db.test other.test; do getent ahostsv4 $name | grep -om1 '^[0-9.]*'; done"
    assert etc.inside(etc.grant("--net", "db.test:5432"), line) == "198.18.0.2\n10.1.2.3\n"
