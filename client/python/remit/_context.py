"""The current token.

It follows contextvars, with one correction. A generator has no context of its own, so a `with`
block inside one would lend its token to whoever iterates it. Such a block counts only while its
generator is not paused.
"""

import asyncio
import contextlib
import dis
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Generator
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

from ._errors import Denied

if TYPE_CHECKING:
    from ._token import Token

GENERATOR_FLAGS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# These drive a generator in order to make a block of it.
BLOCK_MAKERS = ("contextlib", "_pytest.fixtures")
RESUME, AFTER_AWAIT = dis.opmap["RESUME"], 3


@dataclass(eq=False, slots=True)
class InGenerator:
    """Where a block is, if it is in a generator."""

    frame: FrameType | None
    """None once the block has ended."""
    runner: object
    """The task or thread that entered the block; None if another one ended it."""

    def is_running(self) -> bool:
        return self.frame is not None and self.frame.f_back is not None

    def is_paused(self) -> bool:
        if self.is_running():
            return False
        return self.frame is None or self.runner is _runner() or not _is_awaiting(self.frame)


@dataclass(eq=False, slots=True)
class Block:
    token: "Token"
    outer: "Block | None"
    generator: InGenerator | None = None
    passed: tuple["Block", ...] = ()
    """The blocks of generators that were paused when it began."""

    def is_in(self, frame: FrameType | None) -> bool:
        if frame is None:
            return self.generator is None
        return self.generator is not None and self.generator.frame is frame


innermost: ContextVar[Block | None] = ContextVar("remit", default=None)

# A pool that one task forks goes on to serve others.
os.register_at_fork(after_in_child=lambda: innermost.set(None))


def _runner() -> object:
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


def _makes_blocks(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") in BLOCK_MAKERS


def _enclosing_generator(frame: FrameType | None) -> FrameType | None:
    while frame is not None:
        is_generator = frame.f_code.co_flags & GENERATOR_FLAGS
        if is_generator and not _makes_blocks(frame.f_back):
            return frame
        if not is_generator and not _makes_blocks(frame):
            if frame.f_code.co_name not in ("__enter__", "__aenter__"):
                return None
        frame = frame.f_back
    return None


def _is_awaiting(frame: FrameType) -> bool:
    """The instruction at which a frame will resume says why it stopped."""
    code = frame.f_code.co_code
    for at in (frame.f_lasti, frame.f_lasti + 2):
        if code[at : at + 1] == bytes([RESUME]):
            return code[at + 1] & 3 == AFTER_AWAIT
    return False


def _find(block: Block | None) -> Block | None:
    while block is not None and block.generator is not None and block.generator.is_paused():
        if block.generator.runner not in (None, _runner()):
            raise Denied(
                "no token: this task began while a generator was inside `with token`, so it may be "
                "that generator's or not. Enter its token in the task itself"
            )
        block = block.outer
    if block is None:
        return None
    for passed in block.passed:
        if passed.generator is not None and passed.generator.is_running():
            return passed
    return block


def current() -> "Token":
    """The token of the innermost `with` block. It raises Denied if there is none."""
    block = innermost.get()
    if block is not None and (block.generator is not None or block.passed):
        block = _find(block)
    if block is None:
        raise Denied("no token: call this inside `with remit.task(...)` or `with remit.load()`")
    return block.token


def _chain(block: Block | None) -> Generator[Block, None, None]:
    while block is not None:
        yield block
        block = block.outer


def enter(token: "Token", caller: FrameType | None) -> None:
    outer = innermost.get()
    frame = _enclosing_generator(caller)
    passed = [block for block in _chain(outer) if block.generator and block.generator.is_paused()]
    generator = None if frame is None else InGenerator(frame, _runner())
    innermost.set(Block(token, outer, generator, tuple(passed)))


def leave(token: "Token", caller: FrameType | None, exception: object) -> None:
    """Generators may leave their blocks in any order, and in another context."""
    blocks = list(_chain(innermost.get()))
    frame = _enclosing_generator(caller)
    own = [block for block in blocks if block.token is token]
    exact = [block for block in own if block.is_in(frame)]
    # The garbage collector may do this in another task, which has the same token.
    if not own or (exception is GeneratorExit and not (frame and exact)):
        return
    left = (exact or own)[0]
    if left.generator is not None:
        left.generator.frame = None
        if left.generator.runner is not _runner():
            left.generator.runner = None
    rest = left.outer
    for block in reversed(blocks[: blocks.index(left)]):
        rest = Block(block.token, rest, block.generator, block.passed)
    innermost.set(rest)


class Steps:
    """`with steps:` is one step of a generator, which has a token and blocks of its own."""

    def __init__(self, token: "Token") -> None:
        self._block: Block | None = Block(token, None)

    def __enter__(self) -> None:
        self._saved = innermost.set(self._block)

    def __exit__(self, *exception: object) -> None:
        self._block = innermost.get()
        # The garbage collector may close a step in another task, whose token must stay.
        with contextlib.suppress(ValueError):
            innermost.reset(self._saved)


def drive(token: "Token", generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """`yield from`, with each step under the token."""
    steps = Steps(token)
    step: Any = generator.send
    given: Any = None
    while True:
        try:
            with steps:
                value = step(given)
        except StopIteration as end:
            return end.value
        try:
            step, given = generator.send, (yield value)
        except BaseException as thrown:
            step, given = generator.throw, thrown


async def drive_async(
    token: "Token", generator: AsyncGenerator[Any, Any]
) -> AsyncGenerator[Any, Any]:
    steps = Steps(token)
    step: Any = generator.asend
    given: Any = None
    while True:
        try:
            with steps:
                value = await step(given)
        except StopAsyncIteration:
            return
        try:
            step, given = generator.asend, (yield value)
        except BaseException as thrown:
            step, given = generator.athrow, thrown
