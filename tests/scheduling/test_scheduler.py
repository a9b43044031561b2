"""The scheduler alone, with a target that only takes time, on a clock that only the workers move."""

import heapq
import logging
import random
from asyncio import CancelledError
from itertools import count
from threading import Event
from types import SimpleNamespace

import pytest

from restow import Outcome, RestoreSpec, RestowError
from restow.model.plan import Mode, Plan, Stage
from restow.run.chain import Chain
from restow.run.context import RunContext
from restow.run.ledger import Ledger
from restow.run.scheduler import GRACE, Scheduler
from restow.run.target import Written
from restow.sdk import Action, NotYet, Ref, Task
from restow.targets.offline import OfflineTarget
from support import objects as o


class Simulation(OfflineTarget):
    """The target, the workers and the clock in one. Work happens at once, and ends when `spend` says."""

    def __init__(self, monkeypatch):
        super().__init__("", (1, 34), Mode.RESTORE)
        self.now, self.workers, self.cluster, self.half_written = 1000.0, 16, object(), set()
        self.cancel, self.log, self.before_write = Event(), [], lambda item: None
        self._ending, self._serial, self._cost = [], count(), 0
        monkeypatch.setattr("restow.run.scheduler.monotonic", lambda: self.now)
        monkeypatch.setattr("restow.run.scheduler.Workers", self._as_workers)

    def spend(self, seconds, what):
        self._cost += seconds
        self.log.append((what, self.now - 1000))

    def write(self, item):
        self.before_write(item)
        self.spend(1, f"write {item.ref.name}")
        return Written(Outcome.CREATED, item.ref)

    results = property(lambda self: self.ledger.summary(None).results)

    def times(self, prefix):
        return [when for what, when in self.log if what.startswith(prefix)]

    def _as_workers(self, size, work):
        self._work = work
        return self

    busy = property(lambda self: len(self._ending))
    full = property(lambda self: self.busy >= self.workers)

    def submit(self, step):
        self._cost = 0
        self._work(step)
        heapq.heappush(self._ending, (self.now + self._cost, next(self._serial), step))

    def collect(self, timeout):
        if self._ending and self._ending[0][0] <= self.now + timeout:
            end, _, step = heapq.heappop(self._ending)
            self.now = max(self.now, end)
            return step
        self.now += max(timeout, 1e-6)
        return None

    def close(self):
        pass

    def restore(self, *stages, apply=lambda item: None, on_result=None, **spec):
        """Each stage is names with spaces between them. One that begins with `!` can block writes."""
        refs = [[Ref("configmaps", "shop", name) for name in stage.lstrip("!").split()] for stage in stages]
        planned = [Stage(members, stage[0] == "!") for stage, members in zip(stages, refs, strict=True)]
        plan = Plan(
            planned, {ref for members in refs for ref in members}, {}, {}, set(), lambda ref, _: [ref]
        )
        backup = SimpleNamespace(
            name="b",
            applied={},
            is_dump=False,
            notes={},
            entries={},
            by_resource={},
            load=lambda ref, _: o.config_map(ref.name),
        )
        self.context = RunContext(RestoreSpec(**spec), backup, plan, self)
        action = type("Test", (Action,), {"name": "test", "apply": lambda _, item, context: apply(item)})()
        self.ledger = Ledger(self.context, on_result)
        self.context.prepare([action])
        Scheduler(Chain(self.context, False), self.context, self.ledger, self.cancel, Event()).run()
        assert sorted(result.ref for result in self.results) == sorted(plan.selected)
        return {result.name: result.reason or str(result.outcome) for result in self.results}


@pytest.fixture
def sim(monkeypatch):
    return Simulation(monkeypatch)


def names(prefix, how_many):
    return " ".join(f"{prefix}{number}" for number in range(how_many))


def raising(error):
    def work(*_):
        raise error

    return work


def waiting(sim, until, cost=0, reason="slow", **how):
    def poll():
        sim.spend(cost, "poll")
        if sim.now - 1000 < until:
            raise NotYet(reason, "it is not done", **how)

    return poll


def test_a_stage_goes_at_once_and_the_next_waits_for_it(sim):
    assert set(sim.restore(names("a", 20), "b").values()) == {"created"}
    assert (sim.times("write a"), sim.times("write b")) == ([0] * 16 + [1] * 4, [2])


def test_polls_leave_most_workers_to_writes_and_still_go_on(sim):
    def apply(item):
        if item.ref.name.startswith("pod"):
            item.tasks.append(Task(waiting(sim, until=100, cost=1)))

    assert set(sim.restore(names("pod", 160), names("rest", 160), apply=apply).values()) == {"created"}
    # 480 seconds of writes and first looks, on the 14 of 16 workers that polls may not have.
    assert max(sim.times("write")) <= 480 / 14 + 1
    assert len([when for when in sim.times("poll") if when < 30]) > 160


def test_each_wait_has_a_clock_of_its_own(sim):
    first, second = waiting(sim, until=50, reason="first"), waiting(sim, until=100, reason="second")
    tasks = {"both": lambda: first() or second(), "long": waiting(sim, until=100)}
    results = sim.restore(
        "both long", apply=lambda i: i.tasks.append(Task(tasks[i.ref.name])), resource_timeout=60
    )
    assert results == {"both": "created", "long": "slow"}


