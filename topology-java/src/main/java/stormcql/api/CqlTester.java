package stormcql.api;

import com.google.gson.JsonElement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import stormcql.app.Conversation;
import stormcql.common.Failure;
import stormcql.common.Json;

/**
 * Takes a script through a test's steps, in any test framework.
 *
 * <pre>{@code
 * try (CqlTester test = CqlTester.start(CqlScript.fromResource("takings.sql"))) {
 *     test.feed("sales", "north,10", "north,20").advance(Duration.ofMinutes(1)).expect("takings", "north,30");
 * }
 * }</pre>
 *
 * <p>As in a {@code .cqltest} file, a row is the text that its stream's format reads or writes, and no real source, sink
 * or database is opened. The clock starts at 2024-01-01T00:00:00Z and moves only with {@link #advance}, and the zone is
 * UTC unless the script sets one. Each step returns when all its rows have come out. One that goes wrong, as when a
 * record is rejected, throws an {@link AssertionError}.
 */
public final class CqlTester implements AutoCloseable {
    private final Conversation conversation;

    private CqlTester(Conversation conversation) {
        this.conversation = conversation;
    }

    /**
     * Starts a script on the direct engine.
     *
     * @param script the script
     * @return a tester, to be closed
     * @throws CqlException if the script is refused
     */
    public static CqlTester start(CqlScript script) {
        return of(script).start();
    }

    /**
     * Prepares a test that needs more than a script.
     *
     * @param script the script
     * @return what takes the choices, and starts it
     */
    public static Builder of(CqlScript script) {
        return new Builder(script);
    }

    /** What has to be known before a test starts. */
    public static final class Builder {
        private final CqlScript script;
        private final List<String> watched = new ArrayList<>();
        private final Map<String, List<String>> partitions = new HashMap<>();
        private CqlEngine engine = CqlEngine.DIRECT;

        private Builder(CqlScript script) {
            this.script = script;
        }

        /**
         * Chooses the engine.
         *
         * @param engine what to run on, in place of the direct engine
         * @return this
         */
        public Builder on(CqlEngine engine) {
            this.engine = engine;
            return this;
        }

        /**
         * Makes inner streams or views into outputs, whose rows are CSV.
         *
         * @param streams their names
         * @return this
         */
        public Builder watch(String... streams) {
            Collections.addAll(watched, streams);
            return this;
        }

        /**
         * Gives an input partitions, each with a watermark of its own. A record names its one in the metadata item
         * {@code partition}.
         *
         * @param input the input stream or table
         * @param names all its partitions
         * @return this
         */
        public Builder partitions(String input, String... names) {
            partitions.put(input, Arrays.asList(names.clone()));
            return this;
        }

        /**
         * Compiles the script and starts it.
         *
         * @return a tester, to be closed
         * @throws CqlException if the script is refused, or the engine cannot start
         */
        public CqlTester start() {
            Object test = Conversation.object("script", script.toJson(), "watched", watched, "partitions", partitions);
            Conversation conversation = null;
            try {
                conversation = engine.open();
                conversation.ask("start_test", test);
                return new CqlTester(conversation);
            } catch (Failure failure) {
                if (conversation != null) {
                    conversation.close();
                }
                throw new CqlException(failure);
            }
        }
    }

    /**
     * Feeds records, one step for each.
     *
     * @param input the input stream or table
     * @param records in its format
     * @return this
     */
    public CqlTester feed(String input, String... records) {
        for (String record : records) {
            feed(input, Collections.emptyMap(), record);
        }
        return this;
    }

    /**
     * Feeds a record with the items that METADATA columns read, such as {@code key}, and with its {@code partition}.
     *
     * @param input the input stream or table
     * @param metadata the items, whose text is read as their columns' types
     * @param record in the input's format
     * @return this
     */
    public CqlTester feed(String input, Map<String, ?> metadata, String record) {
        send(input, metadata, record, false);
        return this;
    }

    /**
     * Feeds a record that has to be rejected.
     *
     * @param input the input stream or table
     * @param record a record that cannot be read, is late, or makes the query fail
     * @return why it was rejected
     */
    public String feedRejected(String input, String record) {
        return feedRejected(input, Collections.emptyMap(), record);
    }

    /**
     * Feeds a record with metadata that has to be rejected.
     *
     * @param input the input stream or table
     * @param metadata as for {@link #feed(String, Map, String)}
     * @param record a record that cannot be read, is late, or makes the query fail
     * @return why it was rejected
     */
    public String feedRejected(String input, Map<String, ?> metadata, String record) {
        return send(input, metadata, record, true).getAsString();
    }

    private JsonElement send(String input, Map<String, ?> metadata, String record, boolean rejected) {
        Map<String, String> items = new HashMap<>();
        // JSON leaves out a null, and an item that is left out is NULL.
        metadata.forEach((item, value) -> items.put(item, text(value)));
        return step("feed", Conversation.object("stream", Objects.requireNonNull(input, "input"),
                "record", Objects.requireNonNull(record, "record"), "metadata", items, "rejected", rejected));
    }

    /**
     * Moves the clock on. Event time moves with the records instead.
     *
     * @param time how far, in whole milliseconds
     * @return this
     */
    public CqlTester advance(Duration time) {
        if (time.isNegative()) {
            throw new IllegalArgumentException("the clock cannot go back: " + time);
        }
        step("wait", time.toMillis());
        return this;
    }

    /**
     * Ends all inputs, which closes the windows that are open.
     *
     * @return this
     */
    public CqlTester end() {
        step("end", Conversation.object());
        return this;
    }

    /**
     * Says what a lookup finds from here on. Other arguments find no row.
     *
     * @param lookup a DATASOURCE or a lookup table
     * @param arguments its arguments, or the values of the join's keys
     * @param rows the rows that it finds, each with all its columns
     * @return this
     */
    public CqlTester answer(String lookup, List<?> arguments, List<?>... rows) {
        step("answer", Conversation.object("lookup", Objects.requireNonNull(lookup, "lookup"), "arguments", texts(arguments),
                "rows", Arrays.stream(rows).map(CqlTester::texts).collect(Collectors.toList())));
        return this;
    }

    /**
     * Takes the rows that have come out since they were last taken or expected. Of rows that update, each step gives its
     * net changes.
     *
     * @param output an output or a watched stream. That of a bare SELECT is {@code console}
     * @return the rows, as that output's format writes them, in the order in which they came
     */
    public List<String> rows(String output) {
        return new ArrayList<>(Arrays.asList(Json.GSON.fromJson(step("take", Objects.requireNonNull(output, "output")), String[].class)));
    }

    /**
     * Takes an output's {@link #rows}, and fails unless they are just these, in any order.
     *
     * @param output an output or a watched stream
     * @param rows all that it should have given, which may be none
     * @return this
     */
    public CqlTester expect(String output, String... rows) {
        step("expect", Conversation.object("stream", Objects.requireNonNull(output, "output"), "records", rows));
        return this;
    }

    /** Stops the script, and returns once its processes have ended. */
    @Override
    public void close() {
        conversation.close();
    }

    private JsonElement step(String call, Object body) {
        try {
            return conversation.ask(call, body);
        } catch (Failure failure) {
            throw new AssertionError(failure.getMessage());
        }
    }

    private static List<String> texts(List<?> values) {
        return values.stream().map(CqlTester::text).collect(Collectors.toList());
    }

    private static String text(Object value) {
        return value instanceof byte[] ? Base64.getEncoder().encodeToString((byte[]) value) : Objects.toString(value, null);
    }
}
