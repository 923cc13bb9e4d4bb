import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.windowing.TupleWindow;
import stormcql.api.CqlQueryBolt;

/**
 * The count, sum and greatest of each auction's bids in tumbling windows of event time, by one of two bolts.
 *
 * <p>The arguments are {@code cql} or {@code storm}, the bids in a window, the windows to time, and the number of ackers.
 * It prints its figures as one line of JSON.
 */
public final class WindowedTotals {
    private static final int WINDOW_MILLIS = 10_000;
    private static final int AUCTIONS = 1000;
    private static final String SCRIPT = """
            CREATE INPUT STREAM bids (auction LONG, price LONG, ts LONG) WATERMARK ts SOURCE StormTuples;
            CREATE OUTPUT STREAM totals SINK StormTuples;
            INSERT INTO totals SELECT auction, count(*) AS bids, sum(price) AS total, max(price) AS top
            FROM bids[TUMBLE 10 SECONDS] GROUP BY auction;""";

    /** In local mode the tasks share this JVM. The spout sends bids up to this number. */
    private static volatile long limit;
    private static volatile long sent;
    private static volatile long perWindow;
    private static volatile boolean acks;
    private static final AtomicLong COUNTED = new AtomicLong();
    private static final AtomicLong CHECKSUM = new AtomicLong();

    private WindowedTotals() {}

    public static void main(String[] arguments) throws Exception {
        perWindow = Long.parseLong(arguments[1]);
        long windows = Long.parseLong(arguments[2]);
        int ackers = Integer.parseInt(arguments[3]);
        acks = ackers > 0;

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("bids", new Bids());
        // By default its watermark moves once a second, and it would hold a second's more bids.
        BaseWindowedBolt windowed = new Totals().withTumblingWindow(BaseWindowedBolt.Duration.of(WINDOW_MILLIS))
                .withTimestampField("ts").withWatermarkInterval(BaseWindowedBolt.Duration.of(100));
        BoltDeclarer totals = arguments[0].equals("cql")
                ? builder.setBolt("totals", new CqlQueryBolt(SCRIPT), 2) : builder.setBolt("totals", windowed, 2);
        totals.fieldsGrouping("bids", new Fields("auction"));
        builder.setBolt("results", new Results()).shuffleGrouping("totals");

        Config config = new Config();
        config.setNumAckers(ackers);
        config.setNumEventLoggers(0);
        config.setMessageTimeoutSecs(600);
        config.setStatsSampleRate(0.001);
        // Storm's queues stay unbatched, since both bolts emit from threads of their own.
        new LocalCluster().submitTopology("totals", config, builder.createTopology());

        long warmUp = Math.max(1, windows / 5);
        closeWindows(warmUp);
        long emptyHeap = liveHeap();
        long start = System.nanoTime();
        closeWindows(warmUp + windows);
        double seconds = (System.nanoTime() - start) / 1e9;
        long peak = resident(Stream.concat(Stream.of(ProcessHandle.current()), ProcessHandle.current().children()), "VmHWM:");

        // One more window is filled, and stays open.
        limit = (warmUp + windows + 1) * perWindow;
        while (sent < limit) {
            Thread.sleep(10);
        }
        Thread.sleep(2000);
        long held = Math.max(0, liveHeap() - emptyHeap) + resident(ProcessHandle.current().children(), "VmRSS:");
        System.out.println("{\"rate\": " + windows * perWindow / seconds + ", \"peak\": " + peak + ", \"held\": " + held
                + ", \"checksum\": " + CHECKSUM.get() + "}");
        System.exit(0);
    }

    /** Sends so many windows' bids in all, and enough of the next to close them. Returns once their totals are in. */
    private static void closeWindows(long windows) throws InterruptedException {
        limit = windows * perWindow + AUCTIONS;
        while (COUNTED.get() < windows * perWindow) {
            Thread.sleep(5);
        }
    }

    private static long liveHeap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private static long resident(Stream<ProcessHandle> processes, String figure) throws IOException {
        long bytes = 0;
        for (ProcessHandle process : processes.toList()) {
            for (String line : Files.readAllLines(Path.of("/proc/" + process.pid() + "/status"))) {
                bytes += line.startsWith(figure) ? 1024 * Long.parseLong(line.replaceAll("\\D", "")) : 0;
            }
        }
        return bytes;
    }

    /** Makes its bids up, so that it costs little beside the bolts. */
    private static final class Bids extends BaseRichSpout {
        private static final long serialVersionUID = 1;

        private transient SpoutOutputCollector collector;

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void nextTuple() {
            long end = Math.min(limit, sent + 200);
            long size = perWindow;
            for (long n = sent; n < end; n++) {
                // No time is on a boundary, since Storm's windows include their end, and CQL's their start.
                long time = (1 + n / size) * WINDOW_MILLIS + 1 + n % size * (WINDOW_MILLIS - 2) / size;
                collector.emit(new Values(n * 617 % AUCTIONS, n * 7919 % 100_003, time), acks ? Boolean.TRUE : null);
            }
            sent = end;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("auction", "price", "ts"));
        }
    }

    private static final class Totals extends BaseWindowedBolt {
        private static final long serialVersionUID = 1;

        private transient OutputCollector collector;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void execute(TupleWindow window) {
            Map<Long, long[]> totals = new HashMap<>();
            for (Tuple bid : window.get()) {
                long[] total = totals.computeIfAbsent(bid.getLong(0), auction -> new long[3]);
                total[0]++;
                total[1] += bid.getLong(1);
                total[2] = Math.max(total[2], bid.getLong(1));
            }
            // With no anchors, as the query's rows. By default each would be anchored to every bid of the window.
            totals.forEach((auction, total) ->
                    collector.emit(List.<Tuple>of(), new Values(auction, total[0], total[1], total[2])));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("auction", "bids", "total", "top"));
        }
    }

    private static final class Results extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(Tuple total, BasicOutputCollector collector) {
            CHECKSUM.addAndGet((total.getLong(0) + 1) * (total.getLong(1) + 3 * total.getLong(2) + 7 * total.getLong(3)));
            COUNTED.addAndGet(total.getLong(1));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
