"""The recorded sample captures, which come as one archive."""

import os
import sys
import tarfile


def legal(name):
    return name.replace(":", "-") if sys.platform == "win32" else name


def unpack_recorded(samples, folder, *names):
    """Those with these names, or else all. By hand, as Debian 12's Python has no filter for `extract`."""
    with tarfile.open(samples / "recorded.tar.gz") as archive:
        for member in archive:
            if names and set(names).isdisjoint(member.name.split("/")):
                continue
            path = (folder / legal(member.name)).resolve()
            assert path.is_relative_to(folder.resolve())
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if member.isfile():
                path.write_bytes(archive.extractfile(member).read())
                os.utime(path, (member.mtime, member.mtime))
