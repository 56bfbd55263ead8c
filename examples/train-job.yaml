# Fits a small network on two nodes with DistributedDataParallel, on CUDA if its pods have a card. The runtime is in deploy/runtimes.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: fit-curve
  annotations:
    sandbox.remuda.dev/show-log: ^step|^rank
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    numProcPerNode: 1
    resourcesPerNode:
      requests: {cpu: 100m}
    command:
      - bash
      - -c
      - |
        cat > /tmp/train.py <<'END'
        import torch
        import torch.distributed as dist
        from torch import nn

        device = "cuda" if torch.cuda.is_available() else "cpu"
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
        torch.manual_seed(dist.get_rank())
        network = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1)).to(device)
        model = nn.parallel.DistributedDataParallel(network)
        if device == "cuda":
            print(f"rank {dist.get_rank()} has {torch.cuda.get_device_name()}", flush=True)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

        for step in range(151):
            x = torch.rand(256, 1, device=device) * 6 - 3
            loss = nn.functional.mse_loss(model(x), torch.sin(x))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if dist.get_rank() == 0 and step % 50 == 0:
                print(f"step {step} on {dist.get_world_size()} ranks: loss {loss.item():.4f}", flush=True)

        dist.destroy_process_group()
        END
        exec torchrun /tmp/train.py
