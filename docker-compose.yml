# The whole product with example data, for trying it out: docker compose up --build
# Every port is on loopback, and only the console has a login. See docs/deployment.md.
name: rulestream

x-service: &service
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 40s
  # Folders, not files: an editor that replaces a file would cut a file's mount.
  volumes:
    - ./deploy/compose:/example/deploy/compose:ro
    - ./rulesets:/example/rulesets:ro
  working_dir: /example/deploy/compose
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 10s
    start_period: 1m

services:
  run:
    <<: *service
    command: [run, settings.yaml, --workers, "2"]

  alert:
    <<: *service
    command: [alert, settings.yaml]

  mart:
    <<: *service
    command: [mart, load, settings.yaml]

  profile:
    <<: *service
    command: [profile, watch, settings.yaml]

  check:
    <<: *service
    command: [check, schedule, settings.yaml]

  console:
    <<: *service
    command: [console, settings.yaml, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 1m

  orders:
    <<: *service
    entrypoint: [python, publish_orders.py, "kafka:19092"]
    init: true
    healthcheck: {disable: true}
    depends_on:
      run: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # The defaults need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      start_period: 1m

  registry:
    image: confluentinc/cp-schema-registry:8.1.0
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    depends_on:
      kafka: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: rulestream, POSTGRES_PASSWORD: example, POSTGRES_DB: mart}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/compose/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
    healthcheck:
      # Over TCP, which is closed until shop.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rulestream, --dbname, mart]
      interval: 5s
      start_period: 1m

  mailpit:
    image: axllent/mailpit:v1.27
    ports: ["127.0.0.1:8025:8025"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/dashboard.json
    volumes:
      - ./deploy/grafana/dashboard.json:/etc/dashboards/dashboard.json:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/rulestream.yaml:ro
      - ./deploy/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/rulestream.yaml:ro

volumes:
  kafka:
  postgres:
