"""The objects of cases.yaml, against Kubernetes' own conversions and against its newest release."""

import base64
import json
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from restow.kinds.apis import ALL_APIS, LATEST, builtin_apis
from restow_actions.convert.versions import best_version, conversion_of, convert

NAMESPACE = "convert"
APIS = {(api.api_version, api.kind): api for api in ALL_APIS}
CASES = [
    {**case, "kind": kind, "version": version}
    for case in yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())
    for kind in case["kinds"]
    for version in case["versions"]
]


def served_by(release):
    served = {(api.api_version, api.kind) for api in builtin_apis(release)}
    return lambda *api: api in served


def successor_in(release, case):
    """What a server of that release would be sent if it lacked the case's version."""
    old, serves = (case["version"], case["kind"]), served_by(release)
    return best_version(*old, lambda *api: api != old and serves(*api))


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c['kind']}-{c['version']}-{c['name']}")


def signing_request(subject, dns=()):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
    if dns:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, dns)), critical=False)
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


def build(case):
    obj = {"apiVersion": case["version"], "kind": case["kind"], **clone(case["object"])}
    obj["metadata"] = {"name": "convert", **obj.get("metadata", {})}
    if case["kind"] == "CertificateSigningRequest":
        obj["spec"]["request"] = signing_request(**obj["spec"]["request"])
    return obj


def clone(value):
    """Unlike deepcopy, this also parts what YAML's aliases share."""
    return json.loads(json.dumps(value))


def converted(obj, version):
    obj, codes = clone(obj), []
    convert(obj, version, lambda code, _: codes.append(code))
    return obj, codes


def create(server, obj, query=""):
    server.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    status, reply = server.call("POST", APIS[obj["apiVersion"], obj["kind"]].path(NAMESPACE) + query, obj)
    assert status == 201, reply
    return reply


def stored(server, obj, version):
    """What the server makes of an object, read in `version`."""
    path = APIS[version, obj["kind"]].path(NAMESPACE, obj["metadata"]["name"])
    create(server, obj)
    status, reply = server.call("GET", path)
    server.call("DELETE", f"{path}?propagationPolicy=Background")
    assert status == 200, reply
    metadata = {key: reply["metadata"].get(key) for key in ("labels", "annotations")}
    return {**reply, "metadata": metadata, "status": None}


def only(actual, wanted):
    """The part of `actual` that `wanted` speaks of."""
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return {key: only(actual[key], wanted[key]) for key in wanted if key in actual}
    if isinstance(actual, list) and isinstance(wanted, list) and len(actual) == len(wanted):
        return list(map(only, actual, wanted))
    return actual


SIDE_BY_SIDE = [
    case
    for case in CASES
    if served_by((1, 21))(case["version"], case["kind"])
    and successor_in((1, 21), case)
    and "unlike_the_server" not in case
]


@each(SIDE_BY_SIDE)
def test_a_conversion_gives_what_the_server_s_own_gives(old_cluster, case):
    old, version = build(case), successor_in((1, 21), case)
    new, _ = converted(old, version)
    assert stored(old_cluster, new, version) == stored(old_cluster, old, version)


@each([case for case in SIDE_BY_SIDE if conversion_of(case["version"], case["kind"]).down])
def test_a_conversion_downwards_gives_what_the_server_s_own_gives(old_cluster, case):
    new, _ = converted(build(case), successor_in((1, 21), case))
    old, _ = converted(new, case["version"])
    assert stored(old_cluster, old, case["version"]) == stored(old_cluster, new, case["version"])


@each(CASES)
def test_the_newest_release_takes_every_field_and_stores_the_old_meaning(cluster, case):
    new, codes = converted(build(case), successor_in(LATEST, case))
    reply = create(cluster, new, "?dryRun=All&fieldValidation=Strict")
    assert only(reply, case.get("has", {})) == case.get("has", {})
    assert codes == case.get("warns", [])


@each(CASES)
def test_converting_twice_equals_converting_once(case):
    once, _ = converted(build(case), successor_in(LATEST, case))
    assert converted(once, once["apiVersion"]) == (once, [])


def test_every_version_with_a_successor_has_a_case():
    convertible = {api for api in APIS if best_version(*api, served_by(LATEST))}
    tried = {(case["version"], case["kind"]) for case in CASES}
    assert convertible - tried == {("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition")}
