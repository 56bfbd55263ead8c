cluster:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [gpuqueues], verbs: [get, list] }
namespaced:
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [get, list, patch] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs/status, aitrainingjobs/finalizers], verbs: [update] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [pods, services], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
