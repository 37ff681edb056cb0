# One machine's installation. docs/deployment.md explains it, and .env.example lists what it reads.

x-settings: &settings
  # The password stays out of the address, where punctuation would need escaping.
  DATABASE_URL: postgresql://goldpack@database:5432/goldpack
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  GOLDPACK_BROKER_URL: redis://broker:6379/0
  GOLDPACK_SECRET_KEY: ${GOLDPACK_SECRET_KEY:?set it in .env}
  GOLDPACK_URL: ${GOLDPACK_URL:-}

x-goldpack: &goldpack
  build: .
  environment: *settings
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    broker: {condition: service_healthy}

x-worker: &worker
  <<: *goldpack
  # Long enough to finish a turn, so that an upgrade wastes no paid call.
  stop_grace_period: 150s

x-checked: &checked
  interval: 15s
  timeout: 20s
  retries: 4
  start_period: 60s

x-model-worker: &model-worker
  <<: *worker
  command: [goldpack, worker, --queue, models]
  environment:
    <<: *settings
    GOLDPACK_HUB_MODELS: ${GOLDPACK_HUB_MODELS:-}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes: ["models:/models"]
  healthcheck:
    <<: *checked
    test: [CMD, goldpack, health, models]

services:
  database:
    image: postgres:18
    command: [postgres, --max_connections=200, --shared_buffers=256MB, --work_mem=16MB, --random_page_cost=1.1]
    environment:
      POSTGRES_USER: goldpack
      POSTGRES_DB: goldpack
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      # Sorts as the embedded database does, and no upgrade of the image can change that.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8
    # From version 18 on, the image keeps its data below this folder, and not in /var/lib/postgresql/data.
    volumes: ["database:/var/lib/postgresql"]
    shm_size: 512m
    restart: unless-stopped
    healthcheck:
      <<: *checked
      # Over TCP, because the server that runs during the first set-up listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=goldpack]
      interval: 5s

  broker:
    image: valkey/valkey:9
    # A message only wakes a worker, so nothing is saved.
    command: [valkey-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      <<: *checked
      test: [CMD, valkey-cli, ping]
      interval: 5s

  migrate:
    <<: *goldpack
    command: [goldpack, django, migrate]
    restart: "no"
    depends_on:
      database: {condition: service_healthy}

  web:
    <<: *goldpack
    command: [goldpack, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${GOLDPACK_PORT:-8000}:8000"]
    healthcheck:
      <<: *checked
      test: [CMD, goldpack, health, web, --port, "8000"]

  worker:
    <<: *worker
    command: [goldpack, worker, --queue, default]
    healthcheck:
      <<: *checked
      test: [CMD, goldpack, health, default]

  calls:
    <<: *worker
    command: [goldpack, worker, --queue, calls]
    environment:
      <<: *settings
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
      GEMINI_API_KEY: ${GEMINI_API_KEY:-}
      AZURE_OPENAI_API_KEY: ${AZURE_OPENAI_API_KEY:-}
    healthcheck:
      <<: *checked
      test: [CMD, goldpack, health, calls]

  models:
    <<: *model-worker
    build:
      context: .
      args:
        EXTRAS: "[scoring]"
        PIP_EXTRA_INDEX_URL: ${GOLDPACK_TORCH_INDEX:-}

  gpu:
    <<: *model-worker
    profiles: [gpu]
    build:
      context: .
      args:
        EXTRAS: "[scoring]"
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  scheduler:
    <<: *goldpack
    command: [goldpack, worker, --scheduler]
    healthcheck:
      <<: *checked
      test: [CMD, goldpack, health, scheduler]

volumes:
  database:
  models:
