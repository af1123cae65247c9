# Solr, the HTTP service on it, and a Spark job that trains into it. See docs/service.md and docs/spark.md.
services:
  solr:
    image: solr:9.10.1
    command: [solr-foreground, -c]
    environment:
      SOLR_HEAP: 2g
      SOLR_HOST: solr
      SOLR_LOG_LEVEL: WARN
    ports:
      - 127.0.0.1:8983:8983
    volumes:
      - solr:/var/solr
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://localhost:8983/solr/admin/info/health"]
      interval: 5s
      retries: 30

  # It does not start without keys, as a container must listen beyond its own loopback.
  service:
    profiles: [service]
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.14-slim-bookworm
        COPY pyproject.toml README.md /app/
        COPY indicator /app/indicator
        COPY solr-config /app/solr-config
        RUN pip install --no-cache-dir /app && useradd --create-home indicator
        USER indicator
    command: [indicator, serve, "http://solr:8983/solr/shop", --host, 0.0.0.0]
    environment:
      - INDICATOR_READ_KEY
      - INDICATOR_WRITE_KEY
    ports:
      - 127.0.0.1:8080:8080
    init: true
    stop_grace_period: 35s
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/health')"]
      interval: 10s
    depends_on:
      solr:
        condition: service_healthy

  train:
    profiles: [train]
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.14-slim-bookworm
        RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps
        COPY pyproject.toml README.md /app/
        COPY indicator /app/indicator
        COPY solr-config /app/solr-config
        COPY jobs /app/jobs
        RUN pip install --no-cache-dir "/app[spark]"
    working_dir: /data
    entrypoint: [spark-submit, /app/jobs/train.py, --to, "http://solr:8983/solr/shop"]
    volumes:
      - ${DATA:-./data}:/data:ro
    depends_on:
      solr:
        condition: service_healthy

volumes:
  solr:
