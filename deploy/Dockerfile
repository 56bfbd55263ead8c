# From the repository's root. The one image, whose entry point is the remuda command:
#   docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 -t remuda/remuda:0.1.0 .
# One service alone:
#   docker build -f deploy/Dockerfile --build-arg SERVICE=ray -t remuda/ray:0.1.0 .
ARG BASE_IMAGE=node:24-bookworm-slim

# The bundles are the same for every platform, so they are built once, and nothing runs under emulation.
# Only the manifests, so that a change to the source does not install the dependencies again.
FROM --platform=${BUILDPLATFORM:-linux} ${BASE_IMAGE} AS manifests
WORKDIR /source
COPY . .
RUN find . -type f ! -name package.json ! -name package-lock.json ! -name .npmrc -delete

FROM --platform=${BUILDPLATFORM:-linux} ${BASE_IMAGE} AS build
WORKDIR /source
COPY --from=manifests /source .
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
ENV TURBO_TELEMETRY_DISABLED=1
ARG SERVICE
RUN npm run build ${SERVICE:+--workspace services/$SERVICE} && node scripts/image.js /app ${SERVICE}

FROM ${BASE_IMAGE}
COPY --from=build /app /app
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["node", "/app/main.mjs"]
