
{{/* Not empty if the gating webhook is on. */}}
{{- define "remuda.gpuWebhook" -}}
{{- if kindIs "bool" .Values.gpuWebhook }}
{{- if .Values.gpuWebhook }}on{{ end }}
{{- else if or .Release.IsInstall (lookup "v1" "Service" .Release.Namespace "remuda-gpu-webhook") }}on{{ end }}
{{- end }}
