"""Where the hub may post. Any account can name a URL, so private addresses are barred."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from reviewhub.notifications.models import AllowedNetwork
from reviewhub.refusals import Invalid

Address = IPv4Address | IPv6Address

_PORTS = {"http": 80, "https": 443}
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


class Target(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str
    path: str


def parse(url: str) -> Target:
    # The URL is never repeated in a message: its path may be a credential.
    if not (url.isascii() and url.isprintable()) or " " in url:
        raise Invalid("The URL must be plain ASCII with no spaces. Percent-encode anything else.")
    with suppress(KeyError, ValueError):
        parts = urlsplit(url)
        usual_port = _PORTS[parts.scheme]
        if "@" in parts.netloc:
            raise Invalid("The URL cannot hold a name or password. Signatures prove the sender.")
        if parts.hostname and parts.hostname.encode("idna"):
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            port = parts.port or usual_port
            return Target(parts.scheme == "https", parts.hostname, port, parts.netloc, path)
    raise Invalid("The URL must be like https://hooks.example.com/path.")


def check_as_written(url: str) -> None:
    """The checks that need no DNS look-up, which would be too slow inside a transaction."""
    target = parse(url)
    with suppress(ValueError):
        _check(target, [ip_address("127.0.0.1" if target.host == "localhost" else target.host)])


def resolve(target: Target) -> list[str]:
    """The host's addresses, if all of them pass. Connect to these, and never look it up again."""
    found = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    _check(target, [ip_address(address) for address in addresses])
    return addresses


def _check(target: Target, addresses: list[Address]) -> None:
    allowed = [ip_network(row.network) for row in AllowedNetwork.objects.all()]
    for address in map(_unwrapped, addresses):
        if any(address in network for network in allowed):
            continue
        if not _is_public(address):
            raise Invalid(
                f"{target.host} is on a private address. "
                "A superuser can allow it in the admin, under Allowed networks."
            )
        if not target.secure:
            raise Invalid("An endpoint on the internet needs an https URL.")


def _unwrapped(address: Address) -> Address:
    """The IPv4 address embedded in an IPv6 address, if there is one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast
