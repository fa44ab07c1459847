"""The decorator that checks a function's calls as those of a tool."""

import functools
import inspect
from collections.abc import Callable
from ctypes import byref
from typing import Any, TypeVar, cast

from ._arguments import encode_arguments, make_binder
from ._context import current, drive, drive_async
from ._library import Failure, encode, installation, to_error
from ._token import Token

F = TypeVar("F", bound=Callable[..., Any])
Check = Callable[[tuple[Any, ...], dict[str, Any]], Token]


def _make_check(name: bytes, function: Callable[..., Any]) -> Check:
    bind = make_binder(function)

    # Token.check_tool(), without its layers of calls.
    def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Token:
        token, failure = current(), Failure()
        arguments = encode_arguments(bind(args, kwargs))
        if installation().library.remit_check_tool(token._handle, name, arguments, byref(failure)):
            raise to_error(failure)
        return token

    return check


def _wrap(function: Callable[..., Any], check: Check) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return function(*args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        check(args, kwargs)
        return await function(*args, **kwargs)

    def generating(*args: Any, **kwargs: Any) -> Any:
        return drive(check(args, kwargs), function(*args, **kwargs))

    def generating_async(*args: Any, **kwargs: Any) -> Any:
        return drive_async(check(args, kwargs), function(*args, **kwargs))

    if inspect.isgeneratorfunction(function):
        return generating
    if inspect.isasyncgenfunction(function):
        return generating_async
    return awaiting if inspect.iscoroutinefunction(function) else plain


def guard(name: str) -> Callable[[F], F]:
    """Checks each call against the current token, as the tool `name`, which is "SERVER/NAME".

    A refused call raises Denied, and the function does not run. A generator keeps the token that
    it was called with.
    """
    if not isinstance(name, str):
        raise TypeError('guard needs the name of the tool, as in @remit.guard("mail/send")')

    def decorate(function: F) -> F:
        if isinstance(function, (staticmethod, classmethod)):
            return cast(F, type(function)(decorate(function.__func__)))
        wrapper = _wrap(function, _make_check(encode(name), function))
        return cast(F, functools.wraps(function)(wrapper))

    return decorate
