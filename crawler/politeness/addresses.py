"""Refuse private addresses at the moment of connecting, whatever led to them."""

import errno
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

Networks = Sequence[IPv4Network | IPv6Network]

REFUSED = "is a private address; --allow-network can name it"
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")


def is_allowed(text: str, allowed: Networks) -> bool:
    """Whether an IP address is public, or in one of the `allowed` networks."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        # Several IPv6 ranges are other spellings of an IPv4 address.
        nat64 = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or nat64 or address
    if any(address in network for network in allowed):
        return True
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast


def check_address(address: str, allowed: Networks) -> None:
    """Raises `OSError` unless the IP address may be connected to."""
    if not is_allowed(address, allowed):
        raise OSError(errno.EACCES, f"{address} {REFUSED}")


def guarded_socket(allowed: Networks, target: tuple[Any, ...]) -> socket.socket:
    """A socket for one entry of `getaddrinfo`, after every lookup and redirect."""
    family, kind, protocol, _, (address, *_) = target
    check_address(address, allowed)
    return socket.socket(family, kind, protocol)
