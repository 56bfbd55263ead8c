{{- if .Values.nats.included }}
{{- $full := printf "%s-nats" (include "remuda.name" .) }}
{{- $who := list . "nats" }}
{{- $nats := .Values.nats }}
{{- $config := include "remuda.nats.config" . }}
{{- $tls := include "remuda.nats.tlsSecret" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
data:
  nats.conf: | {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  clusterIP: None
  # Servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {{- include "remuda.selector" $who | nindent 4 }}
  ports:
    - {name: client, port: 4222, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  serviceName: {{ $full }}
  replicas: {{ $nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "remuda.selector" $who | nindent 6 }}
  template:
    metadata:
      labels: {{- include "remuda.selector" $who | nindent 8 }}
      annotations:
        remuda.dev/config: {{ sha256sum $config }}
    spec:
      automountServiceAccountToken: false
      {{- include "remuda.pod" (append $who $nats) | nindent 6 }}
      containers:
        - name: nats
          image: {{ $nats.image | quote }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          {{- include "remuda.container" (append $who $nats) | nindent 10 }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: GOMEMLIMIT, value: 400MiB}
            {{- range (include "remuda.nats.users" . | fromYaml).users }}
            - name: {{ include "remuda.nats.variable" .user }}
              {{ include "remuda.nats.passwordFrom" (list $ .user) }}
            {{- end }}
            {{- if gt (int $nats.replicas) 1 }}
            - name: PASSWORD_ROUTE
              {{ include "remuda.nats.passwordFrom" (list $ "route") }}
            {{- range $i, $server := include "remuda.nats.servers" (list $ 6222) | splitList "," }}
            - {name: ROUTE_{{ $i }}, value: '"nats://route:$(PASSWORD_ROUTE)@{{ $server }}"'}
            {{- end }}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          livenessProbe:
            httpGet: {path: /varz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $full }}}
        {{- with $tls }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
  {{- if not (include "remuda.nats.persistent" .) }}
        - {name: data, emptyDir: {sizeLimit: {{ $nats.storage.size }}}}
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" $nats.storage.className }}
        storageClassName: {{ $nats.storage.className | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ $nats.storage.size }}}
  {{- end }}
---
{{ include "remuda.budget" $who }}
{{- if $nats.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $full }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "remuda.selector" $who | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {remuda.dev/nats-client: "true"}
        {{- range $nats.networkPolicy.from }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "remuda.selector" $who | nindent 14 }}
{{- end }}
{{- end }}
