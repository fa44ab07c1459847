"""A verified token."""

import ctypes
import functools
import json
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import IO, Any, NoReturn, TypeVar

from . import _context, _history
from ._arguments import encode_arguments
from ._errors import Denied, Invalid, NotFound
from ._files import Kept, open_kept
from ._helper import entries, in_thread, perform, to_json
from ._history import Change
from ._library import Secret, StrPath, Verifier, Word, call, call_for_text, encode
from ._library import Handle, installation, verify_text
from ._process import Command, Process, complete, prepare_run

Self = TypeVar("Self", bound="Token")

KINDS = ("read", "write", "exec", "net", "http", "credential", "tool", "env")
AT_REMOVEDIR = 0x200


class Family:
    """What a token shares with those that are narrowed from it."""

    def __init__(
        self,
        verifier: Verifier,
        source: str | None = None,
        run_flags: Mapping[str, bool] | None = None,
    ) -> None:
        self.verifier = verifier
        self.source = source
        self.is_task = run_flags is not None
        self.run_flags = run_flags or {}
        self.kept: set[Kept] = set()
        self.lasting: set[Token] = set()
        self.narrowed: weakref.WeakSet[Token] = weakref.WeakSet()
        self.lock = threading.Lock()

    def settle(self) -> None:
        """Ends all that would keep undo from running."""
        for kept in list(self.kept):
            kept.release()
        for token in list(self.lasting):
            token.stop()


def _narrowing(options: Mapping[str, Any]) -> bytes:
    """The request for remit_attenuate(). Only what needs the command line's code starts it."""
    request: dict[str, Any] = {}
    for name, value in options.items():
        kind = name.removeprefix("deny_")
        if value is None:
            continue
        if kind in KINDS:
            request.setdefault("allow" if kind == name else "deny", {})[kind] = entries(value)
        elif name == "agent" or (name in ("ttl", "uses") and isinstance(value, int)):
            request[name] = value
        else:
            break
    else:
        return call_for_text("remit_scope_resolve", to_json(request).encode())
    request = perform("narrowing", options).result()[0]
    # An empty list makes no flag, and yet means that nothing is allowed.
    if any(options.get(kind) is not None for kind in KINDS):
        request.setdefault("allow", {})
    return to_json(request).encode()


