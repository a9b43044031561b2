"""Builds the executable that Velero loads: python scripts/plugin.py [OUTPUT]

It packs the Python that runs it, so it needs Linux with glibc, pip, and a C compiler with a static libc.
"""

import compileall
import hashlib
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "build" / "velero-plugin-restow"

# Large parts of the standard library that the plugin has no use for, and those that pull in other libraries.
UNUSED = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "dist-packages", "config-*", "test", "_test*", "ensurepip"),
    *("idlelib", "lib2to3", "pydoc_data", "tkinter", "turtle*", "distutils"),
    *("_tkinter.*", "_curses*", "readline.*", "_dbm.*", "_gdbm.*", "_sqlite3.*", "nis.*"),
)


def build(output: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work, tree = Path(scratch), Path(scratch, "tree")
        _add_python(tree)
        _add_libraries(tree)
        _pack(tree, work)
        output.parent.mkdir(parents=True, exist_ok=True)
        _run("cc", "-static", "-Os", "-s", "-I.", "-o", output, ROOT / "scripts" / "launcher.c", cwd=work)


def _add_python(tree: Path) -> None:
    """Packages go in with the standard library, where Python finds them without a site."""
    library = tree / sys.platlibdir / f"python{sysconfig.get_python_version()}"
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=UNUSED, ignore_dangling_symlinks=True)
    install = "install", "--quiet", "--no-compile", "--target", library, "-c", ROOT / "requirements.txt", ROOT
    _run(sys.executable, "-m", "pip", *install)
    for unwanted in library.glob("*.dist-info/direct_url.json"):  # It holds the path of this checkout.
        unwanted.unlink()
    # No built-in action asks for the official client, a bucket or a download.
    for unused in ("bin", "kubernetes", "aiohttp", "botocore", "obstore", "rattler"):
        shutil.rmtree(library / unused)
    if not compileall.compile_dir(library, quiet=1, legacy=True, stripdir=str(library), workers=0):
        raise SystemExit("some modules do not compile")
    for source in library.rglob("*.py"):
        source.unlink()
    (tree / "bin").mkdir()
    shutil.copy(sys.executable, tree / "bin" / "python")


def _add_libraries(tree: Path) -> None:
    """All that the interpreter and its extensions link to, and the loader that goes with that libc."""
    linked = _run("ldd", Path(sys.executable).resolve(), *tree.rglob("*.so"))
    if missing := re.findall(r"(\S+) => not found", linked):
        raise SystemExit(f"cannot find these libraries: {', '.join(sorted(set(missing)))}")
    (tree / "lib").mkdir(exist_ok=True)
    for path in map(Path, set(re.findall(r"(/\S+) \(0x", linked))):
        if not path.is_relative_to(tree):
            shutil.copy(path, tree / "lib" / ("ld.so" if re.match(r"ld(-|64)", path.name) else path.name))


def _pack(tree: Path, work: Path) -> None:
    """Writes the two files that launcher.c includes."""
    rows, digest = [], hashlib.sha256()
    with (work / "payload.bin").open("wb") as payload:
        for path in sorted(tree.rglob("*")):
            data = b"" if path.is_dir() else path.read_bytes()
            size = -1 if path.is_dir() else len(data)
            rows.append(f"{{{json.dumps(str(path.relative_to(tree)))}, {size}}}")
            digest.update(rows[-1].encode() + data)
            payload.write(data)
    header = f'#define DIGEST "{digest.hexdigest()[:16]}"\n#define FILES {",".join(rows)}\n'
    (work / "payload.h").write_text(header)


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(f"{command[0]} is missing or has failed") from None


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute() if sys.argv[1:] else OUTPUT
    build(target)
    print(f"{target}: {target.stat().st_size // 2**20} MiB")
