"""Commands that run a program on a lesser machine. Each skips the test where Linux's namespaces do not allow it."""

import subprocess

import pytest

_OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


def on_small_disk(folder, room):
    """`room` is an option of tmpfs. What is written there is gone when the program ends."""
    folder.mkdir(parents=True, exist_ok=True)
    return _tried(*_OWN_MOUNTS, "sh", "-c", f'mount -t tmpfs -o {room} small "$0" && exec "$@"', str(folder))


def as_plain_user():
    """With none of root's powers, but still the owner of the test's files."""
    return _tried("unshare", "--map-user=1000", "--map-group=1000")


def with_useless_user_namespaces():
    """As under Ubuntu's AppArmor, a process can enter one, and is then refused its id maps."""
    powerless = "setpriv --bounding-set=-all --inh-caps=-all"
    return _tried(*_OWN_MOUNTS, "sh", "-c", f'mount -o remount,bind,ro /proc && exec {powerless} "$@"', "sh")


def with_no_network():
    return _tried("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def _tried(*command):
    try:
        subprocess.run([*command, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as refusal:
        pytest.skip(f"this system does not allow it: {refusal}")
    return command
