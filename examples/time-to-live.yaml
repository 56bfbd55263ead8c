# The collector removes this job five seconds after it has finished. The annotation works on every workload kind.
apiVersion: elasticdeeplearning.ai/v1
kind: AITrainingJob
metadata:
  name: short-lived
  annotations:
    remuda.dev/ttl-after-finished: 5s
spec:
  replicaSpecs:
    trainer:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: aitj-trainer
              image: busybox:1.36
              command: [sleep, "1"]
