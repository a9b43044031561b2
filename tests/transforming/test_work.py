"""A transform does little for each object."""

from collections import Counter

import restow
from bench import generator
from restow import RestoreSpec
from restow.backup.archive import Backup
from restow.sdk import Action
from support import objects as o
from support.work import calls_in


def test_an_object_is_parsed_once_and_each_action_is_asked_once(backup_of, tmp_path, monkeypatch):
    loaded, asked, load = Counter(), Counter(), Backup.load

    class Early(Action):
        name, order, stateless, resources = "early", 1, True, ("deployments.apps",)

        def ignores(self, ref, saved, text, context):
            asked[ref] += 1
            return True

        def apply(self, item, context):
            item.fail("action-error", "it was ignored")

    monkeypatch.setattr(
        Backup, "load", lambda self, ref, *rest: loaded.update([ref]) or load(self, ref, *rest)
    )
    backup = backup_of([o.workload(name=f"web-{n}") for n in range(5)])
    spec = RestoreSpec(image_mapping="registry.example=mirror.example")
    summary = restow.transform(backup, tmp_path / "out.tar", spec, actions=[Early()])
    assert [result.actions for result in summary.results] == [("map-images",)] * 5
    assert [*asked.values()] == [1] * 5
    assert loaded.total() == 5 + 1  # One is read to check the mapping's spelling.


def test_redaction_takes_few_times_the_calls_of_a_plain_transform(tmp_path):
    small, large = (generator.write_backup(tmp_path / f"{n}.tgz", generator.generated(n)) for n in (100, 300))

    def calls_for(backup, redact):
        return calls_in(lambda: restow.transform(backup, tmp_path / "out.tar", redact=redact))

    calls_for(large, redact=True)
    plain, redacted = (calls_for(large, redact) - calls_for(small, redact) for redact in (False, True))
    assert redacted < 4.6 * plain
