"""A node's GPUs, and the slots that they are divided into."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pynvml

from mutascope.errors import BadInput
from mutascope.text import plural
from mutascope_server import logs

VISIBLE = "CUDA_VISIBLE_DEVICES"
DEVICES, DRIVER = Path("/dev"), Path("/proc/driver/nvidia")
#: The device files that the drivers of NVIDIA, AMD and WSL need besides a card's own file.
_COMMON_FILES = ("nvidiactl", "nvidia-*", "kfd", "dri", "dxg", "infiniband")


class Gpu(NamedTuple):
    #: An index or UUID, as CUDA_VISIBLE_DEVICES takes it.
    id: str
    model: str


@dataclass(frozen=True)
class NodeSlot:
    """A share of the node that runs one task at a time."""

    number: int
    gpus: tuple[Gpu, ...] = ()
    #: Slots that share the same GPUs have the same group.
    group: int = 0

    @property
    def gpu_name(self) -> str:
        models = Counter(gpu.model for gpu in self.gpus)
        return ", ".join(model if count == 1 else f"{count} x {model}" for model, count in models.items())

    @property
    def visible(self) -> str:
        return ",".join(gpu.id for gpu in self.gpus)


def find_gpus() -> list[Gpu]:
    """List the GPUs by UUID, since NVML may number them unlike CUDA. NVML starts no CUDA context."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if not isinstance(error, pynvml.NVMLError_LibraryNotFound):
            logs.event("no_gpus", reason=str(error))
        return []
    try:
        cards = [_parts(index) for index in range(pynvml.nvmlDeviceGetCount())]
    finally:
        pynvml.nvmlShutdown()
    return _visible(cards, os.environ.get(VISIBLE))


def _parts(index: int) -> list[Gpu]:
    """Return the card itself, or its MIG instances if it is split. A broken card gives nothing."""

    def described(handle: Any) -> Gpu:
        return Gpu(pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle))

    try:
        card, is_split, instances = pynvml.nvmlDeviceGetHandleByIndex(index), False, []
        with contextlib.suppress(pynvml.NVMLError):
            is_split = pynvml.nvmlDeviceGetMigMode(card)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
        for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card) if is_split else 0):
            with contextlib.suppress(pynvml.NVMLError_NotFound):
                instances.append(described(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, number)))
        return instances if is_split else [described(card)]
    except pynvml.NVMLError as error:
        logs.event("gpu_left_out", index=index, reason=str(error))
        return []


def _visible(cards: list[list[Gpu]], chosen: str | None) -> list[Gpu]:
    """Apply CUDA_VISIBLE_DEVICES. As in CUDA, an entry that names no GPU ends the list."""
    everything = [gpu for card in cards for gpu in card]
    if chosen is None:
        return everything
    found: list[Gpu] = []
    for entry in map(str.strip, chosen.split(",")):
        if entry.isdecimal():
            named = cards[int(entry)] if int(entry) < len(cards) else []
        else:
            named = [gpu for gpu in everything if entry and gpu.id.startswith(entry)][:1]
        if not named:
            break
        found += named
    return list(dict.fromkeys(found))


def device_files(gpus: Sequence[Gpu]) -> tuple[Path, ...]:
    """Return the GPUs' files in /dev. If the driver does not list one of them, include every card's file."""
    if not gpus:
        return ()
    numbers = {}
    for card in DRIVER.glob("gpus/*/information"):
        facts = dict(re.findall(r"(?m)^(GPU UUID|Device Minor):\s*(\S+)", card.read_text(errors="replace")))
        numbers[facts.get("GPU UUID")] = facts.get("Device Minor")
    cards = [f"nvidia{numbers.get(gpu.id) or '[0-9]*'}" for gpu in gpus]
    return tuple(sorted({path for pattern in (*_COMMON_FILES, *cards) for path in DEVICES.glob(pattern)}))


def declared(text: str) -> Gpu:
    match = re.fullmatch(r"([\w/-]{1,100})=([^=]{1,100})", text)
    if not match or not text.isprintable():
        raise BadInput(f"--gpu takes an index or UUID and a model, such as 0=H100, not {text!r}.")
    return Gpu(match[1], match[2].strip())


def make_slots(gpus: Sequence[Gpu], slots: int | None, per_gpu: int, per_slot: int) -> list[NodeSlot]:
    if not gpus:
        if per_gpu > 1 or per_slot > 1:
            raise BadInput("NVML finds no GPU here, so --slots-per-gpu and --gpus-per-slot cannot be used.")
        return [NodeSlot(number) for number in range(1, (slots or 1) + 1)]
    if slots:
        raise BadInput(
            "This worker has GPUs, which decide its number of slots. Use --slots-per-gpu, or pass --no-gpu."
        )
    if len({gpu.id for gpu in gpus}) < len(gpus):
        raise BadInput("--gpu names one GPU twice. To share it, use --slots-per-gpu.")
    if len(gpus) < per_slot:
        raise BadInput(f"--gpus-per-slot is {per_slot}, but this worker has {plural(len(gpus), 'GPU')}.")
    alike = sorted(gpus, key=lambda gpu: gpu.model)
    starts = range(0, len(gpus) - per_slot + 1, per_slot)
    groups = [tuple(alike[start : start + per_slot]) for start in starts]
    # Go round the GPUs, so that none gets a second task before all have one.
    turns = list(enumerate(groups)) * per_gpu
    return [NodeSlot(number, members, group) for number, (group, members) in enumerate(turns, 1)]
