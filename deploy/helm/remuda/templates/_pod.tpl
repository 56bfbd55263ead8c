{{/* The parts of a pod's spec that the services and NATS share. Takes (list $ component values). */}}
{{- define "remuda.pod" -}}
{{- $ := first . }}
{{- $values := last . -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift refuses ids outside the namespace's own range, and fills them in if they are absent. */}}
  {{- if not (ternary $.Values.openShift ($.Capabilities.APIVersions.Has "security.openshift.io/v1") (kindIs "bool" $.Values.openShift)) }}
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "remuda.selector" (initial .) | nindent 8 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "remuda.container" -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{ toJson (last .).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "remuda.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "remuda.name" (first .) }}-{{ last . }}
  namespace: {{ (first .).Release.Namespace }}
  labels: {{- include "remuda.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "remuda.selector" . | nindent 6 }}
{{- end }}
