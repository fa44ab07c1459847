"""Draws file-system calls for call_player.py, and says which paths each would change."""

import os
import platform
from dataclasses import dataclass, field
from stat import S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG, S_IFSOCK, S_ISDIR, S_ISFIFO

from sandbox_support import access_list

AT_FDCWD, AT_NOFOLLOW, AT_REMOVEDIR, AT_FOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x400, 0x1000
AT_EACCESS = 0x200
NOREPLACE, EXCHANGE = 1, 2
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
SLOTS = range(10, 15)
NAMES = ["a", "b", "c", "f", "g", "new", "x.key", "locked", "absent", "odd name\n"]
MODES = [
    0o755,
    0o755,
    0o775,
    0o750,
    0o700,
    0o777,
    0o644,
    0o666,
    0o1777,
    0o555,
    0o444,
    0o300,
    0o600,
    0,
]
OPEN_FLAGS = {
    **{os.O_CREAT: 0.5, os.O_EXCL: 0.2, os.O_TRUNC: 0.3, os.O_APPEND: 0.2, os.O_NOFOLLOW: 0.2},
    **{os.O_CLOEXEC: 0.5, os.O_NONBLOCK: 0.2, os.O_DIRECTORY: 0.05, os.O_TMPFILE: 0.08},
    **{os.O_PATH: 0.05, os.O_NOATIME: 0.05, os.O_NOCTTY: 0.05, os.O_DSYNC: 0.01},
}
# The C library no longer makes these calls, but static and older programs do.
OLD_CALLS = {}
if platform.machine() == "x86_64":
    OLD_CALLS = {"open": 2, "utime": 132, "mknod": 133, "utimes": 235, "futimesat": 261}


def lacks_mode(path, bits):
    """Is it a directory without one of these?"""
    mode = os.lstat(path).st_mode if os.path.lexists(path) else 0
    return S_ISDIR(mode) and mode & bits != bits


@dataclass
class Place:
    """Where a path leads. `path` is None if a directory on the way is missing."""

    path: str | None
    # All that was looked up on the way.
    visited: list = field(default_factory=list)

    @property
    def exists(self):
        return self.path is not None and (os.path.lexists(self.path) or self.is_unlinked)

    @property
    def is_unlinked(self):
        return self.path.endswith(" (deleted)")


@dataclass
class Call:
    name: str
    arguments: list
    # Every place that it names, and those of them that it changes if it succeeds.
    places: list
    changes: list
    opens: bool = False
    slot: int | None = None
    # It moves or removes its places, with all that is below them.
    moves: bool = False
    # An argument is bad whatever the path is, so it may have two reasons to fail.
    is_malformed: bool = False

    def __str__(self):
        return repr((self.name, self.arguments, self.opens, self.slot))


