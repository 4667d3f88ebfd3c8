"""Private servers on loopback, which can be stopped and started again."""

import contextlib
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import redis


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass
class Service:
    command: Sequence[str]
    log: Path
    answers: Callable[[], bool]
    ending: signal.Signals = signal.SIGKILL
    options: dict[str, Any] = field(default_factory=dict)
    process: "subprocess.Popen[Any] | None" = None

    def start(self, wait: bool = True) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, **{"stdout": log, "stderr": log, **self.options})
        if wait:
            self.await_answer()

    def await_answer(self) -> None:
        deadline = time.monotonic() + 60
        while not self.answers():
            if not self.process or self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{self.command} did not start:\n{self.log.read_text()}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals | None = None) -> int | None:
        if not self.process:
            return None
        self.process.send_signal(how or self.ending)
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Redis(NamedTuple):
    url: str
    client: "redis.Redis"
    service: Service


def redis_answers(client: "redis.Redis") -> bool:
    with contextlib.suppress(redis.ConnectionError):
        return bool(client.ping())
    return False


@contextlib.contextmanager
def private_redis() -> Iterator[Redis]:
    """Runs a Redis that keeps nothing on disk."""
    port, password = free_port(), secrets.token_hex(12)
    url = f"redis://:{password}@127.0.0.1:{port}/0"
    command = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--requirepass",
        password,
        "--save",
        "",
    ]
    with tempfile.TemporaryDirectory(prefix="redis-") as folder, redis.Redis.from_url(url) as client:
        log = Path(folder, "log")
        with Service(command, log, lambda: redis_answers(client), options={"cwd": folder}) as service:
            yield Redis(url, client, service)
