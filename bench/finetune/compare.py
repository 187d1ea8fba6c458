"""Training speed and peak memory of Kennel beside PyTorch with PEFT.

Both train every projection at the same rank, on the same rows and device, with a loss on every token.
Needs torch, transformers and peft. GGUF and CHECKPOINT are the same model.
"""

import argparse
import array
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

from tokenizers import Tokenizer


def train_with_peft(options: argparse.Namespace, precision: str) -> None:
    """Reads rows and prints steps as main.c does."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(options.threads)
    base = AutoModelForCausalLM.from_pretrained(options.checkpoint, dtype=getattr(torch, precision))
    lora = LoraConfig(r=options.rank, lora_alpha=options.rank, target_modules="all-linear")
    model = get_peft_model(base, lora).to(options.device).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=6e-4, betas=(0.9, 0.99), fused=True)
    ids = torch.tensor(array.array("i", sys.stdin.buffer.read()), dtype=torch.long)
    for rows in ids.view(-1, options.batch_rows, options.row_tokens + 1).to(options.device):
        began = time.perf_counter()
        logits = model(rows[:, :-1], use_cache=False).logits.flatten(0, 1)
        loss = torch.nn.functional.cross_entropy(logits.float(), rows[:, 1:].flatten())
        del logits
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()
        value = loss.item()  # which waits for the device
        print(time.perf_counter() - began, value)


def measure(name: str, command: list[str], rows: IO[bytes], step_tokens: int) -> None:
    """Prints a contender's line of the table. The first step warms up, and is not counted."""
    rows.seek(0)
    child = subprocess.Popen(command, stdin=rows, stdout=subprocess.PIPE, text=True)
    steps = [[float(word) for word in line.split()] for line in child.stdout or []]
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{name} failed")
    speeds = [step_tokens / seconds for seconds, _ in steps[1:]]
    each = " · ".join(f"{speed:.0f}" for speed in speeds)
    losses = f"{steps[0][1]:.3f}, {steps[-1][1]:.3f}"
    memory = usage.ru_maxrss / 1024
    print(f"| {name} | {statistics.median(speeds):.0f} | {each} | {memory:.0f} | {losses} |", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("program", "gguf", "checkpoint"):
        parser.add_argument(name)
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--row-tokens", type=int, default=512)
    parser.add_argument("--batch-rows", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--precisions", nargs="*", default=["float32", "bfloat16"])
    parser.add_argument("--be-peer", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.be_peer:
        train_with_peft(options, options.be_peer)
        return
    tokenizer = Tokenizer.from_file(f"{options.checkpoint}/tokenizer.json")
    ids = tokenizer.encode(Path(argparse.__file__).read_text(encoding="utf-8")).ids
    print("| Trainer | Tokens a second | Each step | Peak memory, MiB | First and last loss |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryFile(buffering=0) as rows:
        n_ids = options.steps * options.batch_rows * (options.row_tokens + 1)
        rows.write(array.array("i", itertools.islice(itertools.cycle(ids), n_ids)).tobytes())
        step_tokens = options.batch_rows * options.row_tokens
        figures = map(str, (options.rank, options.row_tokens, options.threads, options.batch_rows, options.device))
        measure("Kennel", [options.program, options.gguf, *figures], rows, step_tokens)
        for precision in options.precisions:
            peer = [sys.executable, *sys.argv, "--be-peer", precision]
            measure(f"PyTorch with PEFT, {precision}", peer, rows, step_tokens)


if __name__ == "__main__":
    main()
