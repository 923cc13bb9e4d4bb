package stormcql.submit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import stormcql.app.Descriptor;
import stormcql.app.Descriptor.Component;
import stormcql.app.Descriptor.Edge;
import stormcql.app.Settings;
import stormcql.common.Failure;
import stormcql.common.Json;
import stormcql.common.Keys;
import stormcql.common.StormVersion;
import stormcql.task.CarriedDescriptor;
import stormcql.task.CqlBolt;
import stormcql.task.CqlSpout;
import stormcql.task.Streams;

/** Turns a descriptor and its settings into a Storm topology and its configuration. */
public final class Application {
    private static final int MAX_TASKS = 256;
    private static final int MAX_WORKERS = 10_000;
    /** Nothing reads it. A deactivated spout emits on it, for the ack that gives it another turn. */
    private static final String ECHO_STREAM = "..echo";
    private static final String COMMON_PARALLEL = "streaming.common.parallel.number";
    private static final String PARALLEL = "stormcql.parallel";
    private static final String CPU = "stormcql.cpupercent";
    private static final String MEMORY = "stormcql.memorymb";
    /** What one task asks of the Resource Aware Scheduler: a share of a core, and megabytes. */
    private static final int DEFAULT_CPU_PERCENT = 10;
    private static final int DEFAULT_QUERY_MB = 128;
    private static final int DEFAULT_CONNECTOR_MB = 64;
    private static final int HEAP_MB = 64;

    public final Descriptor descriptor;
    public final Settings settings;
    public final String run = UUID.randomUUID().toString();
    /** Null if tasks find the descriptor in a file. */
    private final CarriedDescriptor carried;

    public Application(Descriptor descriptor, Map<String, String> overrides) {
        this(descriptor, overrides, null);
    }

    private Application(Descriptor descriptor, Map<String, String> overrides, CarriedDescriptor carried) {
        this.descriptor = descriptor;
        this.settings = new Settings(descriptor.settings, overrides);
        this.carried = carried;
    }

    /** An application whose descriptor is in no jar, so that its topology has to carry it. */
    public static Application carrying(String json) {
        return new Application(Json.GSON.fromJson(json, Descriptor.class), Collections.emptyMap(), new CarriedDescriptor(json));
    }

    private Component carrier() {
        return descriptor.components.stream().filter(Component::isSpout).findFirst().orElseThrow(IllegalStateException::new);
    }

    /** Takes the name that it is submitted under. */
    public StormTopology topology(String name) {
        checkComponentKeys(PARALLEL, settings.overrides);
        checkComponentKeys(CPU, settings.all);
        checkComponentKeys(MEMORY, settings.all);
        TopologyBuilder builder = new TopologyBuilder();
        for (Component component : descriptor.components) {
            int tasks = tasks(component);
            ComponentConfigurationDeclarer<?> declarer;
            if (component.isSpout()) {
                CqlSpout spout = new CqlSpout(streams(component), component.hasGuest(), component == carrier() ? carried : null);
                declarer = builder.setSpout(component.id, spout, tasks);
            } else {
                BoltDeclarer bolt = builder.setBolt(component.id, new CqlBolt(streams(component), component.hasGuest()), tasks);
                subscribe(bolt, component, tasks);
                declarer = bolt;
            }
            declarer.setNumTasks(tasks);
            declarer.addConfigurations(KafkaLag.configuration(name, component));
            declareResources(declarer, component);
        }
        if (StormVersion.isOne()) {
            builder.addWorkerHook(new PatientAcker());
        }
        return builder.createTopology();
    }

    private int tasks(Component component) {
        String key = Settings.keyFor(PARALLEL, component.id);
        if (settings.overrides.containsKey(key)) {
            int tasks = settings.integer(key, 1, 1, MAX_TASKS);
            if (tasks > 1 && component.singleTask != null) {
                throw new Failure("02002", key + ": " + component.id + " can only have one task: "
                        + component.singleTask, null);
            }
            return tasks;
        }
        boolean free = !component.pinned && component.singleTask == null && !settings.all.containsKey(key);
        if (free && settings.overrides.containsKey(COMMON_PARALLEL)) {
            return settings.integer(COMMON_PARALLEL, 1, 1, MAX_TASKS);
        }
        return component.parallelism;
    }

    /** A misspelt component would otherwise leave its setting without effect. */
    private void checkComponentKeys(String prefix, Map<String, String> given) {
        List<String> ids = new ArrayList<>();
        List<String> keys = new ArrayList<>();
        for (Component component : descriptor.components) {
            ids.add(component.id);
            keys.add(Settings.keyFor(prefix, component.id));
        }
        // The jar's worker warns that these have no effect.
        descriptor.chainedIds().forEach(id -> keys.add(Settings.keyFor(prefix, id)));
        for (String key : given.keySet()) {
            if (key.startsWith(prefix + ".") && !keys.contains(key)) {
                throw new Failure(key + " names no component; there are " + String.join(", ", ids));
            }
        }
    }

    private List<Edge> outputs(Component sender) {
        List<Edge> edges = new ArrayList<>();
        descriptor.components.forEach(receiver -> edges.addAll(receiver.inputs));
        edges.removeIf(edge -> !edge.from.equals(sender.id));
        return edges;
    }

    /** Spouts learn from acks what was consumed, so only bolts are sent credit. */
    private boolean returnsCredit(Edge edge) {
        return !descriptor.component(edge.from).isSpout();
    }

    private Streams streams(Component component) {
        LinkedHashMap<String, String> routeFields = new LinkedHashMap<>();
        outputs(component).forEach(edge -> routeFields.put(edge.stream, edge.routeField()));
        component.inputs.stream().filter(this::returnsCredit)
                .forEach(edge -> routeFields.put(edge.creditStream(), edge.routeField()));
        if (component.isSpout()) {
            routeFields.put(ECHO_STREAM, "route");
        }
        return new Streams(routeFields);
    }

