import pytest
from kubernetes.utils import parse_quantity as upstream

from restow.kinds.quantities import format_bytes, parse_quantity


def test_quantities_agree_with_the_kubernetes_client():
    units = ("", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e3", "E-2")
    for text in (number + unit for number in ("0", "7", "+1.5", ".25", "3.") for unit in units):
        assert parse_quantity(text) == upstream(text), text


@pytest.mark.parametrize("text", ["", None, "-1", "1K", "1e3Gi", "1 Gi", "1Gi\n", "1e99999", "NaN"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_bytes_are_written_exactly():
    assert [format_bytes(count) for count in (0, 1000, 1536 * 2**20, 2**40)] == ["0", "1000", "1536Mi", "1Ti"]
