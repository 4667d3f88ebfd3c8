import pynvml
import pytest

from mutascope.errors import BadInput
from mutascope_worker import devices
from mutascope_worker.devices import Gpu, find_gpus, make_slots

FOUR = [Gpu(str(number), "H100") for number in range(4)]


@pytest.fixture
def cards(monkeypatch):
    """Fakes three GPUs: a plain one, a broken one, and one with two MIG instances."""

    def handle(index):
        if index == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return f"GPU-{index}abc"

    def mode(card):
        if card == "GPU-0abc":
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return [1, 1]

    def instance(card, number):
        if number > 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return f"MIG-{number}"

    answers = {"Init": list, "Shutdown": list, "DeviceGetCount": lambda: 3, "DeviceGetHandleByIndex": handle}
    answers |= {"DeviceGetUUID": str, "DeviceGetName": lambda _: "A100", "DeviceGetMigMode": mode}
    answers |= {"DeviceGetMaxMigDeviceCount": lambda _: 7, "DeviceGetMigDeviceHandleByIndex": instance}
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    monkeypatch.delenv(devices.VISIBLE, raising=False)


@pytest.mark.parametrize(
    ("visible", "found"),
    [
        (None, "GPU-0abc MIG-0 MIG-1"),
        ("", ""),
        ("-1", ""),
        ("2, 0", "MIG-0 MIG-1 GPU-0abc"),
        ("GPU-0,MIG-1,9,2", "GPU-0abc MIG-1"),
    ],
)
def test_a_worker_keeps_to_the_gpus_that_it_may_see(cards, monkeypatch, visible, found):
    if visible is not None:
        monkeypatch.setenv(devices.VISIBLE, visible)
    assert [gpu.id for gpu in find_gpus()] == found.split()


@pytest.mark.parametrize(
    ("per_gpu", "per_slot", "pins"),
    [
        (1, 1, "0 1 2 3"),
        (2, 1, "0 1 2 3 0 1 2 3"),
        (1, 2, "0,1 2,3"),
        (2, 2, "0,1 2,3 0,1 2,3"),
        (1, 3, "0,1,2"),
    ],
)
def test_slots_are_pinned(per_gpu, per_slot, pins):
    slots = make_slots(FOUR, None, per_gpu, per_slot)
    assert [slot.visible for slot in slots] == pins.split()
    assert len({(slot.group, slot.visible) for slot in slots}) == len(set(pins.split()))
    assert slots[0].gpu_name == ("H100" if per_slot == 1 else f"{per_slot} x H100")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FOUR, None, 1, 5), "has 4 GPUs"),
        ((FOUR, 2, 1, 1), "--slots-per-gpu"),
        (([], None, 2, 1), "finds no GPU"),
        ((FOUR * 2, None, 1, 1), "twice"),
    ],
)
def test_impossible_slots_are_refused(arguments, message):
    with pytest.raises(BadInput, match=message):
        make_slots(*arguments)


def test_a_task_gets_the_device_files_of_its_own_cards(tmp_path, monkeypatch):
    for number in 0, 1:
        (card := tmp_path / f"gpus/0000:0{number}").mkdir(parents=True)
        (card / "information").write_text(f"GPU UUID: \t GPU-{number}a\nDevice Minor: \t {number}\n")
    for name in "nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "sda":
        (tmp_path / name).touch()
    monkeypatch.setattr(devices, "DEVICES", tmp_path)
    monkeypatch.setattr(devices, "DRIVER", tmp_path)

    def names(*ids):
        return {path.name for path in devices.device_files([devices.Gpu(id, "H100") for id in ids])}

    assert (names(), names("GPU-1a")) == (set(), {"nvidia1", "nvidiactl", "nvidia-uvm"})
    assert names("MIG-2b") == names("GPU-0a", "GPU-1a")
