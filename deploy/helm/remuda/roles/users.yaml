# For people. Kubernetes' own view and edit roles have the rest: pods, their logs, exec, Secrets and Events.
view:
  - { apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices, raycronjobs], verbs: [get, list, watch] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainingruntimes], verbs: [get, list, watch] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [get, list, watch] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims, eventlogs, usagerecords, queueviews], verbs: [get, list, watch] }
# No status and nothing of remuda.dev, so that nobody books cards or rewrites a bill by hand.
edit:
  - { apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices, raycronjobs], verbs: [create, update, patch, delete, deletecollection] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainingruntimes], verbs: [create, update, patch, delete, deletecollection] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [create, update, patch, delete, deletecollection] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [create, update, patch, delete, deletecollection] }
# Apart from view, since these hold lines of logs. Give it only to those who may read pods/log.
logs:
  - { apiGroups: [remuda.dev], resources: [attemptrecords], verbs: [get, list, watch] }
runtimes:
  - { apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [get, list, watch] }
accountant:
  - { apiGroups: [remuda.dev], resources: [clusterusagerecords], verbs: [get, list, watch] }
