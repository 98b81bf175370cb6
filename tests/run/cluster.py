"""A real Slurm, and two hosts with a wire between them, in namespaces of their own."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest

from run.harness import HERE, needs_namespaces, processes_with, wait_for


def needs(*programs):
    needs_namespaces()
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


class Slurm:
    def __init__(self, folder):
        needs("slurmctld", "slurmd", "munged", "ip")
        pids = folder / "pids"
        self.mark = f"slurm-test-{os.getpid()}-{id(self)}"
        self.prefix = [HERE / "slurm" / "in", pids]
        self.env = {**os.environ, "SLURM_TEST_MARK": self.mark}
        up = ["unshare", "-m", "-n", "-u", "bash", HERE / "slurm" / "up.sh", pids]
        subprocess.run(up, check=True, env=self.env, stdout=subprocess.DEVNULL, timeout=120)
        self.daemons = [int(pid) for pid in pids.read_text().split()]
        wait_for(lambda: "idle" in self("sinfo", "-h"))

    def __call__(self, *words, cwd=None, env=None, check=True):
        command = [str(word) for word in (*self.prefix, *words)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=cwd, env={**self.env, **(env or {})}
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout if check else done.stderr

    def submit(self, folder, *words, env=None):
        flags = ["--parsable", "--output", "job.out", "--open-mode=append"]
        return self("sbatch", *flags, *words, cwd=folder, env=env).strip()

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S*)", self("scontrol", "show", "job", job))[1]

    def await_end(self, job):
        busy = ("PENDING", "RUNNING", "COMPLETING")
        wait_for(lambda: self.field(job, "JobState") not in busy, 240)
        return self.field(job, "JobState")

    def close(self):
        for pid in self.daemons + processes_with(self.mark):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class TwoHosts:
    NAMES = ("host-a", "host-b")
    ADDRESSES = ("10.77.0.1", "10.77.0.2")

    def __init__(self, folder):
        needs("ip")
        hosts = folder / "hosts"
        known = "".join(f"{a} {n}\n" for a, n in zip(self.ADDRESSES, self.NAMES, strict=True))
        hosts.write_text("127.0.0.1 localhost\n" + known)
        self.holders = []
        for name in self.NAMES:
            script = f"hostname {name}; mount --bind {hosts} /etc/hosts; echo; exec cat"
            words = ["unshare", "-m", "-n", "-u", "sh", "-c", script]
            self.holders.append(
                subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            self.holders[-1].stdout.readline()
        self.folder = folder
        self.run(0, f"ip link add wire type veth peer name wire netns {self.holders[1].pid}")
        for host, address in enumerate(self.ADDRESSES):
            self.run(host, f"ip addr add {address}/24 dev wire; ip link set wire up")
            self.run(host, "ip link set lo up")

    def on(self, host):
        return [
            "nsenter",
            "-t",
            str(self.holders[host].pid),
            "-m",
            "-n",
            "-u",
            f"--wd={self.folder}",
        ]

    def run(self, host, script):
        subprocess.run([*self.on(host), "sh", "-ec", script], check=True)

    def agent(self, host):
        place = ["--nnodes", 2, "--node-rank", host, "--master-addr", self.NAMES[0]]
        return ["torchrun", *place, "--master-port", 29500, "--nproc-per-node", 1]

    def partition(self):
        chain = "'{ type filter hook input priority 0; }'"
        self.run(1, f"nft add table ip cut; nft add chain ip cut in {chain}")
        self.run(1, "nft add rule ip cut in iifname wire drop")

    def heal(self):
        self.run(1, "nft delete table ip cut")

    def close(self):
        for holder in self.holders:
            holder.communicate()
