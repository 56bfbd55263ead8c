{{/* A role and its binding. Takes (list $ service name namespace rules); with no namespace they are cluster-wide. */}}
{{- define "remuda.grant" }}
{{- $ := first . }}
{{- $name := index . 2 }}
{{- $namespace := index . 3 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "remuda.labels" (slice . 0 2) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- $account := printf "%s-%s" (include "remuda.name" $) (include "remuda.host" (slice . 0 2)) }}
{{- with last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}

{{- range $name, $_ := include "remuda.hosts" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "remuda.name" $ }}-{{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "remuda.labels" (list $ $name) | nindent 4 }}
{{- end }}

{{- range $name, $service := include "remuda.services" . | fromYaml }}
{{- $full := printf "%s-%s" (include "remuda.name" $) $name }}
{{- $role := $.Files.Get (printf "roles/%s.yaml" $name) | fromYaml }}
{{- $cluster := $role.cluster | default list }}
{{- $namespaced := $role.namespaced | default list }}
{{- if eq (get $service.settings (ternary "GPU_EXPORTER_ROUTE" "RAY_DASHBOARD_ROUTE" (eq $name "gpu")) | toString) "apiserver" }}
{{- $namespaced = concat $namespaced ($role.proxy | default list) }}
{{- end }}
{{- range ternary $role.progress list (not (empty $.Values.trainJobProgress)) }}
{{- if has "tokenreviews" .resources }}{{ $cluster = append $cluster . }}{{ else }}{{ $namespaced = append $namespaced . }}{{ end }}
{{- end }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $own := list
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list (printf "remuda-%s" $name))) $leases) }}
{{- range ternary $role.webhook list (not (empty (include "remuda.gpuWebhook" $))) }}
{{- if has "secrets" .resources }}{{ $own = append $own . }}{{ else }}{{ $cluster = append $cluster . }}{{ end }}
{{- end }}
{{- include "remuda.grant" (list $ $name (printf "%s-own" $full) $.Release.Namespace $own) }}
{{- include "remuda.grant" (list $ $name $full "" (ternary (concat $cluster $namespaced) $cluster (empty $.Values.namespaces))) }}
{{- range $.Values.namespaces }}
{{- include "remuda.grant" (list $ $name $full . $namespaced) }}
{{- end }}
{{- end }}
