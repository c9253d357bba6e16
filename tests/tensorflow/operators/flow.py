"""Branches, loops and lists of tensors."""

from itertools import product

import numpy as np

from tests.tensorflow.operators.oracle import case, floats, raw, tf

X, KERNEL = floats(5, 2, 3), floats(3, 3)


def recurrence(x, is_growing=False, states_shape=True, limit=None):
    """The loop that Keras writes for a recurrent layer."""
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)
    shape = x.shape[1:] if states_shape else None
    results = tf.TensorArray(tf.float32, 0 if is_growing else steps, dynamic_size=is_growing, element_shape=shape)

    def step(time, results, state):
        state = tf.tanh(inputs.read(time) + state @ KERNEL)
        return time + 1, results.write(time, state), state

    first = 0, results, tf.zeros_like(x[0])
    _, results, last = tf.while_loop(lambda time, *_: time < steps, step, first, maximum_iterations=limit)
    return results.stack(), last


def pushed(x):
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.float32)
    for index in range(3):
        items = raw.TensorListPushBack(input_handle=items, tensor=x[index])
    typed = {"element_shape": -1, "element_dtype": tf.float32}
    items, last = raw.TensorListPopBack(input_handle=items, **typed)
    return last, raw.TensorListStack(input_handle=items, **typed), raw.TensorListLength(input_handle=items)


def switched(x, condition, sides):
    """A branch as TensorFlow 1 writes it."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        return tf.cond(tf.compat.v1.placeholder_with_default(condition, ()), *(lambda f=f: f(x) for f in sides))
    finally:
        tf.compat.v1.enable_control_flow_v2()


def differentiated(x, condition):
    """For the gradient, each branch also gives what it has computed on the way."""
    result = tf.cond(condition, lambda: tf.tanh(x) * x, lambda: tf.exp(x) * 2)
    tf.gradients(result, x)
    return result


def dropped(x):
    return x * tf.floor(tf.random.uniform(tf.shape(x)) + 0.5)


def cases():
    for grows, states_shape in product((False, True), repeat=2):
        options = {"is_growing": grows, "states_shape": states_shape}
        yield case(f"recurrence {options}", lambda x, o=options: recurrence(x, **o), X, free=(0, 1), macs=5 * 18)
    yield case("a limited recurrence", lambda x: recurrence(x, limit=3), X, free=(1,), macs=3 * 18)
    yield case(
        "a loop until a sum is reached",
        lambda x: tf.while_loop(lambda x: tf.reduce_sum(x * x) < 900, lambda x: [x * 2], [x]),
        X,
        free=(0,),
    )
    yield case("map_fn", lambda x: tf.map_fn(lambda row: row @ KERNEL, x), X, free=(0, 1), macs=90)
    yield case("nested map_fn", lambda x: tf.map_fn(lambda row: tf.map_fn(tf.reduce_sum, row), x), X, free=(0, 1))
    yield case("scan", lambda x: tf.scan(lambda a, b: a * 0.5 + b, x), X, free=(0,))
    yield case("push and pop", pushed, X, free=(1,))
    yield case("gather from a list", lambda x: tf.TensorArray(tf.float32, 5).unstack(x).gather([3, 0]), X)
    yield case("concat of a list", lambda x: tf.TensorArray(tf.float32, 5).unstack(x).concat(), X)
    yield case("unwritten items", lambda x: tf.TensorArray(tf.float32, 3).write(1, x).stack(), X, free=(0,))
    for value in (False, True):
        yield case(
            f"cond {value}", lambda x, c: tf.cond(c, lambda: (x @ KERNEL, x), lambda: (-x, x + 1)), X, value, free=(0,)
        )
        yield case(f"known cond {value}", lambda x, v=value: tf.cond(tf.constant(v), lambda: x[0], lambda: -x[1]), X)
        for name, sides in {
            "both computed": (tf.nn.relu, tf.negative),
            "one constant": (tf.nn.relu, lambda x: tf.constant(X * 2)),
            "nested": (lambda x: tf.cond(tf.constant(False), lambda: x + 1, lambda: x * 3), tf.negative),
        }.items():
            yield case(f"Switch {value} {name}", lambda x, v=value, s=sides: (switched(x, v, s), x), X)
    yield case("dropout that is switched off", lambda x: switched(x, False, (dropped, tf.identity)), X, free=(0,))
    for number in (0, 1, 2, -1, 7):
        yield case(
            f"case {number}",
            lambda x, n: tf.switch_case(n, [lambda: x + 1, lambda: x * 2, lambda: -x]),
            X,
            np.int32(number),
        )
    yield case("a branch that has a gradient", differentiated, X, True, free=(0,))
    yield case("a call", lambda x: tf.function(lambda y: (y @ KERNEL, y + 1))(x), X, macs=90)


CASES = list(cases())
