"""Runs a function on several ranks of a process group, and leaves no process behind."""

from __future__ import annotations

import contextlib
import datetime
import faulthandler
import os
import pickle
import re
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Callable

from ..text import duration

#: After one rank has failed, the others get this long to report their own failures.
_GRACE_SECONDS = 1.0
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')


class RankFailed(AssertionError):
    """A rank has raised, died or hung. The message says which."""


def on_ranks(
    work: Callable[[int], Any], count: int, device: str, timeout: float, is_fresh: bool = False
) -> list[Any]:
    """Return the result of `work(rank)` for each rank, connected by gloo or NCCL. Raises RankFailed.

    `is_fresh` says that this process has used neither CUDA nor autograd, so that it can always fork.
    """
    import multiprocessing

    import torch
    import torch.distributed

    # Prefer fork, which is fast, takes closures and keeps coverage. It breaks CUDA and autograd's threads.
    uses_threads = torch.cuda.device_count() or torch.distributed.is_initialized()
    can_fork = is_fresh or (sys.platform == "linux" and not uses_threads)
    context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
    if not can_fork:
        home = str(Path(__file__).parents[2])
        if home not in sys.path:  # the new interpreters must find this package
            sys.path.append(home)
        try:
            pickle.dumps(work)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise TypeError(
                f"Ranks are new processes here, so they need a function defined at module level: {error}"
            ) from None
    with tempfile.TemporaryDirectory(prefix="ranks-") as name:
        folder, ranks = Path(name), []
        try:
            for rank in range(count):
                process = context.Process(target=_run_rank, args=(work, rank, count, device, timeout, folder))
                process.start()
                ranks.append(process)
            _await(ranks, folder, timeout)
            if failure := _failure(ranks, folder, timeout):
                raise RankFailed(failure)
            return [pickle.loads((folder / f"{rank}.answer").read_bytes()) for rank in range(count)]
        finally:
            for process in ranks:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.join()


def _run_rank(
    work: Callable[[int], Any], rank: int, count: int, device: str, timeout: float, folder: Path
) -> None:
    os.setsid()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    stack = (folder / f"{rank}.stack").open("w")
    faulthandler.register(signal.SIGUSR1, stack, all_threads=False)
    try:
        import torch
        import torch.distributed as dist

        torch.set_num_threads(1)  # a fork does not inherit the parent's OpenMP threads
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        if device == "cuda":
            torch.cuda.set_device(rank)
        dist.init_process_group(
            "nccl" if device == "cuda" else "gloo",
            init_method=(folder / "store").as_uri(),
            rank=rank,
            world_size=count,
            timeout=datetime.timedelta(seconds=2 * timeout + 10),
        )
        _write(folder / f"{rank}.answer", pickle.dumps(work(rank)))
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        trace = "".join(traceback.format_exception(type(error), error, frames))
        _write(folder / f"{rank}.error", f"{type(error).__name__}: {error}\n{trace}".encode(errors="replace"))
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    threading.Event().wait()  # exiting would break the other ranks' connections


def _write(path: Path, data: bytes) -> None:
    path.with_suffix(".draft").write_bytes(data)
    path.with_suffix(".draft").rename(path)


def _end_with_parent() -> None:
    import multiprocessing

    parent: Any = multiprocessing.parent_process()
    parent.join()
    os.killpg(0, signal.SIGKILL)


def _await(ranks: list[Any], folder: Path, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        left = {path.name for path in folder.iterdir()}
        failed = [f"{rank}.error" in left or not process.is_alive() for rank, process in enumerate(ranks)]
        if all(has_failed or f"{rank}.answer" in left for rank, has_failed in enumerate(failed)):
            return
        if any(failed):
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        time.sleep(0.005)


def _failure(ranks: list[Any], folder: Path, timeout: float) -> str:
    """Describe the earliest failure, because it makes the other ranks fail too. Empty if there is none."""
    silent = [rank for rank in range(len(ranks)) if not (folder / f"{rank}.answer").exists()]
    errors = {rank: folder / f"{rank}.error" for rank in silent if (folder / f"{rank}.error").exists()}
    for rank in silent:
        if ranks[rank].exitcode is not None and not (folder / f"{rank}.error").exists():
            return f"Rank {rank} {describe_exit(ranks[rank].exitcode)}."
    if errors:
        first = min(errors.values(), key=lambda path: path.stat().st_mtime_ns)
        return f"Rank {first.stem} raised {first.read_text('utf-8').strip()}"
    if not silent:
        return ""
    for rank in silent:
        os.kill(ranks[rank].pid, signal.SIGUSR1)
    time.sleep(0.3)
    places = {rank: _place(folder / f"{rank}.stack") for rank in silent}
    hung = [rank for rank in silent if not places[rank][0]] or silent
    lines = [f"Rank {rank} hung for {duration(timeout)}{places[rank][1]}." for rank in hung]
    return " ".join(lines + [f"Rank {rank} was waiting for it." for rank in silent if rank not in hung])


def describe_exit(code: int) -> str:
    names = {number.value: number.name for number in signal.Signals}
    return f"died of {names.get(-code, f'signal {-code}')}" if code < 0 else f"exited with code {code}"


def _place(stack: Path) -> tuple[bool, str]:
    """Return whether the rank waits in a collective, and where it is in the project's code."""
    frames = _FRAME.findall(stack.read_text(errors="replace")) if stack.exists() else []
    is_collective = bool(frames) and "/torch/distributed/" in frames[0][0]
    own = next((f" at {file}:{line}" for file, line, _ in frames if "/torch/" not in file), "")
    return is_collective, f" in a collective{own}" if is_collective else own
