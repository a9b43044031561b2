"""The release of Velero that each feature came with, according to its code."""

import re

from restow.model.errors import RestowError

Version = tuple[int, int, int]

NEWEST: Version = (1, 19, 0)
_LAST_PATCH = 99


class MinVersion:
    MAINTENANCE_JOBS = LOAD_AFFINITY = (1, 14, 0)
    CONFIG_FLAGS = (1, 15, 0)
    ALLOW_LISTS = HISTORY = FULL_INTERVAL = WINDOWS = (1, 16, 0)
    PULL_SECRETS = (1, 16, 2)
    AFFINITY_BY_CLASS = MOVER_TOLERATIONS = SECURITY_CONTEXTS = PRIORITY = KEEP_IN_CONFIG = (1, 17, 0)
    JOB_TOLERATIONS = FAST_CLONES = (1, 17, 1)
    ONE_JOB_AFFINITY = POD_METADATA = (1, 18, 0)
    TOPOLOGY = EPHEMERAL_STORAGE = (1, 18, 1)
    LONG_HISTORY = KOPIA_ONLY = (1, 19, 0)


def parse(text: str) -> Version:
    if not (version := _leading(text)):
        raise RestowError(f"{text!r} is not a release of Velero from 1.10 on, such as 1.17 or 1.18.1")
    return version


def of_image(image: str) -> Version | None:
    return _leading(image.partition("@")[0].rpartition("/")[2].partition(":")[2])


def format_version(version: Version) -> str:
    return ".".join(map(str, version[:2] if version[2] == _LAST_PATCH or version == NEWEST else version))


def _leading(tag: str) -> Version | None:
    """There was no node agent before 1.10, so a lower number is that of some product that bundles Velero."""
    found = re.match(r"v?1\.([1-9]\d)(?:\.(\d+))?(?![\d.])", tag)
    return (1, int(found[1]), int(found[2] or _LAST_PATCH)) if found else None
