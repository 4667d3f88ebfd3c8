"""Stores a large or packed upload in a process of its own.

The server keeps answering meanwhile, gets the memory back afterwards, and can limit that one upload's memory.
"""

import contextlib
import gc
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path

import psycopg
from sqlalchemy import URL
from sqlalchemy.exc import OperationalError

from mutascope.engine.host import janitor
from mutascope.errors import BadInput, TooLarge
from mutascope_server.db.database import DatabaseUnavailable, connect
from mutascope_server.uploads.store import NAME, StoredUpload, Upload, take

MAX_SECONDS = 30 * 60


def take_in_subprocess(url: URL, path: Path, upload: Upload, memory: int) -> StoredUpload:
    """Run `take` in a child process. `path` must be alone in a subfolder of the server's upload folder."""
    # The arguments go by stdin, not argv, since the URL holds the database's password.
    order = pickle.dumps((url, path, upload, memory))
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"TMPDIR": str(path.parent), janitor.MARKER: str(path.parents[1])}
    try:
        done = subprocess.run(
            command, env=environment, input=order, stdout=subprocess.PIPE, timeout=MAX_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise TooLarge(f"{NAME} was not stored within {MAX_SECONDS // 60} minutes.") from None
    if done.returncode < 0:
        raise DatabaseUnavailable("The process that read the upload was ended, perhaps for lack of memory.")
    if done.returncode:
        raise RuntimeError(f"The process that read the upload exited with {done.returncode}.")
    answer: StoredUpload | Exception = pickle.loads(done.stdout)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _answer(url: URL, path: Path, upload: Upload, memory: int) -> StoredUpload | Exception:
    with contextlib.suppress(ValueError, OSError):  # A lower limit is in force, or the system has none.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    gc.disable()  # Parsing makes millions of objects, and none is garbage.
    engine = connect(url)
    try:
        return take(engine, path, upload)
    except BadInput as error:
        return error.with_traceback(None)
    except (OperationalError, psycopg.OperationalError):
        return DatabaseUnavailable("The database did not take the upload.")
    except MemoryError:
        pass  # Build the error below, after the traceback has released the parsed data.
    finally:
        engine.dispose()
    return TooLarge(
        f"{NAME} needs more than the {memory // 2**20:,} MiB of memory that one of its size may use."
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(_answer(*pickle.load(sys.stdin.buffer))))