class Caller:
    """Draws calls that suit the tree as the process `pid` sees it now."""

    def __init__(self, random, pid, areas):
        self.random, self.proc, self.areas = random, f"/proc/{pid}", areas
        self.existing, self.area, self.is_plain = [], None, False
        self.is_malformed = False

    def chance(self, probability):
        return self.random.random() < probability

    def oddity(self, probability):
        """Half of the calls have none, or too few would succeed."""
        return not self.is_plain and self.chance(probability)

    def pick_or_bad(self, good, bad):
        is_bad = self.oddity(0.15)
        self.is_malformed |= is_bad
        return self.pick(*(bad if is_bad else good))

    def any_area(self):
        return self.random.choices(list(self.areas), self.areas.values())[0]

    def pick(self, *choices):
        return self.random.choice(choices)

    def held(self, fd):
        try:
            return os.readlink(f"{self.proc}/cwd" if fd == AT_FDCWD else f"{self.proc}/fd/{fd}")
        except FileNotFoundError:
            return None

    def resolve(self, fd, text, follows):
        """The model of a lookup. It leaves modes and most errors to the kernel."""
        place = Place("/" if text.startswith("/") else self.held(fd))
        pending, links = text.split("/"), 0
        while pending and place.path is not None:
            name = pending.pop(0)
            if name in ("", "."):
                continue
            is_followed = follows or any(pending)
            parent = place.path
            place.path = os.path.dirname(parent) if name == ".." else os.path.join(parent, name)
            if parent == "/proc/self/fd" or place.path == "/proc/self/cwd":
                if is_followed:
                    place.path = self.held(int(name) if name.isdigit() else AT_FDCWD)
            elif place.path.startswith("/proc"):
                continue
            elif not os.path.isdir(parent) and name != "..":
                place.path = None
            elif is_followed and os.path.islink(place.path):
                place.visited.append(place.path)
                target, links = os.readlink(place.path), links + 1
                pending = target.split("/") + pending
                place.path = None if links > 40 else "/" if target.startswith("/") else parent
            elif any(pending) and not os.path.isdir(place.path):
                place.visited.append(place.path)
                place.path = None
            place.visited += [place.path] if place.path else []
        return place

    def target(self, is_new):
        """An absolute path: mostly of what exists, or else of a name in a directory."""
        area = self.area if self.chance(0.8) else self.any_area()
        there = [path for path in self.existing if f"{path}/".startswith(f"{area}/")] or [area]
        if is_new == self.oddity(0.3):
            others = [path for path in there if not os.path.isdir(path)]
            return self.pick(*(others if others and self.chance(0.5) else there))
        parent = self.pick(*(there if self.oddity(0.2) else [*filter(os.path.isdir, there), area]))
        names = [name for name in NAMES if not os.path.lexists(f"{parent}/{name}")] or NAMES
        if self.oddity(0.03):
            names, self.is_malformed = ["n" * 256], True
        return f"{parent}/{self.pick(*names)}"

    def directory(self):
        usable = [fd for fd in SLOTS if os.path.isdir(self.held(fd) or "")]
        return self.pick(AT_FDCWD, *(SLOTS if self.oddity(0.5) else usable))

    def spell(self, fd, path):
        """One of the ways to name `path` in a call whose directory is `fd`."""
        start, prefix = self.held(fd), ""
        if self.chance(0.15):
            slot = self.directory()
            start = self.held(slot)
            prefix = "/proc/self/cwd/" if slot == AT_FDCWD else f"/proc/self/fd/{slot}/"
            if start is None or not os.path.isdir(start) or self.oddity(0.3):
                return prefix[:-1]
        if start is None or not os.path.isdir(start):
            path = self.pick(path, self.pick(*NAMES))
        elif (relative := os.path.relpath(path, start)).count("..") < 4 and self.chance(0.8):
            path = prefix + relative
        if self.oddity(0.25):
            detour = self.pick(".", "", *(f"{name}/.." for name in "abf"))
            head, slash, last = path.rpartition("/")
            path = f"{head}{slash}{detour or '.'}/{'/' * (not detour)}{last}"
        if self.oddity(0.3):
            path += self.pick("/", "/", "//", "/.", "/..", "/./", "/f")
        return "" if self.oddity(0.02) else path

    def path(self, has_fd, follows, is_new=False):
        """The arguments that name a path, and where it leads."""
        fd = self.directory() if has_fd else AT_FDCWD
        text = self.spell(fd, self.target(is_new))
        return [fd, text] if has_fd else [text], self.resolve(fd, text, follows)

    def existing_path(self, has_fd, follows):
        """For a call that a trailing slash makes follow a link."""
        words, place = self.path(has_fd, follows)
        if words[-1].endswith("/"):
            place = self.resolve(words[0] if has_fd else AT_FDCWD, words[-1], True)
        return words, place

    def descriptor(self):
        fd = self.pick(*SLOTS)
        return fd, Place(self.held(fd), [self.held(fd)] if self.held(fd) else [])

    def make(self, name, arguments, places, changes, **more):
        if name in OLD_CALLS and self.chance(0.5):
            name, arguments = "syscall", [OLD_CALLS[name], *arguments]
        return Call(name, arguments, places, changes, is_malformed=self.is_malformed, **more)

    def alter(self, name, arguments, place, **more):
        return self.make(name, arguments, [place], [place] if place.exists else [], **more)

    def create(self, name, arguments, place):
        return self.make(name, arguments, [place], [] if place.exists else [place])

    def open(self):
        name = self.pick("open", "openat", "openat", "creat")
        flags = self.pick(os.O_RDONLY, os.O_WRONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR)
        flags = os.O_ACCMODE if self.chance(0.02) else flags
        for flag, probability in OPEN_FLAGS.items():
            flags |= flag * self.chance(probability)
        if name == "creat":
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            self.is_malformed = bool(flags & os.O_CREAT or not flags & os.O_ACCMODE)
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL and not flags & os.O_PATH
        follows = not flags & os.O_NOFOLLOW and not is_exclusive
        if flags & os.O_CREAT and self.chance(0.6):
            words, place = self.path(name == "openat", follows, is_new=True)
        else:
            words, place = self.existing_path(name == "openat", follows)
        if place.exists and (place.is_unlinked or S_ISFIFO(os.lstat(place.path).st_mode)):
            # Opening a pipe would wait for its other end.
            name, flags = name.replace("creat", "open"), flags | os.O_NONBLOCK
        writes = flags & (os.O_ACCMODE | os.O_TRUNC) and not is_exclusive
        changes = (writes if place.exists else flags & os.O_CREAT) and not flags & os.O_PATH
        words += [self.pick(*MODES)] if name == "creat" else [flags, self.pick(*MODES)]
        slot = self.pick(*SLOTS[2:]) if self.chance(0.3) else None
        return self.make(name, words, [place], [place] * bool(changes), opens=True, slot=slot)

    def hold(self):
        words, place = self.existing_path(False, True)
        flags = self.pick(os.O_DIRECTORY, os.O_DIRECTORY | os.O_PATH, os.O_NONBLOCK, os.O_PATH)
        slot = self.pick(*(SLOTS if flags & os.O_DIRECTORY else SLOTS[2:]))
        return self.make("open", [*words, flags], [place], [], opens=True, slot=slot)

    def chdir(self):
        words, place = self.existing_path(False, True)
        return self.make("chdir", words, [place], [])

    def reopen(self, directory):
        return self.alter("chmod", [directory, 0o755], self.resolve(AT_FDCWD, directory, True))

    def umask(self):
        return self.make("umask", [self.pick(0o022, 0o002, 0o077, 0, 0o027, 0o222)], [], [])

    def truncate(self):
        words, place = self.existing_path(False, True)
        return self.alter("truncate", [*words, self.pick_or_bad([0, 0, 2, 100], [-1])], place)

    def mkdir(self):
        name = self.pick("mkdir", "mkdirat")
        words, place = self.path(name == "mkdirat", False, is_new=True)
        return self.create(name, [*words, self.pick(*MODES)], place)

    def mknod(self):
        name = self.pick("mknod", "mknodat")
        words, place = self.path(name == "mknodat", False, is_new=True)
        kind = self.pick_or_bad([0, S_IFREG, S_IFIFO, S_IFSOCK], [S_IFCHR, S_IFDIR, S_IFLNK])
        return self.create(name, [*words, kind | self.pick(*MODES), os.makedev(1, 3)], place)

    def symlink(self):
        name = self.pick("symlink", "symlinkat")
        words, place = self.path(name == "symlinkat", False, is_new=True)
        text = self.pick(self.target(False), self.pick(*NAMES), f"../{self.pick(*NAMES)}")
        text = self.pick(*[text] * 6, f"{text}/", "", ".", os.path.basename(words[-1]))
        return self.create(name, [text, *words], place)

    def bind(self):
        words, place = self.path(False, False, is_new=True)
        return self.create("bind", words, place) if words[0] else self.bind()

    def remove(self):
        name = self.pick("unlink", "rmdir", "unlinkat")
        words, place = self.path(name == "unlinkat", False)
        words += [self.pick_or_bad([0, AT_REMOVEDIR], [1])] if name == "unlinkat" else []
        return self.alter(name, words, place, moves=True)

    def rename(self):
        name = self.pick("rename", "renameat", "renameat2", "renameat2")
        flags = [self.pick_or_bad([0, NOREPLACE, EXCHANGE], [3, 8])] if name == "renameat2" else []
        old, source = self.path(name != "rename", False)
        new, target = self.path(name != "rename", False, is_new=self.chance(0.6))
        places = [source, target]
        words = old + new + flags
        return self.make(name, words, places, places * source.exists, moves=True)

    def link(self):
        flags = self.pick_or_bad([None, 0, AT_FOLLOW, AT_FOLLOW], [1])
        old, source = self.existing_path(flags is not None, flags == AT_FOLLOW)
        if flags == AT_FOLLOW and self.chance(0.3):
            fd, source = self.descriptor()
            old = [AT_FDCWD, f"/proc/self/fd/{fd}"]
        new, target = self.path(flags is not None, False, is_new=True)
        name, words = ("link", old + new) if flags is None else ("linkat", [*old, *new, flags])
        places = [source, target]
        return self.make(name, words, places, places * (source.exists and not target.exists))

    def metadata(self, names, values):
        """`names` are the calls by path, by a link's own path, by descriptor, and by both."""
        by_path, by_link, by_fd, by_both = names
        name = self.pick(*filter(None, names))
        if name == by_fd:
            fd, place = self.descriptor()
            return self.alter(name, [fd, *values], place)
        flags = self.pick(0, 0, AT_NOFOLLOW) if name == by_both else 0
        words, place = self.existing_path(name == by_both, name != by_link and not flags)
        if name in ("fchownat", "utimensat") and self.chance(0.2):
            fd, place = self.descriptor()
            words, flags = [fd, ""], flags | AT_EMPTY_PATH
        return self.alter(name, words + values + [flags] * (name == by_both), place)

    def chmod(self):
        return self.metadata(("chmod", None, "fchmod", "fchmodat"), [self.pick(*MODES)])

    def chown(self):
        owner = os.stat(self.proc)
        values = [self.pick(-1, owner.st_uid), self.pick(-1, owner.st_gid)]
        return self.metadata(("chown", "lchown", "fchown", "fchownat"), values)

    def utimes(self):
        first, second = (self.random.randrange(10**9) for _ in range(2))
        parts = [self.pick_or_bad([0, 999_999, 123, UTIME_NOW, UTIME_OMIT], [-1]) for _ in "am"]
        times = self.pick(None, *[[first, parts[0], second, parts[1]]] * 4)
        if parts == [UTIME_OMIT] * 2:
            return self.utimes()
        if self.chance(0.6):
            return self.metadata((None, None, "futimens", "utimensat"), [times])
        name = self.pick("utime", "utimes", "futimesat")
        self.is_malformed |= max(parts) > 999_999
        words, place = self.existing_path(name == "futimesat", True)
        return self.alter(name, [*words, times and times[:: 1 + (name == "utime")]], place)

    def xattr(self):
        name = self.pick_or_bad(["user.a", "user.a", "user.b"], ["trusted.a", "unknown.a", ""])
        value = self.pick(b"", b"value", b"\0" * 300)
        if self.chance(0.2):
            name = self.pick("system.posix_acl_access", "system.posix_acl_default")
            value = access_list(7, self.pick(5, 7), self.pick(0, 5))
        if self.chance(0.3):
            return self.metadata(("removexattr", "lremovexattr", "fremovexattr", None), [name])
        values = [name, value, len(value), self.pick(0, 0, 0, os.XATTR_CREATE, os.XATTR_REPLACE)]
        return self.metadata(("setxattr", "lsetxattr", "fsetxattr", None), values)

    def access(self):
        mode = os.W_OK | self.pick(0, 0, os.R_OK, os.X_OK)
        flags = self.pick(None, 0, AT_EACCESS, AT_NOFOLLOW)
        words, place = self.existing_path(flags is not None, flags != AT_NOFOLLOW)
        if flags is None:
            return self.alter("access", [*words, mode], place)
        return self.alter("faccessat", [*words, mode, flags], place)

    KINDS = {
        **{
            open: 8,
            hold: 3,
            chdir: 1.5,
            umask: 0.5,
            truncate: 1.5,
            mkdir: 3,
            mknod: 1.5,
            bind: 1.5,
        },
        **{symlink: 2, remove: 4, rename: 6, link: 4, chmod: 2, chown: 1.5, utimes: 3, xattr: 3},
        access: 2,
    }

    def draw(self, existing):
        """The kind's name, and the call."""
        self.existing, self.area, self.is_plain = existing, self.any_area(), self.chance(0.5)
        self.is_malformed = False
        shut = [path for path in existing if lacks_mode(path, 0o700)]
        # Otherwise one directory's mode would soon fail most calls.
        if shut and self.chance(0.12):
            return "chmod", self.reopen(shut[0])
        (kind,) = self.random.choices(list(self.KINDS), self.KINDS.values())
        return kind.__name__, kind(self)
