"""What Caffe's longer layers compute, written out in NumPy from their definitions."""

import itertools
import math

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def columns(x, kernel, stride, pad, dilation=1):
    """As samples × channels × places in the window × height × width."""
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    reach = dilation * (kernel - 1) + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, (reach, reach), (2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    return np.moveaxis(windows.reshape(*windows.shape[:4], -1), 4, 2)


def convolution(x, weight, stride, pad, dilation, groups):
    parts = np.split(columns(x, weight.shape[-1], stride, pad, dilation), groups, 1)
    filters = np.split(weight.reshape(*weight.shape[:2], -1), groups)
    return np.concatenate([np.einsum("nckhw,ock->nohw", *pair) for pair in zip(parts, filters, strict=True)], 1)


def deconvolution(x, weight, stride, pad):
    kernel = weight.shape[-1]
    y = np.zeros((len(x), weight.shape[1], *(stride * (size - 1) + kernel for size in x.shape[2:])))
    for i, j in np.ndindex(x.shape[2:]):
        y[..., i * stride : i * stride + kernel, j * stride : j * stride + kernel] += np.tensordot(
            x[..., i, j], weight, 1
        )
    return y[..., pad : y.shape[2] - pad, pad : y.shape[3] - pad]


def pooling(x, method, kernels, strides, pads, rounding=math.ceil):
    """The result, and for MAX the mask."""
    spans = []
    for size, kernel, stride, pad in zip(x.shape[2:], kernels, strides, pads, strict=True):
        count = rounding((size + 2 * pad - kernel) / stride) + 1
        count -= any(pads) and (count - 1) * stride >= size + pad
        spans.append([(i * stride - pad, min(i * stride - pad + kernel, size + pad)) for i in range(count)])
    y, mask = np.zeros((2, *x.shape[:2], *map(len, spans)))
    places = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
    for (i, (top, bottom)), (j, (left, right)) in itertools.product(*map(enumerate, spans)):
        inside = places[max(top, 0) : bottom, max(left, 0) : right].ravel()
        window = x.reshape(*x.shape[:2], -1)[..., inside]
        y[..., i, j] = window.max(2) if method == "MAX" else window.sum(2) / ((bottom - top) * (right - left))
        mask[..., i, j] = inside[window.argmax(2)]
    return y, mask


def recurrent(x, cont, input_weight, bias, hidden_weight, states):
    """The hidden state of each step, and the last states. With two states it is an LSTM."""
    outputs = []
    for step, keeps in zip(x, cont[..., None], strict=True):
        sums = step @ input_weight.T + bias + (keeps * states[0]) @ hidden_weight.T
        if len(states) == 2:
            entering, kept, leaving, candidate = np.split(sums, 4, -1)
            cell = keeps * sigmoid(kept) * states[1] + sigmoid(entering) * np.tanh(candidate)
            states = sigmoid(leaving) * np.tanh(cell), cell
        else:
            states = (np.tanh(sums),)
        outputs.append(states[0])
    return np.concatenate(outputs), *states


def bilinear(x, *sizes):
    """With the corners aligned."""
    for axis, size in enumerate(sizes, 2):
        known = np.arange(x.shape[axis])
        wanted = np.linspace(0, known[-1], size)
        x = np.apply_along_axis(lambda line, known=known, wanted=wanted: np.interp(wanted, known, line), axis, x)
    return x


def reorg(x, stride):
    """Darknet's loop, which takes its sizes from the input although it runs backward."""
    depth, height, width = x.shape[1:]
    y, fewer = np.empty_like(x), depth // stride**2
    for k, j, i in np.ndindex(depth, height, width):
        down, across = divmod(k // fewer, stride)
        source = i * stride + across + width * stride * (j * stride + down + height * stride * (k % fewer))
        y[:, k, j, i] = x.reshape(len(x), -1)[:, source]
    return y.reshape(len(x), -1, height // stride, width // stride)


def prior_boxes(sizes, image, steps, extents, variances):
    boxes = [
        np.array([x - across / 2, y - down / 2, x + across / 2, y + down / 2]) / (image[::-1] * 2)
        for y, x in (np.array(list(np.ndindex(sizes))) + 0.5) * steps
        for across, down in extents
    ]
    return np.stack([np.ravel(boxes), np.resize(variances, 4 * len(boxes))])[None]
