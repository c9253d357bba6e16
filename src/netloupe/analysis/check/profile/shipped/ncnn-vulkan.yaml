netloupe_target: 1
name: ncnn-vulkan
title: ncnn's Vulkan back end
source: >-
  src/layer/vulkan and src/net.cpp of https://github.com/Tencent/ncnn at commit a4d2ea1, and `support_vulkan` of each
  layer in the release below
version: ncnn 20261020
format: ncnn
simplifies_graph: false

all_layers:
  - require: attributes.featmask & 16 == 0
    note: that bit of the layer's featmask turns Vulkan off

operators:
  InnerProduct, Pooling, Interp, Padding, Crop, Concat, Slice, Tile, Reduction, Unfold, PriorBox, RotaryEmbed:
  Reshape, Flatten, Permute, PixelShuffle, Reorg, ShuffleChannel, Packing, Cast, DeepCopy, Noop, Dropout:
  BatchNorm, GroupNorm, InstanceNorm, LayerNorm, RMSNorm, LRN, Normalize, Scale, Softmax:
  AbsVal, BinaryOp, UnaryOp, Eltwise, Erf, Quantize, Dequantize, Requantize:
  ReLU, PReLU, Clip, CELU, ELU, SELU, GELU, HardSigmoid, HardSwish, Mish, Shrink, Sigmoid, Softplus, Swish, TanH:

  Convolution, Convolution1D, ConvolutionDepthWise, Deconvolution, DeconvolutionDepthWise:
    - weight.constant
  Convolution, ConvolutionDepthWise:
    - require: attributes.pad_value == 0
      when: attributes.int8_scale_term != 0
  Gemm:
    - require: attributes.quantize_term < 400
      note: weights that are quantised in blocks run only on the CPU
  MultiHeadAttention:
    - attributes.quantize_term == 0
  SDPA:
    - attributes.int8_scale_term == 0
