# For development: docker compose -f deploy/compose.yaml up --watch
# The cluster's kubeconfig is then deploy/.kube/config. NATS has no accounts here.
name: remuda

x-service: &service
  restart: unless-stopped
  depends_on:
    nats: {condition: service_healthy}
    setup: {condition: service_completed_successfully}
  environment:
    KUBECONFIG: /kube/config
    NATS_URL: nats://nats:4222
    RAY_DASHBOARD_ROUTE: apiserver
    LOG_LEVEL: ${LOG_LEVEL:-info}
  volumes: ["credentials:/kube:ro"]
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
    interval: 5s
    start_period: 60s

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
x-base: &base
  BASE_IMAGE: ${REMUDA_BASE_IMAGE:-node:24-bookworm-slim}
x-core: &core {action: rebuild, path: ../packages/core/src}
x-lock: &lock {action: rebuild, path: ../package-lock.json}

services:
  nats:
    image: ${REMUDA_NATS_IMAGE:-nats:2.10.27-alpine}
    command: [nats-server, --jetstream, --store_dir=/data, --http_port=8222]
    ports: ["127.0.0.1:${REMUDA_NATS_PORT:-4222}:4222"]
    volumes: ["nats:/data"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 30s

  kubernetes:
    image: &k3s ${REMUDA_K3S_IMAGE:-rancher/k3s:v1.34.3-k3s1}
    command:
      - server
      - --node-name=remuda
      - --disable=traefik,servicelb,metrics-server
      - --write-kubeconfig=/kube/config
      - --write-kubeconfig-mode=644
    privileged: true
    tmpfs: [/run, /var/run]
    environment: {KUBECONFIG: /kube/config}
    ports: ["127.0.0.1:6443:6443"]
    volumes: ["kubernetes:/var/lib/rancher/k3s", "node:/etc/rancher/node", "./.kube:/kube"]
    healthcheck:
      test: [CMD, kubectl, get, --raw=/readyz]
      interval: 2s
      start_period: 120s

  # Gives the services a kubeconfig that works from a container, and installs the CRDs and runtimes.
  setup:
    image: *k3s
    depends_on:
      kubernetes: {condition: service_healthy}
    environment: {API_HOST: kubernetes, KUBECONFIG: /credentials/config}
    volumes:
      - ./.kube:/kube:ro
      - ./crds:/crds:ro
      - ./runtimes:/runtimes:ro
      - credentials:/credentials
    entrypoint: [sh, -euc]
    command:
      - |
        kubectl --kubeconfig=/kube/config config view --minify --flatten |
          sed -E "s#^( *)server: https://(127\.0\.0\.1|localhost)(.*)#\1server: https://$$API_HOST\3\n\1tls-server-name: \2#" \
          > /credentials/config
        kubectl create namespace remuda-system --dry-run=client -o yaml | kubectl apply -f -
        kubectl apply --server-side -f /crds
        kubectl wait --for=condition=Established -f /crds
        kubectl apply --server-side -f /runtimes

  watcher:
    <<: *service
    build: {<<: *build, args: {<<: *base, SERVICE: watcher}}
    develop: {watch: [*core, *lock, {action: rebuild, path: ../services/watcher/src}]}

  ray:
    <<: *service
    build: {<<: *build, args: {<<: *base, SERVICE: ray}}
    develop: {watch: [*core, *lock, {action: rebuild, path: ../services/ray/src}]}

  training:
    <<: *service
    build: {<<: *build, args: {<<: *base, SERVICE: training}}
    develop: {watch: [*core, *lock, {action: rebuild, path: ../services/training/src}]}

  gpu:
    <<: *service
    build: {<<: *build, args: {<<: *base, SERVICE: gpu}}
    develop: {watch: [*core, *lock, {action: rebuild, path: ../services/gpu/src}]}

  gc:
    <<: *service
    build: {<<: *build, args: {<<: *base, SERVICE: gc}}
    develop: {watch: [*core, *lock, {action: rebuild, path: ../services/gc/src}]}

volumes:
  credentials:
  kubernetes:
  nats:
  node:
