"""The operators for ML code, by topic. Importing this package declares them."""

from mutascope.mutate.operators import GENERAL, OPERATORS
from mutascope.mutate.operators.ml import (  # noqa: F401
    aliasing,
    gradients,
    layers,
    losses,
    masks,
    numerics,
    randomness,
    scales,
    sequences,
    shapes,
    state_updates,
    tensor_swaps,
    training,
    truncation,
)

#: Where two operators make the same edit, the earlier one gives the mutant its id. Unlisted ones come last.
_ORDER = """
    drop-copy make-in-place invert-scale drop-scale drop-attention-scale swap-decay bias-correction
    change-axis drop-keepdim window-boundary drop-last drop-epsilon move-epsilon drop-detach insert-detach
    drop-keyword skip-layer transpose-axes drop-zero-grad clip-before-unscale swap-steps drop-all-reduce
    drop-set-epoch drop-upcast flip-unbiased swap-gelu loss-normalisation add-softmax drop-mask
    drop-training-guard drop-eval drop-no-grad drop-generator reuse-key swap-repeat shift-labels
    swap-tensors misplace-int skip-state-update drop-cast whole-module
""".split()  # noqa: SIM905
_RANKS = {name: rank for rank, name in enumerate(_ORDER)}
OPERATORS.sort(key=lambda each: -1 if each.family == GENERAL else _RANKS.get(each.name, len(_RANKS)))
