"""Pretrained weights. A network fetches them in `load_pretrained`, which only a new run calls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from retina_lightning.errors import InputError, UserError


@contextmanager
def fetching(name: str, without: str) -> Iterator[None]:
    """Explain a failed download of pretrained weights."""
    try:
        yield
    except Exception as error:  # The hub's client, timm and smp each have errors of their own.
        raise InputError(
            f"The pretrained weights of {name} could not be fetched from huggingface.co "
            f"({type(error).__name__}). Check the connection, or train from scratch with {without}"
        ) from error


def require_plain_name(name: str) -> None:
    """timm reads `hf-hub:` and `local-dir:` names, and opening a model must fetch nothing."""
    if not re.fullmatch(r"[\w.-]+", name):
        raise UserError(f"{name!r} is not a plain backbone name, such as resnet18.a1_in1k.")
