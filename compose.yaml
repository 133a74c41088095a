# The full stack on one machine: see docs/how-to/run-on-a-cluster.md.
# Only the site's port is published, and only on loopback.
name: reelrank

x-image: &image
  build: .
  restart: unless-stopped
  init: true
  volumes:
    - home:/data # the warehouse is in it, at the same path for every driver and executor

x-settings: &settings
  REELRANK_API_KEY: ${REELRANK_API_KEY:?Set it to any secret}
  REELRANK_DB: postgresql://reelrank:${POSTGRES_PASSWORD:?Set it to a secret of letters and digits}@postgres/reelrank
  REELRANK_LOG: kafka://kafka:9092
  REELRANK_STORE: hbase://hbase:9090
  REELRANK_WAREHOUSE: /data/master
  REELRANK_SPARK_MASTER: spark://spark-master:7077

x-servers: &servers
  hbase: {condition: service_healthy}
  kafka: {condition: service_healthy}
  postgres: {condition: service_healthy}
  spark-worker: {condition: service_started}

services:
  reelrank:
    <<: *image
    hostname: reelrank
    stop_grace_period: 45s
    ports:
      - 127.0.0.1:8000:8000
    environment:
      <<: *settings
      SPARK_LOCAL_IP: reelrank
    depends_on: *servers

  standby:
    <<: *image
    command: [stream]
    hostname: standby
    healthcheck: {disable: true}
    environment:
      <<: *settings
      REELRANK_HOME: /tmp/home # disposable
      SPARK_LOCAL_IP: standby
    depends_on: *servers

  spark-master:
    <<: *image
    entrypoint: [spark-class, org.apache.spark.deploy.master.Master, --host, spark-master]
    healthcheck: {disable: true}
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false

  spark-worker:
    <<: *image
    # Each of the two streams keeps two cores for good, and a batch needs the rest.
    entrypoint: [spark-class, org.apache.spark.deploy.worker.Worker, --cores, "6", --memory, 6g, --work-dir, /tmp/work, "spark://spark-master:7077"]
    healthcheck: {disable: true}
    depends_on: [spark-master]

  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      start_period: 2m

  hbase:
    build: docker/hbase
    hostname: hbase
    restart: unless-stopped
    stop_grace_period: 1m
    volumes:
      - hbase:/data
    healthcheck:
      # The gateway opens its port long before the master can list tables.
      test: [CMD, bash, -c, "echo > /dev/tcp/127.0.0.1/9090 && echo list | hbase shell --noninteractive"]
      interval: 1m
      timeout: 1m
      start_period: 2m

  postgres:
    image: postgres:15
    restart: unless-stopped
    volumes:
      - postgres:/var/lib/postgresql/data
    environment:
      POSTGRES_USER: reelrank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, "127.0.0.1", --username, reelrank]
      start_period: 1m

volumes:
  home:
  kafka:
  hbase:
  postgres:
