"""A call's arguments as the JSON object that a token's constraints are held against."""

import dataclasses
import enum
import inspect
import json
import os
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from ._errors import Invalid

Binder = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]


def _simplify(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    # It satisfies no constraint of an allow, and any of a deny.
    return {}


# JSONEncoder.encode() would make this anew for each call, which takes as long as encoding.
_encoder = getattr(json.encoder, "c_make_encoder")(
    None, _simplify, getattr(json.encoder, "encode_basestring_ascii"), None, ":", ",", 0, 0, 0
)


def encode_arguments(arguments: Mapping[str, Any]) -> bytes:
    try:
        return "".join(_encoder(arguments, 0)).encode()
    except (TypeError, ValueError, RecursionError) as failure:
        raise Invalid(f"the tool's arguments have no form in JSON: {failure}") from None


def _bind_any(signature: inspect.Signature, receiver: str | None) -> Binder:
    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if signature.parameters[name].kind is not Parameter.VAR_KEYWORD:
                named.update({} if name == receiver else {name: value})
            elif named.keys() & value.keys():
                raise Invalid("two of the tool's arguments have the same name")
            else:
                named.update(value)
        return named

    return bind


def make_binder(function: Callable[..., Any]) -> Binder:
    """It names each argument of a call, defaults included, and leaves out `self` and `cls`."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    receiver = next(
        (name for name in list(signature.parameters)[:1] if name in ("self", "cls")), None
    )
    if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
        return _bind_any(signature, receiver)
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}

    # Signature.bind() takes half as long as a check. The function itself refuses a bad call.
    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = defaults | kwargs
        if args:
            named.update(zip(names, args))
            if receiver:
                del named[receiver]
        return named

    return bind
