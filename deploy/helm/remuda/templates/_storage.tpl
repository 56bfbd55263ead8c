{{/* Not empty if NATS's store is on a volume claim. */}}
{{- define "remuda.nats.persistent" -}}
{{- if ne (toString .Values.nats.storage.persistent) "false" }}yes{{ end }}
{{- end }}

{{/* Not empty if Helm can see the cluster, and finds nothing there that would bind NATS's claim. */}}
{{- define "remuda.nats.lacksStorage" -}}
{{- $needsDefault := and .Values.nats.included (include "remuda.nats.persistent" .) (not (kindIs "string" .Values.nats.storage.className)) }}
{{- if and .Release.IsInstall $needsDefault (lookup "v1" "Namespace" "" "kube-system") }}
{{- $found := (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-nats-0" (include "remuda.name" .))).spec }}
{{- $found = ($found).volumeName }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $marks := .metadata.annotations | default dict }}
{{- if has "true" (list (get $marks "storageclass.kubernetes.io/is-default-class") (get $marks "storageclass.beta.kubernetes.io/is-default-class")) }}
{{- $found = true }}
{{- end }}
{{- end }}
{{- if not $found }}
{{- range (lookup "v1" "PersistentVolume" "" "").items }}
{{- if not (or .spec.storageClassName .spec.claimRef) }}{{ $found = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not $found }}yes{{ end }}
{{- end }}
{{- end }}
