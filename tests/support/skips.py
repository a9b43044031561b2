"""A plugin for pytest, which CI loads: a test that is skipped for a reason not named here fails the run."""

import pytest

# The start of each reason. The project does not install kopia, and its other tests read saved repositories.
INTENDED = ("kopia is not on PATH",)


def _unintended(reporter):
    reasons = {
        each.nodeid: each.longrepr[2].removeprefix("Skipped: ") for each in reporter.stats.get("skipped", ())
    }
    return [f"{test}: {reason}" for test, reason in reasons.items() if not reason.startswith(INTENDED)]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and _unintended(reporter) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if skipped := _unintended(terminalreporter):
        terminalreporter.section("failed: tests/support/skips.py does not allow these skips", red=True)
        terminalreporter.line("\n".join(skipped))
