"""A server and workers as real processes, for benchmarks and tests."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import httpx

from benchmarks.support.services import Service, free_port

COMMAND = (sys.executable, "-m", "mutascope")
Record = dict[str, Any]


def events(service: Service, name: str) -> list[Record]:
    lines = (line for line in service.log.read_text().splitlines(keepends=True) if line.endswith("}\n"))
    return [found for found in map(json.loads, lines) if found["event"] == name]


class Fleet:
    def __init__(self, folder: Path, variables: Mapping[str, str], shows_logs: bool = True) -> None:
        self._shows_logs = shows_logs
        self.folder, self.services = folder, list[Service]()
        self.variables = {
            name: value for name, value in os.environ.items() if not name.startswith("MUTASCOPE")
        }
        self.variables |= variables
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)

    def command(self, *arguments: str, **options: Any) -> "subprocess.CompletedProcess[str]":
        options = {"env": self.variables, "cwd": self.folder, "text": True, "timeout": 300, **options}
        return subprocess.run([*COMMAND, *arguments], capture_output=True, check=False, **options)

    def _start(self, name: str, arguments: list[str], answers: Callable[[], bool]) -> Service:
        options = {"env": self.variables, "cwd": self.folder}
        service = Service(
            [*COMMAND, *arguments], self.folder / f"{name}.log", answers, signal.SIGTERM, options
        )
        self.services.append(service)
        service.start(wait=False)
        return service

    def start_server(self, *flags: str) -> Service:
        return self._start("server", ["serve", f"--port={self._port}", *flags], self._is_serving)

    def start_worker(self, name: str, *flags: str) -> Service:
        def is_live() -> bool:
            started = [each["pid"] for each in events(service, "node_started")]
            return service.process is not None and service.process.pid in started

        service = self._start(name, ["worker", f"--name={name}", *flags], is_live)
        return service

    def await_all(self) -> None:
        for service in self.services:
            service.await_answer()

    def _is_serving(self) -> bool:
        try:
            return self.http.get(f"{self.url}/healthz").is_success
        except httpx.HTTPError:
            return False

    def submit(self, project: str, token: str, **body: Any) -> int:
        answer = self.http.post(
            f"/projects/{project}/jobs", json=body, headers={"Authorization": f"Bearer {token}"}
        )
        if answer.status_code != 202:
            raise RuntimeError(answer.text)
        return int(answer.json()["id"])

    def await_job(
        self, id: int, condition: Callable[[Record], object] = lambda job: job["ended"], seconds: float = 120
    ) -> Record:
        deadline = time.monotonic() + seconds
        while True:
            answer = self.http.get(f"/jobs/{id}")
            job: Record = answer.json()
            if answer.is_success and condition(job):
                return job
            if time.monotonic() > deadline or job.get("ended"):
                raise RuntimeError(f"Waited in vain for {job}\n{self.log(id)}")
            time.sleep(0.2)

    def log(self, id: int) -> str:
        return self.http.get(f"{self.url}/jobs/{id}/log").text

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        running = [service.process for service in self.services if service.process]
        for process in running:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in running:
            try:
                process.wait(40)
            finally:
                process.kill()
        self.http.close()
        for service in self.services if self._shows_logs else ():
            print(service.log.read_text())
