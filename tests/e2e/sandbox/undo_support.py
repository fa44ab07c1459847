"""What the tests of `remit changes` and `remit undo` share."""

import json
import os
import stat


def exact_tree(top):
    """What undo puts back: types, modes, owners, content, files' times, attributes and links."""
    found, inodes = {}, {}
    for directory, directories, files in os.walk(os.fsencode(top)):
        for name in sorted(directories + files):
            path = os.path.join(directory, name)
            info = os.lstat(path)
            entry = [info.st_mode, info.st_uid, info.st_gid]
            if stat.S_ISLNK(info.st_mode):
                entry += [os.readlink(path), info.st_mtime_ns]
            elif not stat.S_ISFIFO(info.st_mode):
                entry.append({key: os.getxattr(path, key) for key in os.listxattr(path)})
            if stat.S_ISREG(info.st_mode):
                with open(path, "rb") as file:
                    entry += [file.read(), info.st_mtime_ns, info.st_nlink]
                entry.append(inodes.setdefault(info.st_ino, set()))
                inodes[info.st_ino].add(path)
            found[path] = entry
    return found


def changes(box, *flags, task="t"):
    """The rows, by path from the project."""
    lines = box.remit("changes", "--task", task, "--json", *flags).stdout.splitlines()
    rows = [json.loads(line) for line in lines]
    return {os.path.relpath(row.pop("path"), box.app): row for row in rows}


def kinds(box, *flags, **options):
    return {path: row["change"] for path, row in changes(box, *flags, **options).items()}


def undo(box, *arguments, task="t", **options):
    return box.remit("undo", "--task", task, *arguments, **options)


def saved_copies(box, name):
    """The content of each file of that name that an undo has replaced or removed."""
    found = box.home.glob(f"tokens/.undo-*/*/*/replaced/*/**/{name}")
    return sorted(path.read_text() for path in found)
