# From the repository's root: docker build -f deploy/Dockerfile --build-arg SERVICE=ray -t remuda/ray:0.1.0 .
ARG BASE_IMAGE=node:24-bookworm-slim

# Only the manifests, so that a change to the source does not install the dependencies again.
FROM ${BASE_IMAGE} AS manifests
WORKDIR /source
COPY . .
RUN find . -type f ! -name package.json ! -name package-lock.json ! -name .npmrc -delete

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY --from=manifests /source .
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
ARG SERVICE
RUN npm run build --workspace "services/${SERVICE:?must be watcher, ray, training, gpu or gc}"

FROM ${BASE_IMAGE}
ARG SERVICE
COPY --from=build /source/services/${SERVICE}/dist/main.js /app/main.mjs
COPY LICENSE /app/
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["node", "/app/main.mjs"]
