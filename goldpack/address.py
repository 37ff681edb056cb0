"""GOLDPACK_URL: the address that people type."""

import os
import re
from typing import NamedTuple

from accounts.errors import Refused

_URL = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?/?")
_USUAL_PORTS = {"http": 80, "https": 443}


class Address(NamedTuple):
    host: str
    origin: str  # As a browser writes it: in lower case, and without the usual port.


def public_address() -> Address | None:
    url = os.environ.get("GOLDPACK_URL", "").strip().lower()
    if not url:
        return None
    found = _URL.fullmatch(url)
    if not found or int(found[3] or 0) > 65535:
        raise Refused(
            "GOLDPACK_URL must look like https://goldpack.example.org or http://HOST:PORT, with no path."
        )
    scheme, host, port = found[1], found[2], int(found[3] or _USUAL_PORTS[found[1]])
    return Address(host, f"{scheme}://{host}" + ("" if port == _USUAL_PORTS[scheme] else f":{port}"))