    private void subscribe(BoltDeclarer bolt, Component component, int tasks) {
        for (Edge edge : component.inputs) {
            if (tasks > 1 || edge.grouping.type.equals("fields")) {
                bolt.fieldsGrouping(edge.from, edge.stream, new Fields(edge.routeField()));
            } else if (edge.grouping.type.equals("global")) {
                bolt.globalGrouping(edge.from, edge.stream);
            } else {
                bolt.shuffleGrouping(edge.from, edge.stream);
            }
        }
        for (Component receiver : descriptor.components) {
            for (Edge edge : receiver.inputs) {
                if (edge.from.equals(component.id)) {
                    bolt.fieldsGrouping(receiver.id, edge.creditStream(), new Fields(edge.routeField()));
                }
            }
        }
    }

    private void declareResources(ComponentConfigurationDeclarer<?> declarer, Component component) {
        declarer.addConfiguration(Config.TOPOLOGY_COMPONENT_CPU_PCORE_PERCENT,
                resource(CPU, component, Config.TOPOLOGY_COMPONENT_CPU_PCORE_PERCENT, DEFAULT_CPU_PERCENT));
        declarer.addConfiguration(Config.TOPOLOGY_COMPONENT_RESOURCES_OFFHEAP_MEMORY_MB, processMb(component));
        declarer.addConfiguration(Config.TOPOLOGY_COMPONENT_RESOURCES_ONHEAP_MEMORY_MB, heapMb());
    }

    private double processMb(Component component) {
        int otherwise = component.kind.has("query") ? DEFAULT_QUERY_MB : DEFAULT_CONNECTOR_MB;
        return resource(MEMORY, component, Config.TOPOLOGY_COMPONENT_RESOURCES_OFFHEAP_MEMORY_MB, otherwise);
    }

    private double heapMb() {
        return stormNumber(Config.TOPOLOGY_COMPONENT_RESOURCES_ONHEAP_MEMORY_MB, HEAP_MB);
    }

    /** The most memory that one task asks for, on and off the heap. */
    double largestTaskMb() {
        return heapMb() + descriptor.components.stream().mapToDouble(this::processMb).max().orElse(0);
    }

    /** The component's own setting, else ours for all components, else Storm's, else the default. */
    private double resource(String key, Component component, String stormKey, int otherwise) {
        for (String candidate : Arrays.asList(Settings.keyFor(key, component.id), key)) {
            if (settings.all.containsKey(candidate)) {
                return settings.integer(candidate, otherwise, 1, Integer.MAX_VALUE);
            }
        }
        return stormNumber(stormKey, otherwise);
    }

    private double stormNumber(String key, int otherwise) {
        Object value = Json.valueOrText(settings.all.getOrDefault(key, ""));
        return value instanceof Number ? ((Number) value).doubleValue() : otherwise;
    }

    public int workers() {
        int workers = settings.integer("streaming.storm.worker.number", 1, 1, MAX_WORKERS);
        boolean overridden = settings.overrides.containsKey("streaming.storm.worker.number")
                && !settings.overrides.containsKey(Config.TOPOLOGY_WORKERS);
        return overridden ? workers : settings.integer(Config.TOPOLOGY_WORKERS, workers, 1, MAX_WORKERS);
    }

    public Map<String, Object> conf() {
        Map<String, Object> conf = new HashMap<>();
        // One acker a worker, whatever the cluster's default: marks and credit rest on acks.
        conf.put(Config.TOPOLOGY_ACKER_EXECUTORS, null);
        conf.put(Config.TOPOLOGY_ENABLE_MESSAGE_TIMEOUTS, false);
        conf.put(Config.TOPOLOGY_BOLT_WAIT_STRATEGY, "stormcql.WaitForWakeup");
        // A spout's process waits for rows itself, and none could wake Storm. Storm 1 keeps its
        // millisecond of sleep, since it waits out backpressure by the same setting.
        conf.put(Config.TOPOLOGY_SPOUT_WAIT_PROGRESSIVE_LEVEL3_SLEEP_MILLIS, 0);
        conf.put(Config.TOPOLOGY_SPOUT_RECVQ_SKIPS, 0);
        settings.all.forEach((key, value) -> {
            if (key.startsWith(Settings.STORM_PREFIX)) {
                if (value.contains("${env:")) {
                    throw new Failure(key + " cannot use ${env:...}: Storm shows and logs its configuration");
                }
                conf.put(key, Json.valueOrText(value));
            }
        });
        if (conf.get(Config.TOPOLOGY_ACKER_EXECUTORS) != null) {
            settings.integer(Config.TOPOLOGY_ACKER_EXECUTORS, 1, 1, MAX_WORKERS);
        }
        // Storm batches by thread, and never flushes the thread that reads a worker's output.
        for (String key : Arrays.asList(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, Config.TOPOLOGY_TRANSFER_BATCH_SIZE,
                "topology.disruptor.batch.size")) {
            conf.put(key, settings.integer(key, 1, 1, 1));
        }
        conf.put(Config.TOPOLOGY_WORKERS, workers());
        conf.put(Keys.RUN, run);
        if (carried != null) {
            conf.put(Keys.CARRIER, carrier().id);
        }
        conf.put(Keys.CWD, System.getProperty("user.dir"));
        conf.put(Keys.SETTINGS, new HashMap<>(settings.overrides));
        conf.put(Keys.VERSION, descriptor.version);
        conf.put(Keys.RESTARTS_TOGETHER,
                !settings.hasCheckpoints() && descriptor.components.stream().anyMatch(Component::hasState));
        return conf;
    }
}
