package stormcql.embedded;

import com.google.gson.JsonObject;
import java.io.Serializable;
import org.apache.storm.utils.Utils;
import stormcql.app.Conversation;
import stormcql.common.Json;

/** A compiled script, as {@code src/engine/embedded/shape.rs} describes it. It travels inside the bolt. */
public final class Script implements Serializable {
    private static final long serialVersionUID = 1L;

    public Stream[] inputs;
    public Stream[] outputs;
    public boolean needsOneTask;
    String descriptor;
    boolean hasState;
    /** 0 if it takes no checkpoints. */
    long checkpointMillis;

    /** An input with the fields to group it on, or an output with all of its own. */
    public static final class Stream implements Serializable {
        private static final long serialVersionUID = 1L;

        public String name;
        public String[] fields;
    }

    public static Script compile(JsonObject source) {
        try (Conversation conversation = new Conversation()) {
            return Json.GSON.fromJson(conversation.compile("compile_bolt", source).get("script"), Script.class);
        }
    }

    /** Storm's name for an output. */
    public String streamId(int output) {
        return outputs.length == 1 ? Utils.DEFAULT_STREAM_ID : outputs[output].name;
    }
}
