"""Counts work, for the tests that guard speed without depending on time."""

import cProfile
import tracemalloc


def calls_in(work):
    """How many functions it calls on this thread, built-in ones included."""
    with cProfile.Profile() as profile:
        work()
    return sum(entry.callcount for entry in profile.getstats())


def peak_bytes_in(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
