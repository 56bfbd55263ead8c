{{- $given := .Values.console | default dict }}
{{- if $given.enabled }}
{{- /* An upgrade that reuses an older release's values has none of the defaults. */}}
{{- $proxyDefaults := dict "userHeader" "X-Forwarded-User" "groupsHeader" "X-Forwarded-Groups" }}
{{- $console := mergeOverwrite (dict "signIn" "token" "replicas" 1 "resources" dict "proxy" $proxyDefaults) $given }}
{{- $name := printf "%s-console" (include "remuda.name" .) }}
{{- $who := list . "console" }}
{{- $behindProxy := eq $console.signIn "proxy" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
{{- if $behindProxy }}
---
# With tokens, the console's own account has no right at all.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [users, groups], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- with $console.statusReaders }}
---
# A page tells that a service is down by its Lease, which it reads with the visitor's own rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-status
  labels: {{- include "remuda.labels" $who | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [remuda-watcher, remuda-ray, remuda-training, remuda-gpu, remuda-gc]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-status
  labels: {{- include "remuda.labels" $who | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-status}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  selector: {{- include "remuda.selector" $who | nindent 4 }}
  ports:
    - {name: web, port: 80, targetPort: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "remuda.labels" $who | nindent 4 }}
spec:
  replicas: {{ $console.replicas }}
  selector:
    matchLabels: {{- include "remuda.selector" $who | nindent 6 }}
  template:
    metadata:
      labels: {{- include "remuda.labels" $who | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "remuda.pod" (append $who $console) | nindent 6 }}
      containers:
        - name: console
          image: {{ include "remuda.image" . | quote }}
          {{- include "remuda.container" (append $who $console) | nindent 10 }}
          args:
            - console
            - --address=all
            - --port=8080
            - --sign-in={{ $console.signIn }}
            {{- with $console.url }}
            - {{ printf "--url=%s" . | quote }}
            {{- end }}
            {{- range $model, $price := $console.prices }}
            - {{ printf "--price=%s=%v" $model $price | quote }}
            {{- end }}
            {{- with dig "gpu" "settings" "GPU_TOPOLOGY_LEVELS" "" (include "remuda.services" . | fromYaml) }}
            - {{ printf "--topology-levels=%s" . | quote }}
            {{- end }}
            {{- if $behindProxy }}
            - {{ printf "--user-header=%s" $console.proxy.userHeader | quote }}
            - {{ printf "--groups-header=%s" $console.proxy.groupsHeader | quote }}
          env:
            - name: REMUDA_PROXY_SECRET
              valueFrom:
                secretKeyRef:
                  name: {{ required "console.proxy.existingSecret: name a Secret whose key `secret` the proxy sends in X-Remuda-Proxy-Secret" $console.proxy.existingSecret | quote }}
                  key: secret
            {{- end }}
          ports:
            - {name: web, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 2
            timeoutSeconds: 5
{{- end }}
