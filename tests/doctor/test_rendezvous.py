"""Ranks, the rendezvous address and its port."""

import os
import socket
import sys

import pytest

from doctor.reading import check, findings, only, words

LOCAL = "MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"


def job(text):
    return dict(word.split("=", 1) for word in text.split())


@pytest.mark.parametrize(
    "settings",
    [
        f"{LOCAL} RANK=1 LOCAL_RANK=1 WORLD_SIZE=2",
        f"{LOCAL} RANK=3 LOCAL_RANK=3 WORLD_SIZE=4 LOCAL_WORLD_SIZE=4",
        f"{LOCAL} WORLD_SIZE=16 NODE_RANK=1",
        "LOCAL_RANK=-1 RANK=-1",
        "WORLD_SIZE=1",
        "SLURM_PROCID=3 SLURM_NTASKS=4 SLURM_LOCALID=1 SLURM_NNODES=2",
        f"{LOCAL} RANK=3 WORLD_SIZE=4 SLURM_PROCID=3 SLURM_NTASKS=4",
        f"{LOCAL} WORLD_SIZE=16 SLURM_PROCID=1 SLURM_NTASKS=2",
        f"{LOCAL} RANK=9 WORLD_SIZE=16 LOCAL_WORLD_SIZE=8 SLURM_PROCID=1 SLURM_NTASKS=2",
        f"{LOCAL} RANK=5 WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 SLURM_PROCID=1 "
        "SLURM_NTASKS=3",
    ],
)
def test_sound_ranks_pass(doctor, settings):
    assert findings(doctor("--quick", **job(settings)), "ranks") == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (f"{LOCAL} RANK=4 WORLD_SIZE=4", "RANK is 4, but WORLD_SIZE is only 4"),
        (f"{LOCAL} RANK=one WORLD_SIZE=4", 'RANK is "one"'),
        (f"{LOCAL} RANK=0 WORLD_SIZE=0", 'WORLD_SIZE is "0"'),
        (f"{LOCAL} RANK=2 WORLD_SIZE=4 LOCAL_RANK=2 LOCAL_WORLD_SIZE=2", "LOCAL_RANK is 2"),
        (f"{LOCAL} RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=8", "LOCAL_WORLD_SIZE is 8"),
        ("MASTER_ADDR=127.0.0.1 MASTER_PORT=70000", "not a port"),
        ("MASTER_PORT=29500 RANK=1 WORLD_SIZE=2", "MASTER_ADDR is not set"),
        ("MASTER_ADDR=127.0.0.1 RANK=1 WORLD_SIZE=2", "MASTER_PORT is not set"),
        (f"{LOCAL} RANK=1", "WORLD_SIZE is not set"),
        (f"{LOCAL} WORLD_SIZE=2", "RANK is not set"),
        (f"{LOCAL} WORLD_SIZE=6 SLURM_PROCID=1 SLURM_NTASKS=4", "SLURM_NTASKS is 4"),
        (f"{LOCAL} RANK=0 WORLD_SIZE=4 SLURM_PROCID=2 SLURM_NTASKS=4", "SLURM_PROCID is 2"),
        (f"{LOCAL} RANK=1 WORLD_SIZE=2 PMI_RANK=1 PMI_SIZE=4", "PMI_SIZE is 4"),
        ("OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_RANK is 4"),
    ],
)
def test_unsound_ranks_are_a_fault(doctor, settings, said):
    item = only(doctor("--quick", **job(settings)), "ranks")
    assert (item["cause"], item["role"]) == ("config.rendezvous", "cause")
    assert said in item["summary"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("torchrun --nproc-per-node 8 train.py --nnodes 0", None),
        ("torchrun --standalone --nproc_per_node=gpu -m train", None),
        ("torchrun --nnodes 1:4 --rdzv-backend etcd --rdzv-endpoint 127.0.0.1 train.py", None),
        ("torchrun --nnodes 2 train.py", "default --master-addr is 127.0.0.1"),
        ("torchrun -r3 --no-python --nnodes=2 --node_rank=2 ./train", "--node-rank is 2"),
        ("python -m torch.distributed.run --master_port x train.py", '--master-port is "x"'),
        ("torchrun --nnodes 2 --rdzv-backend c10d --rdzv-endpoint [::1]:1 t.py", "endpoint is ::1"),
    ],
)
def test_the_options_of_torchrun_take_the_place_of_the_environment(host, command, said):
    host.add_interface("eth0", "10.1.0.1/24")
    host.wait_for_links()
    verdict = host.doctor("--", *command.split(), RANK=9, WORLD_SIZE=2)
    assert verdict["cause"] == ("none" if said is None else "config.rendezvous")
    assert said is None or said in verdict["summary"]


def test_a_name_that_does_not_resolve(host):
    verdict = host.doctor(MASTER_ADDR="node-[1-4]")
    assert verdict["cause"] == "net.interface"
    assert "scontrol show hostnames" in words(only(verdict, "address"))


def test_a_name_server_that_never_answers(host):
    script = (
        "import socket, time; s = socket.socket(type=socket.SOCK_DGRAM); "
        "s.bind(('127.0.0.1', 53)); print(); time.sleep(600)"
    )
    host.start(sys.executable, "-u", "-c", script).stdout.readline()
    verdict = host.doctor("--quick", MASTER_ADDR="node-b")
    assert "did not resolve within" in only(verdict, "address")["summary"]
    assert check(verdict, "limits")["state"] != "skipped"


def test_a_name_may_resolve_to_loopback_only_on_one_node(host):
    host.replace("/etc/hosts", "127.0.1.1 node-a\n")
    settings = job("MASTER_ADDR=node-a MASTER_PORT=29500 RANK=0 LOCAL_WORLD_SIZE=2")
    assert findings(host.doctor(**settings, WORLD_SIZE=2), "address") == []
    item = only(host.doctor(**settings, WORLD_SIZE=4), "address")
    assert (item["cause"], item["role"]) == ("net.interface", "cause")
    assert "127.0.1.1 line of /etc/hosts" in words(item)


def test_an_address_with_no_route(host):
    host.add_interface("eth0", "10.1.0.1/24")
    assert only(host.doctor(MASTER_ADDR="10.2.0.1"), "address")["cause"] == "net.unreachable"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_taken_port_is_a_fault_only_on_rank_0(doctor, address):
    try:
        taken = socket.create_server(
            (address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError:
        pytest.skip(f"needs {address}")
    with taken:
        port = taken.getsockname()[1]
        settings = {"MASTER_ADDR": address, "MASTER_PORT": port, "WORLD_SIZE": 2}
        verdict = doctor(**settings, RANK=0)
        assert verdict["cause"] == "config.port-in-use"
        assert f"Port {port} " in verdict["summary"]
        assert f"(pid {os.getpid()})" in verdict["summary"]
        assert doctor(**settings, RANK=1)["cause"] == "none"
        assert doctor(**settings, RANK=0, TORCHELASTIC_USE_AGENT_STORE=True)["cause"] == "none"
        assert (
            doctor("--", "torchrun", "--master-port", port, "t.py")["cause"] == "config.port-in-use"
        )
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()


def test_a_port_that_a_job_has_just_left_is_free(doctor):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)):
            server.accept()[0].close()
    assert check(doctor(MASTER_PORT=port), "port")["seen"] == f"{port} is free"
