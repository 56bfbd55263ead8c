cluster:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
namespaced:
  - { apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get, list, delete] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, delete] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, delete] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [get, list, delete] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, delete] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, delete] }
  - { apiGroups: [""], resources: [pods, services], verbs: [get, list, delete] }
  - { apiGroups: [""], resources: [events], verbs: [create, patch] }
