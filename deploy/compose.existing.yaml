# Runs NATS and the services against the current context of a kubeconfig, instead of k3s:
#   REMUDA_KUBECONFIG=/path/to/config docker compose -f deploy/compose.yaml -f deploy/compose.existing.yaml up
# The file must hold its certificates and keys itself, as `kubectl config view --minify --flatten` writes it.
services:
  kubernetes: !reset null
  setup:
    depends_on: !reset {}
    environment: {API_HOST: host.docker.internal}
    extra_hosts: &host ["host.docker.internal:host-gateway"]
    volumes: !override
      - ${REMUDA_KUBECONFIG:?must name the kubeconfig of the cluster}:/kube/config:ro
      - ./crds:/crds:ro
      - ./runtimes:/runtimes:ro
      - credentials:/credentials
  watcher: {extra_hosts: *host}
  ray: {extra_hosts: *host}
  training: {extra_hosts: *host}
  gpu: {extra_hosts: *host}
  gc: {extra_hosts: *host}
