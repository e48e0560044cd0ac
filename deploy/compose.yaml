# Gatepost, its SQLite database and its Redis. It reads .env and gatepost.yaml from this folder; see docs/guides/production.md.
name: gatepost

services:
  gatepost:
    image: gatepost
    pull_policy: build # an image of this name in a registry is not ours
    build: {context: .., dockerfile: deploy/Dockerfile}
    env_file: .env
    environment:
      GATEPOST_REDIS_URL: redis://:${REDIS_PASSWORD:?add REDIS_PASSWORD to .env}@redis:6379
      GATEPOST_DATABASE_URL: ${GATEPOST_DATABASE_URL:-sqlite:gatepost.db}
    working_dir: /var/lib/gatepost
    volumes:
      # Back it up with: docker compose exec -T gatepost gatepost database backup - > backup.db
      - database:/var/lib/gatepost
      - {type: bind, source: ./gatepost.yaml, target: /etc/gatepost/gatepost.yaml, read_only: true}
      # SIGHUP revokes API keys that are in a file. Put them in keys/api-keys, and in .env
      # replace GATEPOST_API_KEYS by GATEPOST_API_KEYS_FILE=/run/keys/api-keys.
      - ./keys:/run/keys:ro
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 40s
    ulimits: {nofile: 65536}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7.4-alpine
    user: redis
    command: [redis-server, /etc/redis/redis.conf, --bind, 0.0.0.0, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
      - {type: bind, source: ./redis.conf, target: /etc/redis/redis.conf, read_only: true}
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 2m # it answers LOADING until it has read its log
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

networks:
  store: {internal: true}

volumes:
  database:
  redis:
