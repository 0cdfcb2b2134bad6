"""Programs that fill device memory in different ways. Each prints its true figures as JSON.

python memory_cases.py train --batch 8 [--limit-gb 5] [--find-largest]
"""

import argparse
import gc
import json
from collections.abc import Callable

import torch

Step = Callable[[int], object]  # takes the batch size


def llama(attention: str = "sdpa", layers: int = 4) -> torch.nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=768,
        intermediate_size=2048,
        num_hidden_layers=layers,
        num_attention_heads=12,
        vocab_size=16000,
        attn_implementation=attention,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(3, 1000, (batch, length), device="cuda")


def train(micro_steps: int = 1, checkpoints: bool = False, layers: int = 4) -> Step:
    model = llama(layers=layers).train()
    if checkpoints:
        model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(model.parameters())

    def step(batch: int) -> None:
        optimizer.zero_grad()
        for _ in range(micro_steps):
            ids = tokens(batch, 384)
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(ids, labels=ids, use_cache=False).loss
            loss.backward()
        optimizer.step()

    return step


def decode(prompt: int = 320, new: int = 12) -> Step:
    model = llama().bfloat16().eval()
    options = {"max_new_tokens": new, "min_new_tokens": new, "do_sample": False, "pad_token_id": 0}
    return lambda batch: model.generate(tokens(batch, prompt), **options)


def prefill() -> Step:
    """Keeps all the attention scores and logits, and needs only the last token's."""
    model = llama("eager", layers=2).bfloat16().eval()
    return torch.no_grad()(
        lambda batch: model(tokens(batch, 1536), use_cache=False).logits[:, -1].argmax(-1)
    )


def classifier(model: torch.nn.Module, shape: tuple[int, ...]) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    criterion = torch.nn.CrossEntropyLoss()

    def step(batch: int) -> None:
        labels = torch.zeros(batch, dtype=torch.long, device="cuda")
        criterion(model(torch.randn(batch, *shape, device="cuda")), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def resnet() -> torch.nn.Module:
    import torchvision

    return torchvision.models.resnet18().cuda()


def mlp(width: int = 2048, depth: int = 3) -> torch.nn.Module:
    blocks = ((torch.nn.Linear(width, width), torch.nn.GELU()) for _ in range(depth))
    return torch.nn.Sequential(*(module for block in blocks for module in block))


def cnn_inference() -> Step:
    model = resnet().half().eval()
    return torch.no_grad()(
        lambda batch: model(torch.randn(batch, 3, 224, 224, device="cuda", dtype=torch.half))
    )


def graphed() -> Step:
    model = torch.compile(mlp().cuda().eval(), mode="reduce-overhead")
    return torch.no_grad()(lambda batch: model(torch.randn(batch, 2048, device="cuda")).sum())


def leak() -> Step:
    """Keeps every step's loss, and with it the step's graph."""
    model, losses = mlp().cuda().eval(), []
    return lambda batch: losses.append(model(torch.randn(batch, 2048, device="cuda")).sum())


CASES: dict[str, Callable[[], Step]] = {
    "train": train,
    "accumulate": lambda: train(micro_steps=4, checkpoints=True, layers=2),
    "decode": decode,
    "long_decode": lambda: decode(prompt=8, new=150),
    "prefill": prefill,
    "cnn": lambda: classifier(resnet(), (3, 224, 224)),
    "cnn_inference": cnn_inference,
    "mlp": lambda: classifier(mlp().cuda(), (2048,)),
    "compiled": lambda: classifier(torch.compile(mlp().cuda()), (2048,)),
    "graphed": graphed,
    "leak": leak,
    "load": lambda: classifier(mlp(4096, 6).cuda(), (4096,)),
}


def fits(step: Step, batch: int) -> bool:
    gc.collect()
    torch.cuda.empty_cache()
    try:
        step(batch)
        step(batch)
    except torch.cuda.OutOfMemoryError:
        return False
    return True


def largest_batch(step: Step, low: int) -> int:
    """To within 2%."""
    high = 2 * low
    while fits(step, high):
        low, high = high, 2 * high
    while high - low > max(1, low // 50):
        middle = (low + high) // 2
        low, high = (middle, high) if fits(step, middle) else (low, middle)
    return low


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--limit-gb", type=float, help="as if the device had only this much")
    parser.add_argument("--find-largest", action="store_true")
    args = parser.parse_args()

    if args.limit_gb:
        total_bytes = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(args.limit_gb * 1e9 / total_bytes)
    step = CASES[args.case]()
    for _ in range(args.steps):
        step(args.batch)
    torch.cuda.synchronize()
    figures = {"peak_bytes": torch.cuda.max_memory_allocated()}
    figures["reserved_bytes"] = torch.cuda.max_memory_reserved()
    print(json.dumps(figures), flush=True)
    if args.find_largest:
        print(json.dumps({**figures, "largest_batch": largest_batch(step, args.batch)}))


if __name__ == "__main__":
    main()
