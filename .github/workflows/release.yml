# A tag vX.Y.Z publishes the binaries and the chart as a release.
# The image is published if the variable IMAGE names it, as REGISTRY/OWNER/rightsizer in lower case. The login is the
# variable REGISTRY_USER with the secret REGISTRY_TOKEN, or else the workflow's own.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

jobs:
  version:
    name: Check the version
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: The tag is the crate's and the chart's version
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "version: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml

  binary:
    name: Binary for ${{ matrix.platform }}
    needs: version
    strategy:
      matrix:
        include:
          # An old Ubuntu, so that the binary runs on an old glibc.
          - { platform: linux-amd64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: darwin-amd64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build, try and pack
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable build --locked --release --features vendored-openssl
          target/release/rightsizer demo
          tar -czf "rightsizer-$PLATFORM.tar.gz" LICENSE -C target/release rightsizer
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.platform }}
          path: rightsizer-*.tar.gz
          if-no-files-found: error

  image:
    name: Image for ${{ matrix.architecture }}
    if: vars.IMAGE != ''
    needs: version
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    environment: release
    permissions:
      contents: read
      packages: write # to push the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build, try and push
        env:
          IMAGE: ${{ vars.IMAGE }}
          ARCHITECTURE: ${{ matrix.architecture }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          name=$IMAGE:${GITHUB_REF_NAME#v}-$ARCHITECTURE
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$name" .
          docker run --rm --read-only --tmpfs /tmp --network none "$name" demo
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker push "$name"

  manifest:
    name: One image name for both architectures
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: release
    permissions:
      packages: write # to push the manifest
    steps:
      - name: Join and push
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          name=$IMAGE:${GITHUB_REF_NAME#v}
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker buildx imagetools create --tag "$name" "$name-amd64" "$name-arm64"

  release:
    name: Publish the release
    needs: binary
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # to create the release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          merge-multiple: true
      - name: Add the chart and the checksums, and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm package deploy/chart --destination dist
          # The action reads this to tell whether the commit that a workflow pins is this release.
          git rev-parse HEAD >dist/COMMIT
          (cd dist && sha256sum -- rightsizer-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
