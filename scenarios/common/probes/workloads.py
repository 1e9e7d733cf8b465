"""Small workloads that run the canary, on JAX and on any TensorFlow from 1.13."""

import contextlib
import gc
import importlib.util
import itertools
import os
import runpy
import sys
from typing import Any, Callable, Optional

import probekit

Step = Callable[[], None]

SIZE = 64
STEPS = 5
RARE_KERAS_OP = "SoftsignGrad"


def is_installed(framework: str) -> bool:
    # Once imported, TensorFlow 1.14 has no spec, and looking for it raises.
    return framework in sys.modules or importlib.util.find_spec(framework) is not None


def import_framework(framework: str) -> Any:
    """Import `tensorflow` or `jax`."""
    if not is_installed(framework):
        raise probekit.Unsupported("{} is not in this stack".format(framework))
    gc.disable()  # Collecting while it loads, and again at exit, frees nothing and takes up to 40% of a capture.
    try:
        return importlib.import_module(framework)
    finally:
        getattr(gc, "freeze", lambda: None)()  # Python 3.6 has none.
        gc.enable()


def v1(tf: Any) -> Any:
    return probekit.find(tf, "compat.v1") or tf


def enable_eager(tf: Any) -> None:
    if not tf.executing_eagerly():
        v1(tf).enable_eager_execution()


def make_step(tf: Any, canary: str, device: Optional[str] = None) -> Step:
    """A warmed-up callable that runs the canary once, marked as a step where the release has step markers."""
    run = _function_step(tf, canary, device) if tf.executing_eagerly() else _session_step(tf, canary, device)
    run()
    marker = probekit.find(tf, "profiler.experimental.Trace")
    numbers = itertools.count()

    def step() -> None:
        # Without `_r`, the overview page sees no steps.
        with marker("train", step_num=next(numbers), _r=1) if marker else contextlib.ExitStack():
            run()

    return step


def _placed(tf: Any, device: Optional[str]) -> Any:
    return tf.device(device) if device else contextlib.ExitStack()


def _function_step(tf: Any, canary: str, device: Optional[str]) -> Callable[[], Any]:
    def multiply(matrix: Any) -> Any:
        with _placed(tf, device):
            return tf.matmul(matrix, matrix, name=canary)

    multiply.__name__ = canary  # TensorFlow 2.0 records the names of functions, but not of ops.
    function = tf.function(multiply, autograph=False)
    matrix = tf.ones((SIZE, SIZE))
    return lambda: function(matrix).numpy()


def _session_step(tf: Any, canary: str, device: Optional[str]) -> Callable[[], Any]:
    with _placed(tf, device):
        # Random input, since a constant would be folded away together with the canary.
        matrix = v1(tf).random_uniform((SIZE, SIZE))
        product = tf.matmul(matrix, matrix, name=canary)
    session = v1(tf).Session()
    return lambda: session.run(product)


def make_jax_step(jax: Any, canary: str, device: Any = None) -> Step:
    multiply = jax.jit(lambda matrix: matrix @ matrix)
    matrix = jax.device_put(importlib.import_module("jax.numpy").ones((SIZE, SIZE)), device)
    multiply(matrix).block_until_ready()
    numbers = itertools.count()

    def step() -> None:
        with jax.profiler.StepTraceAnnotation("train", step_num=next(numbers)), jax.profiler.TraceAnnotation(canary):
            multiply(matrix).block_until_ready()

    return step


def make_fit(tf: Any, canary: str, device: Optional[str] = None) -> Step:
    """A callable that trains a Keras model with a layer named for the canary."""
    import numpy

    keras = tf.keras
    with _placed(tf, device):
        inputs = keras.Input(shape=(SIZE,))
        model = keras.Model(inputs, keras.layers.Dense(SIZE, activation="softsign", name=canary)(inputs))
        model.compile("sgd", "mse")
    data = numpy.ones((8 * STEPS, SIZE), "float32")

    def fit() -> None:
        with _placed(tf, device):
            model.fit(data, data, batch_size=8, verbose=0)

    return fit


def repeated(step: Step) -> Step:
    def run() -> None:
        for _ in range(STEPS):
            step()

    return run


def users_script(path: str) -> Step:
    """A callable that runs the script as `python SCRIPT` would."""

    def run() -> None:
        sys.argv = [path]
        sys.path[0] = os.path.dirname(path)
        try:
            runpy.run_path(path, run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise RuntimeError("the workload exited with {!r}".format(end.code)) from end

    return run
