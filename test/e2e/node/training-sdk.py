"""Drives a cluster with the Kubeflow SDK as a user would, and prints what it saw as JSON."""

import json
import sys

from kubeflow.trainer import CustomTrainer, KubernetesBackendConfig, TrainerClient


def train():
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} summed {total.item()}")
    dist.destroy_process_group()


kubeconfig, namespace = sys.argv[1:]
client = TrainerClient(KubernetesBackendConfig(config_file=kubeconfig, namespace=namespace))
seen = {"runtimes": sorted(runtime.name for runtime in client.list_runtimes())}

name = client.train(trainer=CustomTrainer(func=train, num_nodes=2))
seen["statuses"] = [
    client.wait_for_job_status(name, {status}, timeout=150, polling_interval=1).status
    for status in ("Running", "Complete")
]
seen["steps"] = sorted(step.name for step in client.get_job(name).steps)
seen["logs"] = ["\n".join(client.get_job_logs(name, step=step)) for step in seen["steps"]]
seen["listed"] = [job.name for job in client.list_jobs()] == [name]
client.delete_job(name)
seen["left"] = len(client.list_jobs())
print(json.dumps(seen))
