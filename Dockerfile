# To use a mirror or to pin digests: make image ARGS='--build-arg GO_IMAGE=… --build-arg BASE_IMAGE=…'
ARG GO_IMAGE=docker.io/library/golang:1.26-alpine
ARG BASE_IMAGE=docker.io/library/alpine:3.22

# The compiler runs natively, whatever the target.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags="-s -w -X main.release=$VERSION" -o /app ./cmd/bridle

FROM $BASE_IMAGE
# bash runs the scripts of skills, and git and ssh fetch skills. ssh refuses to run as a user without a name.
RUN apk add --no-cache bash ca-certificates git openssh-client && mkdir /data /skills && chown 65532:65532 /data /skills && \
    echo 'bridle:x:65532:65532::/data:/bin/sh' >>/etc/passwd
COPY --from=build /app /app
COPY LICENSE /usr/share/licenses/bridle/LICENSE

ARG VERSION
LABEL org.opencontainers.image.title="Bridle" \
      org.opencontainers.image.description="A runtime for kagent's declarative agents" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION"

# These move the default folders to /data, so that the root can be read-only. Unlike BRIDLE_STORE, they yield to kagent's config.
ENV HOME=/data XDG_STATE_HOME=/data XDG_CACHE_HOME=/data/cache
ENV PORT=80
VOLUME /data
EXPOSE 80 8081
USER 65532:65532
ENTRYPOINT ["/app"]
