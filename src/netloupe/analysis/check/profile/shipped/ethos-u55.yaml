netloupe_target: 1
name: ethos-u55
title: Arm Ethos-U55 and Ethos-U65
source: >-
  The table "Ethos-U55 and Ethos-U65 TFLite" of `vela --supported-ops-report`, and the checks behind it in
  https://gitlab.arm.com/artificial-intelligence/ethos-u/ethos-u-vela
version: Vela 5.2.0
format: tflite
free_batch: 1
simplifies_graph: false

all_layers:
  - require: activations.dtype in [int8, uint8, int16]
    except: ADD, SUB, MUL, NEG, SUM, ARG_MAX, FULLY_CONNECTED, BATCH_MATMUL, TRANSPOSE, MIRROR_PAD, RESHAPE, SQUEEZE, EXPAND_DIMS
  - require: activations.dtype in [int8, uint8, int16, int32]
    except: ARG_MAX
  # Vela goes by the shapes in the file, and works none out.
  - activations.stated_static
  - require: activations.rank >= 1
    when: not activations.constant
    note: Vela takes a scalar for a tensor without a shape
  - require: activations.quantized
    when: activations.dtype in [int8, uint8, int16]
    except: ARG_MAX, EXPAND_DIMS, MIRROR_PAD, PAD, PADV2, QUANTIZE, TRANSPOSE
  - require: not activations.per_channel
    except: CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV
  - require: activation == none
    when: output.dtype == int32
  - require: activations.zero_point == 0
    when: activations.dtype == int32
  - require: activations.zero_point >= 0
    when: activations.dtype == uint8
    except: AVERAGE_POOL_2D, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, UNIDIRECTIONAL_SEQUENCE_LSTM

