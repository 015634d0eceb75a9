"""The guard on private addresses. Names are looked up in a table, and nothing is connected to."""

import socket

import pytest

from reviewhub.notifications import actions, addresses, transport
from reviewhub.notifications.models import AllowedNetwork, Delivery
from reviewhub.refusals import Invalid
from tests.notifications.conftest import deliver

URL = "https://hooks.example.com/path"
PUBLIC = "93.184.216.34"

pytestmark = pytest.mark.django_db


class Network:
    def __init__(self):
        self.answers, self.dialled = [], []

    def getaddrinfo(self, host, port, **options):
        return [(0, 0, 0, "", (address, port)) for address in self.answers.pop(0)]

    def create_connection(self, address, timeout):
        self.dialled.append(address)
        raise ConnectionRefusedError


@pytest.fixture(autouse=True)
def network(db, monkeypatch):
    network = Network()
    monkeypatch.setattr(socket, "getaddrinfo", network.getaddrinfo)
    monkeypatch.setattr(socket, "create_connection", network.create_connection)
    return network


PRIVATE = [
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
    *("100.64.0.1", "224.0.0.1", "::1", "::", "fd00::1", "fe80::1%eth0", "fec0::1"),
    *("::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::"),
]


@pytest.mark.parametrize("address", PRIVATE)
def test_a_name_with_any_private_address_is_refused(network, address):
    network.answers = [[PUBLIC, address]]
    with pytest.raises(Invalid, match="private address"):
        transport.post(URL, "{}", {})
    assert network.dialled == []


def test_only_the_address_that_was_checked_is_dialled(network):
    network.answers = [[PUBLIC], ["10.1.2.3"]]
    with pytest.raises(ConnectionRefusedError):
        transport.post(URL, "{}", {})
    assert (network.dialled, network.answers) == ([(PUBLIC, 443)], [["10.1.2.3"]])


def test_an_allowed_network_opens_that_network_alone(network):
    AllowedNetwork.objects.create(network="10.1.0.0/16")
    network.answers = [["10.1.2.3"], ["10.2.2.3"]]
    assert addresses.resolve(addresses.parse(URL)) == ["10.1.2.3"]
    with pytest.raises(Invalid):
        addresses.resolve(addresses.parse(URL))


def test_a_refused_delivery_says_why_and_is_not_retried(network, reviewer):
    actions.send_test(reviewer, actions.add_endpoint(reviewer, reviewer, "slack", URL, []))
    network.answers = [["10.1.2.3"]]
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.status, "Allowed networks" in delivery.problem) == ("failed", True)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://10.1.2.3/", "private"),
        ("https://[::1]:8000/", "private"),
        ("http://LOCALHOST/", "private"),
        (f"http://{PUBLIC}/", "https"),
        ("file:///etc/hosts", "must be like"),
        ("https://example.com:port/", "must be like"),
        ("https://a..b/", "must be like"),
        ("https://[/", "must be like"),
        ("https://name:password@example.com/", "password"),
        ("https://example.com/\r\nHeader: 1", "ASCII"),
    ],
)
def test_a_bad_url_is_refused_when_it_is_saved(reviewer, url, cause):
    with pytest.raises(Invalid, match=cause):
        actions.add_endpoint(reviewer, reviewer, "webhook", url, [])
