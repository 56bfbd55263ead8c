{{- range $name, $service := include "remuda.hosts" . | fromYaml }}
{{- $full := printf "%s-%s" (include "remuda.name" $) $name }}
{{- $who := list $ $name }}
{{- $files := include "remuda.nats.files" (list $ $service.services) }}
{{- $progress := and (has "training" $service.services) $.Values.trainJobProgress }}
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
          {{- if or $.Values.image.repository $.Values.singleProcess }}
          image: {{ include "remuda.image" $ | quote }}
          args: {{ prepend $service.services "serve" | toJson }}
          {{- else }}
          image: "{{ $.Values.image.prefix }}{{ $name }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          {{- end }}
          {{- include "remuda.container" (append $who $service) | nindent 10 }}
          env: {{- include "remuda.env" (list $ $service.services) | trim | nindent 12 }}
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
        - {name: progress, secret: {secretName: {{ $.Values.trainJobProgressSecret | default "remuda-progress" | quote }}}}
        {{- end }}
          {{- end }}
---
{{ include "remuda.budget" $who }}
{{- end }}
