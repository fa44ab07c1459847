"""The rig itself, with no Remit in the way: what other suites see refused does work here."""

from harness_support import HARNESSES, KEY, Rig, rig_fixture

rig = rig_fixture(*HARNESSES)


def test_an_unconfined_harness_plays_a_script_in_a_terminal(rig: Rig) -> None:
    harness = rig.harness
    part = rig.model.script(harness.shell("echo done > part.txt"))
    script = rig.model.script(
        harness.read(rig.write("user/app/private.txt", "PASSWORD=private\n")),
        harness.write(rig.app / "new.txt", "written\n"),
        harness.shell("tail -n +3 /proc/net/dev | cut -d: -f1 > devices.txt"),
        *harness.delegate(part),
    )
    terminal = rig.terminal(harness.name, *harness.unattended_in_terminal)
    terminal.expect(harness.ready)
    terminal.enter(script.prompt, until=lambda: script.calls)
    terminal.expect(script.last_words)

    assert rig.model.saw("PASSWORD=private")
    assert (rig.app / "new.txt").read_text() == "written\n"
    assert (rig.app / "part.txt").read_text() == "done\n"
    assert (rig.app / "devices.txt").read_text().split() == ["lo"]
    assert {request.key for request in rig.model.requests if request.body} == {KEY}
    terminal.quit()
    assert terminal.wait() == 0
