"""A confined command as a subprocess."""

import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import Error, Invalid
from ._helper import Channel, command
from ._library import Word, encode

Command = Word | Sequence[Word]

RUN_FLAGS = ("keep", "blank_env", "fixed_view", "no_undo")
# The others would apply to remit-binding, which is not confined.
POPEN_OPTIONS = {"stdin", "stdout", "stderr", "text", "encoding", "errors", "universal_newlines"}
POPEN_OPTIONS |= {"bufsize", "pipesize", "start_new_session", "process_group", "umask", "close_fds"}


def _encode_environment(environment: Mapping[Any, Any]) -> list[bytes]:
    pairs = [(encode(name), encode(value)) for name, value in environment.items()]
    if any(b"=" in name for name, _ in pairs):
        raise Invalid("the name of a variable holds =")
    return [b"=".join(pair) for pair in pairs]


class Process(subprocess.Popen[Any]):
    """A Popen whose wait() and communicate() raise if Remit refused the command, or ended it."""

    _channel: Channel | None = None

    def __init__(
        self, args: Command, fields: Sequence[bytes], place: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._child_created = False  # for Popen.__del__
        chosen = {name: bool(options.pop(name, False)) for name in (*RUN_FLAGS, "shell")}
        directory, environment = options.pop("cwd", None), options.pop("env", None)
        if refused := sorted(options.keys() - POPEN_OPTIONS):
            raise TypeError(f"a confined command does not take {', '.join(refused)}")
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if chosen["shell"] and len(words) != 1:
            raise Invalid("with shell=True, the command is one line")
        start = None if directory is None else os.path.join(os.getcwd(), os.fsdecode(directory))
        variables = _encode_environment(os.environ if environment is None else environment)

        channel = Channel()
        try:
            with channel.far_end as far_end:
                flags: dict[str, Any] = {**place, **chosen, "directory": start}
                line = command(far_end.fileno(), "run", flags, words)
                super().__init__(line, pass_fds=[far_end.fileno()], **options)
            channel.send([*fields, *variables])
        except BaseException:
            channel.close()
            raise
        self.args, self._channel = args, channel

    def _take_error(self) -> Error | None:
        channel, self._channel = self._channel, None
        if channel is None:
            return None
        # The helper has ended, and a child that another thread forked may hold its end open.
        channel.socket.setblocking(False)
        with contextlib.closing(channel), contextlib.suppress(BlockingIOError):
            while channel.receive():
                pass
        return channel.error if self.returncode >= 0 else None

    def wait(self, timeout: float | None = None) -> int:
        status = super().wait(timeout)
        if error := self._take_error():
            raise error
        return status


def prepare_run(options: dict[str, Any]) -> tuple[Any, float | None, bool]:
    """Turns the options of subprocess.run() into those of Popen, and returns the rest."""
    given = options.pop("input", None)
    piped = ["stdout", "stderr"] if options.pop("capture_output", False) else []
    for stream in piped + ([] if given is None else ["stdin"]):
        if options.get(stream) is not None:
            raise ValueError(f"{stream} does not go with input or capture_output")
        options[stream] = subprocess.PIPE
    return given, options.pop("timeout", None), options.pop("check", False)


def complete(
    process: Process, given: Any, timeout: float | None, check: bool
) -> subprocess.CompletedProcess[Any]:
    with process:
        try:
            output = process.communicate(given, timeout)
        except BaseException:
            process.kill()
            raise
    result = subprocess.CompletedProcess[Any](process.args, process.returncode, *output)
    if check:
        result.check_returncode()
    return result
