cluster:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [gpuqueues], verbs: [get, list] }
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list] }
  - { apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [get, list, patch] }
  # To tell whether JobSet's own operator runs.
  - { apiGroups: [apps], resources: [deployments], verbs: [list, watch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [6d4f6a47.jobset.x-k8s.io], verbs: [list, watch] }
namespaced:
  - { apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get, list, patch] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs/status, trainjobs/finalizers], verbs: [update] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, create, delete] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets/status, jobsets/finalizers], verbs: [update] }
  - { apiGroups: [batch], resources: [jobs/status], verbs: [patch] }
  - { apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get, create, patch, delete] }
  - { apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [configmaps], verbs: [get, create, patch] }
  - { apiGroups: [""], resources: [secrets], verbs: [get, create] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs], verbs: [get, list, patch] }
  - { apiGroups: [elasticdeeplearning.ai], resources: [aitrainingjobs/status, aitrainingjobs/finalizers], verbs: [update] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [pods, services], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [events], verbs: [list, create, patch] }
  # To keep the last lines of pods that fail.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [remuda.dev], resources: [attemptrecords], verbs: [get, list, create, update, delete] }
# Only with the progress server.
progress:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs/status], verbs: [patch] }
