-- Queries the hourly Parquet files that landing.cql writes, on a disk, on S3 or on HDFS.
-- With no bucket at hand, start MinIO in another terminal:
--
--   mkdir -p /tmp/minio/stormcql && minio server /tmp/minio --address 127.0.0.1:9000
--
--   export AWS_ENDPOINT_URL=http://127.0.0.1:9000 AWS_ACCESS_KEY_ID=minioadmin AWS_SECRET_ACCESS_KEY=minioadmin
--   export LANDING=s3://stormcql/lake        # or hdfs://namenode:8020/lake
--   stormcql run examples/landing.cql
--   stormcql run examples/lake.sql

CREATE TABLE products (sku STRING, clicks BIGINT, visitors BIGINT, `day` STRING, `hour` STRING)
PARTITIONED BY (`day`, `hour`) WITH (
    'connector' = 'filesystem',
    'path' = '${env:LANDING:-/tmp/stormcql-landing}/products',
    'format' = 'parquet'
    -- To go on reading hours as they land, add: , 'source.monitor-interval' = '1 min'
);

SELECT `day`, `hour`, sku, clicks, visitors FROM products WHERE clicks > 1;
