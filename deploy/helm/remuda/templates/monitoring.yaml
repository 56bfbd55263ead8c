{{- $full := include "remuda.name" . }}
{{- $who := list . "" }}
{{- $labels := merge (include "remuda.labels" $who | fromYaml) .Values.monitoring.labels }}
{{- range $name, $_ := include "remuda.hosts" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $full }}-{{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "remuda.labels" (list $ $name) | nindent 4 }}
spec:
  clusterIP: None
  # A service that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector: {{- include "remuda.selector" (list $ $name) | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "remuda.selector" $who | nindent 6 }}
  endpoints:
    # Without honorLabels, a metric's own `namespace` would become `exported_namespace`.
    - {port: http, path: /metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | replace "RELEASE" $full | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $full }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml (merge (dict "grafana_dashboard" "1") $labels) | nindent 4 }}
data:
  remuda.json: | {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
