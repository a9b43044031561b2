"""Judges a run against the results of an earlier one."""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from restow import kinds
from restow.kinds.catalog import current
from restow.kinds.profiles import Profiles, profiles_of
from restow.model.codes import Level, level_of
from restow.model.errors import RestowError
from restow.model.objects import Ref, loads
from restow.model.result import Notice, Outcome, Regression, Result, Summary
from restow.model.spec import RestoreSpec
from restow.util.limits import MAX_BYTES, MAX_VALUES, OverLimit, has_too_many_values

# The part of a name that differs from night to night: a random suffix, a CronJob's time, a revision.
_LETTER = "[b-df-hj-np-tv-xz24-9]"
_RANDOM = rf"(-{_LETTER}{{5,10}}|-\d{{8,}})+$"
_GENERATED = {
    **dict.fromkeys((kinds.PODS, kinds.REPLICA_SETS, kinds.JOBS, "controllerrevisions.apps"), _RANDOM),
    "endpointslices.discovery.k8s.io": _RANDOM,
    kinds.CLAIMS: rf"-{_LETTER}{{7,10}}-{_LETTER}{{5}}(?=-)",  # An ephemeral one is named after its Pod.
    **dict.fromkeys((kinds.SECRETS, "configmaps"), r"^(sh\.helm\.release\.v1\..+\.v)\d+$"),
}
# Such a code is not new if the baseline has its equivalent, which differs only in how certain the loss is.
_EQUIVALENT = {
    "claim-pending": "claim-unbindable",
    "node-label-missing": "cloud-node-pool",
    "reference-missing": "backend-missing",
    "volume-freed": "volume-released",
    "driver-missing": "volume-unmountable",
    "volume-type-removed": "volume-unmountable",
}


class Baseline:
    """The results file of an earlier run, against which a later run is judged."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._results = list(_read_results(Path(path)))
        if not self._results:
            raise RestowError(f"the baseline {path} is empty: give the --results file of an earlier run")

    def judge(self, summary: Summary, spec: RestoreSpec | None = None) -> None:
        """Sets `summary.regressions`, which then decide its `exit_status`. `spec` has the run's profiles."""
        known: dict[Ref, set[str]] = defaultdict(set)
        for result in self._results:
            known[_identity(result.ref)].update(code for _, code, _ in _problems(result))
        worse = [
            Regression(result.ref, kind, code, message)
            for result in summary.results
            for kind, code, message in _problems(result)
            if known[_identity(result.ref)].isdisjoint((code, _EQUIVALENT.get(code)))
            and code not in summary.allowed
        ]
        missing = self._missing(summary, profiles_of(spec.profiles if spec else ()))
        summary.regressions = sorted([*worse, *missing])
        # Warnings about the run as a whole are in no results file, so `fail_on` still decides on them.
        of_the_run = {warning.code for warning in summary.warnings}
        summary.fatal_warnings = [code for code in summary.fatal_warnings if code in of_the_run]

    def _missing(self, summary: Summary, profiles: Profiles) -> Iterator[Regression]:
        present = {_identity(result.ref) for result in summary.results}
        earlier = {_identity(r.ref): r.ref for r in self._results if r.outcome != Outcome.EXCLUDED}
        for identity, ref in earlier.items():
            if profiles.of(identity.resource).workload and identity not in present:
                yield Regression(ref, "missing", "left-the-backup", "it is no longer in the backup")


def _identity(ref: Ref) -> Ref:
    """Returns a key that stays the same when a kind moves to another API group, or a Pod is replaced."""
    resource, name = current(ref.resource), ref.name
    if suffix := _GENERATED.get(resource):
        name = re.sub(suffix, r"\1" if resource in (kinds.SECRETS, "configmaps") else "-", name)
    return Ref(resource, ref.namespace, name)


def _problems(result: Result) -> Iterator[tuple[str, str, str]]:
    is_lost = result.outcome == Outcome.SKIPPED and level_of(result.reason) is not Level.NOTE
    if result.outcome == Outcome.FAILED or (is_lost and result.reason not in dict(result.warnings)):
        yield "failure", result.reason, result.message
    yield from (("warning", code, message) for code, message in result.warnings)


def _read_lines(path: Path) -> Iterator[str]:
    """Yields one line at a time, cut off just past the limit. PowerShell saves a file as UTF-16."""
    try:
        with path.open("rb") as file:
            is_utf16 = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            with io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", newline="\n") as text:
                yield from iter(partial(text.readline, MAX_BYTES + 1), "")
    except (OSError, UnicodeError) as error:
        raise RestowError(f"cannot read the baseline {path}: {getattr(error, 'strerror', error)}") from error


def _read_results(path: Path) -> Iterator[Result]:
    for number, line in enumerate(map(str.encode, _read_lines(path)), 1):
        if len(line) > MAX_BYTES or has_too_many_values(line):
            limits = f"{MAX_BYTES >> 20} MiB or {MAX_VALUES:,} values"
            raise OverLimit(f"line {number} of the baseline {path} holds more than {limits}")
        try:
            if line.strip():
                found = loads(line)
                warnings = tuple(Notice(str(each["code"]), "") for each in found["warnings"])
                ref = Ref(*(str(found[key]) for key in Ref._fields))
                yield Result(*ref, Outcome(found["outcome"]), str(found["reason"]), warnings=warnings)
        except (ValueError, LookupError, TypeError):
            raise RestowError(f"line {number} of the baseline {path} is not a line of --results") from None
