"""Ordinary programs with random weights, each with one common oversight, and with its remedies.

    python oversights.py [--time] [--tiny] PROGRAM[:REMEDY]...

--time prints the time from one call of the model to the next. --tiny shrinks them for a CPU.
"""

import contextlib
import statistics
import sys
import time

import torch
import transformers
from torch import nn
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TINY = "--tiny" in sys.argv
STEPS = 4 if TINY else 24


def size(full, tiny):
    return tiny if TINY else full


def language_model(config_class, **options):
    config = config_class(
        hidden_size=size(1024, 32), num_attention_heads=8, vocab_size=size(32000, 64), **options
    )
    with torch.device(DEVICE):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def generate(model, prompt_length, **options):
    ids = torch.randint(3, 64, (8, prompt_length), device=DEVICE)
    lengths = {"max_new_tokens": STEPS + 4, "min_new_tokens": STEPS + 4}
    backends = [nn.attention.SDPBackend.FLASH_ATTENTION, nn.attention.SDPBackend.MATH]
    with nn.attention.sdpa_kernel(backends):  # cuDNN would build a plan for every token
        model.generate(ids, pad_token_id=0, **lengths, **options)


def experts(remedy):
    """The weights of each token's experts are gathered before the matmul."""
    model = language_model(
        transformers.MixtralConfig,
        intermediate_size=size(3584, 64),
        num_hidden_layers=4,
        num_local_experts=8,
    )
    model.set_experts_implementation(remedy or "batched_mm")
    model._optimize_model_for_decode = contextlib.nullcontext  # or it goes back to batched_mm
    yield model
    generate(model, 32)


def beams(remedy):
    """Beam search reorders the whole cache, though an input's beams share their prompt."""
    model = language_model(
        transformers.LlamaConfig, intermediate_size=size(2816, 64), num_hidden_layers=8
    )
    prompt_length = size(1024, 8)

    class Cache(transformers.DynamicCache):
        def reorder_cache(self, beam_idx):
            for layer in self.layers:
                for cache in (layer.keys, layer.values):
                    cache[:, :, prompt_length:] = cache[beam_idx, :, prompt_length:]

    yield model
    generate(model, prompt_length, num_beams=4, **({"past_key_values": Cache()} if remedy else {}))


class Recommender(nn.Module):
    def __init__(self, sparse):
        super().__init__()
        self.tables = nn.ModuleList(
            nn.EmbeddingBag(size(rows, 100), 64, sparse=sparse) for rows in (4000000, 2000000, 500)
        )
        self.items = nn.Embedding(size(1000000, 100), 64, sparse=sparse)
        self.top = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, bags, items):
        rows = [table(bag) for table, bag in zip(self.tables, bags)]
        return self.top(torch.cat([*rows, self.items(items)], 1))


def recommender(remedy):
    """Embedding tables have dense gradients."""
    with torch.device(DEVICE):
        model, batch = Recommender(sparse=bool(remedy)), size(4096, 8)
        bags = [torch.randint(table.num_embeddings, (batch, 10)) for table in model.tables]
        items, clicks = torch.randint(model.items.num_embeddings, (batch,)), torch.rand(batch, 1)
    tables = [*model.tables.parameters(), model.items.weight]
    for_tables = {"sgd": torch.optim.SGD, "sparse_adam": torch.optim.SparseAdam}.get(remedy)
    optimizers = (
        [for_tables(tables), torch.optim.Adam(model.top.parameters())]
        if remedy
        else [torch.optim.Adam(model.parameters())]
    )
    yield model
    for _ in range(STEPS):
        functional.binary_cross_entropy_with_logits(model(bags, items), clicks).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


def convolutions():
    widths = [3, *(size(width, 8) for width in (64, 64, 128, 128, 256, 256))]
    layers = []
    for index, (before, after) in enumerate(zip(widths, widths[1:])):
        convolution = nn.Conv2d(before, after, 3, 2 - index % 2, 1, bias=False)
        layers += convolution, nn.BatchNorm2d(after), nn.ReLU()
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10)
    return nn.Sequential(*layers, *head).to(DEVICE)


