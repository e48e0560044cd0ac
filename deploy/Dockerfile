# From the top of a checkout: docker build -f deploy/Dockerfile -t gatepost .
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/gatepost-bot/gatepost/internal/base/version.stamped=$VERSION" \
    -o /out/gatepost ./cmd/gatepost && mkdir /out/data

# The binary holds its own time zones.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/gatepost /usr/local/bin/
# For SQLite, mount a volume here and set GATEPOST_DATABASE_URL=sqlite:/var/lib/gatepost/gatepost.db.
# The image names no database, since without a volume the archive would go with the container.
COPY --from=build --chown=65532:65532 /out/data /var/lib/gatepost
USER 65532:65532
ENV GATEPOST_LISTEN=:8080 GATEPOST_CONFIG=/etc/gatepost/gatepost.yaml GATEPOST_LOG_FORMAT=json
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/gatepost"]
CMD ["serve"]
