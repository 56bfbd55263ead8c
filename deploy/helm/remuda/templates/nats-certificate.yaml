{{- $secret := include "remuda.nats.tlsSecret" . }}
{{- if and $secret (not .Values.nats.tls.existingSecret) }}
{{- $name := printf "%s-nats" (include "remuda.name" .) }}
{{- $short := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $long := printf "%s.%s" $short .Values.clusterDomain }}
{{- /* The loopback names are for kubectl port-forward. */}}
{{- $names := list (printf "*.%s" $long) $long $short (trimSuffix ".svc" $short) $name "localhost" }}
{{ include "remuda.certificate" (list . "nats" $secret (list "127.0.0.1") $names) }}
{{- end }}
