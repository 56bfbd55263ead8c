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
# Only with the gating webhook. The Secret's rule belongs in the service's own namespace.
webhook:
  - { apiGroups: [""], resources: [secrets], resourceNames: [remuda-gpu-webhook], verbs: [get, patch] }
  - { apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [remuda-gpu-webhook], verbs: [get, patch] }