def images():
    return torch.randn(size(64, 2), 3, size(224, 16), size(224, 16))


def loader(remedy):
    """Batches are uploaded from pageable memory."""
    model, batch = convolutions().eval(), images()
    dataset = [batch.pin_memory() if remedy == "pinned_data" and not TINY else batch] * STEPS
    yield model
    for x in torch.utils.data.DataLoader(dataset, batch_size=None, pin_memory=bool(remedy)):
        with torch.no_grad():
            model(x.to(DEVICE, non_blocking=bool(remedy))).argmax(1)


def classifier(remedy):
    """A convolutional network trains in bfloat16, with its channels outermost."""
    memory_format = torch.channels_last if remedy else torch.contiguous_format
    model = convolutions().to(memory_format=memory_format)
    x, labels = images().to(DEVICE), torch.zeros(size(64, 2), dtype=torch.long, device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    yield model
    for _ in range(STEPS):
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def bert(dtype):
    config = transformers.BertConfig(
        hidden_size=size(768, 24), intermediate_size=size(3072, 48), num_hidden_layers=size(6, 1)
    )
    with torch.device(DEVICE):
        return transformers.BertModel(config).to(dtype).eval()


def gradients(remedy):
    """Inference builds an autograd graph."""
    model, ids = bert(torch.bfloat16), torch.randint(1000, (size(16, 2), 128), device=DEVICE)
    yield model
    with torch.set_grad_enabled(not remedy):
        for _ in range(STEPS):
            model(ids).pooler_output.sum().item()


def float32(remedy):
    """Matmuls run in float32, outside the tensor cores."""
    model, ids = bert(torch.float32), torch.randint(1000, (size(32, 2), 256), device=DEVICE)
    torch.set_float32_matmul_precision("high" if remedy == "tf32" else "highest")
    yield model
    for _ in range(STEPS):
        with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16, enabled=remedy == "bf16"):
            model(ids)
    torch.set_float32_matmul_precision("highest")


def lengths(remedy):
    """Every batch has another length, for which cuDNN's attention builds a plan."""
    model = bert(torch.bfloat16)
    yield model
    for step in range(STEPS):
        length = 512 if remedy else 500 - 7 * (step * 5 % STEPS)
        with torch.no_grad():
            model(torch.ones(size(16, 1), length, dtype=torch.long, device=DEVICE))


class GatedBlock(nn.Module):
    def __init__(self, width, copies):
        super().__init__()
        self.up, self.down = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.copies = copies

    def forward(self, x):
        skip = x.clone() if self.copies else x
        value, gate = self.up(x).chunk(2, -1)
        if self.copies:
            value, gate = value.contiguous(), gate.contiguous()
        return skip + self.down(value * functional.silu(gate))


def copies(remedy):
    """Tensors are copied for ops that would take them as they are."""
    with torch.device(DEVICE):
        model = nn.Sequential(*(GatedBlock(size(512, 8), not remedy) for _ in range(4))).bfloat16()
        x = torch.randn(size(64, 2), size(1024, 4), size(512, 8), dtype=torch.bfloat16)
    yield model
    for _ in range(STEPS):
        with torch.no_grad():
            model(x)


def now():
    if DEVICE == "cpu":
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def run(case):
    name, _, remedy = case.partition(":")
    program, marks = globals()[name](remedy), []
    model = next(program)
    if "--time" in sys.argv:
        model.register_forward_pre_hook(lambda *_: marks.append(now()))
    next(program, None)
    peak_gb = 0
    if DEVICE == "cuda":
        torch.cuda.synchronize()
        peak_gb = torch.cuda.max_memory_allocated() / 1e9
        torch.cuda.reset_peak_memory_stats()
    if marks:
        pairs = zip(marks[2:], marks[3:])
        times_ms = [1e3 * (b - a) if DEVICE == "cpu" else a.elapsed_time(b) for a, b in pairs]
        print(f"{case}: {statistics.median(times_ms):.3f} ms, peak {peak_gb:.2f} GB", flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if not argument.startswith("--"):
            run(argument)
