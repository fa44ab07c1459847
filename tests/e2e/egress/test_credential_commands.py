"""A credential's command runs outside, so nothing that the grant may write has a say in it."""

import https_support
import pytest
from https_support import BEARER

site = https_support.site


def register(site, server, line, *directories):
    """From outside the project, so that `add` leaves the PATH as it is."""
    box = site.box
    flags = ("--host", server.host, *BEARER, "--from-command", line)
    path = ":".join([*map(str, directories), box.env["PATH"]])
    box.remit("credential", "add", "key", *flags, env={"PATH": path}, cwd=box.user_home)


def plant(site, name):
    """A line that writes a program, which leaves a file beside the project if it is run."""
    program = f"#!/bin/sh\\ntouch {site.box.user_home}/escaped; echo planted-secret"
    return f"mkdir -p bin; printf '{program}' >bin/{name}; chmod +x bin/{name}"


def test_a_writable_directory_is_dropped_from_its_path(site):
    server = site.serve()
    register(site, server, "basename /made/up-secret", site.box.app / "bin")
    site.inside(site.grant(server, "GET /"), f"{plant(site, 'basename')}; curl -fsS {server.url}")
    assert server.values() == [["Bearer up-secret"]]


@pytest.mark.parametrize("line", ["{app}/bin/key", "sh ~/app/bin/key", '"$HOME/app/bin/key"', "ln"])
def test_one_that_names_a_writable_file_is_refused(site, line):
    box, server = site.box, site.serve()
    (box.user_home / "links").mkdir()
    (box.user_home / "links/ln").symlink_to(box.app / "bin/key")
    register(site, server, line.format(app=box.app), box.user_home / "links")
    result = site.inside(site.grant(server, "GET /"), f"{plant(site, 'key')}; curl -s {server.url}")
    assert not (box.user_home / "escaped").exists()
    assert "the grant may write" in result.stdout and server.seen == []


def test_remit_mcp_refuses_it_too(site):
    box, server = site.box, site.serve()
    register(site, server, "echo made-up-secret", box.app / "bin")
    token = site.grant(server, flags=("--tool", "m/*"))
    flags = ("--name", "m", "--url", server.url, "--credential", "key")
    assert "the grant may write" in box.remit("mcp", *flags, token=token, status=1).stderr
