"""Makes the C library calls that it reads, one a line, and answers each with what came of it."""

import ast
import ctypes
import errno
import fcntl
import os
import socket
import sys

libc = ctypes.CDLL(None, use_errno=True)
STATUS_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK | os.O_SYNC | os.O_NOATIME | os.O_PATH


def to_c(value):
    """A list is an array of longs, such as two times."""
    if isinstance(value, list):
        return (ctypes.c_long * len(value))(*value)
    if isinstance(value, int):
        return ctypes.c_long(value)
    return value.encode() if isinstance(value, str) else value


def call(name, *arguments):
    result = getattr(libc, name)(*map(to_c, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def use_descriptor(fd, slot):
    """Describes it and writes to it, and keeps it as `slot` if that is given."""
    flags, info = fcntl.fcntl(fd, fcntl.F_GETFL), os.fstat(fd)
    facts = [fd, oct(flags & STATUS_FLAGS), os.get_inheritable(fd), oct(info.st_mode)]
    if flags & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR):
        facts.append(os.write(fd, b"written"))
    if slot is not None:
        os.dup2(fd, slot)
    os.close(fd)
    return facts


def set_capabilities(effective):
    header, sets = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    sets[0], sets[3] = effective, 0
    return [call("capset", header, sets)]


def play(name, arguments, opens, slot):
    if name == "capabilities":
        return set_capabilities(*arguments)
    if name == "bind":
        with socket.socket(socket.AF_UNIX) as bound:
            (path,) = arguments
            bound.bind(path)
            # Through a link or "..", the supervisor binds it by its last name.
            is_direct = ".." not in path and os.path.realpath(path) == os.path.abspath(path)
            return [bound.getsockname() == path] if is_direct else []
    result = call(name, *arguments)
    return use_descriptor(result, slot) if opens else [result]


for line in sys.stdin:
    try:
        answer = ["ok", *play(*ast.literal_eval(line))]
    except OSError as error:
        answer = [errno.errorcode.get(error.errno, str(error))]
    print(*answer, flush=True)
