netloupe_target: 1
name: edge-tpu
title: Coral Edge TPU
source: >-
  "Model requirements" and "Supported operations" in https://coral.ai/docs/edgetpu/models-intro/, as
  reproduced in https://developer.axis.com/computer-vision/on-device/system-on-chip/artpec-7/supported-ops/ and in
  onnxsim's Edge TPU check
version: Edge TPU Compiler 16.0, runtime 14
format: tflite
simplifies_graph: false
single_piece: true

all_layers:
  - require: activations.dtype in [int8, uint8]
    except: UNIDIRECTIONAL_SEQUENCE_LSTM
  - activations.quantized
  - require: activations.stated_static
    note: convert the model with fixed sizes
  - require: activations.shape[:-3] == 1
    note: only the three innermost axes may be longer than 1
  - weight.constant
  - weight.dtype in [int8, uint8]
  - bias.constant
  - size_inputs.constant

operators:
  ADD, SUB, MUL, MAXIMUM, MINIMUM, SQUARED_DIFFERENCE, RSQRT, L2_NORMALIZATION, QUANTIZE:
  RELU, RELU6, RELU_N1_TO_1, LOGISTIC, TANH:
  RESHAPE, EXPAND_DIMS, SLICE, SPACE_TO_DEPTH, TRANSPOSE, TRANSPOSE_CONV:

  CONV_2D, DEPTHWISE_CONV_2D:
    - dilation[0] == dilation[1]
  CONV_2D:
    - unpublished: Coral does not say whether a convolution may have groups
      when: groups > 1
  FULLY_CONNECTED:
    - attributes.weights_format == DEFAULT
    - require: output.shape[:-1] == 1
      note: the output must be one-dimensional
  UNIDIRECTIONAL_SEQUENCE_LSTM:
    - input.dtype in [int8, uint8]
  AVERAGE_POOL_2D, MAX_POOL_2D, CONCATENATION:
    - activation == none
  CONCATENATION:
    - require: input_count == 2 and inputs.min_value == inputs.zero_point and inputs.max_value == inputs.zero_point
      when: inputs.constant
      note: a constant must be all zeros, and one of only two inputs
  MEAN, SUM, REDUCE_MAX, REDUCE_MIN, PAD, SPLIT:
    - require: axes != 0
      note: axis 0 is the batch
  PACK:
    - require: axes != 0
      when: output.rank >= 4
      note: axis 0 is the batch
  MEAN:
    - require: input.shape[-1] % 4 == 0
      when: input.rank - 1 in axes
      note: a mean over the last axis needs a multiple of 4 there
  PRELU:
    - require: slope.shape[:-1] == 1
      note: only the innermost axis of the slope may be longer than 1
  SOFTMAX:
    - require: input.shape[:-1] == 1
      note: the input must be one-dimensional
    - input.elements <= 16000
  SQUEEZE:
    - require: len(axes) == 0 or max(axes) == len(axes) - 1 or input.elements == input.shape[-1]
      note: only leading axes can be removed
  STRIDED_SLICE:
    - steps == 1
    - attributes.ellipsis_mask == 0
    - attributes.new_axis_mask == 0
  RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR:
    - unpublished: the compiler leaves a resize to the CPU at some sizes, and Coral does not say which

# What the compiler has mapped already
custom_operators: edgetpu-custom-op