operators:
  ABS, ADD, SUB, MUL, NEG, SQUARED_DIFFERENCE, EXP, SUM, REDUCE_MAX, REDUCE_MIN, QUANTIZE:
  RELU, RELU6, RELU_0_TO_1, RELU_N1_TO_1, LEAKY_RELU, PRELU, HARD_SWISH, LOGISTIC, TANH:
  CONCATENATION, PACK, UNPACK, SPLIT, SPLIT_V, TILE, RESHAPE, SQUEEZE, EXPAND_DIMS:

  CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED:
    - weight.dtype in [int8, uint8]
    - weight.quantized
    - bias.constant
    - bias.dtype in [int32, int64]
    - require: prod(bias.shape[:-1]) == 1
      note: the bias must lie along its last axis
    - require: bias.max_value <= 1099511627775
      when: bias.dtype == int64
    # A smaller kernel can't reach the limit, so its values need not be read.
    - require: weight.channel_sum <= 8323072
      when: weight.constant and weight.fan_in * 255 > 8323072
      note: the sum of one channel's absolute weights would overflow
  CONV_2D, AVERAGE_POOL_2D, MAX_POOL_2D:
    - require: stride <= 3 or (padding == 0 and dilation == 1)
      when: (stride[0] > 3 and output.height > 1) or (stride[1] > 3 and output.width > 1)
      note: a stride over 3 allows neither padding nor dilation
  DEPTHWISE_CONV_2D:
    - stride <= 3
  TRANSPOSE_CONV:
    - stride <= 2
    - require: input.width == 1 and kernel[1] == 1
      when: stride == [2, 1]
      note: a stride of 2 along the height alone needs an input and a kernel of width 1
    - require: input.height == 1 and kernel[0] == 1
      when: stride == [1, 2]
      note: a stride of 2 along the width alone needs an input and a kernel of height 1
    - require: output.shape[1:3] == input.shape[1:3] * stride
      when: attributes.padding == SAME
    - require: >-
        output.shape[1:3] == input.shape[1:3] * stride
        + [max([kernel[0] - stride[0], 0]), max([kernel[1] - stride[1], 0])]
      when: attributes.padding == VALID
  FULLY_CONNECTED:
    - require: prod(weight.shape[1:-1]) == 1
      note: the weight must be a matrix
    - require: input.dtype == int8
      when: not weight.constant
    - require: output.shape[-1] <= 65536
      when: not weight.constant
  BATCH_MATMUL:
    - input.dtype == int8
    - weight.dtype in [int8, uint8, int16, int32]
    - not weight.per_channel
    - output.shape[-1] <= 65536
    - require: input.shape[-1] <= 65536
      when: not attributes.adj_x
    - require: input.shape[-2] <= 65536
      when: attributes.adj_x

  MAX_POOL_2D, AVERAGE_POOL_2D:
    - kernel[0] <= 256
    - prod(kernel) <= 65536
  AVERAGE_POOL_2D:
    - require: kernel <= 8
      when: any(padding > 0)
  MEAN:
    - size_inputs.constant
    - require: input.shape[0] == 1
      when: input.rank >= 4
    - require: any(input.shape[-3:] == 1)
      when: input.rank >= 3 and input.rank - 1 in axes
      note: a mean over the last axis needs one of the last three to be 1
    - reduced <= 4096
    - require: prod(reduced) <= 16777216
      when: input.dtype == int8
    - require: prod(reduced) <= 8388608
      when: input.dtype == uint8
    - require: prod(reduced) <= 65536
      when: input.dtype == int16
  ARG_MAX:
    - input.dtype in [int8, uint8, int16, int32, int64]
    - input.shape[-1] <= 127
    - axes == input.rank - 1
  SOFTMAX:
    - prod(input.shape[-3:-1]) <= 65536

  MAXIMUM, MINIMUM:
    - inputs.scale == output.scale
    - inputs.zero_point == output.zero_point
  ELU, GELU, LOG:
    - input.dtype == output.dtype
  ELU:
    - input.dtype == int8
  GELU:
    - input.dtype in [int8, uint8]
  LOG, RSQRT:
    - input.dtype in [int8, int16]

  PAD, PADV2, MIRROR_PAD, SLICE, STRIDED_SLICE, TRANSPOSE:
    - size_inputs.constant
  PADV2:
    - require: inputs.constant or inputs.elements > 1
      note: the value to pad with must be a constant
  STRIDED_SLICE:
    - steps >= 1
    - require: steps[-1] == 1 and steps[:-3] == 1
      note: only the height and the width can be strided
    - unpublished: Vela does not read the setting `offset`
      when: attributes.offset
  REVERSE_V2:
    - require: len(axes) == 0
      note: no axis can be reversed
  TRANSPOSE:
    - input.rank <= 8
    - require: input.shape <= 65536
      when: len(axes) > 0
    - require: prod(sorted(input.shape)[2:]) <= 65536
      when: input.dtype != int32 and len(axes) > 0 and (prod(input.shape[:-3]) > 1 or any(axes < input.rank - 3))
      note: beyond three axes, all but any two must hold at most 65,536 elements
    - require: input.rank <= 4
      when: input.dtype == int32
    - require: >-
        (len(axes) == 0 and input.shape[-1] <= 32768)
        or (axes - input.rank == [-3, -2] and prod(input.shape[:-3]) == 1 and input.shape[-1] <= 16384)
        or (axes - input.rank == [-2, -1] and prod(input.shape[:-2]) <= 65536)
      when: input.dtype == int32
      note: in int32 only the width can change places, with the height or the channels, and only in small tensors

  # Enlarging a single pixel always works.
  RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR:
    - require: >-
        output.shape[1:3] / input.shape[1:3] in [[1, 1], [2, 2], [4, 4], [8, 8]]
        or (output.height == 1 and input.height == 1 and output.width / input.width in [2, 4, 8])
        or (output.width == 1 and input.width == 1 and output.height / input.height in [2, 4, 8])
      when: input.height * input.width > 1 and not attributes.align_corners
      note: both axes must grow 2, 4 or 8 times
    - require: >-
        output.shape == input.shape
        or (output.height == 1 and (output.width - 1) in [2, 4, 8] * (input.width - 1) and input.width > 1)
        or (output.width == 1 and (output.height - 1) in [2, 4, 8] * (input.height - 1) and input.height > 1)
        or (input.shape[1:3] > 1 and (output.shape[1:3] - 1) / (input.shape[1:3] - 1) in [[2, 2], [4, 4], [8, 8]])
      when: input.height * input.width > 1 and attributes.align_corners
      note: with aligned corners, the distance between them must grow 2, 4 or 8 times on both axes
  RESIZE_BILINEAR:
    - require: output.shape[1:3] / input.shape[1:3] == 2
      when: input.height * input.width > 1 and attributes.half_pixel_centers

  UNIDIRECTIONAL_SEQUENCE_LSTM:
    - weight.quantized
    - not weight.per_channel
    - features not in [coupled_gates, peepholes, projection, gate_norms]

  # The report allows these, but Vela then stops with an error instead of leaving the layer to the CPU.
  CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV:
    - {require: weight.constant, note: &fails otherwise Vela fails to compile the model}
  FULLY_CONNECTED:
    - {require: "weight.shape[-1] <= 65536", note: *fails}
  RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, ARG_MAX:
    - {require: "prod(input.shape[:-3]) == 1", note: *fails}
  ARG_MAX:
    - {require: "input.dtype in [int8, uint8]", note: *fails}
  TILE, SUM, REDUCE_MAX, REDUCE_MIN:
    - {require: size_inputs.constant, note: *fails}
  MEAN, SUM, REDUCE_MAX, REDUCE_MIN:
    - {require: len(axes) >= 1, note: *fails}
  PRELU:
    - {require: slope.dtype == input.dtype, when: slope.min_value != slope.max_value, note: *fails}
    - unpublished: Vela can fail to compile a uint8 PRELU that changes the scale
      when: input.dtype == uint8 and (input.scale != output.scale or input.zero_point != output.zero_point)

# What Vela has compiled already
custom_operators: ethos-u

ignores_size_inputs: RESHAPE, EXPAND_DIMS, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR

# TensorFlow's spelling of a dilated convolution
fuses:
  - SPACE_TO_BATCH_ND RESHAPE|EXPAND_DIMS|SQUEEZE? CONV_2D|DEPTHWISE_CONV_2D RESHAPE|EXPAND_DIMS|SQUEEZE? BATCH_TO_SPACE_ND
