-- A running count whose checkpoints are in a bucket. Run it twice: the second run goes on where the
-- first ended. With no bucket at hand, start MinIO in another terminal:
--
--   mkdir -p /tmp/minio/stormcql && minio server /tmp/minio --address 127.0.0.1:9000
--
--   export AWS_ENDPOINT_URL=http://127.0.0.1:9000 AWS_ACCESS_KEY_ID=minioadmin AWS_SECRET_ACCESS_KEY=minioadmin
--   stormcql run examples/on_s3.cql --for 2s
--   stormcql checkpoints examples/on_s3.cql
--   stormcql run examples/on_s3.cql --for 2s
--
-- For HDFS, set HADOOP_CONF_DIR and add --set stormcql.checkpoint.uri=hdfs:///tmp/checkpoints

SET stormcql.checkpoint.uri = "s3://${env:BUCKET:-stormcql}/checkpoints";

CREATE INPUT STREAM orders (shop INT, amount LONG)
    SOURCE RandomGen PROPERTIES (seed = 1, isSchedule = true, eventNumPerPeriod = 2);

SELECT count(*) AS orders FROM orders[RANGE UNBOUNDED];
