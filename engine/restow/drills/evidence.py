"""Collects the events and logs that explain a drill's failure, and keeps secrets out of all that it shows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kinds.readiness import true_conditions
from restow.kube.errors import ApiError
from restow.kube.reader import Reader
from restow.model.drill import CheckResult, Evidence
from restow.model.objects import Obj, Ref
from restow.model.secrets import SecretFilter
from restow.report.text import cut

MOST_OBJECTS, MOST_EVENTS, LOG_LINES = 10, 8, 20  # The first is for each namespace.
LONGEST_OUTPUT, LONGEST_LINE = 2000, 500
_LINES_READ = 200  # The filter knows a private key only if it sees all of it.


class Witness:
    """Reads the scratch namespaces after the checks, and before they are removed."""

    def __init__(self, reader: Reader, namespaces: Collection[str], secrets: SecretFilter) -> None:
        """Teaches the filter the Secrets that are there now, some of which operators may have made."""
        self._reader, self._namespaces, self._secrets = reader, namespaces, secrets
        self._withheld = ""
        try:
            for namespace in namespaces:
                secrets.learn(reader.objects_of(kinds.SECRETS, namespace))
        except ApiError as error:
            self._withheld = f"(withheld, as it may hold a secret and {error})"

    def presentable(self, check: CheckResult) -> CheckResult:
        name, message = (self._secrets.text(each) for each in (check.name, check.message))
        stdout, stderr = (cut(self._hide(each), LONGEST_OUTPUT) for each in (check.stdout, check.stderr))
        return check._replace(name=name, message=message, stdout=stdout, stderr=stderr)

    def evidence(self, checked: Collection[Ref]) -> Iterator[Evidence]:
        """Yields that of the `checked` Pods, of Pods that are not ready, and of objects with warnings."""
        for namespace in self._namespaces:
            try:
                yield from islice(self._evidence_in(namespace, checked), MOST_OBJECTS)
            except ApiError as error:
                yield Evidence(Ref(kinds.NAMESPACES, "", namespace), [str(error)], {})

    def _evidence_in(self, namespace: str, checked: Collection[Ref]) -> Iterator[Evidence]:
        events = defaultdict(list)
        for event in sorted(self._reader.objects_of("events", namespace), key=_last_seen):
            events[dig(event, "involvedObject", "uid")].append(event)
        pods = {
            Ref(kinds.PODS, namespace, pod["metadata"]["name"]): pod
            for pod in self._reader.objects_of(kinds.PODS, namespace)
        }
        for ref, pod in sorted(pods.items(), key=lambda pair: pair[0] not in checked):
            if ref in checked or not (
                "Ready" in true_conditions(pod) or dig(pod, "status", "phase") == "Succeeded"
            ):
                yield Evidence(
                    ref, self._event_lines(events[pod["metadata"]["uid"]]), dict(self._logs(ref, pod))
                )
        for of_one in events.values():
            about = of_one[-1]["involvedObject"] if of_one else {}
            if about.get("kind", "Pod") != "Pod" and of_one[-1].get("type") == "Warning":
                api = self._reader.catalog.known(about.get("apiVersion", "v1"), about["kind"])
                ref = Ref(api.resource if api else about["kind"], namespace, about.get("name", ""))
                yield Evidence(ref, self._event_lines(of_one), {})

    def _event_lines(self, events: list[Obj]) -> list[str]:
        lines = (
            f"{each.get('type')} {each.get('reason')}: {self._hide(each.get('message', ''))}"
            for each in events
        )
        return [cut(line, LONGEST_LINE) for line in lines][-MOST_EVENTS:]

    def _logs(self, ref: Ref, pod: Obj) -> Iterator[tuple[str, list[str]]]:
        """Yields the last lines of each container's latest run."""
        for status in find(pod, "status/initContainerStatuses/*") + find(pod, "status/containerStatuses/*"):
            if "waiting" in status.get("state", {}) and not status.get("lastState"):
                continue
            query: dict[str, str | int] = {"container": status["name"], "tailLines": _LINES_READ}
            try:
                data = b"".join(
                    self._reader.client.stream(
                        f"/api/v1/namespaces/{ref.namespace}/pods/{ref.name}/log", query, 30
                    )
                )
                text = self._hide(data.decode(errors="replace"))
            except ApiError as error:
                text = f"(its log cannot be read: {error})"
            yield status["name"], [cut(line, LONGEST_LINE) for line in text.splitlines()[-LOG_LINES:]]

    def _hide(self, text: str) -> str:
        return text and (self._withheld or self._secrets.text(text))


def _last_seen(event: Obj) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or "")
