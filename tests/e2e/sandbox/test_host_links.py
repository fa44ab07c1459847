"""Paths that go through links, and programs that PATH finds outside the view."""

import socket

from sandbox_support import one_user


def program(box, name, text="echo mine"):
    path = box.write(name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def link(box, name, target):
    path = box.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def on_path(box, *directories):
    return {"PATH": ":".join([*map(str, directories), box.env["PATH"]])}


def test_a_home_and_a_working_directory_behind_links(box):
    home = link(box, "far/away/home", "../../user")
    box.write("far/away/beside", "")
    link(box, "far/away/other", box.user_home / "other")
    env = {"HOME": home, "PWD": home / "app"}
    token = box.grant("--write", ".", env=env)
    line = "pwd; cat $PWD/README; echo new >$PWD/made; ls -A $PWD/../../far/away; cat ~/app/made"
    seen = box.inside(token, line, env=env).stdout
    assert seen == f"{home}/app\nan app\nhome\nnew\n"


@one_user
def test_a_granted_path_works_as_it_was_spelled(box):
    box.write("data/v1/file", "data\n")
    beside = link(box, "data/current", "v1")
    far = link(box, "far/first", link(box, "farther/second", "../far/../data/v1"))
    box.write("user/app/script", f"cat {beside}/file")
    token = box.grant("--read", ".", "--read", far)
    assert box.inside(token, "sh script").stdout == "data\n"
    assert box.remit("run", "--", "cat", far / "file", token=token).stdout == "data\n"
    assert box.remit("run", "-c", f"cat <{far}/file", token=token).stdout == "data\n"


@one_user
def test_a_link_to_what_is_not_in_view_is_absent(box):
    hidden = link(box, "user/hidden", "other")
    denied = link(box, "user/denied", "app")
    token = box.grant("--read", ".", "--deny-read", "**/denied")
    box.inside(token, f"test ! -L {hidden} -a ! -L {denied} -a ! -e {hidden}/../app/README")


@one_user
def test_a_socket_behind_a_link(box):
    (box.root / "run").mkdir()
    spelled = link(box, "var/run", "../run") / "socket"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(spelled))
        server.listen()
        env = {"SERVER": f"unix://{spelled}"}
        token = box.grant("--write", spelled, "--env", "SERVER")
        script = 'import os, socket; socket.socket(1).connect(os.environ["SERVER"][7:])'
        box.remit("run", "--", "python3", "-c", script, token=token, env=env)


@one_user
def test_a_linked_directory_in_the_home_works_under_the_private_one(box):
    box.write("disk/tool/data/file", "data\n")
    link(box, "user/.tool", box.root / "disk/tool")
    assert (
        box.inside(box.grant("--read", "~/.tool/data"), "cat ~/.tool/data/file").stdout == "data\n"
    )


@one_user
def test_a_program_out_of_view_is_not_replaced_by_its_namesake(box):
    mine = program(box, "opt/it's/bin/uname")
    program(box, "opt/it's/bin/only-here")
    env = on_path(box, link(box, "far/current", mine.parents[1]) / "bin")
    token = box.grant("--read", ".")
    refusal = box.inside(token, "uname", env=env, status=126)
    assert refusal.stdout == "" and refusal.stderr.startswith(f"remit: {box.root}/far/current/bin/")
    assert f"--read {mine.parent}\n" in refusal.stderr
    assert box.inside(token, 'IFS=:; set -- $PATH; ls "$2"', env=env).stdout == "uname\n"
    assert box.remit("run", "--", "uname", token=token, env=env).stdout == "mine\n"
    assert box.inside(box.grant("--read", mine.parent), "uname", env=env).stdout == "mine\n"


@one_user
def test_a_link_on_path_leads_to_the_same_program_or_to_a_message(box):
    mine = program(box, "opt/uname")
    link(box, "user/app/bin/uname", mine)
    link(box, "user/bin/true", "/usr/bin/false")
    link(box, "user/venv/bin/python3", "/usr/bin/python3")
    box.write("user/venv/pyvenv.cfg", "")
    env = on_path(box, box.app / "bin", box.user_home / "bin", box.user_home / "venv/bin")
    token = box.grant("--read", ".")
    assert f"--read {mine.parent}\n" in box.inside(token, "uname", env=env, status=126).stderr
    box.inside(token, "env true", env=env, status=1)
    assert "venv/bin" in box.inside(token, "python3 -V", env=env, status=126).stderr


@one_user
def test_a_shim_whose_manager_is_in_view_without_its_files(box):
    shim = link(box, "user/.local/share/mise/shims/uname", "/usr/bin/true")
    token, env = box.grant("--read", "."), on_path(box, shim.parent)
    assert str(shim) in box.inside(token, "uname", env=env, status=126).stderr
    assert "another version" in box.remit("run", "--", "uname", token=token, env=env).stderr
