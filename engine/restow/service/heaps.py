"""Keeps a long-lived process from growing by the memory that it has freed."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8


def limit_heaps() -> None:
    """glibc spreads threads over eight heaps a core, and each keeps its peak. Call it before any starts."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
