{{/*
A Secret with a certificate and its own authority, made at install and kept across upgrades.
Takes (list $ component secret addresses names).
*/}}
{{- define "remuda.certificate" -}}
{{- $ := first . }}
{{- $secret := index . 2 }}
{{- $data := (lookup "v1" "Secret" $.Release.Namespace $secret).data }}
{{- if not $data }}
{{- $authority := genCA $secret 3650 }}
{{- $pair := genSignedCert (printf "remuda-%s" (index . 1)) (index . 3) (last .) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "remuda.labels" (slice . 0 2) | nindent 4 }}
data: {{ toJson $data }}
{{- end }}
