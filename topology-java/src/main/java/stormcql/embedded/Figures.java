package stormcql.embedded;

import com.codahale.metrics.Counter;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.task.TopologyContext;

/** Shows the process's figures as Storm metrics of its task, under the names that an application's tasks use. */
final class Figures {
    private static final String PREFIX = "stormcql_";

    private final Map<String, Counter> counters = new HashMap<>();
    private final TopologyContext context;
    private volatile JsonObject latest = new JsonObject();
    private volatile long watermark;
    private volatile long restarts;
    private boolean hasWatermark;

    Figures(TopologyContext context) {
        this.context = context;
        for (String name : new String[] {"rows_in", "rows_out", "rejected"}) {
            counters.put(name, context.registerCounter(PREFIX + name));
        }
        context.registerGauge(PREFIX + "state_bytes", () -> number(latest, "state_bytes"));
        context.registerGauge(PREFIX + "restarts", () -> restarts);
    }

    void update(JsonObject figures) {
        counters.forEach((name, counter) -> counter.inc(number(figures, name) - number(latest, name)));
        latest = figures;
        if (!figures.get("watermark").isJsonNull()) {
            watermark = number(figures, "watermark");
            if (!hasWatermark) {
                hasWatermark = true;
                context.registerGauge(PREFIX + "watermark_lag_ms", () -> System.currentTimeMillis() - watermark);
            }
        }
    }

    /** The next process counts from 0. */
    void restarted() {
        latest = new JsonObject();
        restarts++;
    }

    private static long number(JsonObject figures, String name) {
        JsonElement number = figures.get(name);
        return number == null ? 0 : number.getAsLong();
    }
}
