# Estimates pi with one Ray task on each node of a cluster that lives only as long as the job.
apiVersion: v1
kind: ConfigMap
metadata:
  name: estimate-pi
data:
  main.py: |
    import random
    import socket

    import ray

    THROWS = 500_000


    @ray.remote
    def throw_darts():
        hits = sum(random.random() ** 2 + random.random() ** 2 < 1 for _ in range(THROWS))
        return socket.gethostname(), hits


    ray.init()
    nodes = [f"node:{node['NodeManagerAddress']}" for node in ray.nodes() if node["Alive"]]
    results = ray.get([throw_darts.options(resources={node: 0.01}).remote() for node in nodes])
    for host, hits in results:
        print(f"darts: {hits} of {THROWS} hit on {host}")
    print(f"pi is about {4 * sum(hits for _, hits in results) / (THROWS * len(results)):.3f}")
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: estimate-pi
  annotations:
    sandbox.remuda.dev/show-log: "darts: |pi is about"
spec:
  entrypoint: python /code/main.py
  shutdownAfterJobFinishes: true
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: &small
        num-cpus: "1"
        object-store-memory: "100000000"
        # A Ray node gives its agents only 15 s to choose these ports themselves, and then exits. A busy machine needs longer.
        dashboard-agent-grpc-port: "8266"
        runtime-env-agent-port: "8267"
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.54.0
              resources:
                requests: {cpu: 100m}
              volumeMounts:
                - {name: code, mountPath: /code}
          volumes:
            - name: code
              configMap: {name: estimate-pi}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        rayStartParams: *small
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.54.0
                resources:
                  requests: {cpu: 100m}
