{{/* What the names of this release's objects start with. */}}
{{- define "remuda.name" -}}
{{- ternary .Release.Name (printf "%s-remuda" .Release.Name) (contains "remuda" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* Both take (list $ component). */}}
{{- define "remuda.selector" -}}
app.kubernetes.io/name: remuda
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "remuda.labels" -}}
{{ include "remuda.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The services that are switched on, each with its defaults filled in, as YAML. */}}
{{- define "remuda.services" -}}
{{- $enabled := dict }}
{{- range $name := list "watcher" "ray" "training" "gpu" "gc" }}
{{- $service := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $name | default dict) }}
{{- if $service.enabled }}{{ $_ := set $enabled $name $service }}{{ end }}
{{- end }}
{{- toYaml $enabled }}
{{- end }}

{{/* The component whose pods run a service. Takes (list $ service). */}}
{{- define "remuda.host" -}}
{{- ternary "serve" (last .) (not (empty (first .).Values.singleProcess)) }}
{{- end }}

{{/* The Deployments that run services, as YAML. Each has its values, and under `services` the names of those it runs. */}}
{{- define "remuda.hosts" -}}
{{- $hosts := dict }}
{{- range $name, $service := include "remuda.services" . | fromYaml }}
{{- $component := include "remuda.host" (list $ $name) }}
{{- $host := get $hosts $component | default (deepCopy (ternary $service $.Values.defaults (eq $component $name))) }}
{{- $_ := set $hosts $component (set $host "services" (append ($host.services | default list) $name)) }}
{{- end }}
{{- toYaml $hosts }}
{{- end }}

{{/* The one image, whose entry point is the remuda command. */}}
{{- define "remuda.image" -}}
{{- .Values.image.repository | default (print .Values.image.prefix "remuda") }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
