{{- $users := .Values.users | default dict }}
{{- $labels := include "remuda.labels" (list . "users") }}
{{- $rules := .Files.Get "roles/users.yaml" | fromYaml }}
{{- range $level, $into := dict "view" (list "view" "edit" "admin") "logs" (list "view" "edit" "admin") "edit" (list "edit" "admin") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "remuda.name" $ }}-{{ $level }}
  labels: {{- $labels | nindent 4 }}
    {{- if ne (toString $users.aggregateRoles) "false" }}
    {{- range $into }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
    {{- end }}
rules: {{- get $rules $level | toYaml | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "remuda.name" . }}-accountant
  labels: {{- $labels | nindent 4 }}
rules: {{- toYaml $rules.accountant | nindent 2 }}
{{- with $users.runtimeReaders }}
{{- $name := printf "%s-runtime-reader" (include "remuda.name" $) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules: {{- toYaml $rules.runtimes | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
