"""Stacks that work, in the words of the command line. End-to-end tests share them, and so share environments."""


def _stack(tensorflow, tensorboard, plugin, python, as_of):
    framework = "tensorflow" if tensorflow.startswith(("1.", "2.0.")) else "tensorflow-cpu"
    pins = f"{framework}=={tensorflow} tensorboard=={tensorboard}"
    if plugin:
        pins += f" tensorboard-plugin-profile=={plugin}"
    return f"{pins} python={python} as-of={as_of}"


TF = {
    "1.13": _stack("1.13.1", "1.13.1", None, "3.7", "2019-09-11"),
    "1.14": _stack("1.14.0", "1.14.0", None, "3.7", "2019-09-11"),
    "1.15": _stack("1.15.2", "1.15.0", None, "3.7", "2020-05-01"),
    "2.0": _stack("2.0.0", "2.0.1", None, "3.7", "2019-11-01"),
    "2.1": _stack("2.1.0", "2.1.0", None, "3.7", "2020-02-15"),
    "2.2": _stack("2.2.0", "2.2.2", "2.2.0", "3.7", "2020-06-01"),
    "2.3": _stack("2.3.0", "2.3.0", "2.3.0", "3.8", "2020-09-20"),
    "2.4": _stack("2.4.1", "2.4.1", "2.4.0", "3.8", "2021-03-01"),
    "2.8": _stack("2.8.0", "2.8.0", "2.8.0", "3.9", "2022-05-01"),
    "2.15": _stack("2.15.1", "2.15.2", "2.15.1", "3.11", "2024-04-01"),
    "2.17": _stack("2.17.0", "2.17.1", "2.17.0", "3.11", "2024-09-15"),
    "2.20": _stack("2.20.0", "2.20.0", "2.20.6", "3.11", "2025-10-01"),
    "2.22": _stack("2.22.0", "2.22.0", "2.24.2", "3.11", "2026-12-25"),
}
XPROF = "xprof==2.24.4 python=3.11 as-of=2026-12-25"
JAX = "jax xprof==2.24.4 python=3.11 as-of=2026-12-25"
