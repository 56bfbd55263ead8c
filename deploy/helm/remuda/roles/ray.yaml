cluster:
  - { apiGroups: [remuda.dev], resources: [gpuqueues], verbs: [get, list] }
namespaced:
  - { apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [ray.io], resources: [rayjobs], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [ray.io], resources: [rayservices], verbs: [get, list, patch] }
  - { apiGroups: [ray.io], resources: [raycronjobs], verbs: [get, list] }
  - { apiGroups: [ray.io], resources: [rayclusters/status, rayjobs/status, rayservices/status, raycronjobs/status], verbs: [update] }
  - { apiGroups: [ray.io], resources: [rayclusters/finalizers, rayjobs/finalizers, rayservices/finalizers, raycronjobs/finalizers], verbs: [update] }
  - { apiGroups: [remuda.dev], resources: [gpuclaims], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [""], resources: [pods, services], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes], verbs: [get, list, create, patch, delete] }
  - { apiGroups: [route.openshift.io], resources: [routes], verbs: [get, create, update, delete] }
  - { apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [get, create, update, delete] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create, patch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list] }
  - { apiGroups: [""], resources: [secrets], verbs: [get, create] }
  - { apiGroups: [""], resources: [events], verbs: [list, create, patch] }
  # Ray's autoscaler gets a Role, and a service may grant only what it holds itself.
  - { apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, create] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, create, patch] }
  - { apiGroups: [""], resources: [pods], verbs: [watch] }
  - { apiGroups: [""], resources: [pods/resize], verbs: [patch] }
  # To keep the last lines of pods that fail.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [remuda.dev], resources: [attemptrecords], verbs: [get, list, create, update, delete] }
# Needed only with RAY_DASHBOARD_ROUTE=apiserver.
proxy:
  - { apiGroups: [""], resources: [pods/proxy], verbs: [get, create, update] }