class Token:
    """A verified token. `with token:` makes it the current one.

    Each check and action tests expiry and revocation, leaves a receipt, and raises unless it is
    permitted. Threads may share a token.
    """

    _handle = Handle()  # for repr() in the traceback of a failed verification

    def __init__(self, family: Family, text: Secret, path: str | None = None) -> None:
        self._family = family
        self._handle = verify_text(family.verifier, text, path)
        self._text = text
        self._texts = [text]

    def _replace(self, text: Secret) -> None:
        self._handle = verify_text(self._family.verifier, text)
        self._text = text

    def _carry(self, renewed: Secret) -> bool:
        """Takes the same narrowing of a renewed token. False if this one is not to go on."""
        home = self._family.verifier.home
        try:
            call = perform("carry", {"home": home}, (), [renewed, b"-", *self._texts])
            self._replace(call.result()[0]["token"])
        except Denied as denial:
            return denial.cause == "stale"
        self._texts.append(self._text)
        return True

    def _fields(self) -> list[bytes]:
        return [self._text, encode(self._family.source or "-")]

    def _claim(self, name: str) -> Any:
        handle = self._handle
        value = getattr(installation().library, f"remit_token_{name}")(handle)
        return value.decode() if isinstance(value, bytes) else value

    @property
    def user(self) -> str:
        return str(self._claim("user"))

    @property
    def task(self) -> str:
        return str(self._claim("task"))

    @property
    def audience(self) -> str:
        return str(self._claim("audience"))

    @property
    def agent(self) -> str | None:
        """The one that the service sealed. inspect() shows those that holders added."""
        agent: str | None = self._claim("agent")
        return agent

    @property
    def grant_id(self) -> str:
        return str(self._claim("grant_id"))

    @property
    def expires_at(self) -> datetime:
        return datetime.fromtimestamp(self._claim("expiry"), timezone.utc)

    def inspect(self) -> dict[str, Any]:
        """Its hops and remaining scope, with no secret."""
        text = self._text
        return dict(json.loads(call_for_text("remit_inspect", text, ctypes.c_size_t(len(text)))))

    def serialize(self) -> str:
        """The secret text, for REMIT_TOKEN or an Authorization header."""
        return self._text.decode()

    def __repr__(self) -> str:
        return f"<remit.Token user={self.user!r} task={self.task!r} grant={self.grant_id}>"

    def __reduce__(self) -> NoReturn:
        self._text.__reduce__()

    def __enter__(self: Self) -> Self:
        _context.enter(self, sys._getframe(1))
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        _context.leave(self, sys._getframe(1), exception)

    async def __aenter__(self: Self) -> Self:
        return self.__enter__()

    async def __aexit__(self, exception: object, *details: object) -> None:
        _context.leave(self, sys._getframe(1), exception)

    def attenuate(self, **options: Any) -> "Token":
        """A narrower token, made offline. The options are the flags of `remit attenuate`.

        If any option allows something, those options are all that remains.
        """
        request = _narrowing(options)
        with self._family.lock:
            size = ctypes.c_size_t(len(self._text))
            token = Token(self._family, call_for_text("remit_attenuate", self._text, size, request))
            self._family.narrowed.add(token)
        return token

    def check_read(self, path: Word) -> None:
        """The path can change after the check, so use open() to read it."""
        call("remit_check_read", self._handle, encode(path))

    def check_write(self, path: Word) -> None:
        """The path can change after the check, so use open() and the like to change it."""
        call("remit_check_write", self._handle, encode(path))

    def check_exec(self, argv: Sequence[Word]) -> None:
        words = [*map(encode, entries(argv)), None]
        call("remit_check_exec", self._handle, (ctypes.c_char_p * len(words))(*words))

    def check_shell(self, line: str) -> None:
        call("remit_check_shell", self._handle, encode(line))

    def check_net(self, host: str, port: int = 443) -> None:
        if not 0 < port < 65536:
            raise Invalid("a port is a number from 1 to 65535")
        call("remit_check_net", self._handle, encode(host), port)

    def check_url(self, url: str) -> None:
        """For a connection that may carry anything. check_http() is for one request."""
        call("remit_check_url", self._handle, encode(url))

    def check_http(self, method: str, url: str) -> None:
        call("remit_check_http", self._handle, encode(method), encode(url))

    def check_credential(self, name: str) -> None:
        call("remit_check_credential", self._handle, encode(name))

    def check_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> None:
        encoded = None if arguments is None else encode_arguments(arguments)
        call("remit_check_tool", self._handle, encode(name), encoded)

    def check_env(self, name: str) -> None:
        call("remit_check_env", self._handle, encode(name))

    def _keep(self, change: str, *paths: Word) -> Kept:
        family = self._family
        no_undo = family.run_flags.get("no_undo")
        options = {"change": change, "home": family.verifier.home, "no_undo": no_undo}
        return Kept(family.kept, options, paths, self._fields())

    @contextmanager
    def _changing(self, change: str, *paths: Word) -> Iterator[None]:
        kept = self._keep(change, *paths) if self._family.is_task else None
        try:
            yield
        finally:
            if kept is not None:
                kept.release()

    def _act(self, name: str, path: Word, *arguments: object) -> None:
        call(name, self._handle, encode(path), *arguments, acts_on_file=True)

    def _open_descriptor(self, path: Word, flags: int) -> int:
        descriptor = ctypes.c_int()
        self._act("remit_open", path, flags, 0o666, ctypes.byref(descriptor))
        return descriptor.value

    def open(
        self,
        path: Word,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> IO[Any]:
        """The built-in open(), of the very file that was checked."""
        opener = self._open_descriptor
        if not self._family.is_task or not set(mode) & set("wax+"):
            return open(os.fspath(path), mode, buffering, encoding, errors, newline, opener=opener)
        keep = functools.partial(self._keep, "open", path)
        text = {"encoding": encoding, "errors": errors, "newline": newline}
        return open_kept(keep, opener, path, mode, buffering, **text)

    def mkdir(self, path: Word, mode: int = 0o777) -> None:
        with self._changing("mkdir", path):
            self._act("remit_mkdir", path, mode)

    def unlink(self, path: Word) -> None:
        with self._changing("remove", path):
            self._act("remit_unlink", path, 0)

    def rmdir(self, path: Word) -> None:
        with self._changing("remove", path):
            self._act("remit_unlink", path, AT_REMOVEDIR)

    def rename(self, source: Word, target: Word) -> None:
        with self._changing("rename", source, target):
            self._act("remit_rename", source, encode(target))

    def popen(self, args: Command, **options: Any) -> Process:
        """subprocess.Popen(), in the token's sandbox.

        It also takes `keep`, `blank_env`, `fixed_view` and `no_undo`, as `remit run` does.
        """
        options = {**self._family.run_flags, **options}
        if options.get("keep"):
            self._family.lasting.add(self)
        place = {"home": self._family.verifier.home, "follow": self._family.is_task}
        return Process(args, self._fields(), place, options)

    def run(self, args: Command, **options: Any) -> subprocess.CompletedProcess[Any]:
        """subprocess.run(), in the token's sandbox. See popen()."""
        rest = prepare_run(options)
        return complete(self.popen(args, **options), *rest)

    async def run_async(self, args: Command, **options: Any) -> subprocess.CompletedProcess[Any]:
        """run(), which leaves the event loop free. Cancelling it kills the command."""
        rest = prepare_run(options)
        process = self.popen(args, **options)
        return await in_thread(lambda: complete(process, *rest), process.kill)

    def stop(self) -> None:
        """Ends the token's lasting sandbox, if it has one."""
        perform("stop", {"home": self._family.verifier.home}, (), self._fields()).result()
        self._family.lasting.discard(self)

    def changes(self) -> list[Change]:
        """What the token's task has added, modified and removed on this host."""
        try:
            return _history.changes(self.task, user=self.user, home=self._family.verifier.home)
        except NotFound:
            return []

    def undo(self, *paths: StrPath, force: bool = False) -> list[Change]:
        """Ends the lasting sandboxes, and puts back what the task changed: all, or these paths."""
        self._family.settle()
        home = self._family.verifier.home
        try:
            return _history.undo(self.task, paths, force=force, user=self.user, home=home)
        except NotFound:
            if paths:
                raise
            return []
