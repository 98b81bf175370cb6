"""Writes the logs of a made-up job as each launcher would, for any fault on any rank.

The wording follows the real runs in jobs/. Those cover a few combinations; this covers them all.
"""

import signal
from dataclasses import dataclass, field

FAULT_STEP, LAST_STEP = 7, 12
GLOO = "RuntimeError: [/pytorch/third_party/gloo/gloo/transport/tcp/"
PEER_LOST = GLOO + "pair.cc:553] Connection closed by peer [10.0.0.1]:5721"
TIMED_OUT = GLOO + "unbound_buffer.cc:78] Timed out waiting 8000ms for recv operation to complete"
NO_MEMORY = (
    "RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. DefaultCPUAllocator: can't "
    "allocate memory: you tried to allocate 40960000000 bytes. Error code 12 "
    "(Cannot allocate memory)"
)
NO_SHM = (
    "RuntimeError: unable to allocate shared memory(shm) for file </torch_297_191_0>: "
    "No space left on device (28)"
)
AGENT = "1225 08:04:56.390000 {pid} torch/distributed/elastic/multiprocessing/api.py:1028] "


def uncaught(rank, exception):
    lines = [
        "Traceback (most recent call last):",
        '  File "/job/train.py", line 368, in <module>',
        "    main()",
        '  File "/job/train.py", line 290, in train_step',
        "    loss.backward()",
        '  File "/env/lib/python3.12/site-packages/torch/_tensor.py", line 623, in backward',
        "    torch.autograd.backward(",
        exception,
    ]
    return [f"[rank{rank}]: {line}" for line in lines]


def caught(exception, frame='"/job/train.py", line 261, in probe'):
    return ["Traceback (most recent call last):", f"  File {frame}", "    attempt()", exception]


@dataclass
class Fault:
    cause: str
    exception: str = ""  # raised on the guilty rank
    last_words: list = field(default_factory=list)
    exit: int | None = 1  # -N for signal N; None while it hangs
    victims_say: str = PEER_LOST


FEEDER = '"/env/lib/python3.12/multiprocessing/queues.py", line 264, in _feed'
FAULTS = {
    "exception": Fault("app.exception", "IndexError: Target 10 is out of bounds."),
    "nan": Fault("numerics.nonfinite", "FloatingPointError: loss is nan at step 7"),
    "alloc": Fault("host.oom", NO_MEMORY),
    "open-files": Fault("host.limit", "OSError: [Errno 24] Too many open files: 'train.idx'"),
    "kill": Fault("app.crash", exit=-9),
    "abort": Fault("app.crash", exit=-6),
    "segfault": Fault("app.crash", last_words=["Fatal Python error: Segmentation fault"], exit=-11),
    "hang": Fault("collective.timeout", exit=None, victims_say=TIMED_OUT),
    "shm": Fault("host.shm", last_words=caught(NO_SHM, FEEDER), exit=None, victims_say=TIMED_OUT),
    "exit0": Fault("collective.peer-lost", exit=0),
}
CAUGHT = {
    "refused": caught("ConnectionRefusedError: [Errno 111] Connection refused"),
    "alloc": caught(NO_MEMORY),
}


@dataclass
class Job:
    lines: list  # (rank, "stdout" or "stderr", text), in order
    exits: dict  # rank: exit, in order; the launcher ends those whose exit is None

    def first_failure(self, ranks):
        return next((r for r, code in self.exits.items() if r in ranks and code), None)


def simulate(fault, guilty, world=4, noise=None, noisy=0):
    """`fault` may be None. Rank `noisy` prints the traceback `noise` at step 3, and carries on."""
    lines = []
    for step in range(1, FAULT_STEP if fault else LAST_STEP + 1):
        lines += [(r, "stdout", f"rank={r} step={step} loss=2.3{step}") for r in range(world)]
        lines += [(noisy, "stderr", line) for line in (noise if noise and step == 3 else [])]
    if fault is None:
        lines.append((0, "stdout", f"done step={LAST_STEP} weights=b60e"))
        return Job(lines, dict.fromkeys(range(world), 0))
    victims = [r for r in range(world) if r != guilty]
    own = uncaught(guilty, fault.exception) if fault.exception else fault.last_words
    # The cause is printed between its symptoms.
    for rank in [victims[0], guilty, *victims[1:]]:
        said = own if rank == guilty else uncaught(rank, fault.victims_say)
        early = rank == guilty and not fault.exception
        at = (FAULT_STEP - 1) * world + len(noise or []) if early else len(lines)
        lines[at:at] = [(rank, "stderr", line) for line in said]
    return Job(lines, {guilty: fault.exit, **dict.fromkeys(victims, 1)})


