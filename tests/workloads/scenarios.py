"""Small PyTorch programs, each of which does one thing that profilers stumble on.

python scenarios.py NAME
"""

import os
import signal
import sys
import threading
import time

import torch
from torch import nn

WIDTH = 8192  # each layer's weights take 128 MiB, well above any L2


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH, bias=False)
        self.second = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x):
        return self.second(self.first(x).relu())


def build():
    with torch.device("cuda"):
        return Net().half()


def batch_of(size):
    return torch.ones(size, WIDTH, device="cuda", dtype=torch.half)


@torch.no_grad()
def infer(model, steps=20):
    x = batch_of(4)
    for _ in range(steps):
        model(x)
        torch.cuda.synchronize()


def single_pass():
    infer(build(), steps=1)


def distributed():
    torch.distributed.init_process_group("gloo")
    model = build()
    for turn in range(torch.distributed.get_world_size()):
        torch.distributed.barrier()
        if turn == torch.distributed.get_rank():
            infer(model)
    torch.distributed.destroy_process_group()


def worker():
    infer(build())


def children():
    for method in ("fork", "spawn"):
        child = torch.multiprocessing.get_context(method).Process(target=worker)
        child.start()
        child.join()
        assert child.exitcode == 0


@torch.no_grad()
def data_loader():
    model = build()
    rows = torch.ones(80, WIDTH, dtype=torch.half)
    for x in torch.utils.data.DataLoader(rows, batch_size=4, num_workers=2, pin_memory=True):
        model(x.cuda())
    torch.cuda.synchronize()


@torch.no_grad()
def slow_loader():
    def collate(rows):
        time.sleep(0.01)
        return torch.stack(rows)

    model, rows = build(), torch.ones(160, WIDTH, dtype=torch.half)
    for x in torch.utils.data.DataLoader(rows, batch_size=4, collate_fn=collate):
        model(x.cuda())
    torch.cuda.synchronize()


def own_profiler():
    model = build()
    infer(model)
    graph, _inputs = capture(model, 4)
    replay(graph)
    with torch.profiler.profile() as profile:
        infer(model, steps=3)
        replay(graph)
    on_device = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    print(f"kernels seen: {len(on_device)}")


@torch.no_grad()
def compiled_kernels():
    """Prints the kernels of a compiled BERT layer's last step."""
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(num_hidden_layers=1)).cuda().bfloat16().eval()
    model.compile()
    tokens = torch.ones(32, 512, device="cuda", dtype=torch.long)
    for _ in range(5):
        model(tokens)
    with torch.profiler.profile() as profile:
        model(tokens)
        torch.cuda.synchronize()
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA and not event.is_user_annotation:
            print(event.name)


def killed():
    infer(build())
    time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGKILL)


@torch.no_grad()
def capture(model, size):
    x = batch_of(size)
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            model(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x)
    return graph, x


def replay(graph):
    graph.replay()
    torch.cuda.synchronize()


def server():
    """Graphs over compiled code, one for each batch size, as serving engines make them."""
    model = build()
    model.compile(fullgraph=True)
    graphs = [capture(model, size) for size in (4, 2048)]
    for step in range(60):
        replay(graphs[step % 3 == 0][0])


def paused():
    """Captures a graph, and only then tells `memprof record --paused` to start."""
    graph, _inputs = capture(build(), 4)
    os.kill(os.getppid(), signal.SIGUSR1)
    time.sleep(0.2)
    for _ in range(20):
        replay(graph)


@torch.no_grad()
def switched():
    """Has `memprof record --paused` start and stop again and again, in the midst of launches."""
    model, x = build(), batch_of(4)
    for _ in range(30):
        os.kill(os.getppid(), signal.SIGUSR1)
        for _ in range(300):
            model(x)
    torch.cuda.synchronize()


@torch.no_grad()
def idle_periods():
    """Has `memprof record --paused` start and stop while graphs replay beside a thread's work.

    A second graph is captured while idle. Prints the replays counted by the program and the GPU.
    """
    model, x = build(), batch_of(4)
    on_device, replays = torch.zeros(1, device="cuda", dtype=torch.long), 0
    model(x)
    graphs, done = [], threading.Event()

    def pester():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not done.wait(0.002):
                torch.ones(8, device="cuda")

    thread = threading.Thread(target=pester)
    thread.start()
    for switch in range(8):
        if switch in (0, 4):
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1], capture_error_mode="thread_local"):
                on_device += 1
                model(x)
        os.kill(os.getppid(), signal.SIGUSR1)
        until = time.monotonic() + (0.2 if switch % 2 else 1)
        while time.monotonic() < until:
            graphs[replays % len(graphs)].replay()
            torch.cuda.current_stream().synchronize()
            replays += 1
    done.set()
    thread.join()
    print(replays, on_device.item())


@torch.no_grad()
def listener():
    """Steps through a window and past its end, beside a kernel that began before it.

    Prints whether that kernel has ended, which it has if anything waited for it.
    """
    model, x = build(), batch_of(4)
    model(x)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(10**10)  # cycles: 5 seconds or more
    for _ in range(2):
        os.kill(os.getppid(), signal.SIGUSR1)
        until = time.monotonic() + 1
        while time.monotonic() < until:
            model(x)
            torch.cuda.current_stream().synchronize()
    print(side.query())


def reduce_overhead():
    infer(torch.compile(build(), mode="reduce-overhead"))


@torch.no_grad()
def streams():
    model, x = build(), batch_of(4)
    big = torch.ones(1 << 29, device="cuda", dtype=torch.half)
    side = torch.cuda.Stream(priority=-1)
    for _ in range(20):
        with torch.cuda.stream(side):
            big.view(32, -1).cumsum(0)
        model(x)
        torch.cuda.synchronize()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
