"""Cutting this process off from every network but loopback, and noticing when a caller's sandbox has done so."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from researchkit.config.vendors import vendors
from researchkit.process import programs

_NEW_USER, _NEW_NET = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


def forbidden() -> bool:
    """Whether a sandbox refuses even a socket, so that no member could reach any model."""
    try:
        socket.socket().close()
    except PermissionError:
        return True
    return False


def restricted() -> bool:
    """Whether the calling agent says that its sandbox limits the network. A local model may still be in reach."""
    return any(os.environ.get(name) for vendor in vendors().values() for name in vendor.sets_when_offline)


def leave() -> bool:
    """Whether it worked: it takes Linux namespaces. Call it before starting any thread."""
    if sys.platform != "linux":
        return False
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return True
    # There is no way back from a half-made namespace, so a child tries first.
    if programs.capture(programs.helper(__name__)).code:
        return False
    main()
    return True


def main() -> None:

    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.getuid(), os.getgid()
    if libc.unshare(_NEW_NET):
        if libc.unshare(_NEW_USER | _NEW_NET):
            raise OSError(ctypes.get_errno(), "unshare")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
