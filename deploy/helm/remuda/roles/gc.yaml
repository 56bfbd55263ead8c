cluster:
  - { apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list] }
  - { apiGroups: [gpustack.llmos.ai], resources: [gpudevices], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [gpuqueues], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [clusterusagerecords], verbs: [get, list, create, patch, delete] }
namespaced:
  - { apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get, list, delete] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, delete] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, delete] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [get, list, delete] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, delete] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, delete] }
  - { apiGroups: [""], resources: [pods, services], verbs: [get, list, delete] }
  # To resume the jobs of a sweep.
  - { apiGroups: [ray.io], resources: [rayjobs], verbs: [patch] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [patch] }
  - { apiGroups: [remuda.dev], resources: [eventlogs], verbs: [get, list, create, update, delete] }
  - { apiGroups: [remuda.dev], resources: [usagerecords, queueviews], verbs: [list, create, patch, delete] }
  - { apiGroups: [""], resources: [events], verbs: [create, patch] }
