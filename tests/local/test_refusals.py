"""What goes wrong before a control plane is up, and what is not one."""

import signal
import subprocess
import tempfile

import pytest

from restow.model.errors import RestowError
from restow.rehearsal import ControlPlane, stop_kept
from restow.rehearsal.processes import Processes

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("RESTOW_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def ctrl_c():
    """A background job ignores SIGINT, and the tests may run as one."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def programs(folder, version="v1.34.1", etcd="touch etcd:0; sleep 600"):
    """Scripts in the programs' place. The API server fails as soon as it is asked to serve."""
    api_server = f'[ "$1" = --version ] && echo Kubernetes {version} || {{ echo out of luck >&2; exit 3; }}'
    for name, script in {"etcd": etcd, "kube-apiserver": api_server}.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.mark.parametrize("version", ["", "latest", "1", "1.34.x", "../1.34"])
def test_a_malformed_version_is_refused(version):
    with pytest.raises(RestowError, match="is not a Kubernetes version such as"):
        ControlPlane(version)


def test_a_version_that_could_dial_out_is_refused(tmp_path):
    with pytest.raises(RestowError, match=r"1\.17 is too old.*Use 1\.18 or newer"):
        ControlPlane("1.17").start()
    with pytest.raises(RestowError, match=r"1\.17\.5 is too old"):
        ControlPlane(binaries=programs(tmp_path, "v1.17.5-eks+abc")).start()


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(RestowError, match="etcd is neither in"):
        ControlPlane(binaries=tmp_path).start()
    with pytest.raises(RestowError, match="kube-controller-manager is neither in"):
        ControlPlane(binaries=programs(tmp_path), controllers=True).start()


def test_a_program_that_cannot_run_is_named(tmp_path):
    with pytest.raises(RestowError, match="names no Kubernetes version"):
        ControlPlane(binaries=programs(tmp_path, "unknown")).start()
    (tmp_path / "kube-apiserver").write_bytes(b"\0 built for another machine")
    with pytest.raises(RestowError, match=r"cannot run .*kube-apiserver"):
        ControlPlane(binaries=tmp_path).start()
    (tmp_path / "etcd").chmod(0o644)
    with pytest.raises(RestowError, match="etcd is not executable"):
        ControlPlane(binaries=tmp_path).start()


def test_a_process_that_dies_is_quoted_and_nothing_is_left(tmp_path, temporary):
    with pytest.raises(RestowError, match=r"(?s)kube-apiserver ended with status 3.*out of luck"):
        ControlPlane(binaries=programs(tmp_path)).start()
    with pytest.raises(RestowError, match=r"(?s)etcd ended with status 1.*disk full"):
        ControlPlane(binaries=programs(tmp_path, etcd="echo disk full; exit 1")).start()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("victim", ["watchdog.py", "etcd"])
def test_ctrl_c_just_as_a_process_starts_leaves_nothing(tmp_path, temporary, monkeypatch, ctrl_c, victim):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            started.append(self)
            if any(str(word).endswith(victim) for word in command):
                ctrl_c()

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        ControlPlane(binaries=programs(tmp_path)).start()
    assert None not in [process.returncode for process in started]
    assert not list(temporary.iterdir())


def test_only_a_running_one_can_be_kept():
    with pytest.raises(RestowError, match="is not running"):
        ControlPlane().keep()


@pytest.mark.parametrize("name", ["work", "restow-rehearsal-notes"])
def test_stopping_refuses_any_other_folder(tmp_path, name):
    kubeconfig = tmp_path / name / "kubeconfig"
    with pytest.raises(RestowError, match="does not exist"):
        stop_kept(kubeconfig)
    kubeconfig.parent.mkdir()
    kubeconfig.touch()
    for path in (kubeconfig, kubeconfig.parent):
        with pytest.raises(RestowError, match="is not the kubeconfig or folder of a rehearsal"):
            stop_kept(path)
    assert kubeconfig.exists()


def test_stopping_spares_a_process_that_inherited_a_recorded_id():
    processes = Processes()
    processes.open()
    processes.release()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        processes.write("etcd.log", "")
        processes.write("etcd.pid", str(bystander.pid))
        stop_kept(processes.folder)
    assert bystander.returncode == 0
    assert not processes.folder.exists()
