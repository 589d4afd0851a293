# Set the three secrets in the environment or in .env: see docs/operating.md.
name: evenhand

x-environment: &environment
  EVENHAND_DATABASE_URL: postgresql://evenhand:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/evenhand
  EVENHAND_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
  # With no value here, each is taken from the environment or .env if it is set there.
  EVENHAND_SLOTS:
  EVENHAND_LEASE_SECONDS:
  EVENHAND_WEBHOOK_HOSTS:
  EVENHAND_STORAGE_URL:
  AWS_ENDPOINT_URL:
  AWS_ALLOW_HTTP:
  AWS_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  EVENHAND_MAX_CACHE_BYTES:
  EVENHAND_MAX_STALL_SECONDS:
  EVENHAND_MAX_UPLOAD_BYTES:
  EVENHAND_MAX_UNPACKED_BYTES:
  EVENHAND_MAX_TRANSFORM_BYTES:
  EVENHAND_MAX_READING_BYTES:
  EVENHAND_MAX_PLAN_BYTES:
  EVENHAND_MAX_SPEC_BYTES:
  EVENHAND_MAX_COLUMNS:
  EVENHAND_MAX_GROUPS:
  EVENHAND_MAX_STRATA:
  EVENHAND_MAX_CATEGORIES:
  EVENHAND_MAX_UNITS:
  EVENHAND_MAX_QUEUED_JOBS:
  EVENHAND_MAX_WEBHOOKS:
  EVENHAND_MAX_UNIT_SECONDS:

x-evenhand: &evenhand
  build: .
  init: true
  restart: unless-stopped
  # A clean stop may first have to give up on a frozen database.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    s3: {condition: service_healthy, required: false}

services:
  postgres:
    image: postgres:17
    # Room for about 200 slots: see docs/cluster.md.
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: evenhand
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, evenhand]
      interval: 2s
      retries: 30

  # It holds only unit ids, which are sent again if lost, so it needs no volume.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30

  # See docs/storage.md. Without keys it would let anyone in, so it does not start. Only its S3
  # port asks for them, so the others stay inside its container.
  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [sh, -c]
    command:
      - >-
        : "$${AWS_ACCESS_KEY_ID:?}" "$${AWS_SECRET_ACCESS_KEY:?}" &&
        exec weed server -dir=/objects -ip=127.0.0.1 -ip.bind=127.0.0.1
        -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=0
        -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes: ["objects:/objects"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 30

  migrate:
    <<: *evenhand
    command: [migrate]
    restart: "no"
    environment: *environment
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *evenhand
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      EVENHAND_API_KEY: ${EVENHAND_API_KEY:?set EVENHAND_API_KEY}
    ports: ["${EVENHAND_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 20s

  worker:
    <<: *evenhand
    command: [worker]
    environment: *environment
    healthcheck:
      # A worker touches this file every few seconds that it reaches the database.
      test: [CMD-SHELL, find /data/alive -mmin -1 | grep -q .]
      interval: 10s
      start_period: 30s

volumes:
  objects:
  postgres:
