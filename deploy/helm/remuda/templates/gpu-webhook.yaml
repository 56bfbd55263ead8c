{{- if and (include "remuda.gpuWebhook" .) (include "remuda.services" . | fromYaml).gpu }}
{{- $who := list . "gpu" }}
# The gpu service fills in the first two. They are made here so that they go with the release.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: remuda-gpu-webhook
  labels: {{- include "remuda.labels" $who | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata:
  name: remuda-gpu-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: remuda-gpu-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  selector: {{- include "remuda.selector" (list . (include "remuda.host" $who)) | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: 8443}
{{- end }}
