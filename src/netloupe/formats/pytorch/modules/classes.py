"""The classes of torch.nn and torchvision whose meaning is known. A subclass has another name, so it is unknown."""

from __future__ import annotations

import re
from collections.abc import Mapping

from netloupe.formats.pytorch.modules.module import Module

# Classes that derive from Sequential and keep its `forward`.
SEQUENTIALS = frozenset(
    [
        "torch.nn.modules.container.Sequential",
        *(f"torchvision.ops.misc.{name}NormActivation" for name in ("Conv", "Conv2d", "Conv3d")),
        "torchvision.ops.misc.MLP",
        "torchvision.models.vision_transformer.MLPBlock",
        "torchvision.models.densenet._Transition",
        "torchvision.models.segmentation.fcn.FCNHead",
        "torchvision.models.segmentation.deeplabv3.ASPPConv",
        *(
            f"torch.ao.nn.intrinsic.modules.fused.{name}"
            for name in ("LinearReLU", "ConvReLU1d", "ConvReLU2d", "ConvReLU3d", "BNReLU2d", "BNReLU3d")
        ),
    ]
)

_TORCH_NN = re.compile(r"torch\.nn\.modules\.[a-z]+\.(\w+)")
_FROM_TORCHVISION = frozenset(
    f"torchvision.{path}" for path in ("ops.misc.Permute", "ops.misc.FrozenBatchNorm2d", "models.convnext.LayerNorm2d")
)
_QUANTIZED = re.compile(r"torch\.(?:ao\.)?nn\.(?:intrinsic\.)?(?:quantized|qat)\.[\w.]*?\.([A-Z]\w*)")
_FUSED_ENDING = re.compile(r"(?<=.)(Bn|ReLU|BnReLU)(?=(\dd)?$)")
_RANK = re.compile(r"([123])d$")

OPERATORS: Mapping[str, str] = dict(
    pair.split("=")
    for pair in """
    ConvNd=convNd ConvTransposeNd=conv_transposeNd Linear=linear NonDynamicallyQuantizableLinear=linear
    Bilinear=bilinear Embedding=embedding EmbeddingBag=embedding_bag MultiheadAttention=scaled_dot_product_attention
    LSTM=lstm GRU=gru RNN=rnn_tanh LSTMCell=lstm_cell GRUCell=gru_cell RNNCell=rnn_tanh_cell
    BatchNormNd=batch_norm SyncBatchNorm=batch_norm FrozenBatchNormNd=batch_norm InstanceNormNd=instance_norm
    GroupNorm=group_norm LayerNorm=layer_norm LayerNormNd=layer_norm RMSNorm=rms_norm
    MaxPoolNd=max_poolNd AvgPoolNd=avg_poolNd AdaptiveMaxPoolNd=adaptive_max_poolNd
    AdaptiveAvgPoolNd=adaptive_avg_poolNd MaxUnpoolNd=max_unpool2d FractionalMaxPoolNd=fractional_max_poolNd
    ReLU=relu ReLU6=relu6 LeakyReLU=leaky_relu PReLU=prelu RReLU=rrelu ELU=elu CELU=celu SELU=selu GELU=gelu GLU=glu
    SiLU=silu Mish=mish Sigmoid=sigmoid LogSigmoid=log_sigmoid Tanh=tanh Hardtanh=hardtanh Hardsigmoid=hardsigmoid
    Hardswish=hardswish Hardshrink=hardshrink Softshrink=softshrink Softplus=softplus Threshold=threshold
    Softmax=softmax SoftmaxNd=softmax LogSoftmax=log_softmax
    Dropout=dropout DropoutNd=feature_dropout AlphaDropout=alpha_dropout FeatureAlphaDropout=alpha_dropout
    Upsample=__interpolate UpsamplingNearestNd=__interpolate UpsamplingBilinearNd=__interpolate
    PixelShuffle=pixel_shuffle PixelUnshuffle=pixel_unshuffle ChannelShuffle=channel_shuffle Unfold=im2col Fold=col2im
    Flatten=flatten Unflatten=unflatten Permute=permute
    ZeroPadNd=pad ConstantPadNd=pad ReflectionPadNd=pad ReplicationPadNd=pad CircularPadNd=pad
    CosineSimilarity=cosine_similarity PairwiseDistance=pairwise_distance
    MSELoss=mse_loss L1Loss=l1_loss SmoothL1Loss=smooth_l1_loss HuberLoss=huber_loss BCELoss=binary_cross_entropy
    BCEWithLogitsLoss=binary_cross_entropy_with_logits KLDivLoss=kl_div CrossEntropyLoss=cross_entropy_loss
    NLLLoss=nll_loss CTCLoss=ctc_loss
    """.split()  # noqa: SIM905
)
"""The operator that does a layer's work, by the layer's family. `Nd` stands for 1d, 2d and 3d."""


def standard_name(module: Module) -> str | None:
    """A module's class name, if it is exactly one of the known libraries' layers."""
    is_known = _TORCH_NN.fullmatch(module.class_path) or module.class_path in _FROM_TORCHVISION
    return module.class_name if is_known else None


def float_counterpart(module: Module) -> str | None:
    """The float class for a quantised module: `Conv2d` for PyTorch's quantised `Conv2d` and `ConvReLU2d`."""
    found = _QUANTIZED.fullmatch(module.class_path)
    return _FUSED_ENDING.sub("", found[1]) if found else None


def family(name: str) -> str:
    """A class name without its rank: `ConvNd` for `Conv2d`."""
    return _RANK.sub("Nd", name)


def spatial_rank(name: str) -> int:
    found = _RANK.search(name)
    return int(found[1]) if found else 0


def operator_name(name: str) -> str | None:
    op = OPERATORS.get(family(name))
    return op and op.replace("Nd", f"{spatial_rank(name)}d")
