"""A stack as words in one string, such as `tensorflow-cpu==2.15.1 python=3.11 as-of=release`."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from harness.errors import BadInput
from harness.files import digest_of
from harness.matrix import values
from harness.matrix.mistakes import unknown
from harness.matrix.requirements import read_requirements
from harness.matrix.spec import Matrix
from harness.matrix.stacks import check_stack, interpreter_path
from harness.model import Stack

_KEYS = ("python", "as-of", "image", "interpreter", "requirements", "override", "name")
_SETTING = re.compile(r"([\w-]+)=(?!=)(.*)", re.DOTALL)
# Any other lone word is more likely a misspelt stack than a package, and must not come out as `uninstallable`.
_LONE_PACKAGES = ("jax", "tensorboard", "tensorflow", "tensorflow-cpu", "tf-nightly", "xprof", "xprof-nightly")
_LONGEST_NAME = 100


def is_name(text: str) -> bool:
    """Whether `text` is one word with no version, and so refers to the matrix file."""
    return bool(re.fullmatch(r"[^\s=<>\[]+", text.strip()))


def parse_stack(text: str, matrix: Matrix | None) -> Stack:
    """A stack from the command line: a name from `matrix`, or words."""
    if is_name(text):
        if matrix and (stack := matrix.find_stack(text.strip())):
            return stack
        if text.strip() not in _LONE_PACKAGES:
            mistake = unknown("stack", text, matrix.stacks if matrix else ())
            raise BadInput(f"{mistake} (for a package, write '{text}==VERSION' or '{text} as-of=today')")
    return parse_words(text, Path())


def parse_words(text: str, folder: Path) -> Stack:
    stack = Stack(name="")
    labels: list[str] = []
    given: set[str] = set()
    mistakes: list[str] = []
    for word in _split(text):
        key, value = _key_and_value(word)
        try:
            if key in given and key not in ("package", "requirements", "override"):
                raise BadInput(f"{key}= is given twice; keep one")
            given.add(key)
            stack = _with(stack, key, value, folder)
            labels += _label(stack, key, value)
        except BadInput as mistake:
            mistakes.append(str(mistake))
    if mistakes:
        raise BadInput("\n".join(mistakes))
    check_stack(stack)
    return replace(stack, name=stack.name or _name(stack, labels))


def stack_words(stack: Stack) -> str:
    """Words that `parse_stack` reads back as `stack`. Candidates and the platform are not among them."""
    settings = [
        *(("override", each) for each in stack.overrides),
        ("image", stack.image),
        ("interpreter", stack.interpreter),
        ("python", stack.python),
        ("as-of", stack.as_of if stack.packages else None),
    ]
    words = [*stack.packages, *(f"{key}={value}" for key, value in settings if value)]
    labels = [label for word in words for label in _label(stack, *_key_and_value(word))]
    if stack.name != _name(stack, labels):
        words.append(f"name={stack.name}")
    return " ".join(shlex.quote(word) if re.search(r"[\s'\"]", word) else word for word in words)


def _split(text: str) -> list[str]:
    """Quotes group words as in a shell, but a backslash is an ordinary character, as Windows paths need."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise BadInput(f"a quote is not closed in {text!r}") from error


def _key_and_value(word: str) -> tuple[str, str]:
    found = _SETTING.fullmatch(word)
    key = found[1].replace("_", "-") if found else ""
    # `tensorflow=2.15.1` is a pin that lacks one `=`, and gets that hint.
    if not found or (key not in _KEYS and re.match(r"tensor|tf-|jax|xprof|keras|numpy|proto|setup", key)):
        return "package", word
    return key, found[2]


def _with(stack: Stack, key: str, value: str, folder: Path) -> Stack:
    match key:
        case "package":
            return replace(stack, packages=_joined(stack.packages, values.requirement(value)))
        case "requirements":
            return replace(stack, packages=_joined(stack.packages, *read_requirements(values.path(value, folder))))
        case "override":
            return replace(stack, overrides=_joined(stack.overrides, values.requirement(value)))
        case "python":
            return replace(stack, python=values.python_version(value))
        case "as-of":
            return replace(stack, as_of=values.as_of(value))
        case "image":
            return replace(stack, image=values.image(value))
        case "interpreter":
            return replace(stack, interpreter=interpreter_path(value, folder))
        case "name":
            return replace(stack, name=values.name(value))
    raise BadInput(f"{unknown('word', f'{key}=', [f'{each}=' for each in _KEYS])} (a pin has two equals signs)")


def _joined(requirements: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*requirements, *more)))


def _label(stack: Stack, key: str, value: str) -> list[str]:
    """What one word adds to the name. A path gives only its last telling part, and a URL nothing."""
    match key:
        case "package" | "override":
            label = re.split(r"[;@]", values.requirement(value))[0].replace("==", "-")
            for sign, word in (("<=", "max"), (">=", "min"), ("!=", "not"), ("<", "below"), (">", "above")):
                label = label.replace(sign, f"-{word}-")
            return [f"with-{label}" if key == "override" else label]
        case "requirements":
            return [Path(value).stem]
        case "image":
            return [value.rpartition("/")[2]]
        case "interpreter":
            program = Path(stack.interpreter or value)
            in_environment = (program.parent.parent / "pyvenv.cfg").exists()
            return [program.parent.parent.name if in_environment else program.stem]
    return []


def _name(stack: Stack, labels: list[str]) -> str:
    labels = [re.sub(r"[^\w.]+", "-", label.replace("*", "x")).strip("-.") or "stack" for label in labels]
    name = "+".join(dict.fromkeys(labels))
    if len(name) > _LONGEST_NAME:
        name = f"{labels[0][:_LONGEST_NAME]}+{digest_of(labels)[:8]}"
    python = f"+py{stack.python}" if stack.python else ""
    return name + python + ("" if stack.as_of == "today" else f"@{stack.as_of}")
