image:
  # The one image that runs every service, such as registry.example.com/remuda.
  repository: ""
  # Without that, a service's image is <prefix><service>:<tag>, and the one image is <prefix>remuda:<tag>.
  prefix: remuda/
  # The chart's appVersion, unless given.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The only namespaces to serve. Empty serves all of them.
namespaces: []

# Runs all the services in one process, from the one image. It takes its replicas, resources and placement from
# `defaults`, and from `services` only `enabled` and `settings`.
singleProcess: false

# For Argo CD, and any tool that renders the chart away from the cluster: refuses to generate a password or certificate.
gitOps: false

# Whether to leave user and group ids to OpenShift. Unless given, it is on where the cluster serves security.openshift.io.
# openShift: true

# What every service has unless its own entry under `services` says otherwise.
defaults:
  enabled: true
  # One leads, and the others are warm standbys.
  replicas: 1
  # Environment variables, as docs/operating.md lists them.
  settings: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}

services:
  watcher: {}
  ray: {}
  training: {}
  gpu: {}
  gc: {}

# Whether plain Jobs, Deployments and pods wait in their namespace's GpuQueue; see docs/plain-workloads.md.
# Unless given, it is on for a new install, and an upgrade leaves it as it was.
# gpuWebhook: true

# Whether TrainJobs' pods may report their progress; see docs/training.md.
trainJobProgress: false
# A Secret with ca.crt, tls.crt and tls.key for remuda-progress.<namespace>.svc. Without one, they are generated at install.
trainJobProgressSecret: ""

# More resources to queue and charge as one card each, such as example.com/npu.
accelerators: []

users:
  # Adds Remuda's kinds to Kubernetes' view, edit and admin roles. False leaves the roles remuda-view and
  # remuda-edit for you to bind.
  aggregateRoles: true
  # The groups that may read ClusterTrainingRuntimes, which no RoleBinding can grant.
  runtimeReaders: [system:authenticated]

# The web console, for everyone and with each person's own rights; see docs/console.md.
console:
  enabled: false
  # The origin at which people open it, such as https://remuda.example.com. Without it, only a port-forward reaches it.
  url: ""
  # `token` takes a bearer token, pasted or forwarded by a proxy. `proxy` impersonates the user that a proxy names.
  signIn: token
  proxy:
    # A Secret whose key `secret` the proxy sends in X-Remuda-Proxy-Secret.
    existingSecret: ""
    userHeader: X-Forwarded-User
    groupsHeader: X-Forwarded-Groups
  # The groups that may read the five services' Leases, and so are told when one is down.
  statusReaders: [system:authenticated]
  # The price of a GPU hour by model, such as {H100: 4.2, default: 1}.
  prices: {}
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

nats:
  # False uses the servers under `external` instead.
  included: true
  image: nats:2.10.27-alpine
  # 1, or 3 for replicated streams.
  replicas: 1
  storage:
    size: 4Gi
    # The cluster's default class, unless given.
    className: null
    # False needs no StorageClass. The event history is then lost whenever NATS's pod is replaced. Choose at install.
    persistent: true
  tls:
    enabled: false
    # A Secret with ca.crt, tls.crt and tls.key; see docs/installing.md. Without one, they are generated at install.
    existingSecret: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  # A Secret with a password under each user's name. Without one, passwords are generated at install and kept across
  # upgrades; a tool that renders the chart away from the cluster cannot keep them, and needs this.
  existingSecret: ""
  networkPolicy:
    enabled: true
    # Who else may connect, as the `from` entries of a NetworkPolicy. Pods of this namespace with the label
    # remuda.dev/nats-client=true always may.
    from: []
  external:
    # Servers, comma-separated.
    url: ""
    # How `existingSecret` identifies the users: `password` under each user's name, `creds` files under <user>.creds,
    # or `none`.
    auth: password
    # A Secret with ca.crt. Naming one requires TLS.
    tlsSecret: ""
    # Whether that Secret also holds a client certificate, as tls.crt and tls.key.
    clientCertificate: false
    # Copies of each stream.
    streamReplicas: 1

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar finds.
  dashboard: false
  # Added to all three.
  labels: {}

# The DNS domain of Services.
clusterDomain: cluster.local
