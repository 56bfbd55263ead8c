{{/* One service's environment, as YAML: each name has its `value` or `valueFrom`. Takes (list $ service). */}}
{{- define "remuda.settings" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $settings := dict "POD_NAMESPACE" $.Release.Namespace }}
{{- with $.Values.namespaces }}{{ $_ := set $settings "NAMESPACES" (join "," .) }}{{ end }}
{{- with $.Values.accelerators }}{{ $_ := set $settings "ACCELERATORS" (join "," .) }}{{ end }}
{{- if eq $name "ray" }}{{ $_ := set $settings "CLUSTER_DOMAIN" $.Values.clusterDomain }}{{ end }}
{{- if and (eq $name "gpu") (include "remuda.gpuWebhook" $) }}{{ $_ := set $settings "GPU_WEBHOOK" "remuda-gpu-webhook" }}{{ end }}
{{- if and (eq $name "training") $.Values.trainJobProgress }}
{{- $_ := set $settings "TRAINJOB_PROGRESS_URL" (printf "https://remuda-progress.%s.svc:10443" $.Release.Namespace) }}
{{- end }}
{{- if eq $name "watcher" }}
{{- $_ := set $settings "STREAM_REPLICAS" (ternary $.Values.nats.replicas $.Values.nats.external.streamReplicas $.Values.nats.included) }}
{{- end }}
{{- $env := dict }}
{{- range include "remuda.nats.env" . | fromYamlArray }}{{ $_ := set $env .name (omit . "name") }}{{ end }}
{{- range $setting, $value := mergeOverwrite $settings (get (include "remuda.services" $ | fromYaml) $name).settings }}
{{- $_ := set $env $setting (dict "value" (ternary $value (toJson $value) (kindIs "string" $value))) }}
{{- end }}
{{- toYaml $env }}
{{- end }}

{{/*
The entries of `env` for a pod that runs these services. A setting that they do not all share gets its service's name
in front, as in RAY__NATS_USER. Takes (list $ services).
*/}}
{{- define "remuda.env" -}}
{{- $ := first . }}
{{- $all := dict }}
{{- range last . }}{{ $_ := set $all . (include "remuda.settings" (list $ .) | fromYaml) }}{{ end }}
{{- $env := dict }}
{{- range $service, $settings := $all }}
{{- range $setting, $source := $settings }}
{{- $name := $setting }}
{{- range $all }}
{{- if not (deepEqual (get . $setting) $source) }}{{ $name = printf "%s__%s" (upper $service) $setting }}{{ end }}
{{- end }}
{{- $_ := set $env $name $source }}
{{- end }}
{{- end }}
{{- /* A value can use $(NAME) only after NAME. */}}
{{- range $refers := list false true }}
{{- range $name, $source := $env }}
{{- if eq $refers (contains "$(" (get $source "value")) }}
- {{ merge (dict "name" $name) $source | toJson }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
