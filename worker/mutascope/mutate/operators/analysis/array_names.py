"""The names of libraries, methods, types and variables by which array code is recognised."""

import sys

from mutascope.text import vocabulary

LIBRARIES = {
    **dict.fromkeys(("torch", "torchvision", "torchaudio"), "torch"),
    **dict.fromkeys(("numpy", "scipy", "cupy"), "numpy"),
    **dict.fromkeys(("jax", "optax", "flax", "equinox", "haiku", "chex"), "jax"),
}
TABLE_LIBRARIES = vocabulary("pandas polars pyspark dask xarray geopandas")
#: Modules whose objects are never arrays.
FOREIGN = (
    sys.stdlib_module_names - {"builtins"}
    | TABLE_LIBRARIES
    | vocabulary("git sympy PIL matplotlib requests yaml sqlalchemy django click tqdm regex")
)

DETACHING = vocabulary("socket ssl io sys codecs weakref asyncio")

#: Methods that only tensors have.
TENSOR_METHODS = vocabulary("""
    unsqueeze unsqueeze_ masked_fill masked_fill_ softmax log_softmax logsumexp permute contiguous
    repeat_interleave view_as expand_as type_as new_zeros new_ones new_full new_empty clamp clamp_
    clamp_min clamp_min_ clamp_max rsqrt sigmoid relu bmm matmul addcmul addcmul_ addcdiv addcdiv_
    lerp lerp_ mul_ div_ add_ sub_ sqrt_ copy_ zero_ fill_ detach_ scatter_add index_select unbind
    bfloat16 swapaxes
""")
#: Methods that only models, optimizers and other parts of a training loop have.
TRAINING_METHODS = vocabulary("""
    zero_grad backward state_dict load_state_dict named_parameters register_buffer unscale_
    requires_grad_ clip_grad_norm_ apply_gradients all_reduce set_epoch cuda cpu
""")
#: Methods that arrays have, but other objects may have too.
ARRAY_METHODS = vocabulary("""
    sum mean std var prod max min amax amin argmax argmin cumsum cumprod norm median clone detach
    transpose reshape view squeeze flatten repeat tile pow sqrt exp log abs square mul div astype
    chunk unfold roll topk argsort any all t tanh clip flip gather
""")
TEXT_METHODS = vocabulary("""
    strip lstrip rstrip lower upper join format splitlines encode decode keys items tolist startswith
    endswith groupby read_text
""")
#: Library functions whose first argument is an array.
TAKE_ARRAYS = (ARRAY_METHODS | TENSOR_METHODS).difference(vocabulary("sqrt exp log abs prod tanh pow"))
TAKE_ARRAYS |= vocabulary("""
    zeros_like ones_like empty_like randn_like rand_like gelu silu dropout layer_norm linear normalize
    cross_entropy nll_loss pad stop_gradient
""")
#: Library functions whose first two arguments are arrays.
TAKE_TWO_ARRAYS = vocabulary("mse_loss l1_loss kl_div cosine_similarity matmul bmm mm dot")
#: Library functions that do not return an array.
NOT_ARRAYS = vocabulary("""
    device dtype finfo iinfo load compile jit vmap grad value_and_grad default_rng manual_seed
    get_world_size get_rank is_tensor no_grad script trace seed
""")
ARRAY_TYPES = vocabulary("""
    Tensor FloatTensor LongTensor BoolTensor Parameter ndarray NDArray Array ArrayLike DeviceArray
""")
PLAIN_TYPES = vocabulary("""
    str bytes bytearray dict list set frozenset tuple sorted range open Dict List Set Tuple Sequence
    Mapping Iterable OrderedDict Path Pattern DataFrame Series Size
""")

#: A name that ends in one of these words usually holds an array.
ARRAY_WORDS = vocabulary("""
    x y z h q tensor array arr logits logit probs scores loss losses grad grads gradient weight weights
    bias param p hidden states feats activations embedding embeddings emb query attn pred preds
    prediction predictions target targets labels input inputs output outputs out mask image images img
    signal audio waveform residual latent latents tokens ids noise avg sq matrix
""")
#: A name with one of these words usually holds no array.
OTHER_WORDS = vocabulary("""
    df dataframe series repo repository path file filename folder dir url name names text string str
    line lines pattern regex dict config cfg conf options opts settings kwargs args list seen sock socket
    stream conn connection cursor session queryset expr expression template parser shape shapes sizes
    dims counter wrapper finalizer
""")
#: A name with one of these words holds a count or a size.
SIZE_WORDS = vocabulary("""
    n num len length size dim dims ndim count steps step epoch epochs iter iters iteration iterations total
    features
    idx index width height channels heads rank samples frames
""")
LOSS_WORDS = vocabulary("""
    loss losses nll elbo kl kld cost penalty criterion objective mse entropy error errors
""")
#: A name with one of these words holds integers or booleans, which have no gradient.
DISCRETE_WORDS = vocabulary("""
    mask masks label labels ids idx index indices lengths counts correct positions tokens target targets
    true gt quantized bits
""")
