package stormcql.embedded;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;
import stormcql.common.Json;
import stormcql.user.ColumnType;

/** The tasks that send tuples to the bolt, and how each one's are written for the process. */
final class Senders {
    /** By Storm's id of the task. One that sends on several streams has an entry for each. */
    private final List<List<Sender>> byTask = new ArrayList<>();
    /** One for each place in the grouping. */
    private final List<KeyClasses> keyClasses = new ArrayList<>();
    private final Consumer<String> errors;
    private boolean hasWarned;

    /** One task, on one stream. */
    static final class Sender {
        int number;
        String stream;
        ColumnType[] types;
        /** For each column, the place of its field, or -1 if nothing reads it. */
        int[] places;
        int[] keys;
    }

    /** {@code feeds} is the process's answer to {@code wiring}. */
    Senders(Wiring wiring, JsonArray feeds, TopologyContext context, Consumer<String> errors) {
        this.errors = errors;
        int number = 0;
        for (int index = 0; index < feeds.size(); index++) {
            Wiring.Subscription subscription = wiring.subscriptions.get(index);
            JsonObject feed = feeds.get(index).getAsJsonObject();
            ColumnType[] types = feed.getAsJsonArray("columns").asList().stream().map(ColumnType::new).toArray(ColumnType[]::new);
            List<Integer> tasks = new ArrayList<>(context.getComponentTasks(subscription.component));
            Collections.sort(tasks);
            for (int task : tasks) {
                Sender sender = new Sender();
                sender.number = number++;
                sender.stream = subscription.stream;
                sender.types = types;
                sender.places = Json.GSON.fromJson(feed.get("places"), int[].class);
                sender.keys = Json.GSON.fromJson(feed.get("keys"), int[].class);
                while (byTask.size() <= task) {
                    byTask.add(new ArrayList<>());
                }
                byTask.get(task).add(sender);
            }
        }
    }

    /** Null for Storm's own tuples, such as ticks. */
    Sender of(Tuple tuple) {
        int task = tuple.getSourceTask();
        List<Sender> senders = task >= 0 && task < byTask.size() ? byTask.get(task) : Collections.<Sender>emptyList();
        for (int index = 0; index < senders.size(); index++) {
            Sender sender = senders.get(index);
            if (sender.stream.equals(tuple.getSourceStreamId())) {
                watchKeys(tuple, sender.keys);
                return sender;
            }
        }
        return null;
    }

    /** Storm groups by Java's hash, so "7" and 7 may go to different tasks, although both are the INT 7. */
    private void watchKeys(Tuple tuple, int[] keys) {
        for (int place = 0; place < keys.length && !hasWarned; place++) {
            Object key = tuple.getValue(keys[place]);
            if (place == keyClasses.size()) {
                keyClasses.add(new KeyClasses());
            }
            Class<?> other = key == null ? null : keyClasses.get(place).clash(key);
            if (other != null) {
                hasWarned = true;
                errors.accept("the field " + tuple.getFields().get(keys[place]) + " of " + tuple.getSourceComponent()
                        + " holds a " + key.getClass().getName() + ", where other tuples have a " + other.getName()
                        + ". Storm may send equal keys of those two to different tasks, which splits their results");
            }
        }
    }
}
