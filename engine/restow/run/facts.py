"""The facts about a run's target and options that its preview shows."""

from restow.model.plan import Destination, Mode, Origin, ResolvedOptions
from restow.model.spec import RestoreSpec


def target_facts(where: Destination, mode: Mode, options: ResolvedOptions | None = None) -> dict[str, str]:
    """Returns the facts that people check before the first write, by label."""
    if mode.online:
        facts = {"Context": where.context, "Server": f"{where.server} (Kubernetes {where.version})"}
    else:
        facts = {"Output": where.output, "Kubernetes": where.version}
    extras = {
        "Acting as": where.acting_as,
        "Like": where.like,
        "Mode": "dry run: nothing is written" if mode is Mode.DRY_RUN else "",
    }
    extras |= _option_facts(options) if options else {}
    return {label: value for label, value in (facts | extras).items() if value}


def _option_facts(options: ResolvedOptions) -> dict[str, str]:
    fields, origins = RestoreSpec.model_fields, options.origins
    carried = ", ".join(sorted(str(fields[name].alias) for name in origins if origins[name] is Origin.BACKUP))
    unfinished = f"this run carries on the restore {options.spec.name}. To start another, give --name"
    return {
        "Unfinished": unfinished if origins.get("name") is Origin.CLUSTER else "",
        "Options": carried and f"{carried}, from the transform that wrote the backup",
        "Mappings": _mappings_fact(options),
        "Rules": _rules_fact(options),
        "Provider": options.provider,
    }


def _mappings_fact(options: ResolvedOptions) -> str:
    namespace = options.spec.velero_namespace
    if options.config_maps is None:
        return f"none from the target, as this account may not list the ConfigMaps in {namespace}"
    names = ", ".join(f"{namespace}/{name}" for name in options.config_maps)
    return names and f"from the target's ConfigMaps {names}"


def _rules_fact(options: ResolvedOptions) -> str:
    namespace, name = options.spec.velero_namespace, options.default_rules
    if name is None:
        return f"none from the target, as this account may not list the Deployments in {namespace}"
    return name and f"Velero's default ones, from the target's ConfigMap {namespace}/{name}"
