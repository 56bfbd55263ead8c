apiVersion: v2
name: remuda
description: One control plane for Ray, PyTorch and other machine-learning work on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
