package stormcql.api;

import com.google.gson.JsonElement;
import java.io.File;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import stormcql.app.Conversation;
import stormcql.common.Failure;
import stormcql.common.Json;

/**
 * Runs {@code .cqltest} files as JUnit 5 tests, one for each file.
 *
 * <pre>{@code
 * @TestFactory Stream<DynamicTest> cases() { return CqlTests.in("src/test/cql"); }
 * }</pre>
 *
 * <p>With the system property {@code stormcql.bless=true}, what happens is written into the files, as what is expected.
 */
public final class CqlTests {
    private final CqlEngine engine;
    /** The one process that the cases share, since local mode is slow to start. Null until a case runs. */
    private Conversation conversation;
    private boolean streamIsClosed;

    private CqlTests(CqlEngine engine) {
        this.engine = engine;
    }

    /**
     * Makes tests that run on the direct engine.
     *
     * @param path a folder to search, or one file
     * @return a test for each case
     * @throws CqlException if there is no case there
     */
    public static Stream<DynamicTest> in(String path) {
        return in(path, CqlEngine.DIRECT);
    }

    /**
     * Makes tests that run on an engine, which stops when JUnit closes the stream.
     *
     * @param path a folder to search, or one file
     * @param engine what to run them on
     * @return a test for each case
     * @throws CqlException if there is no case there
     */
    public static Stream<DynamicTest> in(String path, CqlEngine engine) {
        String[] cases;
        try (Conversation finder = new Conversation()) {
            cases = Json.GSON.fromJson(finder.ask("find_cases", path), String[].class);
        } catch (Failure failure) {
            throw new CqlException(failure);
        }
        CqlTests tests = new CqlTests(engine);
        return Arrays.stream(cases).map(file -> tests.test(file, path)).onClose(tests::streamClosed);
    }

    private DynamicTest test(String file, String searched) {
        String name = file.startsWith(searched) && !file.equals(searched)
                ? file.substring(searched.length()).replaceFirst("^/", "") : file;
        return DynamicTest.dynamicTest(name, new File(file).toURI(), () -> run(file));
    }

    private synchronized void run(String file) {
        try {
            if (conversation == null || !conversation.isOpen()) {
                conversation = engine.open();
            }
            JsonElement failure =
                    conversation.ask("run_case", Conversation.object("path", file, "bless", Boolean.getBoolean("stormcql.bless")));
            if (!failure.isJsonNull()) {
                throw new AssertionError(failure.getAsString());
            }
        } catch (Failure failure) {
            throw new CqlException(failure);
        } finally {
            // When JUnit runs tests in parallel, it closes the stream before they have run.
            if (streamIsClosed) {
                streamClosed();
            }
        }
    }

    private synchronized void streamClosed() {
        streamIsClosed = true;
        if (conversation != null) {
            conversation.close();
        }
    }
}
