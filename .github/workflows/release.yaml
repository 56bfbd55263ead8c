# A tag such as v0.2.0 publishes the image and the chart to ghcr.io, and `remuda` and `@remuda/core` to npm.
# It needs the repository secret NPM_TOKEN.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        # The release tests build earlier releases from the history.
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - name: Check that the tag is the version of all that is published
        run: |
          for version in $(jq -r .version package.json packages/{core,cli}/package.json) \
            $(yq '.version, .appVersion' deploy/helm/remuda/Chart.yaml); do
            [[ v$version == "$GITHUB_REF_NAME" ]] || { echo "found version $version under tag $GITHUB_REF_NAME"; exit 1; }
          done
      # A real kubelet needs root and this module.
      - run: |
          sudo modprobe br_netfilter
          sudo git config --system --add safe.directory "$PWD"
          sudo env "PATH=$PATH" .ci/run

  publish:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-node@v4
        with: {node-version: 24, registry-url: "https://registry.npmjs.org"}
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image and the chart
        run: |
          registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
          version=${GITHUB_REF_NAME#v}
          docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 -t "$registry/remuda:$version" --push .
          cp -r deploy/helm/remuda "$RUNNER_TEMP/chart"
          yq -i ".image.repository = \"$registry/remuda\"" "$RUNNER_TEMP/chart/values.yaml"
          helm package "$RUNNER_TEMP/chart" --destination "$RUNNER_TEMP"
          helm push "$RUNNER_TEMP/remuda-$version.tgz" "oci://$registry/charts"
      - run: npm ci
      - name: Publish the packages
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: npm publish --access public --workspace packages/core --include-workspace-root
