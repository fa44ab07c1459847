"""The links in the manual lead somewhere, and the source paths that it names exist."""

import re
import subprocess

import pytest
from support import BUILD, SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])
SOURCE_PATH = r"(?<![\w/.~-])(?:client|server|include|tests|examples|cmake|docs|\.ci)/[\w./*-]*"
MCP_METHODS = {"server/discover"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def dead_links(page):
    links = re.findall(r"\]\(([^):]+)\)", prose(page))
    return [link for link in links if not leads_somewhere(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links(page):
    assert dead_links(page) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_paths(page):
    # A word in capitals stands for any name.
    paths = set(re.findall(SOURCE_PATH, page.read_text())) - MCP_METHODS
    patterns = {re.sub(r"[A-Z]{4,}", "*", path).rstrip("./") for path in paths}
    assert [pattern for pattern in sorted(patterns) if not any(SOURCE.glob(pattern))] == []


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The share directory of a real installation."""
    prefix = tmp_path_factory.mktemp("prefix")
    # Else it would replace the build's list of what its owner has installed.
    script = (BUILD / "cmake_install.cmake").read_text()
    script = script.replace(f"{BUILD}/${{CMAKE_INSTALL_MANIFEST}}", f"{prefix}/manifest")
    (prefix / "install.cmake").write_text(script)
    command = ["cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", prefix / "install.cmake"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return prefix / "share"


def test_the_installed_manual_has_no_dead_link(shared):
    pages = sorted(shared.rglob("*.md"))
    assert {page.name for page in PAGES} <= {page.name for page in pages}
    assert [(page.name, link) for page in pages for link in dead_links(page)] == []


def test_the_installed_man_pages_name_only_pages_that_are_there(shared):
    pages = {page.name: page.read_text().replace("\\-", "-") for page in shared.glob("man/*/*")}
    plain = re.sub(r"\\f[BIRP]|\\[%&]", "", "\n".join(pages.values()))
    named = {f"{name}.{part}" for name, part in re.findall(r"(\w*remit[\w-]*) ?\((\d)\)", plain)}
    assert {"remit.1", "remit_open.3"} <= named <= pages.keys()
    assert all((shared / path).exists() for path in set(re.findall(r"share/([\w/]+)", plain)))
