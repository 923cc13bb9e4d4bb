package stormcql.app;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import stormcql.common.Failure;
import stormcql.common.Json;

/** The part of a compiled application that gives a topology its shape. */
public final class Descriptor {
    public int version;
    public String name;
    public Map<String, String> settings;
    /** The environment variables that it refers to, and whether each must be set. */
    public Map<String, Boolean> env;
    public List<Component> components;
    /** Null if the script adds no jar or file. */
    public Added added;
    List<String> chainedQueries;

    public static Descriptor read(InputStream input) throws IOException {
        try (Reader reader = new InputStreamReader(input, StandardCharsets.UTF_8)) {
            return Json.GSON.fromJson(reader, Descriptor.class);
        }
    }

    public Component component(String id) {
        return components.stream().filter(component -> component.id.equals(id)).findFirst()
                .orElseThrow(() -> new Failure("05005", "the descriptor has no component " + id, null));
    }

    /** The ids of the queries and sinks that have no tasks of their own. */
    public List<String> chainedIds() {
        List<String> ids = chainedQueries == null ? new ArrayList<>() : new ArrayList<>(chainedQueries);
        components.stream().filter(component -> component.chained != null)
                .forEach(component -> component.chained.forEach(sink -> ids.add(sink.id)));
        return ids;
    }

    public static final class Added {
        /** The paths that ADD FILE gave, or null. */
        public List<String> files;
    }

    public static final class Component {
        public String id;
        public int parallelism;
        public boolean pinned;
        /** Why it can only have one task, or null. */
        public String singleTask;
        public List<Edge> inputs;
        public JsonObject kind;
        List<Component> chained;
        List<JsonObject> operators;

        public boolean isSpout() {
            return inputs.isEmpty();
        }

        /** Whether it, or a sink that runs inside it, is a ConsoleOutput. */
        public boolean prints() {
            return "ConsoleOutput".equals(sinkConnector())
                    || (chained != null && chained.stream().anyMatch(Component::prints));
        }

        /** Whether it runs a spout or bolt of the user's. */
        public boolean hasGuest() {
            return "StormSpout".equals(connector("source")) || "StormBolt".equals(sinkConnector());
        }

        /** Whether its results depend on earlier rows. A user's operator or bolt may keep anything. */
        public boolean hasState() {
            return "StormBolt".equals(sinkConnector()) || (operators != null && operators.stream().anyMatch(
                    operator -> operator.has("state") || operator.getAsJsonObject("kind").has("user_operator")));
        }

        /** The name of a sink's connector, or null. */
        String sinkConnector() {
            return connector("sink");
        }

        private String connector(String role) {
            JsonObject endpoint = kind.getAsJsonObject(role);
            return endpoint == null ? null
                    : endpoint.getAsJsonObject("spec").getAsJsonObject("connector").get("name").getAsString();
        }
    }

    public static final class Edge {
        public String stream;
        public String from;
        public Grouping grouping;

        /** The name of the field that Storm groups on. */
        public String routeField() {
            return grouping.keys == null ? "route" : "hash(" + String.join(", ", grouping.keys) + ")";
        }

        /** The stream on which the receiver tells a sending bolt what it has consumed. */
        public String creditStream() {
            return "credit." + from + "." + stream;
        }
    }

    public static final class Grouping {
        public String type;
        List<String> keys;
    }
}
