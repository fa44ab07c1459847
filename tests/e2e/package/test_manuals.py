"""The man pages, which the build makes from the public headers and from --help."""

import re

import pytest
from support import BUILD, SOURCE

PAGES = BUILD / "man3"
SECTIONS = ["NAME", "LIBRARY", "SYNOPSIS", "DESCRIPTION", "RETURN VALUE", "SEE ALSO"]


def exports(world):
    """Each public function, and the smallest library that has it."""
    found = {}
    for library in ("remit-service", "remit", "remit-verify"):
        listing = world.run("nm", "--dynamic", "--defined-only", BUILD / f"lib/lib{library}.so")
        found.update(dict.fromkeys(re.findall(r" T (\w+)@", listing.stdout), library))
    assert "remit_open" in found
    return found


def render(world, page):
    """The text of each section."""
    result = world.run("man", "--warnings", "--no-hyphenation", "-l", page, env={"MANWIDTH": 80})
    assert result.stderr == "", page
    return dict(re.findall(r"^([A-Z][A-Z ]+)\n((?: .*\n|\n)*)", result.stdout, re.MULTILINE))


def test_each_exported_function_has_a_page_that_is_true_to_its_library(bare):
    functions = exports(bare)
    assert sorted(page.stem for page in PAGES.iterdir()) == sorted([*functions, "libremit"])
    for name, library in functions.items():
        page = render(bare, PAGES / f"{name}.3")
        assert list(page) == SECTIONS and all(text.strip() for text in page.values()), name
        assert page["NAME"].split()[:2] == [name, "-"]
        assert re.findall(r"\(-l([\w-]+)", page["LIBRARY"]) == [library], name
        assert "`" not in "".join(page.values()), name
        assert set(re.findall(r"(remit_\w+)\(3\)", page["SEE ALSO"])) <= functions.keys()
        # The header must declare the function, and with the type that the page shows.
        include, prototype = page["SYNOPSIS"].strip().split("\n", 1)
        assert f"{name}(" in prototype
        source = bare.write("synopsis.c", f"{include}\nint size = sizeof &{name};\n{prototype}\n")
        bare.run("cc", "-fsyntax-only", "-Werror", "-I", SOURCE / "include", source)


def test_the_overview_lists_every_function_and_status(bare):
    page = render(bare, PAGES / "libremit.3")
    assert sorted(re.findall(r"(remit_\w+)\(3\)", page["FUNCTIONS"])) == sorted(exports(bare))
    statuses = re.findall(r"REMIT_\w+ = \d+", (SOURCE / "include/remit/verify.h").read_text())
    assert statuses and re.findall(r"REMIT_\w+ = \d+", page["TYPES AND MACROS"]) == statuses


def generate(world, declaration, status):
    header = world.write("a.h", f"/* libremit-a: a library. */\n\n{declaration}\n")
    script = SOURCE / "cmake/package/api_manuals.awk"
    return world.run("awk", "-v", f"output={world.root}", "-f", script, header, status=status)


def test_a_comment_becomes_its_page(bare):
    comment = "/*\n * Counts. It reads\n * `a\\b`; see open(2).\n *\n * Returns 1 or -1.\n */\n"
    generate(bare, comment + "REMIT_API int\nremit_count(\n    int a);", 0)
    page = render(bare, bare.root / "remit_count.3")
    assert [" ".join(page[section].split()) for section in SECTIONS] == [
        "remit_count - counts",
        "libremit-a (-lremit-a, or pkg-config --libs remit-a)",
        "#include <remit/a.h> int remit_count(int a);",
        "Counts. It reads a\\b; see open(2).",
        "Returns 1 or -1.",
        "open(2), libremit(3), and the manual in share/doc/remit.",
    ]


@pytest.mark.parametrize(
    "declaration, message",
    [
        ("REMIT_API void remit_a(void);", "remit_a has no comment"),
        ("/* Acts. */\nREMIT_API void remit_a(void);\nREMIT_API void remit_b(void);", "remit_b"),
        ("/* Counts. */\nREMIT_API int remit_a(void);", '"Returns"'),
        ("/* Acts as remit_gone() does. */\nREMIT_API void remit_a(void);", "remit_gone"),
    ],
)
def test_an_incomplete_comment_fails_the_build(bare, declaration, message):
    assert message in generate(bare, declaration, 1).stderr


def test_the_help_leads_with_the_everyday_commands(bare):
    text = bare.remit("--help").stdout
    first = re.findall(r"^  ([a-z]+)  ", re.split(r"^For .*:$", text, flags=re.M)[1], re.M)
    assert first == ["agent", "task", "why", "changes", "undo", "doctor"]
    example = [line.strip() for line in text.partition("Example:\n")[2].splitlines()]
    readme = [line.partition("#")[0].strip() for line in (SOURCE / "README.md").open()]
    assert example[0].startswith("remit agent") and set(example) <= set(readme)


def test_each_command_has_a_page():
    table = (SOURCE / "client/cli/common/command.h").read_text()
    commands = set(re.findall(r'(?:LOCAL|REMOTE)\((\w+), "', table))
    assert {page.stem.removeprefix("remit-") for page in BUILD.glob("man1/remit-*.1")} == commands
