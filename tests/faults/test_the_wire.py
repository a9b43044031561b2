import io
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml

from restow.kube.wire import read_answer
from support import objects as o
from support.runs import command


@pytest.mark.parametrize(
    ("reply", "data", "reusable"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", b"{}", True),
        (
            b"HTTP/1.1 200\r\ntransfer-encoding: chunked\r\n\r\n"
            b"1;x=y\r\n{\r\nA\r\n\r\n       }\r\n0\r\nA: b\r\n\r\n",
            b"{\r\n       }",
            True,
        ),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", b"", True),
        (b"HTTP/1.1 200 OK\r\nConnection: Close\r\nContent-Length: 2\r\n\r\n{}", b"{}", False),
        (b"HTTP/1.0 200 OK\r\n\r\n{}", b"{}", False),
    ],
)
def test_a_reply_is_read_to_its_very_end(reply, data, reusable):
    answer, can_be_reused = read_answer(reader := io.BytesIO(reply))
    assert (answer.status, answer.data, can_be_reused, reader.read()) == (200, data, reusable, b"")


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
def test_a_reply_that_is_cut_or_garbled_is_no_answer(reply):
    with pytest.raises(ConnectionError):
        read_answer(io.BytesIO(reply))


@pytest.fixture
def tunnel(cluster):
    """An HTTP proxy that leads to the test's API server, whatever it is asked for."""
    asked = []

    def copy(source, sink):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            while client := listener.accept()[0]:
                asked.append(client.recv(1 << 16).split()[1].decode())
                server = socket.create_connection(("127.0.0.1", int(cluster.server.rpartition(":")[2])))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                for ends in ((client, server.dup()), (server, client.dup())):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}", asked=asked)


def restore_with(cluster, backup, tmp_path, **changes):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    server = config["clusters"][0]["cluster"] | changes
    config["clusters"][0]["cluster"] = {key: value for key, value in server.items() if value}
    (tmp_path / "changed").write_text(yaml.safe_dump(config))
    return command("restore", backup, "--kubeconfig", tmp_path / "changed", env={"HOME": str(tmp_path)})


def test_a_kubeconfigs_proxy_is_used(cluster, backup_of, tmp_path, tunnel, ns):
    done = restore_with(cluster, backup_of([o.config_map()], ns), tmp_path, **{"proxy-url": tunnel.url})
    assert done.returncode == 0, done.stderr
    assert set(tunnel.asked) == {cluster.server.removeprefix("https://")}


@pytest.mark.parametrize(
    "change", [{"certificate-authority-data": None}, {"tls-server-name": "other.example"}]
)
def test_a_server_that_does_not_prove_itself_gets_nothing(cluster, backup_of, tmp_path, ns, change):
    done = restore_with(cluster, backup_of([o.config_map()], ns), tmp_path, **change)
    assert (done.returncode, "CERTIFICATE_VERIFY_FAILED" in done.stderr) == (2, True)
