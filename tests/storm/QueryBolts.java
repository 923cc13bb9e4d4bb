import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.sql.Timestamp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import stormcql.api.CqlException;
import stormcql.api.CqlQueryBolt;
import stormcql.api.CqlScript;

/** CqlQueryBolts in one topology of a LocalCluster, of Storm 1 or 2. The argument is a folder for checkpoints. */
public final class QueryBolts {
    private static final String WORDS =
            "CREATE INPUT STREAM words (word STRING) SOURCE StormTuples; CREATE OUTPUT STREAM o SINK StormTuples;"
            + "INSERT INTO o SELECT word, count(*) AS n FROM words GROUP BY word;";
    private static final String ORDERS =
            "CREATE TABLE orders (shop STRING, amount DECIMAL(9, 2), tags ARRAY<STRING>, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)"
            + " WITH ('connector' = 'StormTuples');"
            + "CREATE TABLE sums (shop STRING, total DECIMAL(9, 2), opened TIMESTAMP(3)) WITH ('connector' = 'StormTuples');"
            + "CREATE TABLE tags (tag STRING, n BIGINT, seen MAP<STRING, INT>) WITH ('connector' = 'StormTuples');"
            + "INSERT INTO sums SELECT shop, sum(amount), window_start"
            + " FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY shop, window_start, window_end;"
            + "INSERT INTO tags SELECT tag, count(*), MAP[tag, 1] FROM orders CROSS JOIN UNNEST(tags) AS u (tag) GROUP BY tag;";
    private static final String EVEN =
            "CREATE INPUT STREAM s (n INT) SOURCE StormTuples; CREATE OUTPUT STREAM o SINK StormTuples;"
            + "INSERT INTO o SELECT n FROM s WHERE n % 2 = 0;";

    /** By a spout's or a bolt's id and a word for what they are. Local mode's tasks share this JVM. */
    private static final Map<String, Queue<Object>> QUEUES = new ConcurrentHashMap<>();

    private static Queue<Object> queue(String name) {
        return QUEUES.computeIfAbsent(name, key -> new ConcurrentLinkedQueue<>());
    }

