"""The interface that NCCL will choose: against the real library, and between two hosts."""

import json
import sys

import pytest

from doctor.installs import nccl_folder
from doctor.reading import findings, only, words

# The id that NCCL hands out holds the address that it listens on, after a number of 8 bytes.
ASK_NCCL = """
import ctypes, json, os, socket, sys
nccl = ctypes.CDLL(sys.argv[1])
for settings in json.loads(sys.argv[2]):
    if os.fork() == 0:
        os.environ.update(settings, NCCL_RAS_ENABLE="0")
        id = ctypes.create_string_buffer(128)
        if nccl.ncclGetUniqueId(id) != 0:
            print("none", flush=True)
        elif id.raw[8] == socket.AF_INET:
            print(socket.inet_ntoa(id.raw[12:16]), flush=True)
        else:
            print(socket.inet_ntop(socket.AF_INET6, id.raw[16:32]), flush=True)
        os._exit(0)
    os.wait()
"""

LISTS = [
    "eth",
    "eth1",
    "=eth1",
    "=eth",
    "eth1,docker",
    "^eth",
    "^lo,docker",
    "^=lo,eth10",
    "lo",
    "e",
    "",
    "ens5",
    "eth1:7",
    ",",
    "nosuch0",
]
CASES = [{}, {"NCCL_SOCKET_FAMILY": "AF_INET6"}, {"NCCL_SOCKET_FAMILY": "AF_INET"}]
CASES += [{"NCCL_SOCKET_IFNAME": each} for each in LISTS]

LAYOUTS = {
    "loopback": [],
    "bridges": [("virbr0", "192.168.122.1/24"), ("docker0", "172.17.0.1/16")],
    "ethernet": [
        ("docker0", "172.17.0.1/16"),
        ("ens5", "10.5.0.1/24"),
        ("eth10", "10.10.0.1/24"),
        ("eth1", "10.1.0.1/24", "fd00:1::1/64"),
    ],
    "infiniband": [("eth1", "10.1.0.1/24"), ("ib1",), ("ib0", "fd00:2::1/64")],
}

SEVERAL = {"MASTER_ADDR": "10.1.0.1", "MASTER_PORT": 29500, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 1}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("release", ["old", "new"])
def test_the_choice_is_the_real_librarys(host, install, release, layout):
    install.add_nccl(release)
    for name, *addresses in LAYOUTS[layout]:
        host.add_interface(name, *addresses, up=name != "ens5")
    host.wait_for_links()
    asked = host.run(
        sys.executable, "-c", ASK_NCCL, nccl_folder(release) / "libnccl.so.2", json.dumps(CASES)
    )
    ours = [
        host.doctor("--quick", "--python", install.python, **case)["node"]["facts"].get(
            "address", "none"
        )
        for case in CASES
    ]
    assert list(zip(CASES, ours, strict=True)) == list(
        zip(CASES, asked.stdout.split(), strict=True)
    )


def test_nccl_comm_id_decides_before_the_list(host):
    host.add_interface("eth0", "10.1.0.1/24")
    host.add_interface("eth1", "10.2.0.1/24")
    verdict = host.doctor(NCCL_COMM_ID="10.2.0.9:1234", NCCL_SOCKET_IFNAME="eth0")
    assert verdict["node"]["facts"]["interface"] == "eth1"
    assert "NCCL_COMM_ID" in only(host.doctor(NCCL_COMM_ID="10.3.0.9:1234"), "interface")["summary"]


@pytest.fixture
def second_of_two(new_host):
    first, second = new_host("node-a"), new_host("node-b")
    second.add_interface("br-5e1f", "172.18.0.1/16")
    second.add_interface("eth7", "10.7.0.2/24", up=False)
    second.add_interface("mgmt0", "10.9.0.2/24")
    first.connect(second, "10.1.0.1/24", "10.1.0.2/24")
    second.wait_for_links()
    return second


@pytest.mark.parametrize(
    ("settings", "role", "said"),
    [
        ({}, "cause", "br-5e1f (172.18.0.1), and that is a container bridge"),
        ({"NCCL_SOCKET_IFNAME": "ens3"}, "cause", "matches no interface"),
        ({"NCCL_SOCKET_IFNAME": "eth7"}, "cause", "eth7 is down"),
        ({"NCCL_SOCKET_IFNAME": "lo"}, "cause", "loopback"),
        ({"NCCL_SOCKET_IFNAME": "mgmt0"}, "warning", "the way to 10.1.0.1 is through eth0"),
        ({"NCCL_SOCKET_IFNAME": "eth0", "GLOO_SOCKET_IFNAME": "eth"}, "cause", "whole name"),
    ],
)
def test_a_wrong_interface_is_named_with_the_right_one(second_of_two, settings, role, said):
    item = only(second_of_two.doctor(**SEVERAL, RANK=1, **settings), "interface")
    assert (item["cause"], item["role"], item["host"]) == ("net.interface", role, "node-b")
    assert said in item["summary"]
    assert "_SOCKET_IFNAME=eth0 " in words(item)


def test_the_right_interface_passes_and_one_node_may_use_any(second_of_two):
    assert (
        findings(second_of_two.doctor(**SEVERAL, RANK=1, NCCL_SOCKET_IFNAME="eth0"), "interface")
        == []
    )
    assert findings(second_of_two.doctor(WORLD_SIZE=1, NCCL_SOCKET_IFNAME="lo"), "interface") == []
    assert second_of_two.doctor()["cause"] == "none"
