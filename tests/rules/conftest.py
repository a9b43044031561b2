import textwrap

import pytest

from restow.util.documents import Document


@pytest.fixture
def ruled(transformed):
    """Transforms objects with rules, given as the YAML list under `resourceModifierRules`."""

    def run(objects, rules, **options):
        text = "version: v1\nresourceModifierRules:\n" + textwrap.dedent(rules)
        return transformed(objects, rules=[Document(source="r.yaml", text=text)], **options)

    return run


@pytest.fixture
def patched(ruled):
    """Runs one rule, given as its patches, on one object. Gives the object, or why it failed."""

    def run(obj, patches, beside=(), kind="patches", **options):
        name = obj["metadata"]["name"]
        conditions = f"{{groupResource: '**', resourceNameRegex: '^{name}$'}}"
        body = textwrap.indent(textwrap.dedent(patches), "    ")
        done = ruled([obj, *beside], f"- conditions: {conditions}\n  {kind}:\n{body}", **options)
        if done.outcome(name) == "failed: rule-failed":
            assert name not in [other["metadata"]["name"] for other in done.objects]
            return done.result(name).message
        return done.object(name)

    return run
