# Two gangs of six GPUs under a limit of eight. The second waits, with no pods, until the first has ended.
apiVersion: remuda.dev/v1alpha1
kind: GpuQueue
metadata:
  name: research
spec:
  namespaces: [default]
  guaranteed: 8
  limit: 8
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: gang-a
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [sleep, "5"]
    resourcesPerNode:
      limits: {nvidia.com/gpu: 3}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: gang-b
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [sleep, "5"]
    resourcesPerNode:
      limits: {nvidia.com/gpu: 3}
