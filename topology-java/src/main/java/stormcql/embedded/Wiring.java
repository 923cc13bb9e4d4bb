package stormcql.embedded;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.StreamInfo;
import org.apache.storm.task.TopologyContext;
import stormcql.app.Conversation;
import stormcql.common.Failure;
import stormcql.common.Json;

/** How the bolt sits in its topology. The process judges that. */
public final class Wiring {
    final String component;
    final int tasks;
    final List<Subscription> subscriptions = new ArrayList<>();

    static final class Subscription {
        String component;
        String stream;
        List<String> fields;
        String grouping;
        List<String> keys;
        int tasks;
    }

    private Wiring(String component, int tasks) {
        this.component = component;
        this.tasks = tasks;
    }

    static Wiring of(TopologyContext context) {
        String id = context.getThisComponentId();
        Wiring wiring = new Wiring(id, context.getComponentTasks(id).size());
        context.getThisSources().forEach((source, grouping) -> {
            if (isData(source)) {
                List<String> fields = context.getComponentOutputFields(source).toList();
                wiring.add(source, fields, grouping, context.getComponentTasks(source.get_componentId()).size());
            }
        });
        return wiring;
    }

    /** Judges a bolt of a topology that has yet to be submitted. */
    public static void check(Script script, StormTopology topology, String id) {
        if (!topology.get_bolts().containsKey(id)) {
            throw new Failure("the topology has no bolt " + id);
        }
        Map<String, ComponentCommon> components = new HashMap<>();
        topology.get_spouts().forEach((name, spout) -> components.put(name, spout.get_common()));
        topology.get_bolts().forEach((name, bolt) -> components.put(name, bolt.get_common()));
        Wiring wiring = new Wiring(id, taskCount(components.get(id)));
        components.get(id).get_inputs().forEach((source, grouping) -> {
            if (isData(source)) {
                ComponentCommon sender = components.get(source.get_componentId());
                StreamInfo stream = sender == null ? null : sender.get_streams().get(source.get_streamId());
                if (stream == null) {
                    throw new Failure("the bolt " + id + " subscribes to the stream " + source.get_streamId() + " of "
                            + source.get_componentId() + ", which does not exist");
                }
                checkGroupingFields(id, source, stream.get_output_fields(), grouping);
                wiring.add(source, stream.get_output_fields(), grouping, taskCount(sender));
            }
        });
        try (Conversation conversation = new Conversation()) {
            conversation.ask("check_bolt", wiring.setup(script));
        }
    }

    /** Storm refuses such a topology when it is submitted, so no task has to check this. */
    private static void checkGroupingFields(String id, GlobalStreamId source, List<String> fields, Grouping grouping) {
        for (String key : grouping.is_set_fields() ? grouping.get_fields() : Collections.<String>emptyList()) {
            if (!fields.contains(key)) {
                String advice = fields.stream().filter(key::equalsIgnoreCase).findFirst()
                        .map(field -> ". Storm minds their letter case, so group on " + field).orElse("");
                throw new Failure("the bolt " + id + " groups the stream " + source.get_streamId() + " of "
                        + source.get_componentId() + " on " + key + ", but its fields are " + String.join(", ", fields) + advice);
            }
        }
    }

    private static int taskCount(ComponentCommon component) {
        Object tasks = component.is_set_json_conf() ? Json.map(component.get_json_conf()).get(Config.TOPOLOGY_TASKS) : null;
        return Math.max(1, tasks instanceof Number ? ((Number) tasks).intValue() : component.get_parallelism_hint());
    }

    /** Storm's own streams start so, as does the one that it adds for a topology with stateful bolts. */
    private static boolean isData(GlobalStreamId source) {
        return !source.get_componentId().startsWith("__") && !source.get_streamId().startsWith("__")
                && !source.get_streamId().equals("$checkpoint");
    }

    private void add(GlobalStreamId source, List<String> fields, Grouping grouping, int senders) {
        Subscription added = new Subscription();
        added.component = source.get_componentId();
        added.stream = source.get_streamId();
        added.fields = fields;
        added.keys = grouping.is_set_fields() ? grouping.get_fields() : Collections.<String>emptyList();
        // Storm's global grouping is one on no fields.
        added.grouping = grouping.is_set_fields() && added.keys.isEmpty() ? "global"
                : grouping.getSetField().name().toLowerCase(Locale.ROOT).replaceAll("^custom.*", "custom").replace('_', ' ');
        added.tasks = senders;
        subscriptions.add(added);
        subscriptions.sort(Comparator.comparing((Subscription it) -> it.component).thenComparing(it -> it.stream));
    }

    /** Whether only the first task gets tuples. */
    boolean isGlobal() {
        return subscriptions.stream().allMatch(it -> it.grouping.equals("global"));
    }

    JsonObject setup(Script script) {
        JsonObject setup = new JsonObject();
        setup.addProperty("descriptor", script.descriptor);
        setup.add("wiring", Json.GSON.toJsonTree(this));
        return setup;
    }
}
