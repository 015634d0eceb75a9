"""Masks what is said about an outside agent's calls."""

from typing import Any

from reviewhub.runtime.basics.obvious_secrets import mask, named_secrets
from reviewhub.runtime.basics.secrets import Secrets


def mask_beside(arguments: dict[str, Any], value: Any) -> Any:
    """For reasons and results, which decide nothing and may repeat a secret argument."""
    return mask(Secrets(named_secrets(arguments)).mask(value))
