"""Has a second process write half of a volume's folders, since one core limits how fast files are created."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import current_thread, main_thread

from restow.model.errors import RestowError
from restow.util.processes import CAN_FORK
from restow.volumes.kopia import Kopia
from restow.volumes.repository import Contents, Damaged
from restow.volumes.writer import Extraction, Writer


def may_fork() -> bool:
    """Tells whether this is a program's main thread, in a process that may have children."""
    return CAN_FORK and current_thread() is main_thread() and not multiprocessing.current_process().daemon


def shared_contents(
    repository: Kopia,
    snapshot: str,
    folders: list[str],
    output: Path,
    result: Extraction,
    advance: Callable[[int], None],
) -> Contents:
    """Yields a snapshot without those folders, which a fork writes. It ends once they are in `result` too."""
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    arguments = repository, snapshot, folders, output, result.volume, theirs, ours
    (process := forking.Process(target=_write_folders, args=arguments, daemon=True)).start()
    theirs.close()
    try:
        with closing(repository.contents_without(snapshot, {*folders})) as contents:
            yield next(contents)
            ours.send("the root is there")
            yield from contents
        if isinstance(share := ours.recv(), str):
            raise RestowError(share)
        result.add(share)
        advance(share.size)
    except (EOFError, ConnectionError):
        raise RestowError(f"the process that wrote half of {result.volume} was killed") from None
    finally:
        if process.is_alive() and process.pid:
            os.kill(process.pid, signal.SIGINT)  # It removes the file that it is writing.
        ours.close()
        process.join()


def _write_folders(
    repository: Kopia,
    snapshot: str,
    folders: list[str],
    output: Path,
    volume: str,
    pipe: Connection,
    other_end: Connection,
) -> None:
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gc.freeze()  # A collection would copy every page that is shared with the parent.
        other_end.close()
        pipe.recv()
        share = Extraction(volume)
        try:
            for folder in folders:
                share.path = None
                with closing(repository.contents(snapshot, folder)) as contents:
                    Writer(share, lambda _: None).write(contents, output)
        except Damaged as error:
            share.fail(str(error))
        except RestowError as error:
            pipe.send(str(error))
        pipe.send(share)
        pipe.recv()  # It is interrupted here, where that cuts nothing short.
