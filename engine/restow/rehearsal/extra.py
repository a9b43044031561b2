"""The packages that only a rehearsal needs."""

from importlib.util import find_spec

from restow.model.errors import RestowError


def require(module: str, package: str) -> None:
    if find_spec(module) is None:
        raise RestowError(f"a rehearsal needs the package {package}: pip install 'restow[rehearse]'")
