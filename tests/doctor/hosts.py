"""Hosts of our own: each has private mounts, a private network and its own name."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

NAMESPACES = ["--mount", "--net", "--uts"]


class Host:
    def __init__(self, name, folder):
        if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
            pytest.skip("needs util-linux and iproute2")
        self.name, self.folder, self.started = name, folder, []
        self.holder = subprocess.Popen(
            ["unshare", *NAMESPACES, "sh", "-c", "echo ready; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self.holder.stdout.readline():
            self.close()
            pytest.skip("needs the right to make namespaces")
        self.sh(f"echo {name} > /proc/sys/kernel/hostname; ip link set lo up")
        self.replace("/etc/hosts", "127.0.0.1 localhost\n")
        self.replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")

    def close(self):
        for process in [*self.started, self.holder]:
            process.terminate()
            process.communicate()

    def start(self, *command, env=None, cwd=None):
        enter = ["nsenter", "-t", str(self.holder.pid), *NAMESPACES]
        change_folder = ["sh", "-c", 'cd "$0" && exec "$@"', str(cwd or self.folder)]
        merged = {k: str(v) for k, v in {**os.environ, **(env or {})}.items() if v is not None}
        process = subprocess.Popen(
            [*enter, *change_folder, *map(str, command)],
            env=merged,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.started.append(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=240)
        self.started.remove(process)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *command, **options):
        return self.finish(self.start(*command, **options))

    def sh(self, script):
        done = self.run("sh", "-ec", script)
        assert done.returncode == 0, done.stderr

    def doctor(self, *args, cwd=None, **env):
        done = self.run("firstfault", "doctor", "--json", *args, env=env, cwd=cwd)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def replace(self, path, text):
        """Lay a file over one that exists."""
        source = self.folder / f"{self.name}{path.replace('/', '-')}"
        source.write_text(text)
        self.sh(f"if [ -e {path} ]; then mount --bind {shlex.quote(str(source))} {path}; fi")

    def cover(self, folder, files):
        """Lay a new folder with these files over one that exists."""
        source = self.folder / f"{self.name}{folder.replace('/', '-')}"
        source.mkdir(exist_ok=True)
        for name, contents in files.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            data = contents if isinstance(contents, bytes) else f"{contents}\n".encode()
            (source / name).write_bytes(data)
        self.sh(f"mount --bind {shlex.quote(str(source))} {folder}")
        return source

    def add_interface(self, name, *addresses, up=True):
        """Add one that leads nowhere."""
        peer = f"p-{name}"
        self.sh(
            f"ip link add {name} type veth peer name {peer}; ip link set {peer} addrgenmode none up"
        )
        self._configure(name, addresses, up)

    def connect(self, other, address, other_address, name="eth0"):
        self.sh(f"ip link add {name} type veth peer name {name} netns {other.holder.pid}")
        self._configure(name, [address], True)
        other._configure(name, [other_address], True)

    def _configure(self, name, addresses, up):
        self.sh(f"ip link set {name} addrgenmode none")
        for address in addresses:
            self.sh(f"ip addr add {address} dev {name} {'nodad' if ':' in address else ''}")
        if up:
            self.sh(f"ip link set {name} up")

    def wait_for_links(self):
        """The kernel may take a second to mark an interface as running."""
        self.sh(
            "for _ in $(seq 200); do ip -o link show up | grep -v LOOPBACK | grep -v '^[0-9]*: p-' "
            "| grep -qv 'state UP' || exit 0; sleep 0.05; done; exit 1"
        )
