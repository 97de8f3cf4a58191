"""The one rule for which HTTP requests may go through a proxy."""

from ipaddress import ip_address
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    """Whether `url` names this machine."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def may_use_proxy(url: str) -> bool:
    """A client's `trust_env`. A proxy cannot reach this machine's own servers, and must not see their keys."""
    return not is_loopback(url)
