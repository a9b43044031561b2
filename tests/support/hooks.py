"""Restore hooks, for a spec or in a Pod's annotations."""

from support.objects import pod

INIT, EXEC = "init.hook.restore.velero.io/", "post.hook.restore.velero.io/"


def annotated(prefix, name="web-1", spec=None, **values):
    return pod(
        name, spec, annotations={prefix + key.replace("_", "-"): value for key, value in values.items()}
    )


def hooks(*post_hooks, **scope):
    return {"resources": [{"postHooks": post_hooks, **scope}]}


def command(*words, **options):
    return {"exec": {"command": words, **options}}
