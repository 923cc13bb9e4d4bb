package stormcql.embedded;

import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.storm.Config;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import stormcql.common.Failure;
import stormcql.common.LogText;
import stormcql.common.StormVersion;

/** One task of the bolt: feeds its process, emits what that gives, and replaces it when it ends. */
public final class QueryTask {
    private static final String PRODUCER_BATCH_SIZE = "topology.producer.batch.size";
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 10_000;
    /** For a spout to notice that a tuple has timed out, and to send it again. */
    private static final long REPLAY_MARGIN_MILLIS = 5_000;

    private final Script script;
    private final OutputCollector collector;
    private final String name;
    private final Logger log;
    private final byte[] setup;
    private final Backlog backlog;
    private final Figures figures;
    private final Senders senders;
    private final boolean canFlush = !StormVersion.isOne();
    private final CountDownLatch stopped = new CountDownLatch(1);
    private volatile Failure failure;
    /** Changed only under this object's lock, so that none starts after {@link #stop}. */
    private volatile QueryProcess process;
    private long pauseMillis = FIRST_PAUSE_MILLIS;

    /** Returns once the process is ready. Gives null for a task that no tuple will reach. */
    public static QueryTask prepare(Script script, Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
        Wiring wiring = Wiring.of(context);
        // Each thread then has batches of its own, but one list says which to flush, and the executor's thread clears it.
        if (number(conf.get(PRODUCER_BATCH_SIZE), 1) > 1) {
            throw new Failure("the bolt " + wiring.component + " cannot run: it emits from a thread of its own, whose tuples "
                    + "Storm would hold back or reorder. Leave " + PRODUCER_BATCH_SIZE + " at its default of 1");
        }
        return wiring.isGlobal() && context.getThisTaskIndex() > 0 ? null : new QueryTask(script, wiring, conf, context, collector);
    }

    private QueryTask(Script script, Wiring wiring, Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
        this.script = script;
        this.collector = collector;
        name = wiring.component + "[" + context.getThisTaskIndex() + "]";
        log = LoggerFactory.getLogger("stormcql." + wiring.component);
        long timeoutMillis = 1000 * number(conf.get(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS), 30);
        boolean hasAckers = number(conf.get(Config.TOPOLOGY_ACKER_EXECUTORS), 1) > 0;

        JsonObject task = new JsonObject();
        task.addProperty("topology", String.valueOf(conf.get(Config.TOPOLOGY_NAME)));
        task.addProperty("run", context.getStormId());
        task.addProperty("index", context.getThisTaskIndex());
        task.addProperty("shim", UUID.randomUUID().toString());
        task.addProperty("folder", System.getProperty("java.io.tmpdir"));
        // Storm fails a tuple after between one and two of its timeouts.
        task.addProperty("replay_millis", hasAckers ? 2 * timeoutMillis + REPLAY_MARGIN_MILLIS : 0);
        JsonObject json = wiring.setup(script);
        json.add("task", task);
        setup = json.toString().getBytes(StandardCharsets.UTF_8);

        long maxPending = number(conf.get(Config.TOPOLOGY_MAX_SPOUT_PENDING), 0);
        long stalling = maxPending > 0 ? Math.max(1, maxPending / (2 * wiring.tasks)) : Long.MAX_VALUE;
        backlog = new Backlog(script.checkpointMillis == 0 ? null : new Pace(script.checkpointMillis, timeoutMillis / 4, stalling));
        figures = new Figures(context);
        try {
            senders = new Senders(wiring, startProcess().getAsJsonArray("feeds"), context, this::report);
        } catch (QueryProcess.Ended ended) {
            stop();
            throw new Failure("the bolt " + wiring.component + " cannot run: " + ended.getMessage());
        }
        if (script.hasState && script.checkpointMillis == 0 && hasAckers && context.getThisTaskIndex() == 0) {
            log.warn("{} keeps state and has no stormcql.checkpoint.uri, so a crash loses what acked tuples put there", wiring.component);
        }
        start(name + "-send", this::send);
        start(name + "-receive", this::receive);
    }

    private static long number(Object setting, long otherwise) {
        return setting instanceof Number ? ((Number) setting).longValue() : otherwise;
    }

    static void start(String name, Runnable work) {
        Thread thread = new Thread(work, "stormcql-" + name);
        thread.setDaemon(true);
        thread.start();
    }