    public static void main(String[] arguments) {
        try {
            refusesBeforeSubmitting();
            run(arguments[0]);
            System.out.println("all is well");
            Runtime.getRuntime().exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void refusesBeforeSubmitting() {
        assertRefused(() -> new CqlQueryBolt(WORDS.replace("BY word", "BY wrod")), "did you mean `word`?");
        assertRefused(() -> new CqlQueryBolt(CqlScript.of(WORDS).set("stormcql.checkpoint.uri", "saved")), "has to be absolute");
        CqlQueryBolt bolt = new CqlQueryBolt(WORDS);
        assertEqual(bolt.groupingFields().toList(), Arrays.asList("word"));
        assertEqual(bolt.needsOneTask(), false);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("words", new Feed("word"));
        builder.setBolt("one", bolt).shuffleGrouping("words");
        builder.setBolt("three", bolt).setNumTasks(3).localOrShuffleGrouping("words");
        builder.setSpout("capitals", new Feed("Word"));
        builder.setBolt("misspelt", bolt).fieldsGrouping("capitals", bolt.groupingFields());
        builder.setBolt("spelt", bolt, 2).fieldsGrouping("capitals", new Fields("Word"));
        StormTopology topology = builder.createTopology();
        bolt.check(topology, "one");
        bolt.check(topology, "spelt");
        assertRefused(() -> bolt.check(topology, "misspelt"), "Storm minds their letter case, so group on Word");
        assertRefused(() -> bolt.check(topology, "three"), "words has a local or shuffle grouping");
    }

    private static void run(String checkpoints) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("words", new Feed("word"));
        builder.setBolt("counts", new CqlQueryBolt(CqlScript.of(WORDS).set("stormcql.checkpoint.uri", checkpoints)), 2)
                .fieldsGrouping("words", new Fields("word"));
        builder.setBolt("counted", new Record()).shuffleGrouping("counts");
        builder.setBolt("wrong", new Unstarted(new CqlQueryBolt(WORDS), 1), 2).shuffleGrouping("words");
        builder.setBolt("batched", new Unstarted(new CqlQueryBolt(WORDS), 10)).shuffleGrouping("words");

        builder.setSpout("numbers", new Feed("N"));
        builder.setBolt("even", new CqlQueryBolt(EVEN), 2).shuffleGrouping("numbers");
        builder.setBolt("evens", new Record()).shuffleGrouping("even");

        for (String keys : Arrays.asList("clashing", "agreeing")) {
            builder.setSpout(keys, new Feed("word"));
            builder.setBolt(keys + "-counts", new CqlQueryBolt(WORDS.replace("STRING", "LONG")), 2).fieldsGrouping(keys, new Fields("word"));
        }

        CqlQueryBolt orders = new CqlQueryBolt(ORDERS);
        builder.setSpout("till", new Feed("ts", "unused", "shop", "amount", "tags"));
        builder.setBolt("orders", orders, 2).fieldsGrouping("till", orders.groupingFields());
        builder.setBolt("sums", new Record()).shuffleGrouping("orders", "sums");
        builder.setBolt("tags", new Record()).shuffleGrouping("orders", "tags");

        Config config = new Config();
        config.setMaxSpoutPending(500);
        config.setMessageTimeoutSecs(600);
        config.put(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        config.put("topology.transfer.batch.size", 10);
        config.put("topology.testing.always.try.serialize", true);
        config.setFallBackOnJavaSerialization(false);
        config.registerSerialization(Timestamp.class);
        LocalCluster cluster = new LocalCluster();
        cluster.submitTopology("bolts", config, builder.createTopology());

        replaysOnlyTheTupleWhoseRowFailed();
        emitsWindowsAndChanges();
        mixesTheClassesOfKeys();
        countsEachWordOnceThroughKills();
        await("three tasks have refused", () -> queue("wrong refused").size() == 2 && queue("batched refused").size() == 1);
        assertHas(queue("wrong refused").peek(), "Use a fields grouping: words on word");
        assertHas(queue("batched refused").peek(), "Leave topology.producer.batch.size at its default");

        KillOptions now = new KillOptions();
        now.set_wait_secs(0);
        cluster.killTopologyWithOpts("bolts", now);
        await("no process is left", () -> children("").isEmpty());
    }

    private static void replaysOnlyTheTupleWhoseRowFailed() throws Exception {
        for (int n = 0; n < 1000; n++) {
            queue("numbers").add(new Values(n == 7 ? "seven" : n));
        }
        await("all numbers are acked", () -> queue("numbers acked").size() == 1000);
        assertEqual(new ArrayList<>(queue("numbers failed")), Arrays.asList(new Values(Record.FAILS_ONCE)));
        assertEqual(queue("evens").size(), 501);
    }

    private static void emitsWindowsAndChanges() throws Exception {
        queue("till").add(new Values(new Timestamp(1100), 0, "é", 1.5, new Values("x")));
        queue("till").add(new Values(1900L, 0, "é", "2.25", new Values("x")));
        queue("till").add(new Values("1970-01-01 00:00:02", 0, "é", 9, null));
        await("the window has closed", () -> queue("sums").size() == 1 && queue("tags").size() == 3);
        assertEqual(queue("sums").peek(), new Values("é", "3.75", 1000L));
        Map<String, Integer> seen = Collections.singletonMap("x", 1);
        assertEqual(new ArrayList<>(queue("tags")),
                Arrays.asList(new Values("x", 1L, seen, "+I"), new Values("x", 1L, seen, "-U"), new Values("x", 2L, seen, "+U")));
        assertEqual(children("orders[").size(), 1);
    }

    /** The caller looks in the log for the errors. No Integer equals the negative key of those that agree. */
    private static void mixesTheClassesOfKeys() throws Exception {
        queue("clashing").add(new Values(-3L));
        queue("agreeing").add(new Values(Long.MIN_VALUE));
        for (int n = 0; n < 10; n++) {
            queue("clashing").add(new Values(n));
            queue("agreeing").addAll(Arrays.asList(new Values(n), new Values((long) n)));
        }
        await("all keys are acked", () -> queue("clashing acked").size() == 11 && queue("agreeing acked").size() == 21);
    }

    /** The spout stops at 500 unacked tuples, so this ends soon only if checkpoints do not wait for their interval. */
    private static void countsEachWordOnceThroughKills() throws Exception {
        int rounds = 4;
        int words = 50;
        int each = 60;
        for (int round = 0; round < rounds; round++) {
            int seen = queue("counted").size() + 300 * round;
            for (int n = 0; n < words * each; n++) {
                queue("words").add(new Values("w" + n % words));
            }
            await("more words are counted", () -> queue("counted").size() > seen);
            String task = "counts[" + round % 2;
            await("it has a process", () -> children(task).size() == 1);
            new ProcessBuilder("kill", "-KILL", children(task).get(0)).inheritIO().start().waitFor();
        }
        await("all words are acked", () -> queue("words acked").size() == rounds * words * each);
        assertEqual(queue("words failed").size(), 0);
        Map<Object, Long> counts = new HashMap<>();
        queue("counted").forEach(row -> counts.merge(((List<?>) row).get(0), (Long) ((List<?>) row).get(1), Math::max));
        assertEqual(new ArrayList<>(counts.values()), Collections.nCopies(words, (long) rounds * each));
    }

    /** The ids of this JVM's processes for the tasks whose names start so. */
    private static List<String> children(String task) throws IOException {
        String own = new File("/proc/self").getCanonicalFile().getName();
        List<String> found = new ArrayList<>();
        for (String id : new File("/proc").list((folder, name) -> name.matches("\\d+"))) {
            try {
                if (read(id, "status").contains("\nPPid:\t" + own + "\n") && read(id, "cmdline").contains("\0bolt\0--\0" + task)) {
                    found.add(id);
                }
            } catch (IOException ended) {
                continue;
            }
        }
        return found;
    }

    private static String read(String process, String file) throws IOException {
        return new String(Files.readAllBytes(new File("/proc/" + process, file).toPath()), StandardCharsets.UTF_8);
    }

    private static void await(String what, Callable<Boolean> holds) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(150);
        while (!holds.call()) {
            if (System.nanoTime() > deadline) {
                QUEUES.forEach((name, queue) -> System.err.println(name + ": " + queue.size() + ", from " + queue.peek()));
                throw new AssertionError("waited in vain until " + what);
            }
            Thread.sleep(20);
        }
    }

    private static void assertEqual(Object actual, Object expected) {
        if (!expected.equals(actual)) {
            throw new AssertionError("expected " + expected + ", but got " + actual);
        }
    }

    private static void assertHas(Object text, String part) {
        assertEqual(text.toString().contains(part) ? part : text, part);
    }

    private static void assertRefused(Runnable work, String why) {
        try {
            work.run();
            throw new AssertionError("it should have said: " + why);
        } catch (CqlException refusal) {
            assertHas(refusal.getMessage(), why);
        }
    }

    /** Emits what is in the queue of its id, and replays what fails. */
    @SuppressWarnings("rawtypes")
    private static final class Feed extends BaseRichSpout {
        private static final long serialVersionUID = 1L;

        private final String[] fields;
        private transient SpoutOutputCollector collector;
        private transient String id;

        Feed(String... fields) {
            this.fields = fields;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            id = context.getThisComponentId();
        }

        @Override
        public void nextTuple() {
            Values values = (Values) queue(id).poll();
            if (values != null) {
                collector.emit(values, values);
            }
        }

        @Override
        public void ack(Object values) {
            queue(id + " acked").add(values);
        }

        @Override
        public void fail(Object values) {
            queue(id + " failed").add(values);
            queue(id).add(values);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields(fields));
        }
    }