def test_a_wait_before_the_write_leaves_the_write_its_whole_time(sim):
    sim.before_write = lambda item: waiting(sim, until=100)()
    condition = waiting(sim, until=50)
    assert sim.restore("a", apply=lambda i: i.conditions.append(condition), resource_timeout=60) == {
        "a": "created"
    }


def test_a_task_that_runs_out_of_time_is_cancelled(sim):
    task = Task(waiting(sim, until=999, timeout=30), cancel=lambda: sim.spend(0, "cancel"))
    assert sim.restore("a", apply=lambda item: item.tasks.append(task)) == {"a": "slow"}
    assert sim.times("cancel") == [pytest.approx(31)]


def test_what_a_later_stage_may_bring_is_tried_again_before_the_gates(sim):
    def needs_b(item):
        if item.ref.name == "a" and not sim.times("write b"):
            raise NotYet("not-served", "", at_end=True, timeout=0)

    sim.before_write = needs_b
    sim.restore("a", "b", "!webhook")
    assert [what for what, _ in sim.log] == ["write b", "write a", "write webhook"]


def test_items_that_need_each_other_are_both_written(sim):
    other = {"a": "b", "b": "a"}
    results = sim.restore("a", "b", apply=lambda i: i.needs.append(i.ref._replace(name=other[i.ref.name])))
    assert (results, sim.log[0][0]) == ({"a": "created", "b": "created"}, "write b")


@pytest.mark.parametrize(
    "error", [RestowError("no"), KeyError("no"), SystemExit(3), CancelledError()], ids=repr
)
@pytest.mark.parametrize("where", ["tasks", "conditions"])
def test_an_error_in_one_item_s_work_fails_that_item_alone(sim, error, where):
    def apply(item):
        if item.ref.name == "bad":
            getattr(item, where).append(Task(raising(error)) if where == "tasks" else raising(error))

    results = sim.restore("bad good", "later", apply=apply)
    assert results.pop("bad") in ("action-error", "unexpected-error")
    assert results == {"good": "created", "later": "created"}


def test_a_caller_that_cannot_take_results_stops_nothing_and_is_told_once(sim):
    assert set(sim.restore("a b", "c", on_result=raising(RestowError("full"))).values()) == {"created"}
    assert [warning.code for warning in sim.context.warnings] == ["on-result-failed"]


@pytest.mark.parametrize("seed", range(20))
def test_a_cancellation_at_any_point_gives_each_item_one_result_and_starts_no_write(sim, seed):
    last, cancelled = random.Random(seed).randrange(60), []

    def apply(item):
        item.tasks.append(Task(waiting(sim, until=20), cancel=lambda: cancelled.append(item.ref.name)))

    sim.before_write = lambda item: len(sim.times("write")) == last and sim.cancel.set()
    assert set(sim.restore(names("a", 30), names("b", 30), apply=apply).values()) == {"interrupted"}
    written = [what.split()[1] for what, _ in sim.log if what.startswith("write")]
    assert (len(written), sorted(cancelled)) == (last + 1, sorted(written))


def test_a_half_written_item_is_finished_however_long_after_the_cancellation(sim):
    def recreate(item):
        sim.half_written.add(item.ref)
        sim.cancel.set()
        waiting(sim, until=10 * GRACE)()
        sim.half_written.remove(item.ref)

    sim.before_write = recreate
    assert sim.restore("a b", "c") == {"a": "created", "b": "interrupted", "c": "interrupted"}


def test_a_request_that_hangs_does_not_hold_up_a_cancellation(sim):
    sim.before_write = lambda item: (sim.spend(3600, "hang"), sim.cancel.set())
    assert sim.restore("a") == {"a": "interrupted"}
    assert sim.now - 1000 < 3 * GRACE


def test_ctrl_c_in_a_program_winds_the_run_down_before_it_is_raised(sim):
    told = []

    def on_result(result):
        told.append(result.name)
        if len(told) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sim.restore("a", "b", on_result=on_result)
    assert (told, sim.times("write b")) == (["a", "b"], [])


def test_a_caller_that_exits_leaves_no_item_half_written(sim):
    def recreate(item):
        sim.half_written.add(item.ref)
        waiting(sim, until=0 if item.ref.name == "a" else 20)()
        sim.half_written.remove(item.ref)

    sim.before_write = recreate
    with pytest.raises(SystemExit):
        sim.restore("a b", "c", on_result=raising(SystemExit(1)))
    assert [result.reason or result.outcome for result in sim.results] == [
        "created",
        "created",
        "interrupted",
    ]


def test_a_long_wait_is_told_again_as_it_makes_progress(sim, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("restow"), "propagate", True)
    caplog.set_level(logging.INFO, "restow")
    task = Task(lambda: waiting(sim, until=60, progress=f"{(sim.now - 1000) // 30:.0f} of 2 files")())
    sim.restore("a", apply=lambda item: item.tasks.append(task))
    assert caplog.messages == [f"Waiting for configmaps/shop/a: {done} of 2 files" for done in (0, 1)]