    public void execute(Tuple tuple) {
        Senders.Sender sender = senders.of(tuple);
        boolean isTracked = sender != null && !tuple.getMessageId().getAnchorsToIds().isEmpty();
        try {
            if (sender != null && !backlog.add(tuple, sender, isTracked) && failure != null) {
                throw failure;
            }
        } catch (InterruptedException shuttingDown) {
            Thread.currentThread().interrupt();
        }
    }

    public void stop() {
        synchronized (this) {
            stopped.countDown();
        }
        backlog.close();
        if (process != null) {
            process.stop();
        }
    }

    private JsonObject startProcess() throws QueryProcess.Ended {
        synchronized (this) {
            if (stopped.getCount() == 0) {
                throw new QueryProcess.Ended("it has been stopped", true);
            }
            process = new QueryProcess(name, log);
        }
        process.send(Wire.SETUP, setup);
        JsonObject ready = process.read().json();
        ack(backlog.resume(process, ready.get("saved").getAsLong()));
        return ready;
    }

    private void send() {
        try {
            while (backlog.sendNext()) {
                continue;
            }
        } catch (InterruptedException | RuntimeException | Error error) {
            giveUp(error.toString(), error);
        }
    }

    private void receive() {
        try {
            for (boolean isRunning = true; ; isRunning = false) {
                try {
                    if (!isRunning) {
                        startProcess();
                    }
                    followProcess();
                } catch (QueryProcess.Ended ended) {
                    if (!mayRestart(ended)) {
                        return;
                    }
                }
            }
        } catch (InterruptedException | RuntimeException | Error error) {
            giveUp(error.toString(), error);
        }
    }

    private boolean mayRestart(QueryProcess.Ended ended) throws InterruptedException {
        backlog.suspend();
        process.stop();
        if (ended.isFinal) {
            giveUp(ended.getMessage(), null);
        }
        // A supervisor signals the JVM and its children together, so the process may be the first to end.
        if (stopped.await(pauseMillis, TimeUnit.MILLISECONDS)) {
            return false;
        }
        pauseMillis = Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS);
        report(ended.getMessage() + ". It starts again" + (script.checkpointMillis > 0 ? " from its last checkpoint"
                : script.hasState ? " with empty state, since it has no stormcql.checkpoint.uri" : ""));
        figures.restarted();
        return true;
    }

    /** The next tuple has the executor throw, as any bolt's failure would. */
    private void giveUp(String why, Throwable cause) {
        if (stopped.getCount() > 0) {
            failure = new Failure(null, name + " has stopped: " + why, cause);
            // The report throws if ZooKeeper is away, and the executor must not wait on for a thread that has gone.
            stop();
            collector.reportError(failure);
        }
    }

    private void report(String error) {
        // Storm logs it too.
        collector.reportError(new Failure(LogText.literal(name + ": " + error)));
    }

    private void followProcess() throws QueryProcess.Ended {
        boolean gaveRows = false;
        while (true) {
            QueryProcess.Frame frame = process.read();
            if (frame.kind == Wire.ROWS) {
                emit(frame.body, backlog.oldest().tuples);
                gaveRows = true;
            } else if (frame.kind == Wire.DONE) {
                Batch batch = backlog.answered(gaveRows);
                gaveRows = false;
                ack(batch == null ? Collections.<Batch>emptyList() : Collections.singletonList(batch));
            } else if (frame.kind == Wire.SAVED) {
                ack(backlog.saved(frame.body.getLong()));
            } else {
                figures.update(frame.json());
            }
        }
    }

    private void emit(ByteBuffer rows, List<Tuple> tuples) {
        while (rows.hasRemaining()) {
            int place = rows.getInt();
            int output = rows.getInt();
            Tuple anchor = place >= 0 && place < tuples.size() ? tuples.get(place) : null;
            List<Tuple> anchors = anchor == null ? Collections.<Tuple>emptyList() : Collections.singletonList(anchor);
            collector.emit(script.streamId(output), anchors, Wire.readFields(rows, script.outputs[output].fields.length));
        }
    }

    private void ack(List<Batch> batches) {
        for (Batch batch : batches) {
            for (Tuple tuple : batch.tuples) {
                if (tuple != null) {
                    collector.ack(tuple);
                }
            }
            if (batch.count > 0) {
                pauseMillis = FIRST_PAUSE_MILLIS;
            }
        }
        // Storm 2 may batch what each thread sends to other workers, and flushes only the executor's.
        if (canFlush) {
            collector.flush();
        }
    }
}
