{{- /* Each of these is generated, and kept only where Helm can look the last one up. */}}
{{- if .Values.gitOps }}
{{- $why := "with gitOps the chart generates no secret, as each render would replace it; see docs/installing.md" }}
{{- if and .Values.nats.included (not .Values.nats.existingSecret) }}
{{- fail (printf "nats.existingSecret: name a Secret with the passwords: %s" $why) }}
{{- end }}
{{- if and (include "remuda.nats.tlsSecret" .) (not .Values.nats.tls.existingSecret) }}
{{- fail (printf "nats.tls.existingSecret: name a Secret with the certificate: %s" $why) }}
{{- end }}
{{- if and .Values.trainJobProgress (not .Values.trainJobProgressSecret) }}
{{- fail (printf "trainJobProgressSecret: name a Secret with the certificate: %s" $why) }}
{{- end }}
{{- end }}
