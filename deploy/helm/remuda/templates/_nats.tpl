{{/* Every user, as {"users": [...]} in YAML. */}}
{{- define "remuda.nats.users" -}}
{{- $users := list }}
{{- range $path, $_ := .Files.Glob "nats-users/*.json" }}
{{- $users = concat $users ($.Files.Get $path | fromJsonArray) }}
{{- end }}
{{- toYaml (dict "users" $users) }}
{{- end }}

{{/* The Secret with a user's password. Takes (list $ user). Integrations have their own, so that it can be handed out. */}}
{{- define "remuda.nats.secret" -}}
{{- $ := first . }}
{{- if or $.Values.nats.existingSecret (not $.Values.nats.included) }}
{{- required "nats.existingSecret: name the Secret with the external users' credentials" $.Values.nats.existingSecret }}
{{- else }}
{{- include "remuda.name" $ }}-nats{{ if eq (last .) "integration" }}-integration{{ end }}
{{- end }}
{{- end }}

{{- define "remuda.nats.passwordFrom" -}}
valueFrom: {secretKeyRef: {name: {{ include "remuda.nats.secret" . }}, key: {{ last . }}}}
{{- end }}

{{- define "remuda.nats.variable" -}}
PASSWORD_{{ . | upper | replace "-" "_" }}
{{- end }}

{{/* The Secret with the included servers' certificate. Empty if they use no TLS. */}}
{{- define "remuda.nats.tlsSecret" -}}
{{- if and .Values.nats.included (.Values.nats.tls).enabled }}
{{- .Values.nats.tls.existingSecret | default (printf "%s-nats-tls" (include "remuda.name" .)) }}
{{- end }}
{{- end }}

{{/* One address for each included server. Takes (list $ port). */}}
{{- define "remuda.nats.servers" -}}
{{- $ := first . }}
{{- $port := last . }}
{{- $name := printf "%s-nats" (include "remuda.name" $) }}
{{- range $i := until (int $.Values.nats.replicas) }}
{{- if $i }},{{ end }}{{ $name }}-{{ $i }}.{{ $name }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:{{ $port }}
{{- end }}
{{- end }}

{{/* How a service connects, as entries of `env`. Takes (list $ service). */}}
{{- define "remuda.nats.env" -}}
{{- $ := first . }}
{{- $external := ternary (dict "auth" "password" "tlsSecret" (include "remuda.nats.tlsSecret" $)) $.Values.nats.external $.Values.nats.included -}}
- name: NATS_URL
  {{- if $.Values.nats.included }}
  value: {{ include "remuda.nats.servers" (list $ 4222) | quote }}
  {{- else }}
  value: {{ required "nats.external.url: name the servers, or set nats.included" $external.url | quote }}
  {{- end }}
{{- range $prefix, $user := dict "NATS" (last .) "NATS_EVENTS" (printf "%s-events" (last .)) }}
{{- if ne $external.auth "none" }}
- {name: {{ $prefix }}_USER, value: {{ $user }}}
{{- end }}
{{- if eq $external.auth "password" }}
- name: {{ $prefix }}_PASSWORD
  {{ include "remuda.nats.passwordFrom" (list $ $user) }}
{{- else if eq $external.auth "creds" }}
- {name: {{ $prefix }}_CREDS_FILE, value: /etc/nats/{{ $user }}.creds}
{{- end }}
{{- end }}
{{- if $external.tlsSecret }}
- {name: NATS_CA_FILE, value: /etc/nats/ca.crt}
{{- if $external.clientCertificate }}
- {name: NATS_CERT_FILE, value: /etc/nats/tls.crt}
- {name: NATS_KEY_FILE, value: /etc/nats/tls.key}
{{- end }}
{{- end }}
{{- end }}

{{/* The files that those entries name, as the sources of a projected volume. Takes (list $ services). */}}
{{- define "remuda.nats.files" -}}
{{- $nats := (first .).Values.nats }}
{{- with include "remuda.nats.tlsSecret" (first .) }}
- secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
{{- if not $nats.included }}
{{- if eq $nats.external.auth "creds" }}
- secret:
    name: {{ include "remuda.nats.secret" (list (first .) "") }}
    items:
      {{- range last . }}
      - {key: {{ . }}.creds, path: {{ . }}.creds}
      - {key: {{ . }}-events.creds, path: {{ . }}-events.creds}
      {{- end }}
{{- end }}
{{- with $nats.external.tlsSecret }}
- secret: {name: {{ . }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The server's configuration. Passwords are variables, which NATS reads from its environment. */}}
{{- define "remuda.nats.config" -}}
{{- $accounts := .Files.Get "nats-accounts.json" | fromJson }}
{{- range (include "remuda.nats.users" . | fromYaml).users }}
{{- $account := get $accounts .account }}
{{- $user := set (omit . "account") "password" (printf "@%s@" (include "remuda.nats.variable" .user)) }}
{{- $_ := set $account "users" (append ($account.users | default list) $user) }}
{{- end -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
jetstream: {store_dir: /data}
{{- $tls := include "remuda.nats.tlsSecret" . }}
{{- if $tls }}
tls: {cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, timeout: 5}
{{- end }}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster: {
  name: remuda
  port: 6222
  no_advertise: true
  {{- if $tls }}
  tls: {cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, ca_file: /etc/nats-tls/ca.crt, timeout: 5}
  {{- end }}
  authorization: {user: route, password: $PASSWORD_ROUTE}
  routes: [{{ range $i := until (int .Values.nats.replicas) }}{{ if $i }}, {{ end }}$ROUTE_{{ $i }}{{ end }}]
}
{{- end }}
accounts: {{ regexReplaceAll "\"@(\\w+)@\"" (toRawJson $accounts | replace "},{" "},\n{") "$$${1} " }}
{{- end }}
