cluster:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, patch] }
  - { apiGroups: [""], resources: [events], verbs: [create, patch] }
  - { apiGroups: [gpustack.llmos.ai], resources: [gpudevices], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [gpustack.llmos.ai], resources: [gpudevices/status], verbs: [update] }
  - { apiGroups: [remuda.dev], resources: [gpuqueues], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [gpuqueues/status], verbs: [update] }
  - { apiGroups: [remuda.dev], resources: [gpuledgers], verbs: [get, create, update] }
  - { apiGroups: [""], resources: [namespaces, persistentvolumes], verbs: [get, list] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list] }
  - { apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses], verbs: [get, list] }
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list] }
namespaced:
  - { apiGroups: [""], resources: [pods], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [podtemplates], verbs: [list, create, delete] }
  - { apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [get, list, create, delete] }
  - { apiGroups: [""], resources: [pods/status], verbs: [patch] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, patch] }
  - { apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [get] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims/status], verbs: [update] }
  - { apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get, list] }
  # To keep the last lines of pods that fail.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [remuda.dev], resources: [attemptrecords], verbs: [get, list, create, update, delete] }
  # To tell why a pod's containers are not created.
  - { apiGroups: [""], resources: [events], verbs: [list] }
  # To suspend idle workloads.
  - { apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [get, patch] }
  - { apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [patch] }
  - { apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [patch] }
  - { apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [patch] }
# Needed only with GPU_EXPORTER_ROUTE=apiserver.
proxy:
  - { apiGroups: [""], resources: [pods/proxy], verbs: [get] }
# Only with the gating webhook. The Secret's rule belongs in the service's own namespace.
webhook:
  - { apiGroups: [""], resources: [secrets], resourceNames: [remuda-gpu-webhook], verbs: [get, patch] }
  - { apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [remuda-gpu-webhook], verbs: [get, patch] }
