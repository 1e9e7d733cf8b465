"""Settings that people have in their shells, each of which would spoil a cell if it reached the code under test."""

import contextlib
import socket

TOKEN = "s3cr3t-0f-the-user"


@contextlib.contextmanager
def hostile_settings(folder, *modules):
    """`modules` are shadowed on PYTHONPATH, and the user site ends any Python 3 that reads it. The proxy is dead."""
    shadows, user_base = folder / "shadows", folder / "user"
    shadows.mkdir(parents=True)
    for module in modules:
        (shadows / f"{module}.py").write_text("raise ImportError('shadowed')\n", encoding="ascii")
    for minor in range(6, 16):
        (site := user_base / "lib" / f"python3.{minor}" / "site-packages").mkdir(parents=True)
        (site / "spoil.pth").write_text("import os; os._exit(9)\n", encoding="ascii")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {
            "PYTHONPATH": str(shadows),
            "PYTHONUSERBASE": str(user_base),
            **dict.fromkeys(("http_proxy", "HTTP_PROXY", "grpc_proxy"), f"http://127.0.0.1:{closed.getsockname()[1]}"),
            **dict.fromkeys(("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"), TOKEN),
            "TF_DISABLE_PROFILING": "1",
            "TF_XLA_FLAGS": "--no_such_flag",
            "TF_CONFIG": "not JSON",
            "LC_ALL": "C",
            "PYTHONUTF8": "0",
            "PYTHONCOERCECLOCALE": "0",
        }
