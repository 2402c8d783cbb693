# Builds for the architecture that it runs on, amd64 or arm64. Both bases must be Debian of the same release.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS tools
COPY action/install-tools action/download.sh /source/
RUN /source/install-tools /usr/local/bin

FROM ${RUST_IMAGE} AS build
ARG PROFILE=release
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --profile "$PROFILE" --root /usr/local

FROM ${BASE_IMAGE}
# kustomize fetches remote bases with git. --timezone reads tzdata.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git libssl3 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin rightsizer
COPY --from=tools /usr/local/bin/kustomize /usr/local/bin/helm /usr/local/bin/
COPY --from=build /usr/local/bin/rightsizer /usr/local/bin/
COPY LICENSE /usr/share/doc/rightsizer/
LABEL org.opencontainers.image.title=rightsizer org.opencontainers.image.licenses=Apache-2.0
# A number, so that Kubernetes can check runAsNonRoot. Nothing is written outside /tmp.
USER 65532:65532
ENV HOME=/tmp
WORKDIR /tmp
ENTRYPOINT ["rightsizer"]
CMD ["--help"]