    /** Puts its tuples into the queue of its id. */
    @SuppressWarnings("rawtypes")
    private static class Record extends BaseRichBolt {
        private static final long serialVersionUID = 1L;
        static final Integer FAILS_ONCE = 444;

        transient OutputCollector collector;
        private transient Collection<Object> rows;
        private boolean hasFailed;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            rows = queue(context.getThisComponentId());
        }

        @Override
        public void execute(Tuple tuple) {
            if (tuple.getSourceComponent().startsWith("__")) {
                return;
            }
            rows.add(new ArrayList<>(tuple.getValues()));
            if (!hasFailed && FAILS_ONCE.equals(tuple.getValue(0))) {
                hasFailed = true;
                collector.fail(tuple);
            } else {
                collector.ack(tuple);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }

    /** Keeps a bolt's refusal to start from Storm, which would end this JVM. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    private static final class Unstarted extends Record {
        private static final long serialVersionUID = 1L;

        private final CqlQueryBolt bolt;
        private final int batchSize;

        Unstarted(CqlQueryBolt bolt, int batchSize) {
            this.bolt = bolt;
            this.batchSize = batchSize;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            super.prepare(conf, context, collector);
            Map<String, Object> own = new HashMap<>(conf);
            own.put("topology.producer.batch.size", batchSize);
            try {
                bolt.prepare(own, context, collector);
            } catch (CqlException refusal) {
                queue(context.getThisComponentId() + " refused").add(refusal.getMessage());
            }
        }
    }
}
