"""Keeps the requests of one credential within the forge's rate limits."""

import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable

from .model import ForgeError
from .transport import Answer, http_time

#: This many writes may go at once. Later ones go a second apart, to stay under GitHub's 80 a minute.
BURST = 20
GITHUB_CREATIONS_AN_HOUR = 500
LONGEST_SLEEP = 2.0
DEFAULT_PAUSE = 60.0
HOUR = 3600.0

_LIMITED = re.compile(rb"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)


class RateLimiter:
    """The limits of one credential. All threads share it."""

    def __init__(self, title: str, hourly: int | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._title, self._hourly, self._clock = title, hourly, clock
        self._lock = threading.Lock()
        self._paused_until = self._rested_at = -math.inf
        self._creations: deque[float] = deque(maxlen=hourly or 0)

    def take(self, method: str) -> float:
        """Return the seconds to sleep before the request. Raise ForgeError if the wait would be long."""
        with self._lock:
            now = self._clock()
            if now < self._paused_until:
                raise self._refusal("has asked for a pause", self._paused_until - now)
            if method == "GET":
                return 0.0
            if method == "POST" and len(self._creations) == self._hourly and now < self._creations[0] + HOUR:
                raise self._refusal(
                    f"takes {self._hourly} new items an hour", self._creations[0] + HOUR - now
                )
            rested_at = max(self._rested_at, now) + 1
            wait = rested_at - now - BURST
            if wait > LONGEST_SLEEP:
                raise self._refusal("takes one write a second", wait)
            self._rested_at = rested_at
            if method == "POST":
                self._creations.append(now)
            return max(wait, 0.0)

    def note(self, answer: Answer) -> float | None:
        """Record and return the pause a response demands. Even a 200 does so if it used up the quota."""
        if (pause := _pause(answer)) is None:
            return None
        pause = min(max(pause, 1.0), HOUR)
        with self._lock:
            self._paused_until = max(self._paused_until, self._clock() + pause)
        return pause

    def _refusal(self, why: str, seconds: float) -> ForgeError:
        return ForgeError(f"{self._title} {why}. The next try is in {math.ceil(seconds)} s.", None, seconds)


def _pause(answer: Answer) -> float | None:
    headers = answer.headers
    asked = headers.get("retry-after")
    if asked and answer.status >= 400:
        if (seconds := _seconds(asked)) is not None:
            return seconds
        moment = http_time(asked)
        return moment - answer.sent if moment else DEFAULT_PAUSE
    for prefix in ("x-ratelimit", "ratelimit"):
        if headers.get(f"{prefix}-remaining") == "0":
            reset = _seconds(headers.get(f"{prefix}-reset", ""))
            return reset - answer.sent if reset else DEFAULT_PAUSE
    if answer.status == 429 or (answer.status in (403, 422) and _LIMITED.search(answer.body[:2000])):
        return DEFAULT_PAUSE
    return None


def _seconds(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,9})?", text) else None
