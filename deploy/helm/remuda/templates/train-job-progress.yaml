{{- if and .Values.trainJobProgress (include "remuda.services" . | fromYaml).training }}
{{- $who := list . "training" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace "remuda-progress").data }}
{{- if not $data }}
{{- $host := printf "remuda-progress.%s.svc" .Release.Namespace }}
{{- $authority := genCA "remuda-progress" 3650 }}
{{- $pair := genSignedCert "remuda-training" nil (list $host) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: remuda-progress
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
metadata:
  name: remuda-progress
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  selector: {{- include "remuda.selector" $who | nindent 4 }}
  ports:
    - {name: progress, port: 10443}
{{- end }}
