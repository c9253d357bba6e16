"""What operators can do beyond what their names say, as their formats define them.

A row lists kinds, then all the traits (see work.py) that the operators support for those kinds, then the operators by
format. For an operator without a row, a layer with traits is reported as undecided, so a missing row never lets a layer
pass.
"""

from __future__ import annotations

_RANKS = "1-D 2-D 3-D"
_GROUPINGS = "ungrouped grouped depthwise"
_DIRECTIONS = "forward reverse bidirectional"
_BOUNDS = "general 0-to-1 -1-to-1"
_POOLS = "max_pool average_pool"

# fmt: off
ABILITIES = (
    # Convolutions
    ("convolution", f"{_RANKS} {_GROUPINGS}",
     "onnx Conv com.microsoft.FusedConv; caffe Convolution; tflite STABLEHLO_CONVOLUTION; tensorflow Conv; "
     "coreml conv; openvino GroupConvolution"),
    ("convolution", f"{_RANKS} ungrouped", "openvino Convolution"),
    ("convolution", "1-D ungrouped", "ncnn Convolution1D; bigdl TemporalConvolution"),
    ("convolution", "2-D ungrouped", "ncnn Convolution; bigdl tf.Conv2D SpatialDilatedConvolution"),
    ("convolution", "3-D ungrouped",
     "ncnn Convolution3D; tflite CONV_3D; bigdl VolumetricConvolution tf.Conv3D; mnn Convolution3D"),
    ("convolution", "2-D ungrouped grouped", "tflite CONV_2D; mnn Convolution ConvInt8"),
    ("convolution", "1-D depthwise", "dlc DepthWise_Conv1d:v4; acuity depthwise_conv1d"),
    ("convolution", "2-D depthwise",
     "tflite DEPTHWISE_CONV_2D; dlc DepthWiseConv2d:v4; acuity depthwise_convolution; bigdl ops.DepthwiseConv2D; "
     "caffe DepthwiseConvolution ConvolutionDepthwise; mnn ConvolutionDepthwise DepthwiseConvInt8; "
     "paddle depthwise_conv2d"),
    ("convolution", f"1-D {_GROUPINGS}", "ncnn ConvolutionDepthWise1D; pnnx nn.Conv1d; dlc Conv1d:v4; acuity conv1d"),
    ("convolution", f"2-D {_GROUPINGS}",
     "ncnn ConvolutionDepthWise; pnnx nn.Conv2d; dlc Conv2d:v4 Convolutional:v3; acuity convolution; "
     "bigdl SpatialConvolution"),
    ("convolution", f"3-D {_GROUPINGS}", "ncnn ConvolutionDepthWise3D; pnnx nn.Conv3d; dlc Conv3d:v4; acuity conv3d"),
    ("convolution", f"2-D {_GROUPINGS}", "tensorflow Conv2D; coreml Convolution; paddle conv2d; darknet convolutional"),
    ("convolution", f"3-D {_GROUPINGS}", "paddle conv3d"),
    ("convolution", "2-D depthwise", "tensorflow DepthwiseConv2dNative; keras DepthwiseConv2D"),
    *(("convolution", f"{rank}-D {_GROUPINGS}", f"keras Conv{rank}D") for rank in (1, 2, 3)),
    *(("deconvolution", f"{rank}-D ungrouped dilated", f"keras Conv{rank}DTranspose") for rank in (1, 2, 3)),
    ("deconvolution", f"{_RANKS} {_GROUPINGS} dilated",
     "onnx ConvTranspose; caffe Deconvolution; coreml conv_transpose; openvino GroupConvolutionBackpropData"),
    ("deconvolution", f"{_RANKS} ungrouped dilated", "openvino ConvolutionBackpropData"),
    ("deconvolution", "2-D depthwise dilated", "mnn DeconvolutionDepthwise"),
    ("deconvolution", "2-D ungrouped", "tflite TRANSPOSE_CONV; bigdl tf.Conv2DTranspose"),
    ("deconvolution", "1-D ungrouped dilated", "ncnn Deconvolution1D"),
    ("deconvolution", "2-D ungrouped dilated", "ncnn Deconvolution; mnn Deconvolution"),
    ("deconvolution", "3-D ungrouped dilated", "ncnn Deconvolution3D; tflite CONV_3D_TRANSPOSE; mnn ConvTranspose3D"),
    ("deconvolution", f"1-D {_GROUPINGS} dilated", "ncnn DeconvolutionDepthWise1D; pnnx nn.ConvTranspose1d"),
    ("deconvolution", f"2-D {_GROUPINGS} dilated", "ncnn DeconvolutionDepthWise; pnnx nn.ConvTranspose2d"),
    *(("deconvolution", f"{rank}-D {_GROUPINGS} dilated", f"paddle conv{rank}d_transpose") for rank in (2, 3)),
    ("deconvolution", f"3-D {_GROUPINGS} dilated", "ncnn DeconvolutionDepthWise3D; pnnx nn.ConvTranspose3d"),
    ("deconvolution", f"2-D {_GROUPINGS}",
     "dlc TransposeConv2d:v4 Deconvolution:v3; acuity deconvolution; bigdl SpatialFullConvolution"),
    # Pooling
    ("max_pool", f"{_RANKS} windowed dilated", "onnx MaxPool; openvino MaxPool"),
    ("average_pool", f"{_RANKS} windowed dilated", "onnx AveragePool; openvino AvgPool"),
    ("max_pool", f"{_RANKS} global adaptive", "openvino AdaptiveMaxPool"),
    ("average_pool", f"{_RANKS} global adaptive", "openvino AdaptiveAvgPool"),
    ("lp_pool", f"{_RANKS} windowed dilated L1", "onnx LpPool"),
    ("max_pool", f"{_RANKS} global", "onnx GlobalMaxPool"),
    ("average_pool", f"{_RANKS} global", "onnx GlobalAveragePool"),
    ("lp_pool", f"{_RANKS} global L1", "onnx GlobalLpPool"),
    ("max_pool", "2-D windowed", "tflite MAX_POOL_2D; dlc PoolMax2d:v4; bigdl SpatialMaxPooling tf.MaxPool"),
    ("average_pool", "2-D windowed", "tflite AVERAGE_POOL_2D; dlc PoolAvg2d:v4"),
    ("max_pool", "3-D windowed", "dlc PoolMax3d:v4; bigdl VolumetricMaxPooling"),
    ("average_pool", "3-D windowed", "dlc PoolAvg3d:v4; bigdl VolumetricAveragePooling"),
    ("average_pool", "2-D windowed global", "bigdl SpatialAveragePooling"),
    ("max_pool", "2-D windowed", "tensorflow MaxPool; darknet maxpool"),
    ("average_pool", "2-D windowed", "tensorflow AvgPool; darknet local_avgpool"),
    ("average_pool", "2-D global", "darknet avgpool"),
    ("max_pool", f"{_RANKS} windowed", "coreml max_pool"),
    ("average_pool", f"{_RANKS} windowed", "coreml avg_pool"),
    (_POOLS, "2-D windowed", "dlc Pool:v4 Pooling:v3"),
    (_POOLS, "2-D windowed global", "caffe Pooling; acuity pooling; coreml Pooling; mnn Pooling"),
    (_POOLS, "3-D windowed global", "mnn Pooling3D"),
    *((_POOLS, f"{rank}-D windowed global adaptive", f"paddle pool{rank}d") for rank in (2, 3)),
    *((_POOLS, f"{rank}-D windowed global adaptive", f"ncnn Pooling{suffix}")
      for rank, suffix in ((1, "1D"), (2, ""), (3, "3D"))),
    *(row for rank in (1, 2, 3) for row in (
        ("max_pool", f"{rank}-D windowed dilated", f"pnnx nn.MaxPool{rank}d"),
        ("average_pool", f"{rank}-D windowed", f"pnnx nn.AvgPool{rank}d"),
        ("max_pool", f"{rank}-D windowed", f"keras MaxPooling{rank}D"),
        ("average_pool", f"{rank}-D windowed", f"keras AveragePooling{rank}D"),
        ("max_pool", f"{rank}-D global", f"keras GlobalMaxPooling{rank}D"),
        ("average_pool", f"{rank}-D global", f"keras GlobalAveragePooling{rank}D"),
        ("max_pool", f"{rank}-D global adaptive", f"pnnx nn.AdaptiveMaxPool{rank}d"),
        ("average_pool", f"{rank}-D global adaptive", f"pnnx nn.AdaptiveAvgPool{rank}d"),
    )),
    # Products
    ("dense", "",
     "onnx Gemm com.microsoft.FusedGemm; tflite FULLY_CONNECTED; ncnn InnerProduct; caffe InnerProduct; "
     "pnnx nn.Linear; dlc FullyConnected:v3 FullyConnected:v4; acuity fullconnect; bigdl Linear; "
     "coreml InnerProduct linear; mnn InnerProduct; paddle fc; darknet connected"),
    ("matmul", "", "tflite BATCH_MATMUL; bigdl MM; tensorflow BatchMatMulV2; mnn BatchMatMul"),
    ("embedding", "", "tflite EMBEDDING_LOOKUP; ncnn Embed; caffe Embed; acuity embedding_lookup; bigdl LookupTable"),
    ("attention", "dot-product",
     "onnx Attention; ncnn SDPA; pnnx F.scaled_dot_product_attention; coreml scaled_dot_product_attention; "
     "openvino ScaledDotProductAttention; mnn Attention"),
    ("lstm", f"{_DIRECTIONS} extended", "onnx LSTM"),
    ("lstm", f"{_DIRECTIONS} projected", "ncnn LSTM"),
    ("lstm", "forward bidirectional projected", "pnnx nn.LSTM"),
    ("lstm", "forward projected", "tflite UNIDIRECTIONAL_SEQUENCE_LSTM"),
    ("lstm", "bidirectional projected", "tflite BIDIRECTIONAL_SEQUENCE_LSTM"),
    ("lstm", _DIRECTIONS, "openvino LSTMSequence"),
    ("lstm", "forward bidirectional", "mnn LSTM"),
    ("gru", f"{_DIRECTIONS} reset-first reset-last extended", "onnx GRU; openvino GRUSequence"),
    ("gru", "forward bidirectional reset-first reset-last", "mnn RNNSequenceGRU"),
    ("gru", f"{_DIRECTIONS} reset-last", "ncnn GRU"),
    ("gru", "forward bidirectional reset-last", "pnnx nn.GRU"),
    ("rnn", f"{_DIRECTIONS} extended", "onnx RNN; openvino RNNSequence"),
    ("rnn", "forward bidirectional", "mnn RNN"),
    ("rnn", _DIRECTIONS, "ncnn RNN"),
    # Activations
    ("relu leaky_relu", "", "ncnn ReLU; caffe ReLU"),
    ("leaky_relu", "", "dlc Prelu:v4; openvino PReLU"),
    ("clip", _BOUNDS,
     "onnx Clip; ncnn Clip; caffe Clip; pnnx torch.clamp nn.Hardtanh; acuity clipbyvalue; bigdl HardTanh Clamp; "
     "dlc ReluMinMax:v4 Neuron:v3 Neuron:v4 ElementWiseNeuron:v4; tflite STABLEHLO_CLAMP; coreml Clip; "
     "openvino Clamp; mnn ReLU6; paddle clip"),
    ("clip", "-1-to-1", "tflite RELU_N1_TO_1"),
    ("clip", "0-to-1", "tflite RELU_0_TO_1"),
    ("sigmoid", "", "tflite LOGISTIC"),
    ("swish", "", "pnnx nn.SiLU; coreml silu; paddle silu"),
    ("softplus", "", "ncnn BNLL; caffe BNLL"),
    ("gelu", "tanh-approximated", "onnx Gelu; tflite GELU; ncnn GELU; pnnx nn.GELU; openvino Gelu; mnn UnaryOp; "
     "paddle gelu"),
    ("elu", "parametrised", "onnx Elu; ncnn ELU; caffe ELU; pnnx nn.ELU; openvino Elu; mnn ELU; paddle elu"),
    ("elu", "", "tflite ELU"),
    ("selu", "parametrised", "onnx Selu; ncnn SELU; openvino Selu; mnn Selu; paddle selu"),
    ("shrink", "parametrised", "onnx Shrink; ncnn Shrink"),
    ("hard_sigmoid", "parametrised", "onnx HardSigmoid; ncnn HardSigmoid; openvino HardSigmoid; paddle hardsigmoid"),
    ("hard_sigmoid", "", "pnnx nn.Hardsigmoid; openvino HSigmoid"),
    ("hard_swish", "parametrised", "ncnn HardSwish"),
    ("hard_swish", "", "onnx HardSwish; tflite HARD_SWISH; pnnx nn.Hardswish; openvino HSwish"),
    # Arithmetic
    ("add mul max", "", "ncnn Eltwise; caffe Eltwise; acuity eltwise"),
    ("add mul max sub", "", "mnn Eltwise"),
    ("add", "", "tflite ADD_N STABLEHLO_ADD; acuity addn; paddle add_n; darknet shortcut"),
    ("add", "broadcasting", "onnx Sum; bigdl CAddTable; tensorflow AddV2"),
    ("sub", "broadcasting", "acuity Subtract; dlc ElementWiseSubtract:v4; openvino Subtract; paddle subtract"),
    ("mul", "broadcasting",
     "acuity multiply; dlc ElementWiseMultiply:v4; bigdl CMulTable; openvino Multiply; paddle multiply"),
    ("div", "broadcasting", "acuity Divide real_div; dlc ElementWiseDivide:v4; openvino Divide; paddle divide"),
    ("pow", "broadcasting", "openvino Power"),
    ("max", "broadcasting",
     "tflite MAXIMUM; acuity maximum; dlc ElementWiseMaximum:v4; openvino Maximum; paddle maximum"),
    ("min", "broadcasting",
     "tflite MINIMUM; acuity minimum; dlc ElementWiseMinimum:v4; openvino Minimum; paddle minimum"),
    ("mod", "broadcasting", "tflite FLOOR_MOD; openvino FloorMod; paddle remainder"),
    ("mod", "broadcasting truncating", "onnx Mod; openvino Mod"),
    ("greater_equal", "broadcasting", "onnx GreaterOrEqual"),
    ("less_equal", "broadcasting", "onnx LessOrEqual"),
    ("where", "", "tflite SELECT_V2; dlc ElementWiseSelect:v4; openvino Select; mnn Select"),
    ("abs", "", "ncnn AbsVal; caffe AbsVal"),
    ("neg", "", "openvino Negative"),
    ("ceil", "", "openvino Ceiling"),
    ("cast", "", "openvino Convert"),
    # Normalisations and reductions
    ("batch_norm", "", "onnx BatchNormalization; pnnx nn.BatchNorm2d; acuity batchnormalize; "
     "bigdl BatchNormalization SpatialBatchNormalization; keras BatchNormalization; tensorflow FusedBatchNormV3; "
     "openvino BatchNormInference"),
    ("instance_norm", "", "onnx InstanceNormalization; pnnx nn.InstanceNorm2d; acuity instancenormalize"),
    ("layer_norm", "", "onnx LayerNormalization; acuity layernormalize; keras LayerNormalization"),
    ("group_norm", "", "onnx GroupNormalization; acuity groupnormalize; keras GroupNormalization"),
    ("group_norm instance_norm", "", "openvino GroupNormalization; mnn LayerNorm"),
    ("mvn", "any-axes", "openvino MVN"),
    ("mvn", "", "caffe MVN; ncnn MVN"),
    ("rms_norm", "", "onnx RMSNormalization; acuity rmsnormalize; keras RMSNormalization"),
    ("l1_normalize l2_normalize", "", "onnx LpNormalization; pnnx F.normalize"),
    ("l2_normalize", "", "tflite L2_NORMALIZATION; ncnn Normalize; caffe Normalize; dlc L2Norm:v4"),
    ("l2_normalize", "", "openvino NormalizeL2; mnn Normalize; paddle norm"),
    ("lrn", "spatial", "ncnn LRN; caffe LRN; openvino LRN; mnn LRN"),
    ("lrn", "", "onnx LRN; tflite LOCAL_RESPONSE_NORMALIZATION; pnnx nn.LocalResponseNorm"),
    ("reduce_mean", "", "tflite MEAN; tensorflow Mean; pnnx torch.mean; paddle mean"),
    ("reduce_sum", "", "tflite SUM; tensorflow Sum; pnnx torch.sum; paddle sum"),
    ("reduce_max", "", "pnnx torch.amax; paddle max"),
    ("reduce_min", "", "pnnx torch.amin; paddle min"),
    ("reduce_all", "", "openvino ReduceLogicalAnd; paddle all"),
    ("reduce_any", "", "openvino ReduceLogicalOr; paddle any"),
    ("reduce_l1", "", "onnx ReduceL1; ncnn Reduction"),
    ("reduce_l2", "", "onnx ReduceL2; ncnn Reduction"),
    ("reduce_sum_square", "", "onnx ReduceSumSquare; ncnn Reduction"),
    ("reduce_log_sum", "", "onnx ReduceLogSum; ncnn Reduction"),
    ("reduce_log_sum_exp", "", "onnx ReduceLogSumExp; ncnn Reduction"),
    ("cumulative_sum", "", "onnx CumSum; tflite CUMSUM; pnnx torch.cumsum; openvino CumSum; mnn CumSum"),
    ("top_k", "", "tflite TOPK_V2; mnn TopKV2"),
    ("argmax argmin", "", "openvino TopK"),
    # Moving elements
    ("resize", "nearest linear cubic 3-D antialiased", "onnx Resize; openvino Interpolate"),
    ("resize", "nearest linear 3-D", "onnx Upsample"),
    ("resize", "nearest linear cubic 3-D", "pnnx nn.Upsample F.interpolate"),
    ("resize", "nearest linear cubic", "ncnn Interp; mnn Interp"),
    ("resize", "nearest 3-D", "mnn Interp3D"),
    ("resize", "linear",
     "tflite RESIZE_BILINEAR; dlc ResizeBilinear:v4; bigdl ResizeBilinear; tensorflow ResizeBilinear; mnn Resize; "
     "paddle bilinear_interp"),
    ("resize", "nearest",
     "tflite RESIZE_NEAREST_NEIGHBOR; dlc ResizeNearestNeighbor:v4; tensorflow ResizeNearestNeighbor; "
     "paddle nearest_interp; darknet upsample"),
    ("pad", "zero constant reflect edge wrap", "onnx Pad; pnnx F.pad; paddle pad3d"),
    ("pad", "zero constant reflect edge symmetric", "openvino Pad; mnn Padding"),
    ("pad", "zero constant reflect edge", "ncnn Padding; dlc Pad:v4; coreml pad Padding"),
    ("pad", "zero", "tflite PAD; tensorflow Pad"),
    ("pad", "zero constant", "tflite PADV2; tensorflow PadV2"),
    ("pad", "reflect symmetric", "tflite MIRROR_PAD; tensorflow MirrorPad"),
    ("slice", "strided",
     "onnx Slice; tflite STRIDED_SLICE; pnnx Tensor.slice; dlc StridedSlice:v3 StridedSlice:v4; acuity stridedslice; "
     "tensorflow StridedSlice; coreml slice_by_index; openvino Slice StridedSlice; mnn StridedSlice; "
     "paddle strided_slice"),
    ("slice", "", "tflite SLICE; ncnn Crop; pnnx torch.narrow; mnn SliceTf Crop"),
    ("split", "", "tflite SPLIT_V; ncnn Slice; caffe Slice; openvino VariadicSplit; mnn Slice"),
    ("concat", "", "tflite CONCATENATION; pnnx torch.cat; bigdl JoinTable; tensorflow ConcatV2; keras Concatenate"),
    ("stack", "", "mnn Pack"),
    ("unstack", "", "mnn Unpack"),
    ("permute", "",
     "onnx Transpose; tflite TRANSPOSE; dlc Transpose:v4; tensorflow Transpose; coreml Transpose transpose; "
     "openvino Transpose; mnn Transpose; paddle transpose"),
    ("unsqueeze", "",
     "tflite EXPAND_DIMS; ncnn ExpandDims; dlc ExpandDims:v4; tensorflow ExpandDims; coreml ExpandDims expand_dims"),
    ("expand", "", "tflite BROADCAST_TO; openvino Broadcast; mnn BroadcastTo"),
    ("fill", "", "openvino Broadcast"),
    ("shape", "", "openvino ShapeOf; paddle shape64"),
    ("gather", "batched", "tflite GATHER; openvino Gather"),
    ("depth_to_space", "CRD DCR", "onnx DepthToSpace; ncnn PixelShuffle; openvino DepthToSpace; mnn DepthToSpace"),
    ("depth_to_space", "DCR", "tflite DEPTH_TO_SPACE"),
    ("depth_to_space", "CRD", "pnnx nn.PixelShuffle; paddle pixel_shuffle"),
    ("space_to_depth", "CRD DCR", "ncnn Reorg; openvino SpaceToDepth; mnn SpaceToDepth"),
    ("space_to_depth", "DCR", "onnx SpaceToDepth; tflite SPACE_TO_DEPTH"),
    ("space_to_depth", "CRD", "pnnx nn.PixelUnshuffle; paddle pixel_unshuffle"),
    ("channel_shuffle", "", "ncnn ShuffleChannel; caffe ShuffleChannel; acuity shuffle; openvino ShuffleChannels"),
    ("quantize", "", "onnx QuantizeLinear; mnn FloatToInt8; paddle quantize_linear"),
    ("dequantize", "", "onnx DequantizeLinear; mnn Int8ToFloat; paddle dequantize_linear"),
    ("quantize dequantize", "", "openvino FakeQuantize"),
    ("loop", "", "tflite WHILE; mnn While; paddle while"),
)

FUSED_ACTIVATIONS = (
    ("relu relu6 clip", "-1-to-1",
     "tflite CONV_2D DEPTHWISE_CONV_2D CONV_3D TRANSPOSE_CONV FULLY_CONNECTED ADD SUB MUL DIV MAX_POOL_2D "
     "AVERAGE_POOL_2D"),
    ("relu leaky_relu clip sigmoid mish hard_swish", f"{_BOUNDS} parametrised",
     "ncnn Convolution Convolution1D Convolution3D ConvolutionDepthWise ConvolutionDepthWise1D "
     "ConvolutionDepthWise3D Deconvolution DeconvolutionDepthWise InnerProduct"),
    ("relu leaky_relu clip sigmoid tanh hard_sigmoid", f"{_BOUNDS} parametrised", "onnx com.microsoft.FusedConv"),
    ("relu relu6", "", "mnn Convolution ConvolutionDepthwise Convolution3D Deconvolution DeconvolutionDepthwise"),
)
# fmt: on
