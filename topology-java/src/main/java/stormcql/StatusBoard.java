package stormcql;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.Reader;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.task.IErrorReporter;
import org.apache.storm.task.TopologyContext;
import org.slf4j.LoggerFactory;
import stormcql.common.Json;
import stormcql.common.Logging;
import stormcql.local.LocalRun;

/**
 * Brings the tasks' reports to Nimbus, whole, for {@code status}. It posts even if nothing has
 * changed, so that silence means a failure.
 *
 * <p>The only text that a worker can hand Nimbus on every version of Storm, with no rights of its
 * own, is an error report. Storm runs this metrics consumer as a system component, which has an
 * error list to itself and which Storm UI hides. So it posts there, and the lists of
 * the application's components hold only real errors.
 */
public final class StatusBoard implements IMetricsConsumer {
    public static final String METRIC = "stormcql";
    public static final int PERIOD_SECONDS = 3;
    /** Nimbus returns ten posts at once, with the real errors, in a reply of at most 1 MiB. */
    private static final int MAX_POST_LENGTH = 80_000;

    /** By task id. */
    private final Map<Integer, Heard> latest = new TreeMap<>();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();

    private static final class Heard {
        final long nanos = System.nanoTime();
        final Map<Object, Object> report;

        Heard(TaskInfo task, Map<?, ?> report) {
            this.report = new TreeMap<>(report);
            this.report.put("component", task.srcComponentId);
            this.report.put("slot", task.srcWorkerHost + ":" + task.srcWorkerPort);
        }
    }

    /** A post, in the form that Storm takes: JSON, gzipped, in Base64. */
    public static final class Report extends RuntimeException {
        private static final long serialVersionUID = 1L;
        private static final String PREFIX = "stormcql status, not an error: ";

        Report(List<Map<Object, Object>> tasks) throws IOException {
            super(pack(tasks), null, false, false);
        }

        private static String pack(List<Map<Object, Object>> tasks) throws IOException {
            Map<String, Object> post = new HashMap<>();
            post.put("time_ms", System.currentTimeMillis());
            post.put("tasks", tasks);
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (Writer json = new OutputStreamWriter(new GZIPOutputStream(bytes), StandardCharsets.UTF_8)) {
                json.write(Json.GSON.toJson(post));
            }
            return Base64.getEncoder().encodeToString(bytes.toByteArray());
        }

        @Override
        public String toString() {
            return PREFIX + getMessage();
        }

        /** The post in an entry of an error list, or null if it is a real error. */
        public static Object parse(String entry) {
            if (!entry.startsWith(PREFIX)) {
                return null;
            }
            String text = entry.substring(PREFIX.length()).trim();
            // The first release posts plain JSON.
            if (text.startsWith("{")) {
                return Json.valueOrText(text);
            }
            try (Reader json = new InputStreamReader(
                    new GZIPInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(text))), StandardCharsets.UTF_8)) {
                return Json.GSON.fromJson(json, Object.class);
            } catch (IOException | IllegalArgumentException notOurs) {
                return null;
            }
        }
    }

    /** The entry for {@code topology.metrics.consumer.register}. */
    public static Map<String, Object> registration() {
        Map<String, Object> consumer = new HashMap<>();
        consumer.put("class", StatusBoard.class.getName());
        consumer.put("parallelism.hint", 1);
        consumer.put("max.retain.metric.tuples", 10_000);
        consumer.put("whitelist", Collections.singletonList("^" + METRIC + "$"));
        return consumer;
    }

    @Override
    public void prepare(Map<String, Object> conf, Object argument, TopologyContext context, IErrorReporter errors) {
        // No command can ask a user's own LocalCluster, and that JVM's logging is not ours to filter.
        if (!LocalRun.isUsersOwn(conf)) {
            timer.scheduleWithFixedDelay(() -> post(errors), PERIOD_SECONDS, PERIOD_SECONDS, TimeUnit.SECONDS);
        }
    }

    @Override
    public synchronized void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
        for (DataPoint point : points) {
            if (point.value instanceof Map) {
                latest.put(task.srcTaskId, new Heard(task, (Map<?, ?>) point.value));
            }
        }
    }

    private void post(IErrorReporter errors) {
        try {
            List<Map<Object, Object>> tasks = reports();
            if (!tasks.isEmpty()) {
                Logging.ignore(Report.class);
                errors.reportError(fit(tasks));
            }
        } catch (IOException | RuntimeException error) {
            LoggerFactory.getLogger(StatusBoard.class).warn("cannot post the status: {}", error.toString());
        }
    }

    private synchronized List<Map<Object, Object>> reports() {
        List<Map<Object, Object>> tasks = new ArrayList<>();
        for (Heard heard : latest.values()) {
            Map<Object, Object> report = new TreeMap<>(heard.report);
            report.put("silent_ms", TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - heard.nanos));
            tasks.add(report);
        }
        return tasks;
    }

    /** Leaves out rejects and operators if it must, and then tasks, which {@code status} names as missing. */
    private static Report fit(List<Map<Object, Object>> tasks) throws IOException {
        Report post = new Report(tasks);
        for (int kept = tasks.size(); post.getMessage().length() > MAX_POST_LENGTH; kept = kept * 3 / 4) {
            tasks.forEach(task -> task.keySet().removeAll(Arrays.asList("last_rejects", "operators")));
            post = new Report(tasks.subList(0, kept));
        }
        return post;
    }

    @Override
    public void cleanup() {
        timer.shutdownNow();
    }
}
