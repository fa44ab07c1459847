"""A token for one task: minted, renewed, and revoked at the end."""

import logging
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from . import _context
from ._errors import Denied, Error, NotFound, Unavailable
from ._helper import Call, Row, in_thread, perform
from ._library import Secret, StrPath, find_home, open_verifier
from ._process import RUN_FLAGS
from ._token import Family, Token

# A wait does not count the time of a suspended machine, so the clock is looked at this often.
CLOCK_SECONDS = 5.0
RETRY_SECONDS = 1.0

logger = logging.getLogger("remit")


class TaskToken(Token):
    """The token that remit.task() minted. It stays the same object when it is renewed."""

    def __init__(self, family: Family, text: Secret, task: "Task") -> None:
        super().__init__(family, text)
        self._task = task
        self._renewing = threading.Lock()

    def renew(self, ttl: int | str | None = None) -> None:
        """Gets the next grant of its line, also for the live tokens that were narrowed from it."""
        family, options = self._family, self._task._options
        with self._renewing:
            request = {name: options.get(name) for name in ("home", "subject_token_file")}
            request.update(renews=self.grant_id, ttl=ttl)
            text = perform("mint", request).result()[0]["token"]
            perform("share", {"home": request["home"]}, (), [text, b"-"]).result()
            with family.lock:
                self._replace(text)
                narrowed = list(family.narrowed)
            ended = [token for token in narrowed if not token._carry(text)]
            with family.lock:
                family.narrowed -= ended

    def revoke(self) -> None:
        """Ends the task now, with every token and sandbox that derives from it."""
        self._task.end()


class Task:
    """What remit.task() returns. Use it in `with` or `async with`, or call start() and end()."""

    def __init__(
        self,
        options: Mapping[str, Any],
        renew: bool | None,
        wait: bool | float,
        on_approval: Callable[[Row], object] | None,
    ) -> None:
        self._options = {name: value for name, value in options.items() if name not in RUN_FLAGS}
        self._run_flags = {name: bool(options.get(name)) for name in RUN_FLAGS}
        self._renew, self._wait, self._on_approval = renew, wait, on_approval
        self._ended = threading.Event()
        self._ending = threading.Lock()
        self._pid: int | None = None
        self._grant_id: str | None = None
        self._token: TaskToken | None = None

    def _collect(self, request: Row) -> Row:
        if self._on_approval is not None:
            self._on_approval(request)
        if self._wait is False:
            raise Denied("the request needs approval, and is withdrawn because wait is False")
        deadline = time.monotonic() + (float("inf") if self._wait is True else self._wait)
        call = Call("mint", {"home": self._options["home"], "collect": request["id"], "wait": True})
        try:
            call.finish(lambda: self._ended.is_set() or time.monotonic() > deadline)
        except TimeoutError:
            raise Denied("the request was not approved in time, and is withdrawn") from None
        return call.result()[0]

    def _mint(self) -> TaskToken:
        call = perform("mint", self._options)
        answer = (call.rows or call.result())[0]
        self._grant_id = answer["id"]
        was_held = "token" not in answer
        if was_held:
            answer = self._collect(answer)
        family = Family(open_verifier(self._options["home"]), run_flags=self._run_flags)
        token = self._token = TaskToken(family, answer["token"], self)
        has_end = was_held or any(self._options.get(name) is not None for name in ("ttl", "uses"))
        if self._renew or (self._renew is None and not has_end):
            threading.Thread(None, self._keep_renewed, "remit", [token], daemon=True).start()
        return token

    def _keep_renewed(self, token: TaskToken) -> None:
        due = (time.time() + token.expires_at.timestamp()) / 2
        while not self._ended.wait(min(max(due - time.time(), 0), CLOCK_SECONDS)):
            if time.time() < due:
                continue
            try:
                token.renew()
                due = (time.time() + token.expires_at.timestamp()) / 2
            except (Error, OSError) as failure:
                if isinstance(failure, Error) and not isinstance(failure, Unavailable):
                    if not self._ended.is_set():
                        logger.warning("task %s is no longer renewed: %s", token.task, failure)
                    return
                due = time.time() + RETRY_SECONDS

    def start(self) -> TaskToken:
        """Mints the token, and waits for approval if need be. It does not become current."""
        if self._pid is not None:
            raise RuntimeError("a task starts once; call remit.task() again")
        self._pid = os.getpid()
        try:
            return self._mint()
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        """Revokes the token. In a forked child it does nothing, since the task is the parent's."""
        if self._pid != os.getpid():
            return
        self._ended.set()
        with self._ending:
            try:
                if self._grant_id is not None:
                    perform("end", {"home": self._options["home"]}, [self._grant_id]).result()
                    self._grant_id = None
            except NotFound:
                # A request that was refused never became a grant.
                if self._token is not None:
                    raise
            finally:
                if self._token is not None:
                    self._token._family.settle()

    def __enter__(self) -> TaskToken:
        return self.start().__enter__()

    def __exit__(self, exception: object, *details: object) -> None:
        if self._token is not None:
            _context.leave(self._token, sys._getframe(1), exception)
        self.end()

    async def __aenter__(self) -> TaskToken:
        is_new = self._pid is None
        try:
            token = await in_thread(self.start, self._ended.set)
        except BaseException:
            if is_new:
                await in_thread(self.end)
            raise
        return token.__enter__()

    async def __aexit__(self, exception: object, *details: object) -> None:
        if self._token is not None:
            _context.leave(self._token, sys._getframe(1), exception)
        await in_thread(self.end)


def task(
    task: str | None = None,
    *,
    renew: bool | None = None,
    wait: bool | float = True,
    on_approval: Callable[[Row], object] | None = None,
    home: StrPath | None = None,
    **options: Any,
) -> Task:
    """A token for one task, which is current in the block and revoked at its end.

    The options are the flags of `remit mint`, such as write=["src"], deny_read=["**/.env"] or
    ttl="30m", and defaults for the flags of `remit run`. The local service is started if need be.

    The token is renewed while the block runs, unless `ttl` sets an end; `renew` overrides that. A
    request that needs approval is passed to `on_approval`, and is waited for: `wait` may be False,
    or a number of seconds.
    """
    name = f"task-{secrets.token_hex(4)}" if task is None else task
    return Task({**options, "task": name, "home": find_home(home)}, renew, wait, on_approval)
