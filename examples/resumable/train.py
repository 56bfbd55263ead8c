"""Training that goes on from its last checkpoint after a drain, a preemption or a crash.

    remuda run --nodes 2 --volume checkpoints:/checkpoints -- torchrun train.py /checkpoints/curve.pt

It ends with the same loss however often it is interrupted.
"""

import argparse
import os
import time

import torch
import torch.distributed as dist
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("checkpoint", help="a file that every rank can read")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--pause", type=float, default=0, help="seconds to sleep after each step")
args = parser.parse_args()

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

# A first attempt starts afresh, even if an earlier job has left a file of this name.
attempt = int(os.environ.get("REMUDA_ATTEMPT", 1))
first_step = 0
if attempt > 1 and os.path.exists(args.checkpoint):
    saved = torch.load(args.checkpoint)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    first_step = saved["steps"]
print(f"attempt {attempt} begins at step {first_step}", flush=True)

for step in range(first_step, args.steps):
    # Each batch follows from its step, so a resumed run sees the same data.
    batch = torch.Generator().manual_seed(step * dist.get_world_size() + rank)
    x = torch.rand(256, 1, generator=batch) * 6 - 3
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x), torch.sin(x)).backward()
    optimizer.step()
    time.sleep(args.pause)

    if rank == 0 and (step + 1) % 20 == 0:
        # A rename is atomic, so an interruption never leaves half a checkpoint.
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "steps": step + 1}
        torch.save(state, args.checkpoint + ".new")
        os.replace(args.checkpoint + ".new", args.checkpoint)
        print(f"saved step {step + 1}", flush=True)

x = torch.linspace(-3, 3, 1000).unsqueeze(1)
print(f"final loss {nn.functional.mse_loss(model.module(x), torch.sin(x)).item():.8f}", flush=True)
dist.barrier()
dist.destroy_process_group()
