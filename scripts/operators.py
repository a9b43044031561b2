"""Writes docs/operator-table.md from the built-in profiles."""

from collections.abc import Iterator
from pathlib import Path

from restow.kinds.profiles import loader
from restow.kinds.profiles.schema import Profile, ResourceProfile

PAGE = Path(__file__).parents[1] / "docs/operator-table.md"
INTRODUCTION = """\
# What restow does for each project

<!-- scripts/operators.py makes this page from engine/restow/kinds/profiles/builtin. -->

Each entry comes from a built-in [profile](profiles.md), which has the exact kinds and fields. The [general
rules](operators.md) apply to every project, whether or not it is listed.
[Limits](limits.md#what-has-been-tested) says which of the projects have been run.
"""
CLOUDS = {"ack", "aks", "civo", "doks", "eks", "exoscale", "gke", "hetzner", "huawei", "linode", "octavia"}
CLOUDS |= {"oke", "scaleway", "tke", "vultr"}


def effects(facts: ResourceProfile) -> dict[str, object]:
    """Returns each sentence of the page, with what makes it true of a resource."""
    clone, reasons = facts.clone, {rule.reason for rule in facts.skip}
    pins = clone.addresses + clone.address_annotations + clone.load_balancer_ids + clone.dns_annotations
    return {
        "Work that had ended stays behind.": "completed" in reasons,
        "What they make again stays behind.": "generated" in reasons,
        "What belongs to one cluster stays behind.": reasons & {"source-cluster", "cluster-config"},
        "Objects that only look like ended work come back.": facts.long_lived,
        "Fields that held only in the source are taken off.": facts.drop,
        "They can start afresh on empty volumes.": facts.drop_if_empty,
        "Objects are changed to take up the restored data.": facts.patch,
        "The status that they need comes back.": facts.keep_status or facts.status == "restore",
        "Objects are written in the order that they need.": facts.order or facts.references,
        "Their policies come before any workload.": facts.network_policy,
        "They wait for the volumes' data.": facts.gitops,
        "What manages something outside the cluster is held until the source is gone.": facts.outside,
        "A warning says what is left to you.": facts.warn,
        "Their kinds can be converted to those of Kubernetes.": facts.converted_by,
        "The mappings reach their fields.": facts.fields.model_fields_set or facts.pod_templates,
        "`--paused` stops them.": facts.pause or facts.pause_reconcile,
        "`--wait` waits for them.": facts.ready,
        "A clone is paused.": clone.paused or facts.gitops,
        "A clone takes no address or host name that is in use.": pins or facts.fields.host,
        "A clone loses what only the original may have.": clone.drop or clone.patch,
        "A clone is not deleted with its original.": clone.tracking or clone.own_labels,
        "A clone that would harm its original is not written.": clone.refuse,
        "A copy in another namespace gets a warning.": clone.warn,
        "Their status is left for them to work out again.": facts.status == "rebuilt",
    }


def sentences(profile: Profile) -> Iterator[str]:
    found = [effects(facts) for facts in profile.resources.values()]
    true = [text for text in effects(ResourceProfile()) if any(each[text] for each in found)]
    yield from (
        true[:-1] if true[1:] and "left for them" in true[-1] else true
    )  # Said only if nothing else is.
    if profile.pod_template.model_fields_set:
        yield "The mappings reach their fields in Pods."
    if profile.helper_pods.model_fields_set:
        yield "Their sidecars are kept out of restow's helper Pods."
    if profile.drivers.model_fields_set:
        yield "Their storage drivers are recognised."


def projects() -> list[Profile]:
    profiles = (each for each in loader.built_in() if isinstance(each, Profile))
    found = (each for each in profiles if each.metadata.name not in {*CLOUDS, "kubernetes"})
    return sorted(found, key=lambda each: each.metadata.title.lower())


def text() -> str:
    titles: dict[str, list[str]] = {sentence: [] for sentence in effects(ResourceProfile())}
    for project in projects():
        for sentence in sentences(project):
            titles.setdefault(sentence, []).append(project.metadata.title)
    rows = (f"| {sentence} | {', '.join(names)} |" for sentence, names in titles.items() if names)
    return "\n".join([INTRODUCTION, "| What restow does | For |", "|---|---|", *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(text())
