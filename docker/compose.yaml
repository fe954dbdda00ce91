# PostgreSQL, an MLflow server and study workers. See docs/cluster.md.
name: retina-lightning

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: retina
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a secret of your own}
      POSTGRES_DB: mlflow
    configs:
      - source: studies
        target: /docker-entrypoint-initdb.d/studies.sql
    volumes: [database:/var/lib/postgresql/data]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, retina, --dbname, optuna]
      interval: 5s
      retries: 20

  mlflow:
    <<: *image
    entrypoint: [mlflow, server]
    command:
      - --host=0.0.0.0
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      - --backend-store-uri=postgresql+psycopg://retina@postgres/mlflow
      - --artifacts-destination=/home/retina/artifacts
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
    volumes: [artifacts:/home/retina/artifacts]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      retries: 30

  worker:
    <<: *image
    command: [tune, --config, "${STUDY:-fast_unet}"]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RETINA_STUDY_STORAGE: postgresql+psycopg://retina@postgres/optuna
      PGPASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - ${RETINA_DATA:-../data}:/data:ro
      - cache:/home/retina/cache
    shm_size: 2gb
    stop_grace_period: 2m
    depends_on:
      mlflow: {condition: service_healthy}

configs:
  studies:
    content: CREATE DATABASE optuna;

volumes:
  database:
  artifacts:
  cache:
