{{- if and .Values.trainJobProgress (include "remuda.services" . | fromYaml).training }}
{{- $who := list . "training" }}
{{- if not .Values.trainJobProgressSecret }}
{{ include "remuda.certificate" (concat $who (list "remuda-progress" list (list (printf "remuda-progress.%s.svc" .Release.Namespace)))) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: remuda-progress
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  selector: {{- include "remuda.selector" (list . (include "remuda.host" $who)) | nindent 4 }}
  ports:
    - {name: progress, port: 10443}
{{- end }}
