"""Finds the few rules that may match an object, so that not every rule is tried on every object."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain
from operator import or_

import re2

from restow.model.selectors import LabelSelector
from restow.sdk import Obj, Ref
from restow.util.globs import glob_matcher, is_literal
from restow_actions.rules.files import Conditions

Rules = int  # A set of rules, with one bit for each.
_ALL = -1


class RuleIndex:
    """Looks rules up by resource, namespace, name and labels. It may give too many, but never too few."""

    def __init__(self, conditions: Sequence[Conditions]) -> None:
        self._conditions = conditions
        self._by_namespace = _filed_under(each.namespaces or ["*"] for each in conditions)
        globs = (each for each in self._by_namespace if not is_literal(each))
        self._namespace_globs = {each: glob_matcher([each]) for each in globs}
        needs = [_labels_needed(each.label_selector) for each in conditions]
        counts = Counter(chain(*needs))  # A label that few rules ask for tells most.
        self._by_label = _filed_under(min(each, key=counts.__getitem__, default=("",)) for each in needs)
        self._for_name = _name_lookup(_filed_under([each.resource_name_regex] for each in conditions))
        self._for_resource, self._for_namespace = cache(self._covering), cache(self._in_namespace)

    def candidates(self, ref: Ref, resource: str, labels: Obj | None) -> Iterator[int]:
        """Yields the rules' positions in order. `resource` is what the object has become."""
        rules = self._for_resource(resource) | self._for_resource(ref.resource)
        rules = rules and rules & self._for_namespace(ref.namespace) & self._for_labels(labels or {})
        rules = rules and rules & self._for_name(ref.name)
        while rules:
            yield (lowest := rules & -rules).bit_length() - 1
            rules ^= lowest

    def _covering(self, resource: str) -> Rules:
        return _union(1 << number for number, each in enumerate(self._conditions) if each.covers(resource))

    def _in_namespace(self, namespace: str) -> Rules:
        globs = (each for each, matches in self._namespace_globs.items() if matches(namespace))
        return _union(self._by_namespace.get(each, 0) for each in (namespace, *globs)) if namespace else _ALL

    def _for_labels(self, labels: Obj) -> Rules:
        rules = self._by_label.get("", 0)  # Those that need none.
        for key, value in labels.items():
            rules |= self._by_label.get(key, 0) | self._by_label.get(f"{key}={value}", 0)
        return rules


def _union(sets: Iterable[Rules]) -> Rules:
    return reduce(or_, sets, 0)


def _filed_under(keys_of_each_rule: Iterable[Iterable[str]]) -> dict[str, Rules]:
    filed = defaultdict[str, Rules](int)
    for number, keys in enumerate(keys_of_each_rule):
        for key in keys:
            filed[key] |= 1 << number
    return filed


def _labels_needed(selector: LabelSelector | None) -> list[tuple[str, ...]]:
    """Returns groups of labels, as `key` or `key=value`. An object needs one label of each group."""
    if not selector:
        return []
    needs: list[tuple[str, ...]] = [(f"{key}={value}",) for key, value in selector.match_labels.items()]
    for each in selector.match_expressions:
        if each not in selector.exclusions:
            needs.append(tuple(f"{each.key}={value}" for value in each.values) or (each.key,))
    return needs


def _name_lookup(by_pattern: dict[str, Rules]) -> Callable[[str], Rules]:
    """Returns a function that searches a name for all the patterns in one pass."""
    if not any(by_pattern):
        return lambda name: _ALL
    by_pattern = {"": 0} | by_pattern  # It always matches, so no match at all means that RE2 has given up.
    options = re2.Options()
    options.log_errors, options.max_mem = False, 64 << 20
    patterns, rules = re2.Set.SearchSet(options), [*by_pattern.values()]
    try:
        for pattern in by_pattern:
            patterns.Add(pattern)
        patterns.Compile()
    except re2.error:  # Together they are too large.
        return lambda name: _ALL
    return lambda name: _union(map(rules.__getitem__, found)) if (found := patterns.Match(name)) else _ALL
