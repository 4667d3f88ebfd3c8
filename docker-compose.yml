# docs/compose.md says how to start this. The two passwords have no default, and become parts of URLs.

x-settings: &settings
  MUTASCOPE_DATABASE_URL: postgresql://mutascope:${POSTGRES_PASSWORD:?Set it in .env to the output of openssl rand -hex 24}@postgres:5432/mutascope
  MUTASCOPE_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env to the output of openssl rand -hex 24}@redis:6379/0
  # The key of stored credentials. Without the variable, the file is made when it is first needed.
  MUTASCOPE_SECRET_KEY: ${MUTASCOPE_SECRET_KEY:-}
  MUTASCOPE_KEY_FILE: /var/lib/secret-key/key

x-after-migration: &after-migration
  migrate:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

x-worker: &worker
  build:
    context: .
    target: worker
    args:
      TEST_PACKAGES: ${TEST_PACKAGES:-torch==2.13.0 numpy pytest}
  environment: *settings
  depends_on: *after-migration
  restart: unless-stopped
  # It reaps what tests leave behind.
  init: true
  # DataLoader workers pass tensors through it, and Docker's default is 64 MB.
  shm_size: 8gb
  stop_grace_period: 30s
  security_opt:
    - no-new-privileges:true
  healthcheck:
    test: [CMD, mutascope, worker, --check, --folder, /var/lib/mutascope]
    interval: 30s
    timeout: 20s
    start_period: 30s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: mutascope
      POSTGRES_DB: mutascope
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env to the output of openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the image first runs a server for its set-up that has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, mutascope]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    command: [redis-server, --port, "6379", --dir, /data, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s
      retries: 12

  migrate:
    build:
      context: .
      target: server
    command: [mutascope, migrate]
    environment: *settings
    volumes:
      - secret-key:/var/lib/secret-key
    depends_on:
      postgres:
        condition: service_healthy

  # It also consumes Celery's `control` queue, and is the only service that gets the forges' credentials.
  web:
    build:
      context: .
      target: server
    command: [mutascope, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      MUTASCOPE_PUBLIC_URL: ${MUTASCOPE_PUBLIC_URL:-}
      # The proxy's address, from which the server then takes each visitor's own.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
      MUTASCOPE_METRICS_TOKEN: ${MUTASCOPE_METRICS_TOKEN:-}
      MUTASCOPE_GITHUB_WEBHOOK_SECRET: ${MUTASCOPE_GITHUB_WEBHOOK_SECRET:-}
      MUTASCOPE_GITHUB_API_URL: ${MUTASCOPE_GITHUB_API_URL:-}
      MUTASCOPE_GITHUB_TOKEN: ${MUTASCOPE_GITHUB_TOKEN:-}
      MUTASCOPE_GITHUB_APP_ID: ${MUTASCOPE_GITHUB_APP_ID:-}
      MUTASCOPE_GITHUB_APP_KEY: ${MUTASCOPE_GITHUB_APP_KEY:-}
      MUTASCOPE_GITLAB_WEBHOOK_SECRET: ${MUTASCOPE_GITLAB_WEBHOOK_SECRET:-}
      MUTASCOPE_GITLAB_API_URL: ${MUTASCOPE_GITLAB_API_URL:-}
      MUTASCOPE_GITLAB_TOKEN: ${MUTASCOPE_GITLAB_TOKEN:-}
    volumes:
      - secret-key:/var/lib/secret-key
    ports:
      - ${MUTASCOPE_PORT:-8000}:8000
    depends_on: *after-migration
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
      interval: 15s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [mutascope, worker, --no-gpu, --run-as, tests, --python, /opt/tests/bin/python, --folder, /var/lib/mutascope]
    volumes:
      - worker:/var/lib/mutascope
      - secret-key:/var/lib/secret-key:ro

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [mutascope, worker, --run-as, tests, --python, /opt/tests/bin/python, --folder, /var/lib/mutascope]
    volumes:
      - gpu-worker:/var/lib/mutascope
      - secret-key:/var/lib/secret-key:ro
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  postgres:
  redis:
  secret-key:
  worker:
  gpu-worker:
