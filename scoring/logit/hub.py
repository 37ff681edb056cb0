"""Which runs may make a worker contact Hugging Face."""

import os
from fnmatch import fnmatch

SETTING = "GOLDPACK_HUB_MODELS"


def may_download(model: str, *, by_site_admin: bool) -> bool:
    """Anyone else gets the models that the worker's setting lists, and those that it already holds."""
    listed = os.environ.get(SETTING, "").lower().replace(",", " ").split()
    return by_site_admin or any(fnmatch(model.lower(), pattern) for pattern in listed)
