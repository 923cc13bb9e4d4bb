package example;

import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.IRichSpout;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import stormcql.api.CqlQueryBolt;
import stormcql.api.CqlScript;

/** A topology of Storm's Kafka spout, a query and a bolt in Java. */
public final class Visitors {
    private Visitors() {}

    public static void main(String[] arguments) throws Exception {
        if (arguments.length != 3) {
            throw new IllegalArgumentException("usage: storm jar visitors.jar example.Visitors BROKERS CHECKPOINTS FILE");
        }
        Config config = new Config();
        config.setMaxSpoutPending(10_000);
        StormSubmitter.submitTopology("visitors", config, topology(views(arguments[0]), arguments[1], arguments[2]));
    }

    static StormTopology topology(IRichSpout views, String checkpoints, String file) {
        // With checkpoints the counts outlive a crash, and a tuple is acked only once it is in one.
        CqlQueryBolt query = new CqlQueryBolt(CqlScript.fromResource("visitors.sql").set("stormcql.checkpoint.uri", checkpoints));

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("views", views);
        builder.setBolt("count", query, 2).fieldsGrouping("views", query.groupingFields());
        builder.setBolt("write", new WriteTotals(file)).globalGrouping("count");
        StormTopology topology = builder.createTopology();
        query.check(topology, "count");
        return topology;
    }

    /** Reads records such as {@code /home,ann} from the topic {@code views}. */
    static IRichSpout views(String brokers) {
        return new KafkaSpout<>(KafkaSpoutConfig.builder(brokers, "views")
                .setProp(ConsumerConfig.GROUP_ID_CONFIG, "visitors")
                // After a crash, the spout waits this long for its partitions.
                .setProp(ConsumerConfig.SESSION_TIMEOUT_MS_CONFIG, 10_000)
                .setOffsetCommitPeriodMs(1000)
                .setRecordTranslator(record -> parse(record.value()), new Fields("page", "visitor"))
                .build());
    }

    /** The spout passes over a record for which this gives null. */
    private static Values parse(String record) {
        int comma = record == null ? -1 : record.indexOf(',');
        return comma < 0 ? null : new Values(record.substring(0, comma), record.substring(comma + 1));
    }
}
