{{- if and .Values.nats.included (not .Values.nats.existingSecret) }}
{{- $secrets := dict }}
{{- range append (include "remuda.nats.users" . | fromYaml).users (dict "user" "route") }}
{{- $secret := include "remuda.nats.secret" (list $ .user) }}
{{- $_ := set $secrets $secret (append (get $secrets $secret | default list) .user) }}
{{- end }}
{{- range $secret, $users := $secrets }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace $secret).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "remuda.labels" (list $ "nats") | nindent 4 }}
data:
  {{- range $users }}
  {{- /* NATS would read a password that starts with a digit as a number. */}}
  {{ . }}: {{ get $kept . | default (print (randAlpha 4) (randAlphaNum 28) | b64enc) }}
  {{- end }}
{{- end }}
{{- end }}
