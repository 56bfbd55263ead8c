{{- range $name, $service := include "remuda.services" . | fromYaml }}
{{- $full := printf "%s-%s" (include "remuda.name" $) $name }}
{{- $who := list $ $name }}
{{- $files := include "remuda.nats.files" $who }}
{{- $settings := dict }}
{{- with $.Values.namespaces }}{{ $_ := set $settings "NAMESPACES" (join "," .) }}{{ end }}
{{- with $.Values.accelerators }}{{ $_ := set $settings "ACCELERATORS" (join "," .) }}{{ end }}
{{- if and (eq $name "gpu") (include "remuda.gpuWebhook" $) }}{{ $_ := set $settings "GPU_WEBHOOK" "remuda-gpu-webhook" }}{{ end }}
{{- $progress := and (eq $name "training") $.Values.trainJobProgress }}
{{- if $progress }}{{ $_ := set $settings "TRAINJOB_PROGRESS_URL" (printf "https://remuda-progress.%s.svc:10443" $.Release.Namespace) }}{{ end }}
{{- if eq $name "watcher" }}
{{- $_ := set $settings "STREAM_REPLICAS" (ternary $.Values.nats.replicas $.Values.nats.external.streamReplicas $.Values.nats.included) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $full }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  replicas: {{ $service.replicas }}
  # A new pod is a warm standby before the old one hands over its lease.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "remuda.selector" $who | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "remuda.labels" $who | nindent 8 }}
        remuda.dev/nats-client: "true"
      {{- with $service.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $full }}
      {{- include "remuda.pod" (append $who $service) | nindent 6 }}
      containers:
        - name: {{ $name }}
          image: "{{ $.Values.image.prefix }}{{ $name }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          {{- include "remuda.container" (append $who $service) | nindent 10 }}
          env:
            - {name: POD_NAMESPACE, value: {{ $.Release.Namespace | quote }}}
            {{- include "remuda.nats.env" $who | nindent 12 }}
            {{- range $setting, $value := mergeOverwrite $settings $service.settings }}
            - {name: {{ $setting }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $service.settings.HTTP_PORT | default 8080 }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if or $files $progress }}
          volumeMounts:
            {{- if $files }}
            - {name: nats, mountPath: /etc/nats, readOnly: true}
            {{- end }}
            {{- if $progress }}
            - {name: progress, mountPath: /etc/remuda-progress, readOnly: true}
            {{- end }}
      volumes:
        {{- if $files }}
        - name: nats
          projected:
            sources: {{- $files | trim | nindent 14 }}
        {{- end }}
        {{- if $progress }}
        - {name: progress, secret: {secretName: remuda-progress}}
        {{- end }}
          {{- end }}
---
{{ include "remuda.budget" $who }}
{{- end }}
