"""A few utilities for training in half precision."""

from halfstep.averager import WeightAverager
from halfstep.fragmenter import fragment, split
from halfstep.optimizer import AdamW
from halfstep.scaler import LossScaler

__all__ = ["AdamW", "LossScaler", "WeightAverager", "fragment", "split"]
__version__ = "0.1.0"
