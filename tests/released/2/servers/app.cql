-- Positions in a topic, messages that are staged for another, and parts on S3: closed ones, and ones that go on.
SET streaming.operator.timezone = 'UTC';
SET stormcql.checkpoint.uri = 'store';
SET streaming.common.parallel.number = 2;
SET operator.kafka.brokers = '${env:RELEASED_BROKERS}';

CREATE INPUT STREAM s (n LONG)
    SOURCE KafkaInput PROPERTIES (topic = 'released-in', fromBeginning = true, bounded = '${env:RELEASED_BOUNDED:-true}');
CREATE OUTPUT STREAM copies (n LONG, k STRING METADATA 'key', at LONG METADATA 'timestamp', tag STRING METADATA 'header.tag')
    SINK KafkaOutput PROPERTIES (topic = 'released-out', delivery = 'exactly-once');
CREATE OUTPUT STREAM lake (n LONG)
    SINK FileOutput PROPERTIES (path = 's3://tests/lake', rollSize = '12', rollInterval = '1 d');

INSERT INTO copies SELECT n, concat('k', tostring(n)), 1700000000000 + n, concat('t', tostring(n)) FROM s;
INSERT INTO lake SELECT n FROM s;
