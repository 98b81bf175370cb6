"""Fine-tune distilgpt2 on two ranks, under `firstfault run` and `watch`.

    firstfault run -- torchrun --nproc-per-node 2 finetune.py
    firstfault run -- torchrun --nproc-per-node 2 finetune.py --nan-at-step 3 --trace

The first is healthy and quiet. In the second, one activation of rank 1 turns NaN. The all-reduce
gives the NaN to both ranks, and the verdict still names rank 1. The model is downloaded once.
"""

import argparse
import math
import os

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, AutoTokenizer

import firstfault

SENTENCES = [
    "A job that dies prints thousands of lines, and the loudest are symptoms.",
    "The first fault is the one to fix.",
    "After the all-reduce, every rank has the same gradients.",
    "A learning rate that is too high makes the loss grow until it overflows.",
    "Half precision ends at 65504.",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 name or folder")
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--nan-at-step", type=int, metavar="N", help="plant a NaN on rank 1")
    parser.add_argument("--trace", action="store_true", help="name the module and the line too")
    return parser.parse_args()


def plant_nan(module: torch.nn.Module, inputs: object, output: torch.Tensor) -> torch.Tensor:
    spoiled = output.clone()
    spoiled[0, 0, 0] = math.nan
    return spoiled


def main() -> None:
    options = parse_arguments()
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    if on_gpus:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if on_gpus else "gloo")
    rank = dist.get_rank()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    network = AutoModelForCausalLM.from_pretrained(options.model).to(device).train()
    model = torch.nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)

    with firstfault.watch(model, optimizer, trace=options.trace):
        for step in range(options.steps):
            if (step, rank) == (options.nan_at_step, 1):
                network.transformer.h[2].mlp.register_forward_hook(plant_nan)
            sentence = SENTENCES[(2 * step + rank) % len(SENTENCES)]
            tokens = tokenizer(sentence, return_tensors="pt").input_ids.to(device)
            loss = model(input_ids=tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if rank == 0:
                print(f"step {step}  loss {loss.item():.2f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
