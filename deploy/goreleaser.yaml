# From the top of a checkout: goreleaser release --config deploy/goreleaser.yaml --snapshot --clean
version: 2
project_name: gatepost

builds:
  - &build
    id: gatepost
    main: ./cmd/gatepost
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/gatepost-bot/gatepost/internal/base/version.stamped=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: gatepost-hook
    main: ./cmd/gatepost-hook
    binary: gatepost-hook

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - SECURITY.md
      - CONTRIBUTING.md
      - docs
      - examples/policies/*.yaml
      - examples/github-actions/deploy.yml
      - deploy/alerts.yaml
      - deploy/gatepost.schema.json
      - deploy/gatepost.service
      - deploy/redis.conf
      - deploy/slack-manifest.json

checksum:
  name_template: checksums.txt

# It writes to dist, and publishes nothing.
release:
  disable: true
changelog:
  disable: true
