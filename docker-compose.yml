# A gateway, Redis and workers. docs/docker.md has the steps and the variables.
name: cmsgate

x-cmsgate: &cmsgate
  build: .
  restart: unless-stopped
  # Calls under way get 8 s to finish, and open requests 5 s more.
  stop_grace_period: 20s
  # Reaps what `command` destinations leave behind.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on: [redis]
  env_file:
    - path: .env
      required: false
  environment:
    CMSGATE_LISTEN: 0.0.0.0:8080
    CMSGATE_ADMIN_LISTEN: 0.0.0.0:8081
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, for example from openssl rand -hex 24}@redis:6379
    MEILI_URL: http://meilisearch:7700

services:
  gateway:
    <<: *cmsgate
    command: [serve]
    ports:
      - "${CMSGATE_PORT:-8080}:8080"
      - "127.0.0.1:8081:8081"
    volumes:
      # The folder, not the file: an editor that replaces the file would hide it from a reload.
      - ./packaging/docker:/etc/cmsgate:ro
      - data:/var/lib/cmsgate

  worker:
    <<: *cmsgate
    command: [worker]
    deploy:
      replicas: 2
    # The image's check asks the public listener, which a worker does not have.
    healthcheck:
      disable: true
    volumes:
      - ./packaging/docker:/etc/cmsgate:ro

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # It needs no disk: the gateway hands out again whatever Redis loses.
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?set it in .env, for example from openssl rand -hex 24}", --maxmemory-policy, noeviction, --save, ""]

  meilisearch:
    image: getmeili/meilisearch:v1.5
    profiles: [search]
    restart: unless-stopped
    environment:
      # In production it refuses to start without a key of 16 bytes or more.
      MEILI_ENV: production
      MEILI_MASTER_KEY: ${MEILI_KEY:-}
      MEILI_HTTP_ADDR: 0.0.0.0:7700
      MEILI_NO_ANALYTICS: "true"
    ports:
      - "127.0.0.1:7700:7700"
    volumes:
      - search:/meili_data

volumes:
  data:
  search:
