# The profile of an imaginary device, for the guide "See whether a model fits a device".
netloupe_target: 1
name: our-npu
format: ncnn

budgets:
  macs: 20M
  memory: 600KiB
  pieces: 2

operators:
  BinaryOp, Concat, InnerProduct, Pooling, Softmax:
  Convolution, ConvolutionDepthWise:
    - kernel <= 3
    - stride <= 2