def torchrun_says(job, ranks, host):
    first = job.first_failure(ranks)
    if first is None:
        return []
    agent = AGENT.format(pid=900 + ranks[0])
    lines = [
        f"W{agent}Sending process {1000 + r} closing signal SIGTERM"
        for r in ranks
        if job.exits[r] is None
    ]
    lines += [
        f"E{agent}failed (exitcode: {job.exits[first]}) local_rank: {first - ranks[0]} "
        f"(pid: {1000 + first}) of binary: python",
        "Traceback (most recent call last):",
        '  File "/env/bin/torchrun", line 8, in <module>',
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
    ]
    for r in ranks:
        if job.exits[r] != 0:
            lines += [
                f"  host      : {host}",
                f"  rank      : {r} (local_rank: {r - ranks[0]})",
                f"  exitcode  : {job.exits[r] or -15} (pid: {1000 + r})",
            ]
    return lines


def texts(job, ranks=None, stream=None, prefix=""):
    return [
        prefix.format(rank=rank, stream=kind, local=rank % 2, node=rank // 2) + text
        for rank, kind, text in job.lines
        if (ranks is None or rank in ranks) and stream in (None, kind)
    ]


def everyone(job):
    return sorted(job.exits)


def nodes(job):
    return [(f"node-{'ab'[i]}", everyone(job)[2 * i : 2 * i + 2]) for i in range(2)]


def merged(job, prefix=""):
    return {"train.log": texts(job, prefix=prefix) + torchrun_says(job, everyone(job), "node-a")}


def tee(job):
    return merged(job, "[default{rank}]:")


def two_streams(job):
    errors = texts(job, stream="stderr") + torchrun_says(job, everyone(job), "node-a")
    return {"train.out": texts(job, stream="stdout"), "train.err": errors}


def per_node(job):
    return {
        f"{host}.log": texts(job, ranks) + torchrun_says(job, ranks, host)
        for host, ranks in nodes(job)
    }


def redirects(job):
    files = {}
    for host, ranks in nodes(job):
        files[f"{host}/launcher.log"] = torchrun_says(job, ranks, host)
        for local, rank in enumerate(ranks):
            for stream in ("stdout", "stderr"):
                files[f"{host}/run_x/attempt_0/{local}/{stream}.log"] = texts(job, [rank], stream)
    return files


def srun_torchrun(job):
    lines = texts(job, prefix="{node}: [default{local}]:")
    for node, (host, ranks) in enumerate(nodes(job)):
        said = torchrun_says(job, ranks, host)
        lines += [f"{node}: {line}" for line in said]
        lines += [f"srun: error: {host}: task {node}: Exited with exit code 1"] * bool(said)
    return {"slurm-7.out": lines}


def pdsh(job):
    lines = texts(job, prefix="gpu-0{node}: ")
    for node, (_, ranks) in enumerate(nodes(job)):
        lines += [f"gpu-0{node}: {line}" for line in torchrun_says(job, ranks, f"gpu-0{node}")]
    return {"train.log": lines}


def srun(job, prefix="{rank}: "):
    lines = texts(job, prefix=prefix)
    for rank, code in job.exits.items():
        if code:
            how = f"Exited with exit code {code}" if code > 0 else signal.strsignal(-code)
            lines.append(f"srun: error: node-a: task {rank}: {how}")
    for rank in (r for r, code in job.exits.items() if code is None):
        lines += [
            "srun: launch/slurm: _step_signal: Terminating StepId=9.0",
            prefix.format(rank=0)
            + "slurmstepd: error: *** STEP 9.0 ON node-a CANCELLED AT 2026-12-25T08:09:35 ***",
            f"srun: error: node-a: task {rank}: Terminated",
        ]
    return {"slurm-7.out": lines}


def srun_unlabelled(job):
    return srun(job, prefix="")


def mpirun(job):
    lines = texts(job, prefix="[1,{rank}]<{stream}>:")
    first = job.first_failure(everyone(job))
    if first is not None and job.exits[first] < 0:
        lines.append(
            f"mpirun noticed that process rank {first} with PID 0 on node node-a exited on "
            f"signal {-job.exits[first]} ({signal.strsignal(-job.exits[first])})."
        )
    elif first is not None:
        lines += [
            "mpirun detected that one or more processes exited with non-zero status, thus causing",
            "the job to be terminated. The first process to do so was:",
            "",
            f"  Process name: [[717,1],{first}]",
        ]
    return {"train.log": lines}


def per_rank(job):
    return {f"rank{rank}.log": texts(job, [rank]) for rank in everyone(job)}


LAYOUTS = [merged, tee, two_streams, per_node, redirects, srun_torchrun, pdsh, srun]
LAYOUTS += [srun_unlabelled, mpirun, per_rank]


def write(folder, files):
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(line + "\n" for line in lines))
    return folder
